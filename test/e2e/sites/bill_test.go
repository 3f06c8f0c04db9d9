package sites

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

func TestCeilingsCoverFoldersAndProxies(t *testing.T) {
	t.Parallel()
	page := strings.Repeat("x", 600_000)
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) }))
	t.Cleanup(app.Close)
	fleet := "sites:\n  - {name: www.example.org, folder: public}\n  - {name: app.example.org, proxy: " + app.URL + "}\n"
	for keys, refusal := range map[string]int{"traffic_limit: 1 MB 15 stop, origin_limit: 1GB": 503, "client_limit: 1MB": 429} {
		e := startEdge(t, rig.NewCA(t), fleet, keys)
		e.publish("www.example.org", "index.html", page)
		names := []string{"www.example.org", "app.example.org"}
		for _, name := range names {
			if got := e.get(name, "/"); got.Status != http.StatusOK {
				t.Fatalf("with %s, %s gave %d at first", keys, name, got.Status)
			}
		}
		for _, name := range names {
			rig.Eventually(t, fmt.Sprint(name, " gives ", refusal), func() bool { return e.get(name, "/").Status == refusal })
		}
	}
}

func TestUploadsAndAnApplicationsAnswersAreCharged(t *testing.T) {
	t.Parallel()
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		upload, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/echo" {
			_, _ = w.Write(upload)
		}
	}))
	t.Cleanup(app.Close)
	for _, c := range []struct {
		keys, path string
		refusal    int
	}{{"client_limit: 1MB", "/upload", 429}, {"origin_limit: 1MB", "/echo", 503}} {
		e := startEdge(t, rig.NewCA(t), "name: "+social+"\nproxy: "+app.URL+"\n", c.keys)
		want(t, e.get(social, "/", "Authorization", "Bearer ana"), 200, "")
		if got := e.send("POST", c.path, strings.Repeat("x", 3_000_000)); got.Status != http.StatusOK {
			t.Fatalf("with %s, the upload gave %d", c.keys, got.Status)
		}
		if got := e.get(social, "/"); got.Status != c.refusal || got.Header.Get("Retry-After") == "" {
			t.Errorf("past %s, a viewer got %d %v", c.keys, got.Status, got.Header)
		}
		if strings.Contains(e.Log(), "purge_secret") {
			t.Errorf("with %s, the application's token was taken for a purge:\n%s", c.keys, e.Log())
		}
	}
}
