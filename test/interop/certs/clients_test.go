package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/pebble"
	"github.com/geoedge/geoedge/test/rig/recipe"
)

// form is one of the manual's two recipes, with the zone and name that its key may write.
type form struct {
	zones      func(*testing.T) *recipe.Zones
	zone, name string
}

var forms = map[string]form{
	"ACME zone":    {recipe.WithACMEZone, recipe.ACMEZone, recipe.Target},
	"simpler form": {recipe.SimplerForm, recipe.Name, recipe.Challenge},
}

func TestLegoGetsANameAndItsWildcard(t *testing.T) {
	t.Parallel()
	rig.Program(t, "lego", "apt-get install lego")
	for name, form := range forms {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			zones := form.zones(t)
			server := zones.Start()
			resolver := zones.Resolver(server)
			ca := pebble.Start(t, resolver.Addr())
			dir := t.TempDir()

			// Without --dns.disable-cp, lego would look for the name servers on port 53.
			script := rig.Localize(t, recipe.Blocks(t, "by-hand.md", "Other clients", "sh")[0],
				"192.0.2.53:53", server.Addr(),
				"lego ", fmt.Sprintf("lego --server %s --dns.resolvers %s --dns.disable-cp ", ca.Directory, resolver.Addr()))
			recipe.Shell(t, dir, script, "TSIG_SECRET="+recipe.Secret, "LEGO_CA_CERTIFICATES="+ca.APIRoot,
				"RFC2136_SEQUENCE_INTERVAL=1", "RFC2136_POLLING_INTERVAL=1")

			stem := filepath.Join(dir, ".lego", "certificates", recipe.Name)
			verify(t, stem, ca.Roots, recipe.Name, "any."+recipe.Name)
			if values := recipe.Values(server, form.name); len(values) != 0 {
				t.Errorf("lego could not remove %q", values)
			}
		})
	}
}

func verify(t *testing.T, stem string, roots *x509.CertPool, names ...string) {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(stem+".crt", stem+".key")
	rig.Check(t, err)
	issuers := x509.NewCertPool()
	issuers.AppendCertsFromPEM([]byte(rig.ReadFile(t, stem+".issuer.crt")))
	for _, name := range names {
		if _, err := pair.Leaf.Verify(x509.VerifyOptions{DNSName: name, Roots: roots, Intermediates: issuers}); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func nsupdate(t *testing.T, server *rig.CoreDNS, lines ...string) (printed string, exitCode int) {
	t.Helper()
	cmd := exec.Command(rig.Program(t, "nsupdate", "apt-get install bind9-dnsutils"), "-u", "30")
	cmd.Stdin = strings.NewReader(fmt.Sprintf("server %s %d\ncheck-names off\n%s\nsend\n", server.IP, server.Port, strings.Join(lines, "\n")))
	return rig.Run(t, cmd)
}

const rightKey = "key hmac-sha256:" + recipe.KeyName + " " + recipe.Secret

func TestNsupdateWritesTheChallengeAndNothingElse(t *testing.T) {
	t.Parallel()
	for name, form := range forms {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := form.zones(t).Start()
			zone, add := "zone "+form.zone, "update add "+form.name+" 0 TXT "
			if printed, code := nsupdate(t, server, rightKey, zone, add+"allowed"); code != 0 {
				t.Fatalf("the allowed update failed: %s", printed)
			}
			if values := recipe.Values(server, form.name); !slices.Equal(values, []string{"allowed"}) {
				t.Fatalf("the allowed update gave %q", values)
			}

			other := "other." + form.zone
			before := contents(server, form.zone, form.name, other, recipe.Name)
			for _, refused := range []struct {
				want  string
				lines []string
			}{
				{"REFUSED", []string{zone, add + "unsigned"}},
				{"BADSIG", []string{"key hmac-sha256:" + recipe.KeyName + " b3RoZXIgc2VjcmV0", zone, add + "other-secret"}},
				{"BADKEY", []string{"key hmac-sha256:other.example.org " + recipe.Secret, zone, add + "other-key"}},
				{"REFUSED", []string{rightKey, zone, "update add " + other + " 0 TXT other-name"}},
				{"REFUSED", []string{rightKey, zone, "update add " + form.name + " 0 A 127.0.0.99"}},
				{"REFUSED", []string{rightKey, zone, "update add " + form.zone + " 0 NS ns.example.net."}},
				{"REFUSED", []string{rightKey, zone, "update delete " + form.name}},
				{"REFUSED", []string{rightKey, zone, add + "half-allowed", "update add " + other + " 0 TXT half-allowed"}},
				{"update failed", []string{rightKey, "zone " + recipe.Name, "update add " + recipe.Name + " 0 A 127.0.0.99"}},
			} {
				if printed, code := nsupdate(t, server, refused.lines...); code == 0 || !strings.Contains(printed, refused.want) {
					t.Errorf("%q: exit code %d, want %s:\n%s", refused.lines, code, refused.want, printed)
				}
				if after := contents(server, form.zone, form.name, other, recipe.Name); after != before {
					t.Fatalf("%q changed the zone from\n%s\nto\n%s", refused.lines, before, after)
				}
			}
		})
	}
}

// contents lists what the server has at names. It includes the SOA, whose serial counts every change.
func contents(server *rig.CoreDNS, names ...string) string {
	var text strings.Builder
	for _, name := range names {
		for _, qtype := range []uint16{dns.TypeSOA, dns.TypeNS, dns.TypeA, dns.TypeTXT} {
			fmt.Fprintln(&text, server.Ask(name, qtype, "").Answer)
		}
	}
	return text.String()
}

func TestTheManualsNsupdateClearsSpentChallenges(t *testing.T) {
	t.Parallel()
	rig.Program(t, "nsupdate", "apt-get install bind9-dnsutils")
	server := recipe.WithACMEZone(t).Start()
	recipe.Publish(t, server, recipe.ACMEZone, recipe.Target, "spent")
	script := rig.Localize(t, recipe.Blocks(t, "by-hand.md", "Other clients", "sh")[1],
		"192.0.2.53 53", fmt.Sprint(server.IP, " ", server.Port))
	recipe.Shell(t, server.Dir, script)
	if values := recipe.Values(server, recipe.Target); len(values) != 0 {
		t.Errorf("%q is still there", values)
	}
}
