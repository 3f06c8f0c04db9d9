package edges

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/geoedge/geoedge/test/rig"
)

// meter stands before the origin as the bucket "media". It counts what it sends, and dates keys under old/ a week back.
type meter struct {
	URL             string
	requests, bytes atomic.Int64
}

type meteredReply struct {
	http.ResponseWriter
	*meter
	old bool
}

func (r meteredReply) WriteHeader(code int) {
	if r.old {
		r.Header().Set("Last-Modified", time.Now().AddDate(0, 0, -7).UTC().Format(http.TimeFormat))
	}
	r.ResponseWriter.WriteHeader(code)
}

func (r meteredReply) Write(p []byte) (int, error) {
	r.bytes.Add(int64(len(p)))
	return r.ResponseWriter.Write(p)
}

// startMeteredFleet starts any number of edges.
func startMeteredFleet(t *testing.T, edges int, options ...string) (*fleet, *meter) {
	t.Helper()
	f, m := newFleet(t), new(meter)
	for i := len(f.all); i < edges; i++ {
		ip := fmt.Sprint("127.0.0.", 11+i)
		e := &edge{rig.NewEdge(t, ip, f.a.Port), t, rig.Client(t, ip, f.ca.Roots), f.a.base}
		e.Env = f.a.Env
		f.all, options = append(f.all, e), append(options, "peers "+e.peerURL())
	}
	server := httptest.NewServer(http.StripPrefix("/media", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/_media_cache/") { // a probe
			f.origin.ServeHTTP(w, r)
			return
		}
		m.requests.Add(1)
		f.origin.ServeHTTP(meteredReply{w, m, strings.HasPrefix(r.URL.Path, "/old/")}, r)
	})))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	m.URL = server.URL + "/media"
	f.start(f.site(f.directive(m.URL, options...)))
	return f, m
}

func minioEvent(name, key string, size int) string {
	return fmt.Sprintf(`{"Records": [{"eventSource": "minio:s3", "eventName": %q,
		"s3": {"bucket": {"name": "media"}, "object": {"key": %q, "size": %d}}}]}`, name, url.QueryEscape(key), size)
}

func (e *edge) notify(authorization, body string) {
	e.t.Helper()
	if status, text := e.post("events", authorization, body); status != http.StatusOK {
		e.t.Fatalf("the event was answered with %d: %s", status, text)
	}
}

// replicating waits until e has had all its peers warm one more object.
func (f *fleet) replicating(e *edge, cause func()) {
	f.t.Helper()
	done := func() float64 { return e.metric("replications_total", `result="done"`) }
	want := done() + float64(len(f.all)-1)
	cause()
	rig.Eventually(f.t, "the peers are warm", func() bool { return done() >= want })
}

func (f *fleet) expectHits(path, byteRange string, want []byte) {
	f.t.Helper()
	for _, e := range f.all {
		if got := e.get(path, "Range", byteRange); got.CacheStatus() != "HIT" || !bytes.Equal(got.Body, want) {
			f.t.Fatalf("%s gave %d bytes for %s %s, as a %s", e.IP, len(got.Body), path, byteRange, got.CacheStatus())
		}
	}
}

func TestTheBucketSendsAnUploadOnce(t *testing.T) {
	t.Parallel()
	const mib = 1 << 20
	for name, c := range map[string]struct {
		edges  int
		shield string
	}{"three edges": {3, ""}, "three with a shield": {3, withShield}, "seven edges": {7, ""}} {
		t.Run(name, func(t *testing.T) {
			f, m := startMeteredFleet(t, c.edges, "replicate new 8MiB", c.shield)
			for _, size := range []int{300_000, 7_000_000, 20_000_000} {
				for _, herald := range []string{"event", "view"} {
					key, body := fmt.Sprint(herald, size), rig.Bytes(uint64(size), size)
					f.origin.Put(key, "video/mp4", body)
					m.requests.Store(0)
					m.bytes.Store(0)
					wantRequests, wantBytes := int64(1), int64(size)
					f.replicating(f.a, func() {
						switch {
						case herald == "event":
							f.a.notify(secret, minioEvent("s3:ObjectCreated:Put", key, size))
						case size > 8*mib:
							f.a.get("/"+key, "Range", "bytes=0-4194303")
						default:
							f.a.expect("/"+key, http.StatusOK, body)
						}
					})
					if size > 8*mib {
						wantRequests, wantBytes = 2, 5*mib+64<<10
						f.expectHits("/"+key, "bytes=0-4194303", body[:4*mib])
						f.expectHits("/"+key, "bytes=-1048576", body[size-mib:])
					} else {
						f.expectHits("/"+key, "bytes=0-", body)
					}
					t.Logf("%d bytes, after one %s: the bucket had %d requests, and sent %d bytes", size, herald, m.requests.Load(), m.bytes.Load())
					if m.requests.Load() > wantRequests || m.bytes.Load() > wantBytes {
						t.Errorf("want %d requests and %d bytes at most", wantRequests, wantBytes)
					}
				}
			}
		})
	}
}

func TestOnlyNewObjectsSpread(t *testing.T) {
	t.Parallel()
	f, _ := startMeteredFleet(t, 3, "replicate new")
	f.origin.Put("old/a.png", "image/png", oldBytes)
	f.origin.Put("headed.mp4", "video/mp4", rig.Bytes(1, 1<<20))
	f.origin.Put("new.png", "image/png", newBytes)
	f.a.expect("/old/a.png", http.StatusOK, oldBytes)
	f.a.send(http.MethodHead, "/headed.mp4")
	f.replicating(f.a, func() { f.a.expect("/new.png", http.StatusOK, newBytes) })
	rig.Eventually(t, "the new one is everywhere", func() bool { return f.b.holds("/new.png") && f.c.holds("/new.png") })
	equal(t, "offers", f.a.metric("replications_total"), 2)
	equal(t, "an old object or a HEAD has spread", f.b.holds("/old/a.png") || f.a.holds("/headed.mp4"), false)
}

func TestEventsOfEachProvider(t *testing.T) {
	t.Parallel()
	f, _ := startMeteredFleet(t, 3, "missing_ttl 1h")
	const key = "dir/a b+é%.png"
	ceph := func(name string) string {
		return fmt.Sprintf(`{"Records": [{"eventSource": "ceph:s3", "eventName": %q, "s3": {"bucket": {"name": "media"}, "object": {"key": %q}}}]}`, name, key)
	}
	backblaze := func(name string) string {
		return fmt.Sprintf(`{"events": [{"eventType": %q, "bucketName": "media", "objectName": %q}]}`, name, key)
	}
	for _, c := range []struct{ authorization, created, removed string }{
		{"Bearer " + secret, minioEvent("s3:ObjectCreated:Put", key, 13), minioEvent("s3:ObjectRemoved:Delete", key, 0)},
		{"Basic " + base64.StdEncoding.EncodeToString([]byte("ceph:"+secret)), ceph("ObjectCreated:Put"), ceph("ObjectRemoved:Delete")},
		{secret, backblaze("b2:ObjectCreated:Upload"), backblaze("b2:HideMarkerCreated:Hide")},
	} {
		f.expect(pathOf(key), http.StatusNotFound, nil)
		for _, body := range [][]byte{oldBytes, newBytes} {
			f.origin.Put(key, "image/png", body)
			f.replicating(f.a, func() { f.a.notify(c.authorization, c.created) })
			f.expectHits(pathOf(key), "bytes=0-", body)
		}

		f.b.notify(c.authorization, c.removed) // out of order
		f.settle()
		f.expect(pathOf(key), http.StatusOK, newBytes)

		f.origin.Delete(key)
		f.b.notify(c.authorization, c.removed)
		f.c.notify(c.authorization, c.created) // late
		f.settle()
	}
	f.expect(pathOf(key), http.StatusNotFound, nil)
}

func TestEventsThatAreRefusedOrIgnored(t *testing.T) {
	t.Parallel()
	f, _ := startMeteredFleet(t, 3)
	f.publish("a.png", oldBytes)
	removal := minioEvent("s3:ObjectRemoved:Delete", "a.png", 0)
	for _, c := range []struct {
		authorization, body string
		status              int
		text                string
	}{
		{"", removal, http.StatusForbidden, "purge secret"},
		{"Basic " + base64.StdEncoding.EncodeToString([]byte(secret+":wrong")), removal, http.StatusForbidden, "purge secret"},
		{secret, "a.png", http.StatusBadRequest, "JSON"},
		{secret, removal + strings.Repeat(" ", 1<<20), http.StatusRequestEntityTooLarge, "1048576 bytes"},
		{secret, strings.Replace(removal, `"media"`, `"backups"`, 1), http.StatusOK, "paths purged: 0"},
		{secret, minioEvent("s3:ObjectAccessed:Get", "a.png", 0), http.StatusOK, "paths purged: 0"},
		{secret, minioEvent("s3:ObjectRemoved:Delete", "../a.png", 0), http.StatusOK, "paths purged: 0"},
		{secret, minioEvent("s3:ObjectRemoved:Delete", "*", 0), http.StatusOK, "paths purged: 1"},
	} {
		if status, text := f.a.post("events", c.authorization, c.body); status != c.status || !strings.Contains(text, c.text) {
			t.Errorf("%.200s was answered with %d %s, want %d %s", c.body, status, text, c.status, c.text)
		}
	}
	equal(t, "a GET", f.a.get("/_media_cache/v1/events", "Authorization", secret).Status, http.StatusMethodNotAllowed)
	f.settle()
	f.expectHits("/a.png", "bytes=0-", oldBytes)
}

func TestABulkUploadPushesOutNothingThatWasViewed(t *testing.T) {
	t.Parallel()
	f, _ := startMeteredFleet(t, 3, smallCache)
	check := f.makePopular()
	const viewedOnce = 30
	for i := range viewedOnce {
		f.publish(fmt.Sprint("once/", i), crawledBody)
	}
	for i := range crawledObjects {
		key := fmt.Sprint("bulk/", i)
		f.origin.Put(key, "image/png", crawledBody)
		f.a.notify(secret, minioEvent("s3:ObjectCreated:Put", key, len(crawledBody)))
	}
	rig.Eventually(t, "all have been offered", func() bool { return f.a.metric("replications_total") >= 2*crawledObjects })
	f.origin.Put("last.png", "image/png", crawledBody)
	f.replicating(f.a, func() { f.a.notify(secret, minioEvent("s3:ObjectCreated:Put", "last.png", len(crawledBody))) })
	check()
	for i := range viewedOnce {
		f.expectHits(fmt.Sprint("/once/", i), "bytes=0-", crawledBody)
	}
}
