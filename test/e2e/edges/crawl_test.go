package edges

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

// Each cache has room for about 70 of the objects.
const (
	smallCache     = "max_size 7MiB"
	popularObjects = 25
	crawledObjects = 160
)

// An object is larger than what a HEAD fetches, so that the GET after it is a request to the shield too.
var crawledBody = rig.Bytes(1, 90_000)

// makePopular returns a check that no edge has lost one of the objects.
func (f *fleet) makePopular() (check func()) {
	for i := range popularObjects {
		key := fmt.Sprint("popular/", i)
		f.publish(key, crawledBody)
		for range 2 { // the first visit may have shared its download with a warm, and so gone uncounted
			f.expect(pathOf(key), http.StatusOK, crawledBody)
		}
	}
	return func() {
		f.t.Helper()
		for _, e := range f.all {
			for i := range popularObjects {
				if !e.holds(fmt.Sprint("/popular/", i)) {
					f.t.Fatalf("%s has lost popular object %d", e.IP, i)
				}
			}
		}
	}
}

func (f *fleet) crawl(e *edge, folder string, count int, methods ...string) {
	for i := range count {
		key := fmt.Sprint(folder, i)
		f.origin.Put(key, "image/png", crawledBody)
		for _, method := range methods {
			equal(f.t, method+" "+key, e.send(method, pathOf(key)).Status, http.StatusOK)
		}
	}
}

func TestACrawlerEvictsNothingPopular(t *testing.T) {
	t.Parallel()
	f := startFleet(t, smallCache, withShield, "replicate")
	check := f.makePopular()
	f.crawl(f.a, "crawled/", crawledObjects, http.MethodHead, http.MethodGet)
	rig.Eventually(t, "the crawl is replicated", func() bool {
		return min(f.a.view(f.b).Replicated, f.a.view(f.c).Replicated) >= crawledObjects
	})
	check()
}

func TestPopularObjectsOutlastAKillAndACrawl(t *testing.T) {
	t.Parallel()
	f := startFleet(t, smallCache)
	check := f.makePopular()
	f.crawl(f.a, "before/", 50, http.MethodGet)
	f.a.Kill()
	f.a.Start(f.sites)
	f.a.client.CloseIdleConnections()
	f.crawl(f.a, "after/", crawledObjects, http.MethodGet)
	check()
}
