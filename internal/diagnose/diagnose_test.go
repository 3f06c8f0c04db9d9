package diagnose

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/geoedge/geoedge/internal/report"
)

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

const fra, ash, sin = 0, 1, 2

func soundFleet() []Edge {
	ids := []string{"fra", "ash", "sin"}
	var edges []Edge
	for i, id := range ids {
		r := &report.Report{ID: "random-" + id, Time: now, State: report.OK, Options: "same", CertificateEnd: now.AddDate(0, 1, 0)}
		for j, peer := range ids {
			r.Peers = append(r.Peers, report.Peer{URL: fmt.Sprintf("https://192.0.2.%d:443", j+1), ID: "random-" + peer, Self: i == j, Up: true})
		}
		edges = append(edges, Edge{ID: id, Addresses: []netip.Addr{netip.AddrFrom4([4]byte{192, 0, 2, byte(i + 1)})}, Report: r, Fetched: now})
	}
	return edges
}

var cases = map[string]struct {
	change func(e []Edge)
	want   []string
}{
	"nothing":                 {func([]Edge) {}, nil},
	"an edge has no report":   {func(e []Edge) { e[sin].Report = nil }, nil},
	"a report has few fields": {func(e []Edge) { e[sin].Report = &report.Report{Peers: e[sin].Report.Peers} }, nil},
	"a peer is left out": {
		func(e []Edge) { e[fra].Report.Peers = e[fra].Report.Peers[:2] },
		[]string{"fault peers: sin is not among fra's peers: its copies are not purged"},
	},
	"no peers": {
		func(e []Edge) { e[ash].Report.Peers = nil },
		[]string{"fault peers: fra and sin are not among ash's peers: their copies are not purged"},
	},
	"a peer by name that has just restarted": {
		func(e []Edge) {
			e[fra].Report.Peers[sin] = report.Peer{URL: "https://sin.example.org:443", ID: "old", Up: true}
		}, nil,
	},
	"a peer by name that is another machine": {
		func(e []Edge) {
			e[fra].Report.Peers[sin] = report.Peer{URL: "https://old.example.org:443", ID: "other", Up: true}
			e[fra].Report.Unlisted = []string{"random-sin"}
		},
		[]string{"fault peers: sin is not among fra's peers: its copies are not purged"},
	},
	"a mistyped peer": {
		func(e []Edge) {
			e[fra].Report.Peers[sin] = report.Peer{URL: "https://192.0.2.33:443", Error: "timeout"}
		},
		[]string{
			"fault peers: sin is not among fra's peers: its copies are not purged",
			"fault peers: fra cannot reach https://192.0.2.33:443: timeout",
		},
	},
	"a dead edge, which the caller has named": {
		func(e []Edge) {
			e[sin].Report, e[sin].Probe = nil, Dead
			e[fra].Report.Peers[sin] = report.Peer{URL: "https://192.0.2.3:443", Error: "refused", QueuedPurges: 2}
		}, nil,
	},
	"every edge is draining": {
		func(e []Edge) {
			e[fra].Report.State, e[ash].Report.State = report.Draining, report.Draining
			e[sin].Report, e[sin].Probe = nil, Draining
		},
		[]string{"fault health: No edge is up, so fra, ash and sin still get viewers although they are draining"},
	},
	"the last edge that replies is draining": {
		func(e []Edge) { e[fra].Probe, e[ash].Probe, e[sin].Probe = Dead, Dead, Draining },
		[]string{"fault health: No edge is up, so sin still gets viewers although it is draining"},
	},
	"a wrong prefix": {
		func(e []Edge) {
			e[fra].Report.OnlyNotFound, e[ash].Report.OnlyNotFound, e[sin].Report.OnlyNotFound = 20, 19, 300
		},
		[]string{"fault origin: The origin has never given fra and sin a file: 320 requests got 404"},
	},
	"only scanners have come to one edge": {func(e []Edge) { e[fra].Report.OnlyNotFound, e[ash].Report.HasServed = 300, true }, nil},
	"an edge that only the caller reaches": {
		func(e []Edge) {
			e[sin].Report = nil
			dead := report.Peer{URL: "https://192.0.2.3:443", Error: "refused", QueuedPurges: 2}
			e[fra].Report.Peers[sin], e[ash].Report.Peers[sin] = dead, dead
		},
		[]string{
			"fault peers: fra and ash cannot reach sin: refused",
			"fault purges: 4 purges for sin are stuck in the queue of fra and ash: it may serve deleted files",
		},
	},
	"purges on their way": {func(e []Edge) { e[fra].Report.Peers[sin].QueuedPurges = 900 }, nil},
	"purges that a live peer does not take": {
		func(e []Edge) { e[fra].Report.Peers[sin].QueuedPurges, e[fra].Report.Peers[sin].QueuedSeconds = 1, 60 },
		[]string{"fault purges: 1 purge for sin is stuck in the queue of fra: it may serve deleted files"},
	},
	"another secret": {
		func(e []Edge) {
			e[fra].Report.Peers[sin] = report.Peer{URL: "https://192.0.2.3:443", Error: "403", WrongSecret: true}
		},
		[]string{"fault secret: sin refuses the purge_secret of fra: purges do not reach it"},
	},
	"the first edge has other options": {
		func(e []Edge) { e[fra].Report.Options = "other" },
		[]string{"fault options: fra's options differ from those of ash and sin"},
	},
	"certificates": {
		func(e []Edge) {
			e[fra].Report.CertificateEnd, e[ash].Report.CertificateEnd = now.AddDate(0, 0, 9), now.Add(-time.Hour)
			e[sin].Report.CertificateEnd = now.AddDate(0, 0, 10)
		},
		[]string{
			"fault certificate: fra's certificate ends on 10 March 2026 at 12:00 UTC",
			"fault certificate: ash's certificate ended on 1 March 2026 at 11:00 UTC",
		},
	},
	"clocks": {
		func(e []Edge) {
			e[fra].Report.Time, e[ash].Report.Time = now.Add(-2*time.Minute), now.Add(5*time.Second)
		},
		[]string{"fault clock: fra's clock is 2m0s behind this machine's"},
	},
	"states": {
		func(e []Edge) {
			e[fra].Report.State, e[sin].Report.State = report.Draining, "on_fire"
			e[ash].Report.State, e[ash].Report.Cause = report.NoHealthObject, "404"
		},
		[]string{
			"fault health: No edge is up, so fra still gets viewers although it is draining",
			"fault health_object: ash cannot get health_object: 404",
			"fault health: sin is not healthy: on_fire",
		},
	},
	"one edge is draining": {
		func(e []Edge) { e[fra].Report.State, e[fra].Probe = report.Draining, Draining },
		[]string{"advice health: fra is draining, so it gets no viewers"},
	},
	"congestion control": {
		func(e []Edge) {
			e[fra].Report.TCP = report.TCP{Congestion: "bbr", SlowStartAfterIdle: true}
			e[ash].Report.TCP = report.TCP{Congestion: "cubic", SlowStartAfterIdle: true}
			e[sin].Report.TCP = report.TCP{Congestion: "reno"}
		},
		[]string{
			"advice tcp: ash sends with cubic, not BBR: pauses and a few lost packets slow its downloads",
			"advice tcp: sin sends with reno, not BBR: a few lost packets slow its downloads",
		},
	},
	"the origin limit": {
		func(e []Edge) {
			e[fra].Report.Traffic = report.Traffic{OriginLimitBytes: 50e9, OriginChargedBytes: 50e9}
			e[ash].Report.Traffic = report.Traffic{OriginLimitBytes: 50e9, OriginChargedBytes: 49e9}
		},
		[]string{"fault traffic: fra has used up its origin limit of 50 GB, so files that it lacks get 503 until midnight UTC"},
	},
	"traffic": {
		func(e []Edge) {
			e[fra].Report.Traffic = report.Traffic{SentBytes: 1.7e12, LimitBytes: 2e12}
			e[ash].Report.Traffic = report.Traffic{SentBytes: 9e12}
			e[sin].Report.Traffic, e[sin].Report.State = report.Traffic{SentBytes: 3e12, LimitBytes: 2e12}, report.OverTrafficLimit
		},
		[]string{
			"fault traffic: sin is over its traffic limit, so its viewers go to other edges",
			"advice traffic: fra has used 85% of its traffic limit of 2.0 TB",
		},
	},
}

func TestFleet(t *testing.T) {
	for name, c := range cases {
		edges := soundFleet()
		c.change(edges)
		var got []string
		for _, f := range Fleet(edges) {
			got = append(got, fmt.Sprintf("%s %s: %s", f.Severity, f.Kind, f.Problem))
			if f.Remedy == "" || f.Server == "" && f.Kind != Origin && !strings.HasPrefix(f.Problem, "No edge") {
				t.Errorf("%s: %+v lacks its remedy or its server", name, f)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestListCountsTheRest(t *testing.T) {
	names := []string{"a", "b", "c", "d", "e", "f", "g"}
	if got := List(names); got != "a, b, c, d, e and 2 more" || names[5] != "f" {
		t.Errorf("got %q, and the names are now %q", got, names)
	}
}
