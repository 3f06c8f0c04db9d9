// Package certs tests the DNS provider and the ACME zone: real edges and name servers, with Pebble as the CA.
package certs

import (
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/pebble"
	"github.com/geoedge/geoedge/test/rig/recipe"
)

// edgesFor prepares edges that write to servers, with a CA that sees what asked serves.
func edgesFor(t *testing.T, zones *recipe.Zones, asked *rig.CoreDNS, servers ...string) (*recipe.Edges, *pebble.CA) {
	t.Helper()
	resolver := recipe.StandInResolver(t, asked.Addr())
	ca := pebble.Start(t, resolver)
	return zones.Edges(ca, resolver, servers...), ca
}

func waitForValues(t *testing.T, server *rig.CoreDNS, name string, want ...string) {
	t.Helper()
	rig.Eventually(t, name+" holds only ["+strings.Join(want, " ")+"]", func() bool {
		return slices.Equal(recipe.Values(server, name), want)
	})
}

func TestTwoNamesReachTheirOwnTargetsOnEveryServer(t *testing.T) {
	t.Parallel()
	const second, secondTarget = "files." + recipe.Name, "files." + recipe.ACMEZone
	zones := recipe.WithACMEZone(t)
	zones.Files[recipe.Name+".zone"] += "_acme-challenge.files CNAME hop\nhop CNAME Files.ACME\n"
	zones.Edit("allow ", "allow "+recipe.KeyName+" "+secondTarget+". TXT\nallow ")
	ns1, ns2 := zones.Start(), zones.Start()
	edges, ca := edgesFor(t, zones, ns2, ns1.Addr(), ns2.Addr())
	edges.Edit("\n"+recipe.Name+" {", "\n"+recipe.Name+", "+second+" {")
	release := ca.Hold(t)

	edge := edges.Start(recipe.EdgeIPs[0])
	rig.Eventually(t, "both challenges are set up", func() bool { return ca.Challenges() >= 2 })
	for _, target := range []string{recipe.Target, secondTarget} {
		if first, other := recipe.Values(ns1, target), recipe.Values(ns2, target); len(first) != 1 || !slices.Equal(first, other) {
			t.Errorf("%s holds %q and %q, want the same one value on both servers", target, first, other)
		}
	}
	release()
	edges.Certificate(edge, recipe.Name)
	edges.Certificate(edge, second)
	for _, server := range []*rig.CoreDNS{ns1, ns2} {
		waitForValues(t, server, recipe.Target)
		waitForValues(t, server, secondTarget)
	}
}

func TestCNAMEAtAnotherDNSHostIsFollowed(t *testing.T) {
	t.Parallel()
	zones := recipe.WithACMEZone(t)
	ours := zones.Start()
	elsewhere := recipe.FromText(t, "example.net {\nbind {$IP}\nfile net.zone\n}",
		"; /net.zone\n@ 60 SOA ns hostmaster 1 1h 10m 2w 60\n_acme-challenge.files CNAME "+recipe.Target+".\n").Start()
	resolver := recipe.StandInResolver(t, elsewhere.Addr(), ours.Addr())
	edges := zones.Edges(pebble.Start(t, resolver), resolver, ours.Addr())
	edges.Edit("\n"+recipe.Name+" {", "\nfiles.example.net {")

	edges.Certificate(edges.Start(recipe.EdgeIPs[0]), "files.example.net")
	waitForValues(t, ours, recipe.Target)
}

func TestSimplerFormServesANameAndItsWildcardAndKeepsOthersValues(t *testing.T) {
	t.Parallel()
	zones := recipe.SimplerForm(t)
	zones.Corefile = strings.Replace(zones.Corefile, "geoedge {", "geoedge "+recipe.Name+" *."+recipe.Name+" {", 1)
	server := zones.Start()
	recipe.Publish(t, server, recipe.Name, recipe.Challenge, "another-edge")
	edges, _ := edgesFor(t, zones, server, server.Addr())
	edges.Edit("\n"+recipe.Name+" {", "\n"+recipe.Name+", *."+recipe.Name+" {")

	edge := edges.Start(recipe.EdgeIPs[0])
	edges.Certificate(edge, recipe.Name)
	edges.Certificate(edge, "any."+recipe.Name)
	waitForValues(t, server, recipe.Challenge, "another-edge")
	if addresses := rig.Addresses(server.Ask(recipe.Name, dns.TypeA, "")); len(addresses) == 0 {
		t.Error("the zone no longer steers after the updates")
	}
}

func TestProviderAsGlobalOption(t *testing.T) {
	t.Parallel()
	zones := recipe.WithACMEZone(t)
	server := zones.Start()
	edges, _ := edgesFor(t, zones, server, server.Addr())
	_, rest, _ := strings.Cut(edges.Caddyfile, "dns geoedge {")
	options, _, _ := strings.Cut(rest, "\t}\n")
	block := "dns geoedge {" + options + "\t}\n"
	edges.Edit(block, "")
	edges.AddGlobal("acme_" + block)

	edges.Certificate(edges.Start(recipe.EdgeIPs[0]), recipe.Name)
}

func TestNameServerThatIsDownIsSkipped(t *testing.T) {
	t.Parallel()
	zones := recipe.WithACMEZone(t)
	down, up := zones.Start(), zones.Start()
	down.Stop()
	edges, _ := edgesFor(t, zones, up, down.Addr(), up.Addr())

	edge := edges.Start(recipe.EdgeIPs[0])
	edges.Certificate(edge, recipe.Name)
	edge.WaitLog("skipped a name server that is down")
	edge.WaitLog("name server " + down.Addr() + ": no reply")
	waitForValues(t, up, recipe.Target)
}

func TestChallengesSurviveAKilledNameServer(t *testing.T) {
	t.Parallel()
	zones := recipe.WithACMEZone(t)
	server := zones.Start()
	edges, ca := edgesFor(t, zones, server, server.Addr())
	release := ca.Hold(t)
	edge := edges.Start(recipe.EdgeIPs[0])
	rig.Eventually(t, "the challenge is set up", func() bool { return ca.Challenges() > 0 })

	server.Kill()
	server.Start(zones.Corefile)
	release()
	edges.Certificate(edge, recipe.Name)
}
