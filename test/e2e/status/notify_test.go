package status_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

var notifyDelay = flag.String("notify-delay", "16s", "how long a fault must last in the test of notify; empty for the default")

// watched is three machines, each with a name server and an edge for two sites, and their webhook.
type watched struct {
	t           *testing.T
	edges       []*rig.Edge
	nameServers []*rig.CoreDNS
	sites       string
	corefile    string
	statusPort  int

	posts    chan string
	refusing atomic.Bool
	refused  sync.Once
}

func startWatched(t *testing.T) *watched {
	w := &watched{t: t, posts: make(chan string, 100), statusPort: rig.Port(t)}
	hook := httptest.NewServer(http.HandlerFunc(w.receive))
	t.Cleanup(hook.Close)
	edgePort, dnsPort := rig.Port(t), rig.Port(t)
	w.sites = fmt.Sprintf("http://:{$PORT} {\nmedia_cache %s\n}", rig.StartBucket(t).URL)
	block := fmt.Sprintf(`{
		edge fra 50.11 8.68 127.0.0.1
		edge ash 39.02 -77.47 127.0.0.2
		edge sin 1.35 103.82 127.0.0.3
		health http://%s:%d/_media_cache/health
		health_interval 200ms
		health_timeout 20s
		status {$IP}:%d
	`, name, edgePort, w.statusPort)
	w.corefile = fmt.Sprintf("example.org {\nbind {$IP}\nfile zone\ngeoedge %s %snotify hook %s\n}\ngeoedge blog.example.org %[2]s}\n}", name, block, *notifyDelay)
	zone := "@ 60 SOA ns1 hostmaster 1 1h 10m 2w 60\n"
	for i := 1; i <= 3; i++ {
		zone += fmt.Sprintf("@ NS ns%d\nns%[1]d A 127.0.0.%[1]d\n", i)
		edge := rig.NewEdge(t, fmt.Sprint("127.0.0.", i), edgePort)
		edge.Start(w.sites)
		w.edges = append(w.edges, edge)
	}
	for _, edge := range w.edges {
		server := rig.NewCoreDNS(t)
		server.IP, server.Port = edge.IP, dnsPort
		rig.WriteFile(t, filepath.Join(server.Dir, "zone"), zone)
		rig.WriteFile(t, filepath.Join(server.Dir, "hook"), hook.URL+"/secret-topic\n")
		w.nameServers = append(w.nameServers, server)
	}
	for _, server := range w.nameServers {
		server.Launch(w.corefile)
	}
	for _, server := range w.nameServers {
		server.WaitListening(server.Addr())
	}
	return w
}

func (w *watched) receive(reply http.ResponseWriter, r *http.Request) {
	var body struct {
		Text string `json:"text"`
	}
	if w.refusing.Load() || json.NewDecoder(r.Body).Decode(&body) != nil {
		w.refused.Do(func() { w.posts <- "refused by the hook" })
		reply.WriteHeader(http.StatusInternalServerError)
		return
	}
	w.posts <- body.Text
}

// expect takes the next post. So one that came twice fails the step after it.
func (w *watched) expect(texts ...string) {
	w.t.Helper()
	select {
	case got := <-w.posts:
		w.t.Logf("%s: %s", time.Now().Format(time.TimeOnly), got)
		for _, text := range texts {
			if !strings.Contains(got, text) {
				w.t.Fatalf("the post lacks %q", text)
			}
		}
	case <-time.After(3 * rig.Patience):
		w.t.Fatalf("nothing was posted; want %q", texts)
	}
}

func (w *watched) awaitOnPage(text string) {
	w.t.Helper()
	rig.Eventually(w.t, "the page says "+text, func() bool { return strings.Contains(w.page(), text) })
}

func (w *watched) page() string {
	return string(rig.Get(w.t, http.DefaultClient, "http://"+rig.Addr("127.0.0.1", w.statusPort)+"/api/v1/status").Body)
}

func TestAFleetPostsOneMessageForEachDeath(t *testing.T) {
	t.Parallel()
	w := startWatched(t)
	// It stays drained, and no post may name it.
	rig.MustRun(t, w.edges[1].Command("media-cache", "drain"))

	w.nameServers[2].Kill()
	w.edges[2].Kill()
	w.expect("geoedge: 1 fault\n", "sin is down", "ns3.example.org, does not answer either", "(blog.example.org and media.example.org)", "journalctl", "Seen from ns")
	w.nameServers[2].Start(w.corefile)
	w.edges[2].Start(w.sites)
	w.expect("1 fault ended after", "sin is down", "(blog.example.org and media.example.org)")

	w.refusing.Store(true)
	w.nameServers[1].Kill()
	w.expect("refused by the hook")
	w.awaitOnPage("The last message could not be posted: status 500")
	if got := rig.Addresses(w.nameServers[0].Ask(name, dns.TypeA, cambridge)); len(got) == 0 {
		t.Error("DNS gave no address while the hook failed")
	}
	w.refusing.Store(false)
	w.expect("geoedge: 1 fault\n", "The name server ns2.example.org does not answer")
	w.nameServers[0].Reload(w.corefile)
	w.nameServers[1].Start(w.corefile)
	w.expect("1 fault ended after", "ns2.example.org")

	w.nameServers[0].Reload(w.corefile + "\nnonsense {\nnonsense\n}")
	w.expect("geoedge: 1 fault\n", "The last reload failed", "Seen from ns1.example.org")
	if strings.Contains(w.page()+w.nameServers[0].Log(), "secret-topic") {
		t.Error("the page or the log shows the webhook's URL")
	}
}
