package edges

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

func TestOneViewIsAHitEverywhere(t *testing.T) {
	t.Parallel()
	f := startFleet(t, withShield, "replicate 1MB")
	for i, viewer := range f.all {
		key, body := "viewed on "+viewer.IP+".png", rig.Bytes(uint64(i), 700<<10)
		f.origin.Put(key, "image/png", body)
		equal(t, "the first view", viewer.expect(pathOf(key), http.StatusOK, body).CacheStatus(), "MISS")
		for _, e := range f.all {
			rig.Eventually(t, e.IP+" holds the object", func() bool { return e.holds(pathOf(key)) })
			equal(t, "a view on "+e.IP, e.expect(pathOf(key), http.StatusOK, body).CacheStatus(), "HIT")
		}
		equal(t, "requests to the bucket", f.origin.Requests(key), 1)
	}

	large := rig.Bytes(9, 6<<20)
	f.origin.Put("large.png", "image/png", large)
	f.origin.Put("last.png", "image/png", oldBytes)
	f.a.expect("/large.png", http.StatusOK, large)
	f.a.expect("/last.png", http.StatusOK, oldBytes)
	// Each edge has offered only what its own clients missed.
	for e, offers := range map[*edge]float64{f.a: 6, f.b: 2, f.c: 2} {
		rig.Eventually(t, e.IP+" has replicated", func() bool { return e.metric("replications_total") >= offers })
		equal(t, "offers by "+e.IP, e.metric("replications_total", `result="done"`), offers)
	}
	equal(t, "the large object was replicated whole", f.b.holds("/large.png"), false)
}

func TestEdgesRecogniseThemselves(t *testing.T) {
	t.Parallel()
	f := startFleet(t, withShield)
	for _, e := range f.all {
		for _, other := range f.all {
			view := e.view(other)
			equal(t, e.IP+" takes "+other.IP+" for itself", view.Self, e == other)
			equal(t, e.IP+" takes "+other.IP+" for the shield", view.Shield, other == f.c)
		}
	}
}

func TestFailingShieldIsSkipped(t *testing.T) {
	t.Parallel()
	f := startFleet(t, withShield, "replicate")
	fetched := 0
	miss := func() (viaShield bool) {
		t.Helper()
		fetched++
		key := strconv.Itoa(fetched) + ".png"
		f.origin.Put(key, "image/png", oldBytes)
		direct := f.a.metric("origin_requests_total", `upstream="origin"`)
		f.a.expect("/"+key, http.StatusOK, oldBytes)
		return f.a.metric("origin_requests_total", `upstream="origin"`) == direct
	}
	equal(t, "a healthy shield is used", miss(), true)

	f.c.Freeze()
	equal(t, "a hanging shield is used", miss(), false)
	rig.Eventually(t, "the shield is known to be down", func() bool { return !f.a.view(f.c).Up })
	asked := f.a.metric("origin_requests_total", `upstream="shield"`)
	miss()
	equal(t, "requests to a shield known to hang", f.a.metric("origin_requests_total", `upstream="shield"`), asked)
	equal(t, "a bust's status", f.a.bust("/a.png"), http.StatusAccepted)
	f.c.Signal(syscall.SIGCONT)
	f.settle()
	rig.Eventually(t, "the shield is used again", miss)

	f.c.Kill()
	equal(t, "a dead shield is used", miss(), false)
}

// Caddy answers 200 for a site that it does not have, and other servers 404.
func TestStrangerAtAPeersAddressIsNotBelieved(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.origin.Put("a.png", "image/png", oldBytes)
	var status atomic.Int64
	var followed atomic.Bool
	stranger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		followed.CompareAndSwap(false, r.URL.Path == "/elsewhere")
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(int(status.Load()))
	}))
	defer stranger.Close()
	for _, code := range []int64{http.StatusOK, http.StatusNotFound, http.StatusTemporaryRedirect} {
		status.Store(code)
		f.a.Start(f.site("media_cache " + f.origin.URL + " {\npath " + t.TempDir() + "\npurge_secret " + secret + "\nshield " + stranger.URL + "\n}"))
		f.a.expect("/a.png", http.StatusOK, oldBytes)
		equal(t, "a bust's status", f.a.bust("/a.png"), http.StatusAccepted)
		f.a.command("", "stats").want(t, 0, "down, 1 purges queued", "not from media_cache")
		f.a.Kill()
	}
	equal(t, "a redirect was followed", followed.Load(), false)
}

func TestAgeCarriesOverTheShield(t *testing.T) {
	t.Parallel()
	f := startFleet(t, withShield, "max_ttl 1h", "browser_ttl 5m")
	f.origin.Put("a.png", "image/png", oldBytes)
	age := func(e *edge) int {
		n, _ := strconv.Atoi(e.expect("/a.png", http.StatusOK, oldBytes).Header.Get("Age"))
		return n
	}
	rig.Eventually(t, "the shield's copy is 3s old", func() bool { return age(f.c) >= 3 })
	if got := age(f.a); got < 3 {
		t.Errorf("the edge's new copy has Age %d, want the shield's 3 or more", got)
	}
	equal(t, "requests to the bucket", f.origin.Requests("a.png"), 1)

	// The edge fetched its copy just now, but the bucket last vouched for it 3s ago.
	f.origin.Put("a.png", "image/png", newBytes)
	shorter := strings.Replace(f.sites, "max_ttl 1h", "max_ttl 2s\nstale off", 1)
	f.c.Reload(shorter)
	f.a.Reload(shorter)
	f.a.expect("/a.png", http.StatusOK, newBytes)
}

func TestRangesAndErrorsThroughTheShield(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.start(f.site(f.directive(f.origin.URL, withShield) + "\nhandle_errors {\nrespond placeholder 200\n}"))
	video := rig.Bytes(1, 5<<20)
	f.origin.Put("v.mp4", "video/mp4", video)
	got := f.a.get("/v.mp4", "Range", "bytes=4000000-4000099")
	equal(t, "a range's status", got.Status, http.StatusPartialContent)
	equal(t, "a range's bytes", string(got.Body), string(video[4000000:4000100]))
	f.expect("/v.mp4", http.StatusOK, video)

	// The shield's error page must not be stored as the object.
	f.a.expect("/missing.png", http.StatusOK, []byte("placeholder"))
	equal(t, "the error page was stored", f.a.holds("/missing.png"), false)
	equal(t, "the edge's own requests to the bucket", f.a.metric("origin_requests_total", `upstream="origin"`), 0)
}

func TestEdgesThatShieldEachOther(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	for i, e := range f.all {
		e.Env = append(e.Env, "SHIELD="+f.all[(i+1)%len(f.all)].peerURL())
	}
	f.start(f.site(f.directive(f.origin.URL, "shield {$SHIELD}")))
	f.publish("a.png", oldBytes)
	f.origin.Delete("a.png")
	f.a.purge("/a.png")
	f.expect("/a.png", http.StatusNotFound, nil)
	f.settle() // a purge that went round for ever would keep some queue from emptying
}

func TestShieldDiesDuringADownload(t *testing.T) {
	t.Parallel()
	f := startFleet(t, withShield)
	video := rig.Bytes(1, 3<<20)
	f.origin.Put("v.mp4", "video/mp4", video)
	f.origin.pauseNext("/v.mp4", 1<<20)
	resp, err := f.a.client.Get(f.a.base + "/v.mp4")
	rig.Check(t, err)
	defer resp.Body.Close()

	f.c.Kill()
	got, err := io.ReadAll(resp.Body)
	if !bytes.HasPrefix(video, got) || err == nil && len(got) < len(video) {
		t.Errorf("the client got %d bytes and the error %v, want the object or a broken transfer", len(got), err)
	}
	f.a.expect("/v.mp4", http.StatusOK, video)
}
