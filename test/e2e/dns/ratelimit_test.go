package dns_test

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/recipe"
)

// askFrom sends one query over UDP from a loopback address. A truncated reply must be empty,
// and no larger than the query.
func askFrom(t *testing.T, server *rig.CoreDNS, source string, query *dns.Msg) *dns.Msg {
	t.Helper()
	dialer := net.Dialer{LocalAddr: &net.UDPAddr{IP: net.ParseIP(source)}}
	conn, err := dialer.Dial("udp", server.Addr())
	rig.Check(t, err)
	defer conn.Close()
	rig.Check(t, conn.SetDeadline(time.Now().Add(rig.Patience)))
	packed, err := query.Pack()
	rig.Check(t, err)
	_, err = conn.Write(packed)
	rig.Check(t, err)
	buffer, reply := make([]byte, 4096), new(dns.Msg)
	size, err := conn.Read(buffer)
	rig.Check(t, err)
	rig.Check(t, reply.Unpack(buffer[:size]))
	if reply.Truncated && (size > len(packed) || len(reply.Answer)+len(reply.Ns) > 0 || reply.Question[0] != query.Question[0]) {
		t.Fatalf("a query of %d bytes gets %d:\n%v", len(packed), size, reply)
	}
	return reply
}

// burst repeats a query, and returns how many replies were truncated, and the last of those.
func burst(t *testing.T, server *rig.CoreDNS, source string, query *dns.Msg) (truncated int, last *dns.Msg) {
	t.Helper()
	for range 30 {
		if reply := askFrom(t, server, source, query); reply.Truncated {
			truncated, last = truncated+1, reply
		}
	}
	return truncated, last
}

func TestRateLimitCoversEveryReplyOfTheZone(t *testing.T) {
	const limit = 3
	z := serveSigned(t, strings.Replace(inFrontOfBackend, "edge fra", "rate_limit 3\nedge fra", 1), "file zone\nany\nnsid a-long-name-for-this-server")
	signed := func(name string, qtype uint16, options ...dns.EDNS0) *dns.Msg {
		query := new(dns.Msg).SetQuestion(name, qtype).SetEdns0(1232, true)
		query.IsEdns0().Option = options
		return query
	}
	total, network := 0, byte(0)
	for name, query := range map[string]*dns.Msg{
		"steered":          signed("MeDiA.example.org.", dns.TypeA),
		"with a subnet":    rig.Question(media, dns.TypeA, tokyo),
		"without EDNS":     new(dns.Msg).SetQuestion(media+".", dns.TypeA),
		"of the backend":   signed("example.org.", dns.TypeMX),
		"a denial":         signed("gone.example.org.", dns.TypeA),
		"a referral":       signed("child.example.org.", dns.TypeA),
		"DNSKEY":           signed("example.org.", dns.TypeDNSKEY),
		"ANY":              signed("example.org.", dns.TypeANY),
		"a transfer":       signed("example.org.", dns.TypeIXFR),
		"NSID":             signed(media+".", dns.TypeA, &dns.EDNS0_NSID{Code: dns.EDNS0NSID}),
		"a clipped subnet": signed(media+".", dns.TypeA, &dns.EDNS0_LOCAL{Code: dns.EDNS0SUBNET, Data: []byte{0, 2, 128, 0}}),
	} {
		network++
		began := time.Now()
		truncated, last := burst(t, z.CoreDNS, net.IPv4(127, 9, network, 1).String(), query)
		if full, seconds := 30-truncated, int(time.Since(began).Seconds())+1; full < limit || full > limit*seconds {
			t.Fatalf("%s: %d full replies within %d s", name, full, seconds)
		}
		equal(t, name+" echoes a subnet", rig.Subnet(last) != nil, rig.Subnet(query) != nil)
		total += truncated
	}
	equal(t, "counted", rig.Scrape(t, z.metrics).Sum("coredns_geoedge_rate_limited_total"), float64(total))

	client := dns.Client{Net: "tcp", Timeout: rig.Patience}
	for range 3 * limit {
		reply, _, err := client.Exchange(rig.Question(media, dns.TypeA, tokyo), z.Addr())
		rig.Check(t, err)
		equal(t, "over TCP", summary(reply), sin+" 30")
	}
}

func TestRateLimitKeepsToItsZones(t *testing.T) {
	server := newServer(t)
	write(t, server, "zone", zoneFile+"away CNAME cdn.example.net.\n")
	server.Start(`example.org cdn.example.net free.example.net {
		bind {$IP}
		file zone example.org
		geoedge cdn.example.net {` + threeEdges + `nameserver ns.example.com
			rate_limit 1
		}
		geoedge free.example.net {` + threeEdges + `nameserver ns.example.com
		}
	}`)
	truncated, _ := burst(t, server, "127.9.1.1", rig.Question("free.example.net", dns.TypeA, ""))
	equal(t, "truncated for a block without a limit", truncated, 0)
	truncated, _ = burst(t, server, "127.9.2.1", rig.Question("mail.example.org", dns.TypeA, ""))
	equal(t, "the backend's zone is limited", truncated > 0, true)
	// The backend follows this CNAME with a query of its own, which must not count.
	equal(t, "through a CNAME", summary(askFrom(t, server, "127.9.3.1", rig.Question("away.example.org", dns.TypeA, tokyo))), sin+" 30")
}

func TestRateLimitAloneCoversAZoneWithoutEdges(t *testing.T) {
	z := serveSigned(t, "example.org {\nbind {$IP}\n%s\ngeoedge {\nrate_limit 2\n}\n}", "file zone\nloadbalance")
	equal(t, "the backend's answer", summary(z.ask("mail.example.org", dns.TypeA)), "192.0.2.25 300")
	truncated, _ := burst(t, z.CoreDNS, "127.9.1.1", new(dns.Msg).SetQuestion("example.org.", dns.TypeDNSKEY).SetEdns0(1232, true))
	equal(t, "DNSKEY is limited", truncated > 0, true)
	equal(t, "counted", rig.Scrape(t, z.metrics).Sum("coredns_geoedge_rate_limited_total", `name="example.org."`), float64(truncated))
}

func TestExampleLimitsBothOfItsZones(t *testing.T) {
	zones := recipe.WithACMEZone(t)
	zones.Edit("rate_limit 1000", "rate_limit 2")
	server := zones.Start()
	for _, zone := range []string{recipe.Name, recipe.ACMEZone} {
		truncated, _ := burst(t, server, "127.9.1.1", new(dns.Msg).SetQuestion(zone+".", dns.TypeDNSKEY).SetEdns0(1232, true))
		equal(t, zone+" is limited", truncated > 0, true)
	}
}
