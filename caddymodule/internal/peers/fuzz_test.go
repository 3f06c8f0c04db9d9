package peers

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/purgequeue"
)

// deliver hands a message to an edge that has no peers. It returns the edge, and its reply
// as the sender reads it.
func deliver(t *testing.T, route string, body []byte) (*node, int, error) {
	secret, err := NewSecret(testSecret)
	check(t, err)
	n := &node{t: t, onPurge: func() {}, finishWarming: make(chan struct{})}
	close(n.finishWarming)
	cluster, err := Open(t.TempDir(), "bucket", zap.NewNop())
	check(t, err)
	n.Member = cluster.Join(recorder{n}, Config{Secret: secret, Log: zap.NewNop()})
	r, w := httptest.NewRequest(http.MethodPost, route, bytes.NewReader(body)), httptest.NewRecorder()
	r.Header.Set("Authorization", testSecret)
	n.ServePeer(w, r)
	n.Leave()
	check(t, cluster.Close())
	_, err = readReply(&http.Response{StatusCode: w.Code, Body: io.NopCloser(w.Body)})
	return n, w.Code, err
}

func FuzzMessage(f *testing.F) {
	f.Add([]byte(`{"purges": [{"path": "/a%20b", "prefix": true, "number": 1}, {"path": "/c"}]}`))
	f.Add([]byte(`{"purges": [{"path": "/a"}, {"path": "%"}]}`))
	f.Add([]byte(`{"key": "/a.jpg", "header": {"Accept": ["*/*"]}}`))
	f.Add([]byte(`{"key": "//example.org/../a"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, route := range []string{purgeRoute, warmRoute} {
			n, code, err := deliver(t, route, body)
			switch {
			case code != http.StatusOK && code != http.StatusBadRequest, (code == http.StatusOK) != (err == nil):
				t.Fatalf("%s: status %d, read as %v", route, code, err)
			case err != nil && (len(n.purged) > 0 || n.warms.Load() > 0):
				t.Fatalf("%s: refused with %v, but carried out", route, err)
			case slices.ContainsFunc(n.purged, func(path string) bool { return !strings.HasPrefix(path, "/") }):
				t.Fatalf("purged %q", n.purged)
			}
		}
	})
}

// A purge that an edge queues and its peer refuses would block that peer's queue for ever.
func FuzzQueuedPurgeArrives(f *testing.F) {
	for _, path := range []string{"/a b/é\xff+%2A?#.png", "/*", "//a*", "/" + strings.Repeat("é", httpcache.MaxPath/2-1)} {
		f.Add(path, strings.HasSuffix(path, "*"), uint64(1))
	}
	f.Fuzz(func(t *testing.T, path string, prefix bool, number uint64) {
		want, err := NewTarget(httpcache.Bucket, path, prefix)
		if err != nil {
			return
		}
		body, err := json.Marshal(encodePurges([]purgequeue.Purge{{Target: want, Seq: number}}))
		check(t, err)
		var message purgeRequest
		check(t, json.Unmarshal(body, &message))
		if got, err := message.Purges[0].target(); got != want || err != nil || message.Purges[0].Number != number {
			t.Fatalf("%+v arrived as %+v, %v", want, got, err)
		}
	})
}
