package fleet

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/recipe"
)

const quickProbes = "geoedge: |\n  health_interval 500ms\n  health_passes 1\n"

// slip makes a mistake, and returns what puts it right.
type slip func(o *operator) (undo func())

func replaced(o *operator, text, pattern, replacement string) string {
	changed := regexp.MustCompile(pattern).ReplaceAllString(text, replacement)
	if changed == text {
		o.t.Fatalf("%s is not in:\n%s", pattern, text)
	}
	return changed
}

func inParent(pattern, replacement string) slip {
	return func(o *operator) func() {
		o.publish(replaced(o, o.records, pattern, replacement))
		return func() { o.publish(o.records) }
	}
}

// onServer edits a file in /etc/geoedge, and has it take effect.
func onServer(id, file, pattern, replacement string) slip {
	return func(o *operator) func() {
		m, path := o.servers[id], "/etc/geoedge/"+file
		apply := func(text string) {
			rig.Check(o.t, os.WriteFile(m.path(path), []byte(text), 0o600))
			switch file {
			case "caddy.env":
				m.restart(caddy)
			case "Caddyfile":
				m.reload(caddy)
			default:
				m.reload(coredns)
			}
		}
		right := m.read(path)
		apply(replaced(o, right, pattern, replacement))
		return func() { apply(right) }
	}
}

func inFleetFile(pattern, replacement string, deployed bool) slip {
	return func(o *operator) func() {
		apply := func(text string) {
			if o.write(text); deployed {
				o.deploy()
			}
		}
		apply(replaced(o, fleetFile+quickProbes, pattern, replacement))
		return func() { apply(fleetFile + quickProbes) }
	}
}

// The numbers of the protocols.
const tcp, udp = 6, 17

// firewall drops a server's DNS replies.
func firewall(id string, protocol int) slip {
	rule := fmt.Sprint("ipproto ", protocol, " sport 53 blackhole")
	return func(o *operator) func() {
		o.servers[id].IP("rule add " + rule)
		return func() { o.servers[id].IP("rule delete " + rule) }
	}
}

func stopped(id, unit string) slip {
	return func(o *operator) func() {
		o.servers[id].stop(unit)
		return func() { o.servers[id].restart(unit) }
	}
}

func purgeWhileCutOff(o *operator) func() {
	const route = "blackhole 198.51.100.1"
	o.servers["sin"].IP("route add " + route)
	o.curl("198.51.100.1", "/gone.png", "-X PURGE -H 'Authorization: "+o.secret("purge.secret")+"'")
	return func() { o.servers["sin"].IP("route delete " + route) }
}

// withCertificate has an edge serve one that the operator's machine trusts.
func withCertificate(host string, days int) slip {
	return func(o *operator) func() {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		rig.Check(o.t, err)
		template := &x509.Certificate{DNSNames: []string{host}, NotBefore: time.Now().AddDate(0, 0, -80), NotAfter: time.Now().AddDate(0, 0, days)}
		der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
		rig.Check(o.t, err)
		keyDER, err := x509.MarshalPKCS8PrivateKey(key)
		rig.Check(o.t, err)
		certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
		o.desk.write("/etc/ssl/certs/edge.pem", certificate)
		m := o.servers["sin"]
		m.write("/etc/own.pem", certificate+string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
		undo := onServer("sin", "Caddyfile", `(?s)\ttls \{.*?\n\t\}`, "tls /etc/own.pem /etc/own.pem")(o)
		m.restart(caddy) // A reload keeps certificates in memory.
		return func() {
			undo()
			m.restart(caddy)
		}
	}
}

// wrongClock fakes what an edge says of its time, since namespaces share the clock.
func wrongClock(o *operator) func() {
	then := time.Now().Add(-3 * time.Minute).UTC()
	return onServer("sin", "Caddyfile", `\tmedia_cache https`, fmt.Sprintf("header Date %q\nrespond /_media_cache/v1/report `{\"state\": \"ok\", \"time\": %q}`\n$0",
		then.Format("Mon, 02 Jan 2006 15:04:05 GMT"), then.Format(time.RFC3339)))(o)
}

func otherZoneKey(o *operator) func() {
	m := o.servers["ash"]
	key := recipe.NewZoneKey(o.t, name)
	m.write("/etc/other.key", key.String()+"\n")
	m.write("/etc/other.private", key.Private())
	return onServer("ash", "Corefile", regexp.QuoteMeta("keys/"+name), "/etc/other")(o)
}

// same stands for the fault that the check with the file gives.
const same = "same"

const otherSecret = "YW5vdGhlciBzZWNyZXQgdGhhbiB0aGUgZmxlZXQncyBvd24="

// mistakes pairs each with the fault that it must give, as "KIND: PROBLEM". byName is the same for a
// check without the file, if the mistake shows there.
var mistakes = []struct {
	name         string
	slip         slip
	want, byName string
}{
	{"no delegation", inParent(`(?m)^.*media.*$`, ""), "delegation: .*lacks the NS record of ns1.* and ns2", "delegation: .*has no delegation"},
	{"an NS record is missing", inParent(`.* NS ns1.*`, ""), "delegation: .*lacks the NS record of ns1", "delegation: .*but the zone itself names ns1"},
	{"an NS record is left over", inParent(`.* NS ns1.*`, "$0\nmedia NS parent"), "delegation: .*also names parent", "nameserver: parent.* does not answer for"},
	{"glue is missing", inParent(`.*; glue`, ""), "glue: the glue .* gives no address for ns2", "glue: .*ns2.* has no address"},
	{"glue differs", inParent(`A 198.51.100.1`, "A 192.0.2.1"), "glue: the glue .* gives 192.0.2.1 for ns2", "glue: .*but the zone itself gives 198.51.100.1"},
	{"a name server's address differs", inParent(`A 192.0.2.1`, "A 203.0.113.1"), "glue: DNS gives 203.0.113.1 .* for ns1", "nameserver: ns1.* at 203.0.113.1 does not answer"},
	{"the DS is missing", inParent(`.* DS .*`, ""), "ds: example.org has no DS record", same},
	{"the DS differs", inParent(`13 2 \w{8}`, "13 2 00000000"), "ds: .*matches no key", same},
	{"the ACME zone's DS differs", brokenACMEZone, "resolver: .*fails for _acme-challenge", same},
	{"UDP is closed", firewall("ash", udp), "nameserver: ns2.* is silent on UDP", ""},
	{"TCP is closed", firewall("ash", tcp), "nameserver: ns2.* is silent on TCP", ""},
	{"a name server is stopped", stopped("ash", coredns), "nameserver: ns2.* on UDP or TCP", same},
	{"a name server lacks an edge", onServer("ash", "Corefile", `edge sin.*`, ""), "answers: name servers answer differently", same},
	{"a name server has another key", otherZoneKey, "ds: ns2.* does not sign with the key", "answers: .*DNSKEY"},
	{"a change is not deployed", inFleetFile("Singapore", "Jakarta", false), "answers: ns1.* runs files that differ", ""},
	{"another TSIG secret", onServer("ash", "keys/acme.tsig", `secret ".*"`, `secret "`+otherSecret+`"`), `tsig: ns2.* refuses the TSIG key .*BADSIG`, ""},
	{"the TSIG key has no rights", onServer("ash", "Corefile", ` edges\.acme`, " other.acme"), `tsig: ns2.* refuses an update`, ""},
	{"swapped coordinates", inFleetFile("39.02, -77.47", "-77.47, 39.02", true), "position: ash's position .* km from where the database puts 198.51.100.1", same},
	{"an edge is stopped", stopped("sin", caddy), "edge: sin at 203.0.113.1 is down", same},
	{"one address is down", onServer("fra", "Caddyfile", ` systemd/2001:db8:1::1\n`, "\n"), "edge: fra at 2001:db8:1::1 is down", same},
	{"no certificate", onServer("sin", "Caddyfile", `(?m)^media`, "other"), "certificate: sin at 203.0.113.1 has no certificate", same},
	{"another name's certificate", withCertificate("other.example.org", 60), "certificate: sin .* has a wrong certificate: .*other.example.org", same},
	{"an expired certificate", withCertificate(name, -1), "certificate: sin .* has a wrong certificate: .*expired", same},
	{"a certificate near its end", withCertificate(name, 3), "certificate: sin's certificate ends on", same},
	{"a drifting clock", wrongClock, `clock: sin's clock is \dm\d+s behind`, same},
	{"a mistyped bucket", inFleetFile("/media\n", "/medai\n", true), "health_object: fra cannot get health_object", "health: .* is not healthy"},
	{"an edge is left out of peers", onServer("ash", "Caddyfile", ` https://203.0.113.1`, ""), "peers: sin is not among ash's peers", ""},
	{"other options", onServer("sin", "Caddyfile", `served_by`, "max_ttl 1h\n$0"), "options: sin's options differ from those of fra and ash", ""},
	{"another purge secret", onServer("sin", "caddy.env", `PURGE_SECRET=.*`, "PURGE_SECRET="+otherSecret), "secret: sin refuses the purge_secret of fra and ash", ""},
	{"a purge secret that is not the folder's", onServer("fra", "caddy.env", `PURGE_SECRET=.*`, "PURGE_SECRET="+otherSecret), "secret: fra refuses the purge secret in secrets", ""},
	{"another report secret", onServer("sin", "caddy.env", `REPORT_SECRET=.*`, "REPORT_SECRET="+otherSecret), "secret: sin refuses the report secret", ""},
	{"a plain 403 at the report's path", onServer("ash", "Caddyfile", `\tmedia_cache https`, "respond /_media_cache/v1/report 403\n$0"), "report: ash gives no report, but status 403", ""},
	{"a stuck purge", purgeWhileCutOff, "purges: 1 purge for sin is stuck in the queue of ash", ""},
}

// brokenACMEZone is on every name server, so that only a validating resolver can tell.
func brokenACMEZone(o *operator) func() {
	undoFra := onServer("fra", name+".zone", `13 2 \w{8}`, "13 2 00000000")(o)
	undoAsh := onServer("ash", name+".zone", `13 2 \w{8}`, "13 2 00000000")(o)
	o.publish(o.records)
	return func() {
		undoFra()
		undoAsh()
		o.publish(o.records)
	}
}

func (o *operator) waitForFault(t *testing.T, args, pattern string) {
	t.Helper()
	o.waitFor(t, args, "the check finds "+pattern, func(r result) bool {
		return !r.OK && slices.ContainsFunc(r.Findings, func(f finding) bool {
			return f.Severity == "fault" && f.Remedy != "" && regexp.MustCompile("^"+pattern).MatchString(f.Kind+": "+f.Problem)
		})
	})
}

func TestCheckFindsEachMistake(t *testing.T) {
	o := setUp(t, newWorld(t), fleetFile+quickProbes)
	for _, m := range mistakes {
		var undo func()
		t.Run(m.name, func(t *testing.T) {
			undo = m.slip(o)
			o.waitForFault(t, "", m.want)
			if m.byName == same {
				o.waitForFault(t, name, m.want)
			} else if m.byName != "" {
				o.waitForFault(t, name, m.byName)
			}
		})
		if undo != nil {
			undo()
			o.waitUntilSound(t)
		}
	}
}

func TestCheckTellsAdviceFromFaults(t *testing.T) {
	o := setUp(t, newWorld(t), fleetFile+quickProbes)
	wantAdvice := func(text string) {
		t.Helper()
		o.waitFor(t, "", "the check passes, and says: "+text, func(r result) bool {
			return r.OK && slices.ContainsFunc(r.Findings, func(f finding) bool { return strings.Contains(f.Problem, text) })
		})
	}
	o.desk.IP("route delete ::/0")
	wantAdvice("this machine has no IPv6, so it did not check 2001:db8:1::1")
	rig.MustRun(t, o.servers["sin"].shell("geoedge-caddy media-cache drain"))
	wantAdvice("sin is draining")

	o.unsigned = true
	o.publish(replaced(o, o.records, `.* DS .*`, ""))
	wantAdvice("example.org is not signed")

	// The database is wrong about a server, and the operator follows the remedy.
	moved := replaced(o, fleetFile+quickProbes, "39.02, -77.47", "Seattle")
	o.write(moved)
	o.deploy()
	printed, code := o.run("geoedge check")
	remedy := regexp.MustCompile("(?m)^fault: ash's position .*`(route .*?)`").FindStringSubmatch(printed)
	if remedy == nil || code != 1 {
		t.Fatalf("check exited with %d, and printed:\n%s", code, printed)
	}
	o.write(moved + "  " + remedy[1] + "\n")
	o.deploy()
	o.waitUntilSound(t)

	// The purge that waits for a dead edge, and the peers that miss it, have the same cause.
	o.servers["sin"].stop(caddy)
	o.curl("198.51.100.1", "/gone.png", "-X PURGE -H 'Authorization: "+o.secret("purge.secret")+"'")
	o.waitFor(t, "", "a dead edge is one fault", func(r result) bool {
		return r.Findings[0].Kind == "edge" && r.Findings[1].Severity == "advice"
	})
}
