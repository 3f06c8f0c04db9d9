package main

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

const (
	clientCount     = 100_000
	verifiedClients = 3000
)

// queryBench is what the DNS rows have in common.
type queryBench struct {
	bench
	clients []client
	plain   settings
	// scopes has the mean scope length of each server that was verified.
	scopes map[string]float64
}

var variants = []struct {
	row   string
	start func(queryBench) nameServer
}{
	{"dns/70-edges", queryBench.startManyEdges},
	{"dns/1000-routes", queryBench.startManyRoutes},
	{"dns/policy", queryBench.startPolicy},
}

func queries(b bench) string {
	names := []string{"dns/plain", "dns/signed"}
	for _, variant := range variants {
		names = append(names, variant.row)
	}
	if !slices.ContainsFunc(names, b.rows.MatchString) {
		return ""
	}
	database, _ := rig.DBIP(b)
	q := queryBench{b, randomClients(b, database, clientCount), settings{Database: database, Edges: sevenEdges}, map[string]float64{}}
	plain := b.startCoreDNS("geoedge, plain", "geoedge", q.plain)
	var rows []row
	var scopes string
	q.ifChosen("dns/plain", func(q queryBench) {
		rows = append(rows, q.measurePlain(plain))
		scopes = q.scopeTable()
	})
	for _, variant := range variants {
		q.ifChosen(variant.row, func(q queryBench) {
			rows = append(rows, q.measureQueries(variant.row, q.enter(variant.start(q), 0), q.enter(plain, 0.9)))
		})
	}
	q.ifChosen("dns/signed", func(q queryBench) {
		signed := q.plain
		signed.Signed = true
		rows = append(rows, q.measureQueries("dns/signed",
			q.enter(q.startCoreDNS("geoedge", "geoedge", signed), 0), q.enter(q.startCoreDNS("floor", "floor", signed), 0.8)))
	})
	return report("DNS", rows) + scopes
}

func (q queryBench) ifChosen(name string, body func(queryBench)) {
	if q.rows.MatchString(name) {
		q.scoped(func(b bench) {
			q.bench = b
			body(q)
		})
	}
}

func (q queryBench) measureQueries(name string, contenders ...contender) row {
	return q.measure(name, contenders, 10_000)
}

func (q queryBench) measurePlain(ours nameServer) row {
	ours.name = "geoedge"
	contenders := []contender{q.enter(ours, 0)}
	if q.servers.MatchString("floor") {
		contenders = append(contenders, q.enter(q.startCoreDNS("floor", "floor", settings{}), 0.9))
	}
	if q.other != "" {
		contenders = append(contenders, q.enter(q.startCoreDNS("other", "geoedge", q.plain), 0))
	}
	if q.servers.MatchString("PowerDNS") {
		contenders = append(contenders, q.enter(q.startPowerDNS(q.plain.Database), 2.8))
	}
	if q.servers.MatchString("gdnsd") {
		contenders = append(contenders, q.enter(q.startGdnsd(q.plain.Database), 0))
	}
	return q.measureQueries("dns/plain", contenders...)
}

func (q queryBench) startManyEdges() nameServer {
	s := q.plain
	s.Edges = edgesAmong(q.clients[len(q.clients)-70:])
	return q.startCoreDNS("geoedge", "geoedge", s)
}

// startManyRoutes routes 1,000 of the clients' /16s, each to one edge.
func (q queryBench) startManyRoutes() nameServer {
	s, routes := q.plain, map[netip.Prefix]edge{}
	network := func(c client) netip.Prefix { return netip.PrefixFrom(c.subnet.Addr(), 16).Masked() }
	for i := 0; len(routes) < 1000; i += 7 {
		if _, routed := routes[network(q.clients[i])]; !routed {
			to := s.Edges[len(routes)%len(s.Edges)]
			routes[network(q.clients[i])] = to
			s.Options = append(s.Options, fmt.Sprintf("route network %s to %s", network(q.clients[i]), to.ID))
		}
	}
	server := q.startCoreDNS("geoedge", "geoedge", s)
	server.right = func(c client, addr string) bool {
		if to, routed := routes[network(c)]; routed {
			return addr == to.Addr.String()
		}
		return nearestOf(s.Edges)(c, addr)
	}
	return server
}

func (q queryBench) startPolicy() nameServer {
	s := q.plain
	s.Options = []string{"policy policy.expr"}
	return q.startCoreDNS("geoedge", "geoedge", s)
}

// enter checks a server's answers, of which dnsperf sees only the code, and makes it a contender.
func (q queryBench) enter(server nameServer, target float64) contender {
	total := 0
	for _, c := range q.clients[:verifiedClients] {
		total += int(q.verifyAnswer(server, c).SourceScope)
	}
	q.scopes[server.name] = float64(total) / verifiedClients
	return contender{name: server.name, server: server.process, load: q.loadQueries(server, newQueryStream(q, q.clients, server.Signed)), target: target}
}

func (q queryBench) verifyAnswer(server nameServer, c client) *dns.EDNS0_SUBNET {
	reply, err := rig.Exchange(server.addr(), c.query(server.Signed))
	rig.Check(q, err)
	addresses, subnet := rig.Addresses(reply), rig.Subnet(reply)
	signed := slices.ContainsFunc(reply.Answer, func(record dns.RR) bool { return record.Header().Rrtype == dns.TypeRRSIG })
	if len(addresses) == 0 || !server.right(c, addresses[0]) || !reply.Authoritative || signed != server.Signed ||
		subnet == nil || subnet.Address.String() != c.subnet.Addr().String() {
		q.Fatalf("%s gave a wrong answer for %s at %.2f, %.2f:\n%s", server.name, c.subnet, c.Lat, c.Lon, reply)
	}
	return subnet
}

func (q queryBench) scopeTable() string {
	var lines [][]string
	for _, name := range []string{"geoedge", "gdnsd", "PowerDNS"} {
		if scope, verified := q.scopes[name]; verified {
			lines = append(lines, []string{name, fmt.Sprintf("%.2f", scope)})
		}
	}
	if theirs, verified := q.scopes["gdnsd"]; verified {
		lines[0][1] += judge(q.scopes["geoedge"] <= theirs+0.1, "gdnsd's + 0.1")
	}
	return table([]string{"Server", "Mean scope length"}, lines)
}
