package geoedge

import (
	"cmp"
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coredns/caddy"
	"github.com/coredns/coredns/core/dnsserver"
	"github.com/coredns/coredns/plugin/file"
	"github.com/coredns/coredns/plugin/pkg/nonwriter"
	"github.com/coredns/coredns/plugin/test"
	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/plugin/internal/geo/geotest"
)

const steeredBlock = `geoedge a.b.example.org *.img.example.org {
	database test.mmdb
	edge fra 50.11 8.68 192.0.2.1 2001:db8::1
	edge ams 52.37 4.90 192.0.2.2 192.0.2.1
	route network 198.51.100.128/25 to ams
	https
	whoami
`

// startHandler serves steeredBlock alone, or in front of a zone file.
func startHandler(t testing.TB, zoneFile string) *handler {
	t.Helper()
	root, h, ending := t.TempDir(), &handler{}, "nameserver ns.example.org ::1\n}"
	database := geotest.File(geotest.Nested, geotest.Entry{Network: "198.51.100.0/24", Country: "DE"})
	err := os.WriteFile(filepath.Join(root, "test.mmdb"), database, 0o644)
	if err != nil {
		t.Fatal(err)
	}
	if zoneFile != "" {
		zone, err := file.Parse(strings.NewReader(zoneFile), "example.org.", "test", 0)
		if err != nil {
			t.Fatal(err)
		}
		h.backend.next, ending = file.File{Zones: file.Zones{Z: map[string]*file.Zone{"example.org.": zone}, Names: []string{"example.org."}}}, "}"
	}
	c := caddy.NewTestController("dns", steeredBlock+ending)
	c.ServerBlockKeys = []string{"dns://example.org.:53"}
	if h.service, err = newService(c, root); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.service.stop)
	if err := h.service.start(new(dnsserver.Config)); err != nil {
		t.Fatal(err)
	}
	return h
}

func question(name string, qtype uint16) *dns.Msg {
	query := new(dns.Msg).SetQuestion(name, qtype).SetEdns0(1232, true)
	query.IsEdns0().Option = []dns.EDNS0{
		&dns.EDNS0_SUBNET{Code: dns.EDNS0SUBNET, Family: 1, SourceNetmask: 24, Address: net.IPv4(198, 51, 100, 0)},
	}
	return query
}

// ask returns nil if the handler leaves the reply to the server.
func ask(h *handler, query *dns.Msg) *dns.Msg {
	recorder := nonwriter.New(&test.ResponseWriter{})
	_, _ = h.ServeDNS(context.Background(), recorder, query) // an error comes without a reply
	return recorder.Msg
}

func TestSharedAddressIsGivenOnce(t *testing.T) {
	reply := ask(startHandler(t, ""), question("a.b.example.org.", dns.TypeA))
	if len(reply.Answer) != 2 || dns.IsDuplicate(reply.Answer[0], reply.Answer[1]) {
		t.Errorf("got %v", reply.Answer)
	}
}

// FuzzQuery checks that every reply can be sent, repeats its question, and treats the subnet rightly.
func FuzzQuery(f *testing.F) {
	for _, name := range []string{"A.b", "b", "x.y.img", "www", "fra.edge.a.b", "whoami.a.b", "missing", `a\.img`} {
		for _, qtype := range []uint16{dns.TypeA, dns.TypeAAAA, dns.TypeHTTPS, dns.TypeTXT, dns.TypeANY, dns.TypeDS} {
			packed, err := question(name+".example.org.", qtype).Pack()
			if err != nil {
				f.Fatal(err)
			}
			f.Add(packed)
		}
	}
	handlers := []*handler{
		startHandler(f, ""),
		startHandler(f, "@ 60 SOA ns hostmaster 1 1 1 1 1\nwww 60 CNAME a.b\na.b 60 TXT kept\n*.img 60 MX 1 www\n"),
	}
	f.Fuzz(func(t *testing.T, packed []byte) {
		query := new(dns.Msg)
		if query.Unpack(packed) != nil || len(query.Question) != 1 || query.Opcode != dns.OpcodeQuery {
			return // the server answers these, or the next plugin
		}
		for _, h := range handlers {
			if reply := ask(h, query.Copy()); reply != nil && query.Question[0].Qclass == dns.ClassINET {
				checkReply(t, query, reply)
			}
		}
	})
}

func subnetOf(opt *dns.OPT) *dns.EDNS0_SUBNET {
	for _, option := range cmp.Or(opt, new(dns.OPT)).Option {
		if subnet, ok := option.(*dns.EDNS0_SUBNET); ok {
			return subnet
		}
	}
	return nil
}

func checkReply(t *testing.T, query, reply *dns.Msg) {
	t.Helper()
	packed, err := reply.Pack()
	if err == nil {
		err = reply.Unpack(packed)
	}
	if err != nil || reply.Id != query.Id || reply.Question[0] != query.Question[0] {
		t.Fatalf("%v\ngets %v\n%v", query, err, reply)
	}
	asked, echoed := subnetOf(query.IsEdns0()), subnetOf(reply.IsEdns0())
	if asked == nil || reply.Rcode == dns.RcodeFormatError {
		if echoed != nil {
			t.Fatalf("%v\ngets a subnet:\n%v", query, reply)
		}
		return
	}
	if echoed == nil || echoed.Family != asked.Family || echoed.SourceNetmask != asked.SourceNetmask || !echoed.Address.Equal(asked.Address) ||
		echoed.SourceScope > 0 && (asked.SourceNetmask == 0 || len(reply.Answer) == 0) {
		t.Fatalf("%v\ngets the wrong subnet:\n%v", query, reply)
	}
}

type discardingWriter struct {
	dns.ResponseWriter
	remote net.Addr
}

func (w discardingWriter) RemoteAddr() net.Addr  { return w.remote }
func (discardingWriter) WriteMsg(*dns.Msg) error { return nil }

func servingLoop(t testing.TB) func() {
	h, query := startHandler(t, ""), question("a.b.example.org.", dns.TypeA)
	var w dns.ResponseWriter = discardingWriter{remote: &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	return func() {
		if _, err := h.ServeDNS(context.Background(), w, query); err != nil {
			t.Fatal(err)
		}
	}
}

func TestUsualReplyTakesOneAllocation(t *testing.T) {
	if allocations := testing.AllocsPerRun(100, servingLoop(t)); allocations != 1 {
		t.Errorf("it takes %v", allocations)
	}
}

func BenchmarkServeDNS(b *testing.B) {
	serve := servingLoop(b)
	b.ReportAllocs()
	for b.Loop() {
		serve()
	}
}
