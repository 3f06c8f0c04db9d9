// Package measure_test checks what edges tell of connections, and what name servers make of it.
package measure_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

const (
	media  = "media.example.org"
	secret = "a-report-secret-of-enough-length"

	fra = "127.0.1.1"
	ash = "127.0.1.2"

	// The database puts both in New York.
	misplaced = "198.18.16.0/24"
	neighbour = "198.18.0.0/24"
)

type connection struct {
	AgeMs int64  `json:"age_ms"`
	RTTUs int64  `json:"rtt_us"`
	Tag   string `json:"tag"`

	began time.Time
}

// connections is all of a report that a name server needs.
type connections struct {
	Cursor      string       `json:"cursor"`
	Connections []connection `json:"connections"`
}

// scriptedEdge reports the connections that a test makes up.
type scriptedEdge struct {
	mu   sync.Mutex
	seen []connection
}

func (e *scriptedEdge) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.mu.Lock()
	defer e.mu.Unlock()
	since, _ := strconv.Atoi(r.URL.Query().Get("since"))
	reply := connections{strconv.Itoa(len(e.seen)), slices.Clone(e.seen[since:])}
	for i, c := range reply.Connections {
		reply.Connections[i].AgeMs = time.Since(c.began).Milliseconds()
	}
	_ = json.NewEncoder(w).Encode(reply) // The name server asks again.
}

// fleet is a name server and two scripted edges.
type fleet struct {
	*rig.CoreDNS
	t               *testing.T
	edges           map[string]*scriptedEdge
	port            int
	status, metrics string
	tags            int
}

func newFleet(t *testing.T) *fleet {
	t.Parallel()
	f := &fleet{
		CoreDNS: rig.NewCoreDNS(t), t: t, edges: map[string]*scriptedEdge{fra: {}, ash: {}}, port: rig.Port(t),
		status: rig.Addr("127.0.0.1", rig.Port(t)), metrics: rig.Addr("127.0.0.1", rig.Port(t)),
	}
	for ip, edge := range f.edges {
		listener, err := net.Listen("tcp", rig.Addr(ip, f.port))
		rig.Check(t, err)
		server := &http.Server{Handler: edge}
		t.Cleanup(func() { server.Close() })
		go func() { _ = server.Serve(listener) }() // ends with Close
	}
	rig.WriteFile(t, f.path("secret"), secret)
	rig.WriteFile(t, f.path("world.mmdb"), rig.CityDatabase(t,
		rig.Location{Network: "198.18.0.0/16", Country: "US", Lat: 40.71, Lon: -74.01},
		rig.Location{Network: "127.0.0.0/24", Country: "US", Lat: 40.71, Lon: -74.01}))
	return f
}

func (f *fleet) path(name string) string { return filepath.Join(f.Dir, name) }

func (f *fleet) corefile(options string) string {
	return fmt.Sprintf(`%s {
		bind {$IP}
		prometheus %s
		geoedge {
			database world.mmdb
			edge fra 50.11 8.68 %s
			edge ash 39.02 -77.47 %s
			health http://%[1]s:%[5]d/health
			health_interval 100ms
			health_timeout 30s
			reports secret
			nameserver ns1.example.net
			whoami
			status %[6]s
			%[7]s
		}
	}`, media, f.metrics, fra, ash, f.port, f.status, options)
}

// whoami returns what an address query would get, and uses up no trial.
func (f *fleet) whoami(subnet string) string {
	f.t.Helper()
	facts := f.Ask("whoami."+media, dns.TypeTXT, subnet).Answer[0].(*dns.TXT).Txt
	return facts[slices.IndexFunc(facts, func(fact string) bool { return strings.HasPrefix(fact, "A=") })]
}

func (f *fleet) expect(subnet, want string) {
	f.t.Helper()
	if got := f.whoami(subnet); got != want {
		f.t.Errorf("%s gets %q, want %q", subnet, got, want)
	}
}

// visitUntil makes a visit from a new network each second, until they have had some effect.
// The round trips are 150 ms to ash and 20 ms to fra.
func (f *fleet) visitUntil(subnet string, done func() bool) {
	f.t.Helper()
	var last time.Time
	rig.Eventually(f.t, "the visits have their effect", func() bool {
		if done() {
			return true
		}
		if time.Since(last) > time.Second {
			ip := rig.Addresses(f.Ask(media, dns.TypeA, subnet))[0]
			f.tags, last = f.tags+1, time.Now()
			edge := f.edges[ip]
			edge.mu.Lock()
			defer edge.mu.Unlock()
			edge.seen = append(edge.seen, connection{RTTUs: map[string]int64{ash: 150_000, fra: 20_000}[ip], Tag: fmt.Sprintf("%010x", f.tags), began: last})
		}
		return false
	})
}

const moved = "A=fra ttl=30 reason=measured"

func (f *fleet) move(subnet string) {
	f.t.Helper()
	f.visitUntil(subnet, func() bool { return f.whoami(subnet) == moved })
}

func (f *fleet) get(path string) string {
	f.t.Helper()
	return string(rig.Get(f.t, http.DefaultClient, "http://"+f.status+path).Body)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
