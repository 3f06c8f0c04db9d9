package dns_test

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

const media = "media.example.org"

// Subnets that world places.
const (
	london  = "198.18.0.0/24"
	sweden  = "198.18.4.0/24"
	chicago = "198.18.8.0/24"
	tokyo   = "198.18.12.0/24"
	tokyo6  = "2001:db8:12::/56"
)

// The edges' addresses.
const (
	fra = "127.0.1.1"
	ash = "127.0.1.2"
	sin = "127.0.1.3"
)

const threeEdges = `
	database world.mmdb
	edge fra 50.11 8.68 ` + fra + `
	edge ash 39.02 -77.47 ` + ash + `
	edge sin 1.35 103.82 ` + sin + `
`

// world puts the resolver, which asks from 127.0.0.1, in New York.
var world = []rig.Location{
	{Network: "127.0.0.0/24", Country: "US", Lat: 40.71, Lon: -74.01},
	{Network: london, Country: "GB", Lat: 51.51, Lon: -0.13},
	{Network: "198.18.1.0/24", Country: "FR", Lat: 48.86, Lon: 2.35},
	{Network: sweden, Country: "SE", Lat: 59.33, Lon: 18.07},
	{Network: chicago, Country: "US", Lat: 41.88, Lon: -87.63},
	{Network: tokyo, Country: "JP", Lat: 35.68, Lon: 139.69},
	{Network: "198.19.0.0/16", Country: "DE", Lat: 52.52, Lon: 13.40},
	{Network: "2001:db8:12::/48", Country: "JP", Lat: 35.68, Lon: 139.69},
}

// newServer prepares a name server whose folder holds world.mmdb.
func newServer(t *testing.T) *rig.CoreDNS {
	t.Helper()
	server := rig.NewCoreDNS(t)
	write(t, server, "world.mmdb", rig.CityDatabase(t, world...))
	return server
}

func write(t *testing.T, server *rig.CoreDNS, name, content string) string {
	t.Helper()
	return rig.WriteFile(t, filepath.Join(server.Dir, name), content)
}

// standalone returns a Corefile in which geoedge is the whole zone of media.
func standalone(options string, plugins ...string) string {
	return fmt.Sprintf("%s {\nbind {$IP}\n%s\ngeoedge {\n%s\nnameserver ns1.example.net\n}\n}\n", media, strings.Join(plugins, "\n"), options)
}

func serve(t *testing.T, options string, plugins ...string) *rig.CoreDNS {
	t.Helper()
	server := newServer(t)
	server.Start(standalone(options, plugins...))
	return server
}

// summary is a reply's addresses and their TTL, as in "127.0.1.1 127.0.1.2 300".
func summary(reply *dns.Msg) string {
	addresses := rig.Addresses(reply)
	if len(addresses) == 0 {
		return "no address: " + dns.RcodeToString[reply.Rcode]
	}
	return fmt.Sprint(strings.Join(addresses, " "), " ", reply.Answer[len(reply.Answer)-1].Header().Ttl)
}

func expect(t *testing.T, server *rig.CoreDNS, subnet, want string) {
	t.Helper()
	equal(t, "answer for subnet "+subnet, summary(server.Ask(media, dns.TypeA, subnet)), want)
}

func await(t *testing.T, server *rig.CoreDNS, subnet, want string) {
	t.Helper()
	rig.Eventually(t, subnet+" gets "+want, func() bool { return summary(server.Ask(media, dns.TypeA, subnet)) == want })
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func scope(t *testing.T, reply *dns.Msg) int {
	t.Helper()
	subnet := rig.Subnet(reply)
	if subnet == nil {
		t.Fatalf("no client subnet in:\n%v", reply)
	}
	return int(subnet.SourceScope)
}

// text returns records as a zone file would have them, without the class, joined by " | ".
func text(records []dns.RR) string {
	var lines []string
	for _, record := range records {
		if record.Header().Rrtype != dns.TypeOPT {
			lines = append(lines, strings.Replace(strings.Join(strings.Fields(record.String()), " "), " IN ", " ", 1))
		}
	}
	return strings.Join(lines, " | ")
}

func exchange(t *testing.T, server *rig.CoreDNS, query *dns.Msg) *dns.Msg {
	t.Helper()
	reply, err := rig.Exchange(server.Addr(), query)
	rig.Check(t, err)
	return reply
}

// Statuses of a fake edge that are not HTTP's.
const (
	hang   = -1
	hangUp = -2
)

// fakeEdge answers probes with a status that the test sets.
type fakeEdge struct {
	status atomic.Int32
	probes atomic.Int32
	// once replaces the status for one probe.
	once atomic.Int32
}

func (e *fakeEdge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	defer e.probes.Add(1)
	status := e.once.Swap(0)
	if status == 0 {
		status = e.status.Load()
	}
	switch status {
	case hang:
		<-r.Context().Done()
	case hangUp:
		panic(http.ErrAbortHandler)
	default:
		w.WriteHeader(int(status))
	}
}

func (e *fakeEdge) awaitProbes(t *testing.T, more int32) {
	t.Helper()
	want := e.probes.Load() + more
	rig.Eventually(t, "more probes arrive", func() bool { return e.probes.Load() >= want })
}

func serveHTTP(t *testing.T, listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler}
	t.Cleanup(func() { server.Close() })
	go func() { _ = server.Serve(listener) }() // ends with Close
}

// fakeEdges starts the three edges, and returns them by address with the options that probe them often.
func fakeEdges(t *testing.T) (map[string]*fakeEdge, string) {
	t.Helper()
	port := rig.Port(t)
	edges := map[string]*fakeEdge{fra: {}, ash: {}, sin: {}}
	for ip, edge := range edges {
		edge.status.Store(http.StatusOK)
		listener, err := net.Listen("tcp", rig.Addr(ip, port))
		rig.Check(t, err)
		serveHTTP(t, listener, edge)
	}
	return edges, fmt.Sprintf("health http://%s:%d/health\nhealth_interval 50ms\nhealth_timeout 30s\n", media, port)
}
