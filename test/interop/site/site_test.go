package site_test

import (
	"bytes"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/browser"
)

const secret = "correct-horse-battery-staple"

type edge struct {
	*rig.Edge
	t      *testing.T
	client *http.Client
}

// newEdges prepares three edges, of which the last is the shield.
func newEdges(t *testing.T) (edges []edge) {
	port := rig.Port(t)
	for _, ip := range []string{"127.0.0.1", "127.0.0.12", "127.0.0.13"} {
		edges = append(edges, edge{rig.NewEdge(t, ip, port), t, rig.Client(t, ip, nil)})
	}
	return edges
}

// URL has the name that all edges share, since a site's host selects its copies.
func (e edge) URL(target string) string { return fmt.Sprintf("http://127.0.0.1:%d%s", e.Port, target) }

func (e edge) start(b *blog, options ...string) {
	e.Start(fmt.Sprintf(`http://:{$PORT} {
		encode /_media_cache/* gzip { # it must not act on what the shield sends
			minimum_length 1
		}
		media_cache %s {
			min_free 0
			missing_ttl 1h
			purge_secret %s
			peers http://127.0.0.1:{$PORT} http://127.0.0.12:{$PORT} http://127.0.0.13:{$PORT}
			shield http://127.0.0.13:{$PORT}
			%s
		}
	}`, b.URL(""), secret, strings.Join(options, "\n")))
}

func awaitPeers(edges []edge) {
	for _, e := range edges {
		e.WaitLog(`"self":true`)
		rig.Eventually(e.t, e.IP+" has reached its peers", func() bool { return e.metric("peer_up") == float64(len(edges)-1) })
	}
}

func (e edge) metric(name string, labels ...string) float64 {
	return rig.Scrape(e.t, e.Admin).Sum("caddy_media_cache_"+name, labels...)
}

func (e edge) expect(target string, status int, cacheStatus string, headers ...string) rig.Response {
	e.t.Helper()
	got := rig.Get(e.t, e.client, e.URL(target), headers...)
	if got.Status != status || cacheStatus != "" && got.CacheStatus() != cacheStatus {
		e.t.Fatalf("%s answered %s with %d %s, want %d %s", e.IP, target, got.Status, got.CacheStatus(), status, cacheStatus)
	}
	return got
}

// compare checks that the edge answers as the origin does, but for what any cache adds or withholds.
func (e edge) compare(b *blog, target string, headers ...string) {
	e.t.Helper()
	want := rig.Get(e.t, rig.Client(e.t, b.IP, nil), b.URL(target), headers...)
	got := e.expect(target, want.Status, "", headers...)
	if location := want.Header.Get("Location"); location != "" {
		want.Header.Set("Location", strings.Replace(location, b.URL("/"), e.URL("/"), 1))
	}
	want.Header.Del("Set-Cookie")
	if want.Header["Cache-Control"] == nil {
		got.Header.Del("Cache-Control")
	}
	for _, name := range []string{"Date", "Age", "Accept-Ranges", "Cache-Status", "X-Cache-Status", "X-Served-By"} {
		got.Header.Del(name)
		want.Header.Del(name)
	}
	if !reflect.DeepEqual(got.Header, want.Header) || !bytes.Equal(got.Body, want.Body) {
		e.t.Errorf("%s answered %s %q with\n%v %q\nand the origin with\n%v %q", e.IP, target, headers, got.Header, got.Body, want.Header, want.Body)
	}
}

func (e edge) purge(target string) {
	rig.Eventually(e.t, "every edge has purged "+target, func() bool {
		got, err := rig.Fetch(e.client, "PURGE", e.URL(target), "Authorization", secret)
		return err == nil && got.Status == http.StatusOK
	})
}

func TestASiteBehindThreeEdges(t *testing.T) {
	b, edges := startBlog(t), newEdges(t)
	for _, e := range edges {
		e.start(b, "health_object /", "site")
	}
	awaitPeers(edges)
	for range 2 {
		for _, e := range edges {
			for _, target := range b.targets {
				for _, offer := range []string{"gzip, deflate, br, zstd", "zstd", "gzip", ""} {
					e.compare(b, target, "Accept-Encoding", offer)
				}
			}
		}
	}
	first := edges[0]
	first.expect("/_media_cache/health", http.StatusOK, "")
	first.expect("/nothing", http.StatusNotFound, "HIT")
	first.expect("/missing", http.StatusNotFound, "MISS", "Range", "bytes=0-9")
	first.compare(b, "/missing")
	if direct := first.metric("origin_requests_total", `upstream="origin"`); direct != 0 {
		t.Errorf("%v requests went past the shield", direct)
	}

	tab := browser.Open(t, func(url string) bool { return strings.HasSuffix(url, "/nothing") })
	for target, title := range map[string]string{"/": "index", "/old": "posts/1/index", "/posts/2": "posts/2/index", "/nothing": "404"} {
		tab.Do(chromedp.Navigate(first.URL(target)))
		tab.Await(fmt.Sprintf(`location.origin == %q && document.title == %q && window.posts == 3 && document.images[0].naturalWidth == 9 &&
			getComputedStyle(document.querySelector('h1')).color == 'rgb(0, 128, 0)'`, first.URL(""), title))
	}
}

func TestPurgeWarmAndReplicateOnASite(t *testing.T) {
	b, edges := startBlog(t), newEdges(t)
	for _, e := range edges {
		e.start(b, "site", "replicate")
	}
	awaitPeers(edges)
	for target, status := range map[string]int{"/": 200, "/posts//1/": 200, "/old": 301, "/new.html": 404} {
		edges[0].expect(target, status, "MISS")
	}
	rig.Eventually(t, "all are replicated", func() bool { return edges[0].metric("replications_total", `result="done"`) == 8 })
	edges[1].expect("/old", 301, "HIT")
	edges[1].expect("/new.html", 404, "HIT")

	for _, name := range []string{"index", "posts/1/index", "new"} {
		b.publish(name+".html", page("rewritten"))
	}
	edges[1].purge("/")
	rig.MustRun(t, edges[1].Command("media-cache", "purge", edges[1].URL("//posts/1/")))
	rig.MustRun(t, edges[0].Command("media-cache", "warm", edges[0].URL("/new.html")))
	for _, e := range edges {
		e.expect("/new.html", 200, "HIT", "Accept-Encoding", "gzip, deflate, br")
		for _, target := range []string{"/", "/posts//1/", "/new.html"} {
			e.compare(b, target)
		}
	}
}

func TestEdgesWithoutSiteTakeNoRedirectOrErrorForA200(t *testing.T) {
	b := startBlog(t)
	for _, old := range []int{0, 2} { // behind the shield, and as the shield
		t.Run(fmt.Sprint("edge ", old), func(t *testing.T) {
			edges := newEdges(t)
			check := func(bucketEdge int) {
				for _, e := range edges {
					for _, target := range []string{"/old", "/retired", "/nothing", "/drafts/4", "/site.css"} {
						if e.IP != edges[max(0, bucketEdge)].IP || bucketEdge < 0 {
							e.compare(b, target, "Accept-Encoding", "br")
							e.compare(b, target)
						} else if got := rig.Get(t, e.client, e.URL(target)); got.Status < 400 != (target == "/site.css") || got.Header["Content-Encoding"] != nil {
							t.Errorf("without site, %s gave %d with %v", target, got.Status, got.Header)
						}
					}
				}
			}
			for i, e := range edges {
				if i == old {
					e.start(b)
				} else {
					e.start(b, "site", "replicate")
				}
			}
			awaitPeers(edges)
			check(old)

			e := edges[old]
			e.Stop()
			e.start(b, "site")
			awaitPeers(edges) // until then it doubts its copies
			e.expect("/site.css", 200, "HIT")
			e.purge("/site.css")
			check(-1)

			e.Stop()
			e.start(b)
			check(old)
			if damaged := e.metric("damaged_total"); damaged != 0 {
				t.Errorf("%v of a site's files were taken for damaged", damaged)
			}
		})
	}
}
