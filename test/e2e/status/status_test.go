// Package status_test drives the status listener of the real name server.
package status_test

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

const (
	name      = "media.example.org"
	cambridge = "131.111.8.0/24"
	twoEdges  = "edge par 48.88 2.22 127.0.0.2\nedge ash 39.02 -77.47 127.0.0.3\n"
)

// report is /api/v1/status as docs/api.md describes it.
type report struct {
	Blocks []struct {
		Names      []string `json:"names"`
		Types      []string `json:"types"`
		ConfigHash string   `json:"config_hash"`
		Databases  []struct {
			Name  string    `json:"name"`
			Built time.Time `json:"built"`
		} `json:"databases"`
		Edges []edgeReport `json:"edges"`
	} `json:"blocks"`
	Credits []struct {
		URL string `json:"url"`
	} `json:"credits"`
}

type edgeReport struct {
	ID        string `json:"id"`
	State     string `json:"state"`
	Addresses []struct {
		Address   string    `json:"address"`
		State     string    `json:"state"`
		Since     time.Time `json:"since"`
		ProbeMs   float64   `json:"probe_ms"`
		LastError string    `json:"last_error"`
	} `json:"addresses"`
	Answers map[string]int `json:"answers"`
}

func corefile(options string) string {
	return fmt.Sprintf("%s {\nbind {$IP}\ngeoedge {\nnameserver ns.example.org\n%s\n}\n}\n", name, options)
}

func getJSON[T any](t *testing.T, port int, target string) T {
	t.Helper()
	response := rig.Get(t, http.DefaultClient, "http://"+rig.Addr("127.0.0.1", port)+target)
	if response.Status != http.StatusOK || response.Header.Get("Content-Type") != "application/json" {
		t.Fatalf("%s: got %d %s", target, response.Status, response.Body)
	}
	var reply T
	rig.Check(t, json.Unmarshal(response.Body, &reply))
	return reply
}

func status(t *testing.T, port int) report {
	t.Helper()
	return getJSON[report](t, port, "/api/v1/status")
}

// serveHealth answers an edge's probes with the HTTP status that the result holds.
func serveHealth(t *testing.T, ip string, port int) *atomic.Int32 {
	var code atomic.Int32
	code.Store(http.StatusOK)
	socket, err := net.Listen("tcp", rig.Addr(ip, port))
	rig.Check(t, err)
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(code.Load())) })
	server := &httptest.Server{Listener: socket, Config: &http.Server{Handler: handler}}
	server.Start()
	t.Cleanup(server.Close)
	return &code
}

func TestStatusFollowsHealthAndCountsAnswers(t *testing.T) {
	port, probed := rig.Port(t), rig.Port(t)
	paris := serveHealth(t, "127.0.0.2", probed)
	serveHealth(t, "127.0.0.3", probed)
	server := rig.StartCoreDNS(t, corefile(twoEdges+fmt.Sprintf(
		"health http://%s:%d/\nhealth_interval 200ms\nhealth_timeout 10s\nstatus :%d", name, probed, port)))

	for range 3 {
		server.Ask(name, dns.TypeA, cambridge)
	}
	server.Ask(name, dns.TypeA, "")
	getJSON[explanation](t, port, "/api/v1/explain?ip="+cambridge) // is not an answer served
	r := status(t, port)
	block, healthy := r.Blocks[0], r.Blocks[0].Edges[0]
	if !slices.Equal(block.Names, []string{name}) || !slices.Equal(block.Types, []string{"A"}) ||
		block.Databases[0].Name != "builtin" || block.Databases[0].Built.Year() < 2026 || r.Credits[0].URL != "https://db-ip.com" {
		t.Errorf("got %+v", r)
	}
	if a := healthy.Addresses[0]; healthy.State != "up" || a.Address != "127.0.0.2" || a.State != "up" || a.Since.IsZero() || a.ProbeMs <= 0 {
		t.Errorf("got %+v", healthy)
	}
	if healthy.Answers["subnet"] != 3 || healthy.Answers["default"] != 1 || block.Edges[1].Answers["subnet"] != 0 {
		t.Errorf("got %+v", block.Edges)
	}

	paris.Store(http.StatusServiceUnavailable)
	var ailing edgeReport
	rig.Eventually(t, "par is down", func() bool {
		ailing = status(t, port).Blocks[0].Edges[0]
		return ailing.State == "down"
	})
	if a := ailing.Addresses[0]; a.State != "replying" || !strings.Contains(a.LastError, "503") || !a.Since.After(healthy.Addresses[0].Since) {
		t.Errorf("got %+v", ailing)
	}
	if got := getJSON[explanation](t, port, "/api/v1/explain?ip="+cambridge).Answer.Edges; !slices.Equal(got, []string{"ash"}) {
		t.Errorf("explain answers %v", got)
	}
}

func TestListenerIsSharedAndSurvivesReloads(t *testing.T) {
	port, other := rig.Port(t), rig.Port(t)
	config := func(extra string) string {
		return corefile(fmt.Sprintf("%sstatus :%d\n%s", twoEdges, port, extra)) +
			strings.Replace(corefile(fmt.Sprintf("%sstatus 127.0.0.1:%d", twoEdges, port)), name, "video.example.org", 1)
	}
	server := rig.StartCoreDNS(t, config(""))
	server.Ask(name, dns.TypeA, cambridge)
	first := status(t, port)
	if len(first.Blocks) != 2 || first.Blocks[1].Names[0] != "video.example.org" {
		t.Fatalf("got %+v", first)
	}
	if rig.Listening(rig.Addr("127.0.0.2", port)) {
		t.Error("a bare port listens beyond 127.0.0.1")
	}
	hashIs := func(want bool, when string) {
		t.Helper()
		r := status(t, port)
		if same := r.Blocks[0].ConfigHash == first.Blocks[0].ConfigHash; same != want || len(r.Blocks) != 2 || r.Blocks[0].Edges[0].Answers["subnet"] != 1 {
			t.Fatalf("%s: got %+v", when, r)
		}
	}
	held, err := net.Dial("tcp", rig.Addr("127.0.0.1", port))
	rig.Check(t, err)
	defer held.Close()

	if !server.Reload(config("   # only a comment")) {
		t.Fatal("the reload failed")
	}
	hashIs(true, "after a comment was added")
	fmt.Fprint(held, "GET / HTTP/1.0\r\n\r\n")
	if _, err := held.Read(make([]byte, 1)); err != nil {
		t.Errorf("a connection from before the reload: %v", err)
	}

	// This reload fails late, once every block has started, because its last server's port is taken.
	taken := rig.Port(t)
	serveHealth(t, "127.0.0.1", taken)
	doomed := strings.Replace(corefile(fmt.Sprintf("%sstatus :%d", twoEdges, other)), name, fmt.Sprint("audio.example.org:", taken), 1)
	if server.Reload(config("nearest 1") + doomed) {
		t.Fatal("a reload onto a taken port worked")
	}
	hashIs(true, "after a failed reload")
	rig.Eventually(t, "the failed configuration's listener closes", func() bool { return !rig.Listening(rig.Addr("127.0.0.1", other)) })

	server.Reload(config("nearest 1"))
	hashIs(false, "after a change")

	server.Reload(corefile(twoEdges))
	if rig.Listening(rig.Addr("127.0.0.1", port)) {
		t.Error("the listener outlives its option")
	}
}

func TestConfigHashSeesOnlyWhatSteers(t *testing.T) {
	port := rig.Port(t)
	server := rig.NewCoreDNS(t)
	policy := func(text string) { rig.WriteFile(t, server.Dir+"/policy.expr", text) }
	hash := func() string { return status(t, port).Blocks[0].ConfigHash }
	policy("answer")
	server.Start(corefile(fmt.Sprintf("%spolicy policy.expr\nstatus :%d", twoEdges, port)))
	first := hash()

	// Each name server has its own status address.
	port = rig.Port(t)
	moved := corefile(fmt.Sprintf("status :%d\n%spolicy\tpolicy.expr", port, twoEdges))
	server.Reload(moved)
	if got := hash(); got != first || got == "" {
		t.Errorf("the hash went from %q to %q with the status address", first, got)
	}
	policy("{edges: answer.edges, ttl: 60}")
	server.Reload(moved)
	if hash() == first {
		t.Error("the hash ignores the policy's text")
	}
}

func TestBadAddressesStopStartUp(t *testing.T) {
	taken := rig.Port(t)
	serveHealth(t, "127.0.0.1", taken)
	for option, want := range map[string]string{
		"status 8053":                    `"8053" is not :PORT or IP:PORT`,
		"status :99999":                  `":99999" is not`,
		"status":                         "ADDRESS",
		fmt.Sprintf("status :%d", taken): "address already in use",
	} {
		if log := rig.NewCoreDNS(t).Refusal(corefile(twoEdges + option)); !strings.Contains(log, want) || !strings.Contains(log, "Corefile:7") {
			t.Errorf("%s: got %q, want %q and the line", option, log, want)
		}
	}
}
