package dns_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

const zoneFile = `$ORIGIN example.org.
$TTL 300
@         SOA   ns1 hostmaster 7 7200 1800 1209600 60
@         NS    ns1
@         MX    10 mail
ns1       A     192.0.2.53
mail      A     192.0.2.25
media     TXT   "kept"
media     CAA   0 issue "ca.example.net"
media     AAAA  2001:db8::bad
old       CNAME mail
www       CNAME media
via       CNAME www
to-deep   CNAME a.b
to-wild   CNAME x.img
to-parent CNAME b
to-gone   CNAME gone
own.img   A     192.0.2.80
*.sub.img A     192.0.2.81
*.any     TXT   "wild"
*.any     A     192.0.2.82
child     NS    ns.example.net.
`

const inFrontOfBackend = `example.org {
	bind {$IP}
	%s
	geoedge example.org media.example.org old.example.org a.b.example.org *.img.example.org one.any.example.org {` + threeEdges + `
		https h2
	}
}`

var backendLookups = []lookup{
	{name: "", qtype: dns.TypeA, answer: "example.org. 30 A " + sin, scope: 24},
	{name: "", qtype: dns.TypeMX, answer: "example.org. 300 MX 10 mail"},
	{name: "", qtype: dns.TypeNS, answer: "example.org. 300 NS ns1"},
	{name: "", qtype: dns.TypeSOA, answer: "example.org. 300 SOA ns1 hostmaster 7 7200 1800 1209600 60"},
	{name: "mail", qtype: dns.TypeA, answer: "mail 300 A 192.0.2.25"},
	{name: "mail", qtype: dns.TypeAAAA},
	{name: "missing", qtype: dns.TypeA, rcode: dns.RcodeNameError},

	{name: "media", qtype: dns.TypeA, answer: "media 30 A " + sin, scope: 24},
	{name: "media", qtype: dns.TypeTXT, answer: `media 300 TXT "kept"`},
	{name: "media", qtype: dns.TypeAAAA}, // addresses are geoedge's alone
	{name: "media", qtype: dns.TypeMX},
	{name: "old", qtype: dns.TypeA, answer: "old 30 A " + sin, scope: 24},
	{name: "old", qtype: dns.TypeMX}, // a CNAME would displace the addresses in caches
	{name: "a.b", qtype: dns.TypeMX},
	{name: "a.b", qtype: dns.TypeAAAA},
	{name: "b", qtype: dns.TypeA},

	{name: "www", qtype: dns.TypeA, answer: "www 300 CNAME media | media 30 A " + sin, scope: 24},
	{name: "www", qtype: dns.TypeAAAA, answer: "www 300 CNAME media"},
	{name: "www", qtype: dns.TypeMX, answer: "www 300 CNAME media"},
	{name: "www", qtype: dns.TypeTXT, answer: `www 300 CNAME media | media 300 TXT "kept"`},
	{name: "www", qtype: dns.TypeCNAME, answer: "www 300 CNAME media"},
	{name: "via", qtype: dns.TypeA, answer: "via 300 CNAME www | www 300 CNAME media | media 30 A " + sin, scope: 24},
	{name: "to-deep", qtype: dns.TypeA, answer: "to-deep 300 CNAME a.b | a.b 30 A " + sin, scope: 24},
	{name: "to-deep", qtype: dns.TypeMX, answer: "to-deep 300 CNAME a.b"},
	{name: "to-wild", qtype: dns.TypeA, answer: "to-wild 300 CNAME x.img | x.img 30 A " + sin, scope: 24},
	{name: "to-parent", qtype: dns.TypeA, answer: "to-parent 300 CNAME b"},
	{name: "to-gone", qtype: dns.TypeA, answer: "to-gone 300 CNAME gone", rcode: dns.RcodeNameError},

	{name: "x.img", qtype: dns.TypeA, answer: "x.img 30 A " + sin, scope: 24},
	{name: "x.y.img", qtype: dns.TypeA, answer: "x.y.img 30 A " + sin, scope: 24},
	{name: "x.img", qtype: dns.TypeTXT},
	{name: "own.img", qtype: dns.TypeA, answer: "own.img 300 A 192.0.2.80"},
	{name: "own.img", qtype: dns.TypeHTTPS},
	{name: "x.own.img", qtype: dns.TypeA, rcode: dns.RcodeNameError},
	{name: "x.sub.img", qtype: dns.TypeA, answer: "x.sub.img 300 A 192.0.2.81"},
	{name: "two.any", qtype: dns.TypeA, answer: "two.any 300 A 192.0.2.82"},
	{name: "one.any", qtype: dns.TypeA, answer: "one.any 30 A " + sin, scope: 24},
	{name: "one.any", qtype: dns.TypeTXT}, // the name exists, so the backend's wildcard does not cover it
}

func serveInFront(t *testing.T, plugins string) *rig.CoreDNS {
	t.Helper()
	server := newServer(t)
	write(t, server, "zones/db.example.org", zoneFile)
	server.Start(fmt.Sprintf(inFrontOfBackend, plugins))
	rig.Eventually(t, "the backend has loaded the zone", func() bool { return len(server.Ask("example.org", dns.TypeSOA, "").Answer) > 0 })
	return server
}

func TestInFrontOfEachBackend(t *testing.T) {
	primary := newServer(t)
	write(t, primary, "zone", zoneFile)
	primary.Start("example.org {\nbind {$IP}\nfile zone\ntransfer {\nto *\n}\n}")
	for name, plugins := range map[string]string{
		"file":      "file zones/db.example.org\ncache\nmetadata",
		"auto":      "auto {\ndirectory zones\n}",
		"secondary": "secondary {\ntransfer from " + primary.Addr() + "\n}",
		"dynupdate": updatable,
	} {
		t.Run(name, func(t *testing.T) {
			server := serveInFront(t, plugins)
			for _, l := range backendLookups {
				l.check(t, server)
			}
			equal(t, "the next client's CNAME", summary(server.Ask("www.example.org", dns.TypeA, london)), fra+" 30")
			referral := server.Ask("x.child.example.org", dns.TypeA, tokyo)
			equal(t, "referral", text(referral.Ns), "child.example.org. 300 NS ns.example.net.")
			equal(t, "referral's scope", scope(t, referral), 0)
		})
	}
}

const (
	updateKey    = "key.example.org."
	updateSecret = "c2VjcmV0IG9mIHRoaXMgdGVzdCBhbG9uZQ=="
	updatable    = "tsig {\nsecret " + updateKey + " " + updateSecret + "\n}\ndynupdate {\nfile zones/db.example.org\nallow " + updateKey + " * TXT\n}"
)

func TestUpdatesReachTheBackend(t *testing.T) {
	server := serveInFront(t, updatable)
	record, err := dns.NewRR(`new.img.example.org. 60 TXT "added"`)
	rig.Check(t, err)
	update := new(dns.Msg).SetUpdate("example.org.")
	update.Insert([]dns.RR{record})
	update.SetTsig(updateKey, dns.HmacSHA256, 300, time.Now().Unix())
	client := dns.Client{TsigSecret: map[string]string{updateKey: updateSecret}, Timeout: rig.Patience}
	reply, _, err := client.Exchange(update, server.Addr())
	rig.Check(t, err)
	equal(t, "rcode", reply.Rcode, dns.RcodeSuccess)
	lookup{name: "new.img", qtype: dns.TypeTXT, answer: `new.img 60 TXT "added"`}.check(t, server)
	lookup{name: "new.img", qtype: dns.TypeA}.check(t, server) // the wildcard now yields
}

func TestCompletedCNAMECountsOnce(t *testing.T) {
	metrics := rig.Addr("127.0.0.1", rig.Port(t))
	server := serveInFront(t, "file zones/db.example.org\nprometheus "+metrics)
	server.Ask("to-deep.example.org", dns.TypeA, tokyo)
	equal(t, "answers", rig.Scrape(t, metrics).Sum("coredns_geoedge_answers_total"), 1)
}

func TestCNAMEIntoAnotherServerBlockKeepsItsScope(t *testing.T) {
	server := newServer(t)
	write(t, server, "zone", "@ 60 SOA ns hostmaster 1 1 1 1 1\nwww 60 CNAME "+media+".\n")
	server.Start(standalone(threeEdges) + "example.net {\nbind {$IP}\nfile zone\ncache\ngeoedge cdn.example.net {" + threeEdges + "}\n}")
	for subnet, want := range map[string]string{tokyo: sin + " 30", chicago: ash + " 30"} {
		reply := server.Ask("www.example.net", dns.TypeA, subnet)
		equal(t, "answer", summary(reply), want)
		equal(t, "scope", scope(t, reply), 24)
	}
}

func TestCNAMEFromABlockWithoutGeoedgeSharesNoAddress(t *testing.T) {
	server := newServer(t)
	write(t, server, "zone", "@ 60 SOA ns hostmaster 1 1 1 1 1\nwww 60 CNAME "+media+".\n")
	server.Start(standalone(threeEdges) + "example.net {\nbind {$IP}\nfile zone\n}")
	reply := server.Ask("www.example.net", dns.TypeA, tokyo)
	equal(t, "rcode", reply.Rcode, dns.RcodeSuccess)
	equal(t, "answer", text(reply.Answer), "www.example.net. 60 CNAME "+media+".")
	expect(t, server, tokyo, sin+" 30")
}
