package tcp

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const maxIdle = 15 * time.Minute

// upstream is an HTTP server on in-memory connections. The path /N has N bytes, and each
// reply names its connection.
type upstream struct {
	t         *testing.T
	transport *http.Transport
	accepted  chan net.Conn

	dials, open, requests atomic.Int64
	down                  atomic.Bool
	closeUnusedAfter      time.Duration
	before                func(http.ResponseWriter) // runs first in each request
}

type connID struct{}

func newUpstream(t *testing.T, h2 bool) *upstream {
	u := &upstream{t: t, accepted: make(chan net.Conn), before: func(http.ResponseWriter) {}}
	protocols := new(http.Protocols)
	protocols.SetHTTP1(!h2)
	protocols.SetUnencryptedHTTP2(h2)
	u.transport = &http.Transport{DialContext: u.dial, Protocols: protocols, MaxIdleConnsPerHost: 32, IdleConnTimeout: maxIdle}
	return u
}

func (u *upstream) dial(context.Context, string, string) (net.Conn, error) {
	u.dials.Add(1)
	if u.down.Load() {
		return nil, errors.New("refused")
	}
	near, far := net.Pipe()
	u.accepted <- far
	return near, nil
}

func (u *upstream) Accept() (net.Conn, error) {
	if conn, ok := <-u.accepted; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (u *upstream) Close() error   { close(u.accepted); return nil }
func (u *upstream) Addr() net.Addr { return new(net.TCPAddr) }

func (u *upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	u.requests.Add(1)
	u.before(w)
	size, _ := strconv.Atoi(r.URL.Path[1:])
	id, _ := r.Context().Value(connID{}).(string)
	w.Header().Set("Connection-Id", id)
	w.Header().Set("Content-Length", strconv.Itoa(size))
	_, _ = w.Write(make([]byte, size))
}

// run serves, and runs a client until the test ends or stop is called.
func (u *upstream) run(client func(context.Context)) (stop func()) {
	var ids atomic.Int64
	server := &http.Server{
		Handler: u, Protocols: u.transport.Protocols, ReadHeaderTimeout: u.closeUnusedAfter,
		ConnContext: func(ctx context.Context, _ net.Conn) context.Context {
			u.open.Add(1)
			return context.WithValue(ctx, connID{}, strconv.FormatInt(ids.Add(1), 10))
		},
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				u.open.Add(-1)
			}
		},
	}
	go func() { _ = server.Serve(u) }()
	ctx, stop := context.WithCancel(u.t.Context())
	go client(ctx)
	u.t.Cleanup(func() {
		synctest.Wait()
		server.Close()
	})
	synctest.Wait()
	return stop
}

func (u *upstream) origins() *Origins {
	return ForOrigins(u.transport, u.transport, []string{"http://Bucket.test/media"})
}

// start returns with the reply's body unread, so that the download is still under way.
func (u *upstream) start(via http.RoundTripper, size int, byteRange string) (connection string, body io.ReadCloser) {
	u.t.Helper()
	req := request(http.MethodGet, size)
	if byteRange != "" {
		req.Header.Set("Range", byteRange)
	}
	resp, err := via.RoundTrip(req)
	if err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { resp.Body.Close() })
	return resp.Header.Get("Connection-Id"), resp.Body
}

func request(method string, size int) *http.Request {
	return &http.Request{Method: method, URL: &url.URL{Scheme: "http", Host: "bucket.test", Path: "/" + strconv.Itoa(size)}, Header: http.Header{}}
}

func (u *upstream) finish(body io.ReadCloser, size int) {
	u.t.Helper()
	if n, err := io.Copy(io.Discard, body); err != nil || n != int64(size) {
		u.t.Fatalf("read %d bytes of %d: %v", n, size, err)
	}
	body.Close()
	synctest.Wait()
}

func (u *upstream) get(via http.RoundTripper) (connection string) {
	u.t.Helper()
	connection, body := u.start(via, 100, "")
	u.finish(body, 100)
	return connection
}

func (u *upstream) expect(what string, counter *atomic.Int64, want int64) {
	u.t.Helper()
	synctest.Wait()
	if got := counter.Load(); got != want {
		u.t.Fatalf("%s: %d, want %d", what, got, want)
	}
}
