// Package certs tests the manual's certificate recipes with Pebble, Unbound, lego and BIND's tools.
package certs

import (
	"bytes"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/pebble"
	"github.com/geoedge/geoedge/test/rig/recipe"
)

// The steps of the manual's first boot, in their order.
func TestThreeEdgesGetCertificatesAtOnceThroughTwoNameServers(t *testing.T) {
	t.Parallel()
	zones := recipe.WithACMEZone(t)
	resolver := rig.NewUnbound(t)
	ca := pebble.Start(t, resolver.Addr())
	zones.Corefile = strings.Replace(zones.Corefile, "geoedge {", "geoedge {\nhealth_ca "+ca.Root+"\nhealth_interval 2s\nhealth_passes 1\nnearest 3\nspread off", 1)
	servers := []*rig.CoreDNS{zones.Start(), zones.Start()}
	for _, server := range servers {
		if steersToLiveEdges(server) {
			t.Fatal("the edges count as up before they run")
		}
	}
	zones.Delegate(resolver, servers...)
	resolver.Start()

	edges := zones.Edges(ca, resolver.Addr(), recipe.Addrs(servers...)...)
	edges.WithoutSharing() // as when they cannot reach each other
	orderTogether(t, ca, edges, servers)

	for _, server := range servers {
		rig.Eventually(t, "the probes have verified every edge", func() bool { return steersToLiveEdges(server) })
		rig.Eventually(t, "the challenges are gone", func() bool { return len(recipe.Values(server, recipe.Target)) == 0 })
	}

	photo := rig.Bytes(1, 200_000)
	edges.Bucket.Put("photo.jpg", "image/jpeg", photo)
	reply := resolver.Ask(recipe.Name, dns.TypeA, "")
	if !reply.AuthenticatedData || len(rig.Addresses(reply)) == 0 {
		t.Fatalf("the client got no validated address:\n%v", reply)
	}
	for _, ip := range append(rig.Addresses(reply), recipe.EdgeIPs...) {
		if response := rig.Get(t, rig.Client(t, ip, ca.Roots), edges.URL("/photo.jpg")); !bytes.Equal(response.Body, photo) {
			t.Errorf("%s answered %d with %d bytes", ip, response.Status, len(response.Body))
		}
	}
}

// steersToLiveEdges reports whether all three edges are up. While none is, the answer is the same but for a short TTL.
func steersToLiveEdges(server *rig.CoreDNS) bool {
	reply := server.Ask(recipe.Name, dns.TypeA, "129.187.0.0/24")
	return len(rig.Addresses(reply)) == len(recipe.EdgeIPs) && reply.Answer[0].Header().Ttl == 300
}

// orderTogether starts the edges, and has the CA wait until all of their challenges stand side by side.
func orderTogether(t *testing.T, ca *pebble.CA, edges *recipe.Edges, servers []*rig.CoreDNS) {
	t.Helper()
	release := ca.Hold(t)
	var started []*rig.Edge
	for _, ip := range recipe.EdgeIPs {
		started = append(started, edges.Start(ip))
	}
	rig.Eventually(t, "every edge has set up its challenge", func() bool { return ca.Challenges() >= len(started) })
	for _, server := range servers {
		if values := recipe.Values(server, recipe.Target); len(values) != len(started) {
			t.Fatalf("%s holds %q, want a value from each edge", server.Addr(), values)
		}
	}
	release()
	serials := map[string]bool{}
	for _, edge := range started {
		serials[edges.Certificate(edge, recipe.Name).SerialNumber.String()] = true
	}
	if len(serials) != len(started) {
		t.Errorf("the edges have %d different certificates, want one each", len(serials))
	}
}
