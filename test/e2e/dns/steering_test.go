package dns_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

func TestNearestEdge(t *testing.T) {
	server := serve(t, threeEdges)
	expect(t, server, london, fra+" 30")
	expect(t, server, chicago, ash+" 30")
	expect(t, server, tokyo, sin+" 30")
	expect(t, server, tokyo6, sin+" 30")
	for _, unplaced := range []string{"", "10.0.0.0/24", "0.0.0.0/0", "::/0"} {
		expect(t, server, unplaced, ash+" 30") // the resolver's edge, not the first
	}
}

func TestBuiltinDatabase(t *testing.T) {
	server := serve(t, `
		edge fra 50.11 8.68 `+fra+`
		edge ash 39.02 -77.47 `+ash+`
		edge sin 1.35 103.82 `+sin)
	contains(t, server.Log(), "Using the built-in database of 20", "DB-IP")
	expect(t, server, "128.59.0.0/24", ash+" 30")     // Columbia University
	expect(t, server, "137.132.0.0/24", sin+" 30")    // National University of Singapore
	expect(t, server, "2001:200:0:1::/64", sin+" 30") // the WIDE project, Japan
	expect(t, server, "", fra+" 30")
}

func TestCacheKeepsNoAnswer(t *testing.T) {
	server := serve(t, `
		database world.mmdb
		nearest 1
		edge lon 51.51 -0.13 192.0.2.1
		edge sto 59.33 18.07 192.0.2.2`, "cache")
	for range 2 {
		expect(t, server, london, "192.0.2.1 30")
		expect(t, server, sweden, "192.0.2.2 30")
	}
}

func TestRouteToEdgeWithoutTheFamily(t *testing.T) {
	server := serve(t, `
		database world.mmdb
		edge fra 50.11 8.68 192.0.2.1
		edge sin 1.35 103.82 192.0.2.3 2001:db8::3
		edge ash 39.02 -77.47 192.0.2.2 2001:db8::2
		route country GB to fra`)
	equal(t, "AAAA", summary(server.Ask(media, dns.TypeAAAA, london)), "2001:db8::2 30")
	contains(t, server.Log(), "differ in address families, fra has no IPv6 address")
}

func TestDrainedEdgeIsGone(t *testing.T) {
	server := serve(t, `
		database world.mmdb
		edge fra 50.11 8.68 192.0.2.1 2001:db8::1
		edge ash 39.02 -77.47 192.0.2.2 2001:db8::2
		drain fra
		https h2`)
	expect(t, server, london, "192.0.2.2 30")
	equal(t, "AAAA", summary(server.Ask(media, dns.TypeAAAA, london)), "2001:db8::2 30")
	equal(t, "HTTPS", text(server.Ask(media, dns.TypeHTTPS, london).Answer),
		`media.example.org. 30 HTTPS 1 ash.edge.media.example.org. alpn="h2" | media.example.org. 30 HTTPS 2 . alpn="h2"`)
	equal(t, "its own name", summary(server.Ask("fra.edge."+media, dns.TypeA, london)), "192.0.2.1 300")
}

func TestHTTPSRecordsIgnoreSpread(t *testing.T) {
	server := serve(t, threeEdges+"https")
	reply := server.Ask(media, dns.TypeHTTPS, tokyo)
	equal(t, "answer", text(reply.Answer), `media.example.org. 300 HTTPS 1 sin.edge.media.example.org. alpn="h3,h2" | `+
		`media.example.org. 300 HTTPS 2 fra.edge.media.example.org. alpn="h3,h2" | media.example.org. 300 HTTPS 3 . alpn="h3,h2"`)
	equal(t, "additional", text(reply.Extra), "sin.edge.media.example.org. 300 A "+sin+" | fra.edge.media.example.org. 300 A "+fra)
	equal(t, "scope", scope(t, reply), 24)
	equal(t, "scope of a target", scope(t, server.Ask("sin.edge."+media, dns.TypeA, tokyo)), 0)
}

func TestSeveralBlocks(t *testing.T) {
	server := newServer(t)
	server.Start(`example.org {
		bind {$IP}
		geoedge media.example.org *.img.example.org {` + "\n" + threeEdges + `nameserver ns1.example.net
		}
		geoedge video.example.org {
			database world.mmdb
			edge home 0 0 192.0.2.9
		}
	}`)
	for name, want := range map[string]string{
		media:                 sin + " 30",
		"a.b.img.example.org": sin + " 30",
		"video.example.org":   "192.0.2.9 30",
		"img.example.org":     "no address: NOERROR",
		"a.video.example.org": "no address: NXDOMAIN",
		`a\.img.example.org`:  "no address: NXDOMAIN",
	} {
		equal(t, name, summary(server.Ask(name, dns.TypeA, tokyo)), want)
	}
}

func TestWhoami(t *testing.T) {
	server := serve(t, threeEdges+"whoami\nroute country JP to ash")
	reply := server.Ask("whoami."+media, dns.TypeTXT, "198.18.12.128/25")
	equal(t, "TXT", text(reply.Answer), `whoami.media.example.org. 0 TXT "resolver=127.0.0.1" "subnet=198.18.12.128/25" `+
		`"located_by=subnet" "country=JP" "position=35.625,139.625" "route=country JP" "A=ash ttl=30 reason=route"`)
	equal(t, "scope", scope(t, reply), 25)
	contains(t, text(server.Ask("whoami."+media, dns.TypeTXT, "").Answer), "subnet=none", "located_by=resolver", "reason=resolver")
}

func TestPolicyKeepsEUClientsOnDeadEUEdges(t *testing.T) {
	edges, probes := fakeEdges(t)
	edges[fra].status.Store(hangUp)
	server := serve(t, threeEdges+probes+fmt.Sprintf("policy %q", filepath.Join(rig.Root(t), "plugin", "policies", "eu.expr")))
	expect(t, server, sweden, fra+" 30")
	expect(t, server, london, ash+" 30")
}

func TestMetricsMetadataAndReady(t *testing.T) {
	edges, probes := fakeEdges(t)
	edges[sin].status.Store(hangUp)
	metrics, ready := rig.Addr("127.0.0.1", rig.Port(t)), rig.Addr("127.0.0.1", rig.Port(t))
	server := newServer(t)
	write(t, server, "policy.expr", `client.country == "SE" ? {edges: [edges[7]]} : answer`)
	server.Start(standalone(threeEdges+probes+"policy policy.expr\nroute network 192.0.2.0/24 to fra",
		"prometheus "+metrics, "ready "+ready, "metadata", `log . "chose {/geoedge/edge} by {/geoedge/reason}"`, "multisocket 2", "loadbalance"))

	expect(t, server, chicago, ash+" 30")
	server.WaitLog("chose ash by policy")
	expect(t, server, sweden, fra+" 30")
	server.WaitLog("chose fra by subnet")
	expect(t, server, "192.0.2.0/24", fra+" 30")
	contains(t, server.Log(), "fails for some clients", "policy.expr:1:", "loadbalance shuffles")

	page := rig.Scrape(t, metrics)
	const name = `name="media.example.org."`
	equal(t, "answers", page.Sum("coredns_geoedge_answers_total", name), 3)
	equal(t, "by policy", page.Sum("coredns_geoedge_answers_total", `edge="ash"`, `reason="policy"`), 1)
	equal(t, "by route", page.Sum("coredns_geoedge_answers_total", `edge="fra"`, `reason="route"`), 1)
	equal(t, "policy errors", page.Sum("coredns_geoedge_policy_errors_total", name), 1)
	equal(t, "addresses up", page.Sum("coredns_geoedge_address_up", name), 2)
	equal(t, "probes timed", page.Sum("coredns_geoedge_probe_duration_seconds", `address="`+fra+`"`) > 0, true)
	equal(t, "database has an age", page.Sum("coredns_geoedge_database_age_seconds", `file="world.mmdb"`) > 0, true)
	equal(t, "ready", rig.Get(t, http.DefaultClient, "http://"+ready+"/ready", "Connection", "close").Status, http.StatusOK)
}

func TestSharedAddressEarnsAWarning(t *testing.T) {
	server := serve(t, threeEdges+"edge ams 52.37 4.90 "+fra)
	contains(t, server.Log(), "Corefile:10: edges fra and ams share "+fra)
	expect(t, server, london, fra+" 300")
}
