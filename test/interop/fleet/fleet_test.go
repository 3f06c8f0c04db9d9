package fleet

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

// waitUntilSent waits until the validating resolver sends a subnet to one edge alone.
func (o *operator) waitUntilSent(t *testing.T, subnet, address string) {
	t.Helper()
	rig.Eventually(t, subnet+" is sent to "+address+", with a valid signature", func() bool {
		o.publish(o.records)
		query := rig.Question(name, dns.TypeA, subnet)
		query.RecursionDesired, query.AuthenticatedData = true, true
		reply, err := rig.Exchange(resolverIP+":53", query)
		return err == nil && reply.AuthenticatedData && slices.Equal(rig.Addresses(reply), []string{address})
	})
}

func TestFromOneFileToAGrowingFleet(t *testing.T) {
	o := setUp(t, newWorld(t), fleetFile)

	o.bucket.Put("post.txt", "text/plain", []byte("hello"))
	if got := o.mustRun("curl -sS https://" + name + "/post.txt"); got != "hello" {
		t.Errorf("a viewer got %q", got)
	}
	o.waitUntilSent(t, "203.0.113.0/24", "203.0.113.1") // Only the downloaded database knows this network.
	if got := o.mustRun("geoedge check"); !strings.HasSuffix(got, name+": no faults. Name servers: ns1.example.org and ns2."+name+". Edges: fra, ash and sin.\n") {
		t.Errorf("check printed:\n%s", got)
	}
	o.waitFor(t, name, "the name alone leads to every edge", func(r result) bool { return r.OK && len(r.Edges) == 3 })
	rig.Eventually(t, "the status page has sin's report", func() bool {
		return strings.Contains(rig.MustRun(t, o.servers["fra"].shell("curl -sS http://127.0.0.1:8053/api/v1/status")), "2000000000000")
	})
	if got := rig.MustRun(t, o.servers["sin"].shell("geoedge-caddy media-cache stats")); !strings.Contains(got, "this edge") {
		t.Errorf("the packaged command printed:\n%s", got)
	}
	if got := o.servers["sin"].read("/etc/sysctl.d/60-geoedge.conf"); !strings.Contains(got, "tcp_congestion_control = bbr") {
		t.Errorf("the kernel's settings are %q", got)
	}

	o.rent("sao", "198.18.0.1")
	o.write(fleetFile + "  - {id: sao, at: Sao Paulo, addresses: [198.18.0.1], nameserver: ns3.example.org}\n")
	o.deploy()
	if r := o.waitUntilSound(t); len(r.Edges) != 4 || len(r.Nameservers) != 3 {
		t.Errorf("the check saw %+v", r)
	}
	o.waitUntilSent(t, "198.18.0.0/24", "198.18.0.1")

	if got := o.curl("198.18.0.1", "/post.txt", ""); got != "hello200" {
		t.Errorf("the new edge gave %q", got)
	}
	o.bucket.Delete("post.txt")
	o.curl("203.0.113.1", "/post.txt", "-H 'Authorization: "+o.secret("purge.secret")+"'")
	if got := o.curl("198.18.0.1", "/post.txt", ""); !strings.HasSuffix(got, "404") {
		t.Errorf("after Mastodon's purge at an old edge, the new one gave %q", got)
	}
}

func TestServersChangeTheirRolesAndServeASite(t *testing.T) {
	o := setUp(t, newWorld(t), fleetFile+quickProbes)
	o.write(strings.NewReplacer(
		"servers:\n", "site: true\nservers:\n",
		"    shield: true\n", "    edge: false\n",
		", nameserver: ns2.media.example.org", "",
		"max_size: 30GB", "nameserver: ns3.example.org").Replace(fleetFile + quickProbes))
	o.deploy()
	if r := o.waitUntilSound(t); !slices.Equal(r.Edges, []string{"ash", "sin"}) {
		t.Errorf("the check saw %+v", r)
	}
	if got := o.curl("203.0.113.1", "/none.html", ""); !strings.Contains(got, "NoSuchKey") {
		t.Errorf("with site, a viewer should get the origin's own 404, but got %q", got)
	}
	for id, lost := range map[string]string{"fra": "caddy.env", "ash": "keys/" + name + ".private"} {
		if _, code := rig.Run(t, o.servers[id].shell("test -e /etc/geoedge/"+lost)); code == 0 || len(o.servers[id].running) != 1 {
			t.Errorf("%s keeps %s, or runs %d units", id, lost, len(o.servers[id].running))
		}
	}
}

// The README's kind of Corefile: no zone file, signatures, whoami or list of edges.
func TestCheckOfAHandWrittenFleet(t *testing.T) {
	o := setUp(t, newWorld(t), fleetFile)
	for id, address := range map[string]string{"fra": "192.0.2.1 2001:db8:1::1", "ash": "198.51.100.1"} {
		o.servers[id].write("/etc/geoedge/Corefile", `media.example.org {
	bind `+address+`
	geoedge {
		edge fra 50.11 8.68 192.0.2.1
		edge ash 39.02 -77.47 198.51.100.1
		edge sin 1.35 103.82 203.0.113.1
		nameserver ns1.example.org
		nameserver ns2.media.example.org 198.51.100.1
	}
}`)
		o.servers[id].restart(coredns)
	}
	o.waitForFault(t, name, "ds: .*matches no key")
	o.publish(replaced(o, o.records, `.* DS .*`, ""))
	o.waitFor(t, name, "the answers lead to every edge", func(r result) bool {
		return r.OK && slices.Equal(r.Edges, []string{"192.0.2.1", "198.51.100.1", "203.0.113.1"})
	})
	o.servers["sin"].stop(caddy)
	o.waitForFault(t, name, "edge: the edge at 203.0.113.1 is down")
}

// These are the steps of docs/command.md.
func TestPurgeSecretChangesWithoutARefusal(t *testing.T) {
	o := setUp(t, newWorld(t), fleetFile+quickProbes)
	old := o.secret("purge.secret")
	for _, step := range []struct{ file, mastodons, status string }{
		{old + "\n" + otherSecret, old, "200"},
		{otherSecret + "\n" + old, old, "200"},
		{otherSecret, otherSecret, "200"},
		{otherSecret, old, "403"},
	} {
		rig.WriteFile(t, filepath.Join(o.dir, "secrets/purge.secret"), step.file)
		o.deploy()
		o.waitUntilSound(t)
		if got := o.curl("203.0.113.1", "/a.png", "-o /dev/null -X PURGE -H 'Authorization: "+step.mastodons+"'"); got != step.status {
			t.Errorf("%+v: the purge gave %s", step, got)
		}
	}
}
