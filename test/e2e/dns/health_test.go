package dns_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

func TestDeadEdgeIsNeverAnsweredAndComesBack(t *testing.T) {
	edges, probes := fakeEdges(t)
	edges[fra].status.Store(hangUp)
	server := serve(t, threeEdges+probes)
	expect(t, server, london, ash+" 30")

	equal(t, "reloaded", server.Reload(standalone(threeEdges+probes+"ttl 1h 45")), true)
	expect(t, server, london, ash+" 45")

	edges[fra].status.Store(http.StatusOK)
	await(t, server, london, fra+" 45")
	server.WaitLog("Edge fra at " + fra + " is up")
	equal(t, "changes logged", strings.Count(server.Log(), "Edge fra at"), 2)
}

func TestReloadKeepsHealthState(t *testing.T) {
	edges, probes := fakeEdges(t)
	edges[fra].status.Store(http.StatusNotFound)
	server := serve(t, threeEdges+probes+"health_passes 1000")
	contains(t, server.Log(), "Edge fra at "+fra+` is down: "status 404"`)

	// A first probe would now set the state directly.
	edges[fra].status.Store(http.StatusOK)
	for _, passes := range []string{"health_passes 1000", "health_passes 999"} {
		equal(t, "reloaded", server.Reload(standalone(threeEdges+probes+passes)), true)
		edges[fra].awaitProbes(t, 3)
		expect(t, server, london, ash+" 30")
	}
}

func TestOneFailedProbeChangesNothing(t *testing.T) {
	edges, probes := fakeEdges(t)
	server := serve(t, threeEdges+probes)
	edges[fra].once.Store(hangUp)
	edges[fra].awaitProbes(t, 4)
	expect(t, server, london, fra+" 30")
	equal(t, "the edge went down", strings.Contains(server.Log(), "is down"), false)
}

func TestHangingEdgeLeavesWithDefaultSettings(t *testing.T) {
	t.Parallel() // it mostly waits
	edges, probes := fakeEdges(t)
	url, _, _ := strings.Cut(probes, "\n")
	server := serve(t, threeEdges+url)
	await(t, server, london, fra+" 30")
	edges[fra].status.Store(hang)
	await(t, server, london, ash+" 30")
	server.WaitLog(`is down: "no reply within 2s"`)
}

func TestEveryProbeFails(t *testing.T) {
	edges, probes := fakeEdges(t)
	server := serve(t, threeEdges+probes+"spread off")
	expect(t, server, london, fra+" "+ash+" 300")

	// The edge beside the bucket dies with it, and the others say so.
	edges[fra].status.Store(hangUp)
	edges[ash].status.Store(http.StatusServiceUnavailable)
	edges[sin].status.Store(http.StatusServiceUnavailable)
	server.WaitLog("Edge sin at " + sin + " is down")
	server.WaitLog("Edge ash at " + ash + " is down")
	await(t, server, london, ash+" "+sin+" 30")

	edges[ash].status.Store(hangUp)
	edges[sin].status.Store(hangUp)
	await(t, server, london, fra+" "+ash+" 30")
}

func TestEachAddressHasItsOwnState(t *testing.T) {
	edges, probes := fakeEdges(t)
	server := serve(t, "database world.mmdb\nspread off\nedge eu 50 8 "+fra+" "+sin+"\nedge us 39 -77 "+ash+"\n"+probes)
	expect(t, server, london, fra+" "+sin+" "+ash+" 300")
	edges[fra].status.Store(hangUp)
	await(t, server, london, sin+" "+ash+" 30")
}

func TestTLSProbesVerifyTheName(t *testing.T) {
	ca, port := rig.NewCA(t), rig.Port(t)
	for ip, name := range map[string]string{fra: "other.example.org", ash: media, sin: media} {
		certificate, err := tls.LoadX509KeyPair(ca.Issue(name))
		rig.Check(t, err)
		listener, err := tls.Listen("tcp", rig.Addr(ip, port), &tls.Config{Certificates: []tls.Certificate{certificate}})
		rig.Check(t, err)
		serveHTTP(t, listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.TLS.ServerName != media || r.Host != rig.Addr(media, port) || r.URL.RequestURI() != "/up?deep=1" {
				w.WriteHeader(http.StatusMisdirectedRequest)
			}
		}))
	}
	server := serve(t, threeEdges+fmt.Sprintf("health https://%s:%d/up?deep=1\nhealth_timeout 30s\nhealth_ca %q", media, port, ca.File))
	expect(t, server, london, ash+" 30")
	contains(t, server.Log(), "certificate is valid for other.example.org", "Edge ash at "+ash+" is up")
}

func TestTCPProbes(t *testing.T) {
	port := rig.Port(t)
	listener, err := net.Listen("tcp", rig.Addr(sin, port))
	rig.Check(t, err)
	serveHTTP(t, listener, http.NotFoundHandler())
	server := serve(t, threeEdges+fmt.Sprintf("health tcp://:%d\nhealth_timeout 30s", port))
	expect(t, server, london, sin+" 30")
	contains(t, server.Log(), "connection refused")
}

func TestBlocksOfANameAndItsWildcardAreToldApart(t *testing.T) {
	_, probes := fakeEdges(t)
	metrics, closed := rig.Addr("127.0.0.1", rig.Port(t)), rig.Port(t)
	server := newServer(t)
	server.Start(serverBlock(media, "prometheus "+metrics,
		geoedge(media, ownZone+strings.Replace(probes, "http://", "http://user:secret@", 1)),
		geoedge("*."+media, fmt.Sprintf("health tcp://:%d\n", closed))))
	scraped := rig.Scrape(t, metrics)
	for name, want := range map[string]float64{media: 3, "*." + media: 0} {
		label := `name="` + name + `."`
		equal(t, "addresses up of "+name, scraped.Sum("coredns_geoedge_address_up", label), want)
		equal(t, name+" has probes", scraped.Sum("coredns_geoedge_probe_duration_seconds", label) > 0, true)
		equal(t, name+" has a database", scraped.Sum("coredns_geoedge_database_age_seconds", label) > 0, true)
	}
	server.WaitLog("Edge fra at " + fra + " is up: its probe of http://user:xxxxx@" + media)
	server.WaitLog(fmt.Sprintf("from its probe of tcp://:%d", closed))
}
