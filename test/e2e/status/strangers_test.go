package status_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

func TestAForeignHostIsRefused(t *testing.T) {
	port := rig.Port(t)
	rig.StartCoreDNS(t, corefile(fmt.Sprintf("edge par 48.88 2.22 127.0.0.2\nstatus :%d Status.example.org", port)))
	client := rig.Client(t, "127.0.0.1", nil)
	for host, want := range map[string]int{"evil.example": 421, "localhost": 200, "127.0.0.1": 200, "status.example.org": 200} {
		for _, path := range []string{"/", "/api/v1/status"} {
			if got := rig.Get(t, client, fmt.Sprintf("http://%s:%d%s", host, port, path)).Status; got != want {
				t.Errorf("%s%s: got %d, want %d", host, path, got, want)
			}
		}
	}
}

func TestAHostNameIsNeverSentTheReportSecret(t *testing.T) {
	const secret = "a-secret-of-enough-length"
	sent := make(chan string, 1)
	stranger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/report") {
			w.WriteHeader(http.StatusForbidden)
			select {
			case sent <- r.Header.Get("Authorization"):
			default:
			}
		}
	}))
	defer stranger.Close()
	edge := rig.NewEdge(t, "127.0.0.2", int(netip.MustParseAddrPort(stranger.Listener.Addr().String()).Port()))
	edge.Start(fmt.Sprintf("http://:{$PORT} {\nmedia_cache %s {\nreport_secret %s\n}\n}", rig.StartBucket(t).URL, secret))
	resolver := rig.StartCoreDNS(t, "example.net {\nbind {$IP}\nhosts {\n127.0.0.1 cdn.example.net\n127.0.0.2 ours.example.net\n}\n}")

	port, server := rig.Port(t), rig.NewCoreDNS(t)
	rig.WriteFile(t, filepath.Join(server.Dir, "secret"), secret)
	server.Start(corefile(fmt.Sprintf("edge cdn 0 0 cdn.example.net\nedge par 48.88 2.22 ours.example.net\nresolver %s\nreports secret\nstatus :%d\n"+
		"health http://%s:%d/_media_cache/health\nhealth_interval 200ms\nhealth_timeout 20s", resolver.Addr(), port, name, edge.Port)))
	rig.Eventually(t, "only our edge gives its report", func() bool {
		edges := getJSON[struct {
			Blocks []fleetReport `json:"blocks"`
		}](t, port, "/api/v1/status").Blocks[0].Edges
		return edges[0].Report.State == "unproven" && edges[1].Report.State == "ok"
	})
	got := <-sent
	if status := rig.Get(t, http.DefaultClient, edge.URL("/_media_cache/v1/report"), "Authorization", got).Status; strings.Contains(got, secret) || status != http.StatusForbidden {
		t.Errorf("the stranger got %q, to which our edge says %d", got, status)
	}
}
