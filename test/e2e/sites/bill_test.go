package sites

import (
	"fmt"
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
