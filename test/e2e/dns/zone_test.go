package dns_test

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

// lookup is a question, asked from Tokyo, and what its reply must hold.
type lookup struct {
	name   string // below example.org
	qtype  uint16
	rcode  int
	answer string
	scope  int
}

func (l lookup) fqdn() string { return strings.TrimPrefix(l.name+".example.org.", ".") }

func (l lookup) check(t *testing.T, server *rig.CoreDNS) {
	t.Helper()
	reply := server.Ask(l.fqdn(), l.qtype, tokyo)
	what := l.fqdn() + " " + dns.TypeToString[l.qtype]
	equal(t, what+" rcode", dns.RcodeToString[reply.Rcode], dns.RcodeToString[l.rcode])
	equal(t, what+" answer", strings.ReplaceAll(text(reply.Answer), ".example.org.", ""), l.answer)
	equal(t, what+" scope", scope(t, reply), l.scope)
	equal(t, what+" is authoritative", reply.Authoritative, true)
	if len(reply.Answer) == 0 || reply.Answer[len(reply.Answer)-1].Header().Rrtype != l.qtype && l.qtype != dns.TypeANY {
		if len(reply.Ns) != 1 || !strings.HasPrefix(text(reply.Ns), "example.org. 60 SOA") {
			t.Errorf("%s: the denial's authority is %q, not the SOA with the negative TTL", what, text(reply.Ns))
		}
	}
}

const standaloneZone = `example.org {
	bind {$IP}
	%s
	geoedge a.b.example.org *.img.example.org {` + threeEdges + `
		https h2
		whoami
		nameserver ns1.example.org 192.0.2.53 2001:db8::53
		nameserver ns.example.net
	}
}`

func TestStandaloneZone(t *testing.T) {
	server := newServer(t)
	server.Start(fmt.Sprintf(standaloneZone, ""))
	for _, l := range []lookup{
		{name: "a.b", qtype: dns.TypeA, answer: "a.b 30 A " + sin, scope: 24},
		{name: "a.b", qtype: dns.TypeANY, answer: "a.b 30 A " + sin, scope: 24},
		{name: "a.b", qtype: dns.TypeAAAA},
		{name: "a.b", qtype: dns.TypeMX},
		{name: "a.b", qtype: dns.TypeSOA},
		{name: "b", qtype: dns.TypeA},
		{name: "edge.a.b", qtype: dns.TypeA},
		{name: "x.img", qtype: dns.TypeMX},
		{name: "", qtype: dns.TypeA},
		{name: "", qtype: dns.TypeDNSKEY},
		{name: "", qtype: dns.TypeSOA, answer: "example.org. 3600 SOA ns1 hostmaster 1 7200 1800 1209600 60"},
		{name: "", qtype: dns.TypeNS, answer: "example.org. 3600 NS ns1 | example.org. 3600 NS ns.example.net."},
		{name: "ns1", qtype: dns.TypeAAAA, answer: "ns1 3600 AAAA 2001:db8::53"},
		{name: "missing", qtype: dns.TypeA, rcode: dns.RcodeNameError},
		{name: "x.a.b", qtype: dns.TypeA, rcode: dns.RcodeNameError},
	} {
		l.check(t, server)
	}
	equal(t, "glue", text(server.Ask("example.org", dns.TypeNS, "").Extra),
		"ns1.example.org. 3600 A 192.0.2.53 | ns1.example.org. 3600 AAAA 2001:db8::53")
}

func TestRootServerBlockServesOnlyItsNames(t *testing.T) {
	server := newServer(t)
	server.Start(". {\nbind {$IP}\ngeoedge " + media + " {" + threeEdges + "nameserver ns1.example.net\n}\n}")
	expect(t, server, tokyo, sin+" 30")
	contains(t, text(server.Ask(media, dns.TypeSOA, "").Answer), "media.example.org. 3600 SOA")
	equal(t, "another name", summary(server.Ask("example.com", dns.TypeA, "")), "no address: REFUSED")
}

func TestLetterCaseIsKept(t *testing.T) {
	reply := serve(t, threeEdges).Ask("MeDiA.eXaMpLe.OrG", dns.TypeA, tokyo)
	equal(t, "question", reply.Question[0].Name, "MeDiA.eXaMpLe.OrG.")
	equal(t, "answer", text(reply.Answer), "MeDiA.eXaMpLe.OrG. 30 A "+sin)
}

func TestTruncation(t *testing.T) {
	options := "nearest 60\nspread off\ndatabase world.mmdb\n"
	for i := range 60 {
		options += fmt.Sprintf("edge e%d %d 0 2001:db8::%x\n", i, i, i+1)
	}
	server := serve(t, options)
	query := rig.Question(media, dns.TypeAAAA, tokyo)
	short, _, err := (&dns.Client{Timeout: rig.Patience}).Exchange(query, server.Addr())
	rig.Check(t, err)
	equal(t, "truncated over UDP", short.Truncated, true)
	equal(t, "scope over UDP", scope(t, short), 24)
	equal(t, "addresses over TCP", len(rig.Addresses(exchange(t, server, query))), 60)
}

func TestTLSAndHTTPSTransports(t *testing.T) {
	ca := rig.NewCA(t)
	cert, key := ca.Issue("127.0.0.1")
	dot, doh := rig.Port(t), rig.Port(t)
	server := newServer(t)
	server.Start(strings.Replace(standalone(threeEdges, fmt.Sprintf("tls %q %q", cert, key)),
		media, fmt.Sprintf("tls://%s:%d https://%[1]s:%[3]d", media, dot, doh), 1))
	trust := &tls.Config{RootCAs: ca.Roots}
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}

	for subnet, want := range map[string]string{tokyo: sin + " 30", "": ash + " 30"} {
		query := rig.Question(media, dns.TypeA, subnet)
		reply, _, err := (&dns.Client{Net: "tcp-tls", TLSConfig: trust, Timeout: rig.Patience}).Exchange(query, rig.Addr(server.IP, dot))
		rig.Check(t, err)
		equal(t, "over TLS", summary(reply), want)

		packed, err := query.Pack()
		rig.Check(t, err)
		response, err := web.Post("https://"+rig.Addr(server.IP, doh)+"/dns-query", "application/dns-message", bytes.NewReader(packed))
		rig.Check(t, err)
		packed, err = io.ReadAll(response.Body)
		response.Body.Close()
		rig.Check(t, err)
		rig.Check(t, reply.Unpack(packed))
		equal(t, "over HTTPS", summary(reply), want)
	}
}

func TestRefusalsAtStartUp(t *testing.T) {
	for name, c := range map[string]struct{ corefile, want string }{
		"no SOA":                  {media + " {\nbind {$IP}\ngeoedge {" + threeEdges + "}\n}", `Corefile:3: nothing serves the SOA and NS of media.example.org.; add "nameserver HOST"`},
		"two SOAs":                {standalone(threeEdges, "file zone"), `but so does the file plugin; remove the "nameserver" lines or "file"`},
		"no file":                 {standalone("edge a 0 0 192.0.2.1\ndatabase gone.mmdb"), "Corefile:6: database gone.mmdb: no such file"},
		"the first of two lines":  {standalone("edge a 0 0 192.0.2.1\ndatabase gone.mmdb\ndatabase builtin"), "Corefile:6: database gone.mmdb"},
		"the second of two lines": {standalone("edge a 0 0 192.0.2.1\ndatabase builtin\ndatabase gone.mmdb"), "Corefile:7: database gone.mmdb"},
		"a CSV":                   {standalone("edge a 0 0 192.0.2.1\ndatabase ranges.csv"), "Corefile:6: database ranges.csv: is a CSV file; a MaxMind DB file"},
		"no ASNs":                 {standalone(threeEdges + "route asn 3320 to fra"), "Corefile:10: route asn 3320 can never match"},
		"no regions":              {standalone(threeEdges + "route region us-tx to fra"), "Corefile:10: route region US-TX can never match"},
		"a slow policy":           {standalone("edge a 0 0 192.0.2.1\npolicy slow.expr"), "Corefile:6: policy slow.expr takes"},
	} {
		t.Run(name, func(t *testing.T) {
			server := newServer(t)
			write(t, server, "zone", "@ 60 SOA ns hostmaster 1 1 1 1 1\n")
			write(t, server, "ranges.csv", "1.0.0.0,1.0.0.255,AU\n")
			write(t, server, "slow.expr", `let r = 1..500; {edges: edges, ttl: count(r, all(r, # + client.lat > -1000))}`)
			contains(t, server.Refusal(c.corefile), c.want)
		})
	}
}
