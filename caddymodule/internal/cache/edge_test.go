package cache

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	day = 24 * time.Hour
)

// edge is a cache on a real folder, in front of fake origins.
type edge struct {
	*Cache
	t       testing.TB
	dir     string
	limits  store.Limits
	options Config
	opts    Options
	origin  *fakeOrigin
	second  *fakeOrigin
	doubted atomic.Pointer[time.Time]
}

// onEdge runs a test on a fake clock, with the module's defaults as changed by setup. The
// test also fails if it leaves a goroutine, an origin request or an object in use.
func onEdge(t *testing.T, test func(e *edge), setup ...func(e *edge)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(newEdge(t, setup...)) })
}

func newEdge(t testing.TB, setup ...func(e *edge)) *edge {
	e := openEdge(t, setup...)
	t.Cleanup(func() {
		e.close()
		time.Sleep(time.Second) // for the account's watching to end
	})
	return e
}

func openEdge(t testing.TB, setup ...func(e *edge)) *edge {
	e := &edge{t: t, dir: t.TempDir(), origin: new(fakeOrigin), second: new(fakeOrigin)}
	e.limits = store.Limits{MaxSize: 1 << 30, Memory: 64 * mib, Inactive: 30 * day}
	e.options = Config{
		Origins: origin.Client{
			Transport:     hosts{"first.test": e.origin, "second.test": e.second},
			HeaderTimeout: 30 * time.Second, StallTimeout: 30 * time.Second,
		},
		Rules: httpcache.Rules{
			Lifetimes:  httpcache.Lifetimes{Default: 2 * day, Max: 2 * day, Stale: 7 * day},
			MissingTTL: 10 * time.Second, BrowserTTL: httpcache.Unstated,
		},
		ServedBy: "edge1", Log: zap.NewNop(), Context: context.Background(),
	}
	e.doubted.Store(new(time.Time))
	e.options.TrustedSince = func() time.Time { return *e.doubted.Load() }
	e.addOrigin("http://first.test/bucket")
	for _, change := range setup {
		change(e)
	}
	e.open()
	return e
}

func (e *edge) addOrigin(url string) {
	o, err := origin.Parse(url)
	e.must(err)
	e.options.Origins.Origins = append(e.options.Origins.Origins, o)
}

func (e *edge) must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

func (e *edge) open() {
	s, err := store.Open(e.dir, e.limits, zap.NewNop())
	e.must(err)
	e.options.StoreHeaders = e.options.PassHeaders
	e.Cache = New(NewNamespace("test", s), e.options)
}

// settle waits for downloads to end.
func (e *edge) settle() {
	e.t.Helper()
	for range 1000 {
		synctest.Wait()
		e.Namespace.mu.Lock()
		busy := len(e.Namespace.flights) + e.Namespace.fills.Len() + int(e.Namespace.traffic.Active())
		e.Namespace.mu.Unlock()
		if busy == 0 {
			return
		}
		time.Sleep(time.Second)
	}
	e.t.Fatal("flights, fills or origin requests are left over")
}

func (e *edge) close() {
	e.settle()
	if pinned := e.Namespace.store.Stats().BusyBytes; pinned != 0 {
		e.t.Errorf("%d bytes are still in use", pinned)
	}
	e.must(e.Namespace.store.Close())
}

func (e *edge) restart() {
	e.close()
	e.open()
}

// response is what a client saw.
type response struct {
	*httptest.ResponseRecorder
	t         testing.TB
	began     time.Time
	firstByte time.Duration
	took      time.Duration
	broken    bool
	onWrite   func(*response)
}

func (r *response) Write(p []byte) (int, error) {
	if r.Body.Len() == 0 {
		r.firstByte = time.Since(r.began)
		length, _ := strconv.Atoi(r.Header().Get("Content-Length"))
		r.Body.Grow(length)
	}
	n, err := r.ResponseRecorder.Write(p)
	if r.onWrite != nil {
		r.onWrite(r)
	}
	return n, err
}

func (e *edge) get(target string, header ...string) *response {
	return e.do(context.Background(), http.MethodGet, target, nil, header...)
}

func (e *edge) do(ctx context.Context, method, target string, onWrite func(*response), header ...string) *response {
	req := httptest.NewRequestWithContext(ctx, method, target, nil)
	req.Header = headerOf(header...)
	r := &response{ResponseRecorder: httptest.NewRecorder(), t: e.t, began: time.Now(), onWrite: onWrite}
	err := e.Serve(r, req, e.opts)
	if failure, ok := errors.AsType[*Error](err); ok {
		r.WriteHeader(failure.Code)
	}
	r.broken, r.took = errors.Is(err, ErrBroken), time.Since(r.began)
	return r
}

// getAll makes n requests at once.
func (e *edge) getAll(n int, target string, header ...string) []*response {
	responses := make([]*response, n)
	var clients sync.WaitGroup
	for i := range responses {
		clients.Go(func() { responses[i] = e.get(target, header...) })
	}
	clients.Wait()
	return responses
}

// start makes a request in the background, and returns once it can get no further.
func (e *edge) start(target string, header ...string) <-chan *response {
	done := make(chan *response, 1)
	go func() { done <- e.get(target, header...) }()
	synctest.Wait()
	return done
}

func (r *response) status() string { return r.Header().Get("X-Cache-Status") }

// is checks a whole response. An empty status stands for any.
func (r *response) is(code int, status string, body []byte) *response {
	r.t.Helper()
	if r.broken || r.Code != code || status != "" && r.status() != status || !bytes.Equal(r.Body.Bytes(), body) {
		r.t.Fatalf("got %d %s with %d bytes (broken: %v, right bytes: %v), want %d %s with %d",
			r.Code, r.status(), r.Body.Len(), r.broken, bytes.Equal(r.Body.Bytes(), body), code, status, len(body))
	}
	return r
}

// has checks headers, given as names and values in turn.
func (r *response) has(pairs ...string) *response {
	r.t.Helper()
	for name, want := range headerOf(pairs...) {
		if got := r.Header()[name]; len(got) > 1 || r.Header().Get(name) != want[0] {
			r.t.Errorf("%s is %q, want %q", name, got, want[0])
		}
	}
	return r
}

func (r *response) isBrokenPrefixOf(body []byte) {
	r.t.Helper()
	if !r.broken || r.Body.Len() >= len(body) || !bytes.HasPrefix(body, r.Body.Bytes()) {
		r.t.Fatalf("got %d with %d of %d bytes (broken: %v), want a broken transfer of right bytes", r.Code, r.Body.Len(), len(body), r.broken)
	}
}

func (e *edge) wantRequests(want int) {
	e.t.Helper()
	if got, _ := e.origin.traffic(); got != want {
		e.t.Fatalf("the origin had %d requests, want %d", got, want)
	}
}
