// Package tcp holds what a long path needs: connections that are opened and primed before they
// are needed, BBR, and wide receive windows. What the kernel refuses is left as it was.
//
// Far away, a new connection costs two round trips. And downloads that share an HTTP/2
// connection share its losses and its queue, so each gets its own while there are enough.
package tcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"
)

// largeSize divides the downloads that somebody waits for from those that play as they arrive.
const largeSize = 2 << 20

// Pool is a RoundTripper for one upstream, and for requests without a body. It holds
// connections only while Run runs.
type Pool struct {
	Dial     func(context.Context) (*http.ClientConn, error)
	Overflow http.RoundTripper // takes the requests for which no connection is ready

	Few  int // connections to hold always
	Many int // in all, for a while after each fetch

	MaxLoad int // if not zero, the most downloads on one connection

	// A connection that has been idle for MaxIdle is replaced, or else given to Tend.
	MaxIdle time.Duration
	// Tend, if set, also gets each fresh connection before its first use. An error closes it.
	Tend func(ctx context.Context, via http.RoundTripper, fresh bool) error

	mu      sync.Mutex
	conns   []*conn
	fetches uint64
	refused bool          // the upstream's last word was to refuse or drop a new connection
	changed chan struct{} // made by whoever waits, and closed when the two above change
}

// conn's fields are under Pool.mu.
type conn struct {
	*http.ClientConn
	socket       net.Conn // or nil
	small, large int      // downloads under way
	lastUsed     time.Time
	retired      bool // to be closed once it is idle
}

func (c *conn) load() int { return c.small + c.large }

func (c *conn) count(large bool, change int) {
	if large {
		c.large += change
	} else {
		c.small += change
	}
}

// RoundTrip implements http.RoundTripper.
func (p *Pool) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := p.send(req)
	// Probes and scanners' guesses are no sign of viewers.
	if err == nil && req.Method == http.MethodGet && resp.StatusCode < http.StatusBadRequest {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.fetches++
		p.signal()
	}
	return resp, err
}

func (p *Pool) send(req *http.Request) (*http.Response, error) {
	d := p.begin(asksForMuch(req))
	if d == nil {
		return sendWithWindow(p.Overflow, req)
	}
	var answered atomic.Bool
	trace := &httptrace.ClientTrace{GotFirstResponseByte: func() { answered.Store(true) }}
	resp, err := d.conn.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
	if err != nil {
		d.end()
		if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() || answered.Load() || req.Context().Err() != nil {
			return nil, err
		}
		return sendWithWindow(p.Overflow, req) // the upstream may have been closing the connection just then
	}
	addWindow(resp, d.conn.socket)
	d.ReadCloser, resp.Body = resp.Body, d
	if resp.ContentLength >= 0 {
		d.learnSize(resp.ContentLength)
	}
	p.setRefused(false)
	return resp, nil
}

// asksForMuch guesses a download's size before its reply tells. Players ask for open ranges.
func asksForMuch(req *http.Request) bool {
	var first, last int64
	found, _ := fmt.Sscanf(req.Header.Get("Range"), "bytes=%d-%d", &first, &last)
	return found == 1 && first >= 0 || found == 2 && last-first >= largeSize
}

// begin reserves the connection with the fewest downloads, none of them of the other kind.
// Of equals it takes the one used last, whose window is the most likely to be open.
func (p *Pool) begin(large bool) *download {
	p.mu.Lock()
	defer p.mu.Unlock()
	var best *conn
	for _, c := range p.conns {
		if large && c.small > 0 || !large && c.large > 0 || c.Available() == 0 || p.MaxLoad > 0 && c.load() >= p.MaxLoad {
			continue
		}
		if best == nil || c.load() < best.load() || c.load() == best.load() && c.lastUsed.After(best.lastUsed) {
			best = c
		}
	}
	if best == nil || best.Reserve() != nil {
		return nil
	}
	best.count(large, 1)
	best.lastUsed = time.Now()
	return &download{pool: p, conn: best, large: large}
}

func (p *Pool) signal() {
	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
}

// download is a request's use of a connection, and then its reply's body.
type download struct {
	io.ReadCloser
	pool   *Pool
	conn   *conn
	large  bool
	ending sync.Once
}

func (d *download) learnSize(size int64) {
	d.pool.mu.Lock()
	defer d.pool.mu.Unlock()
	d.conn.count(d.large, -1)
	d.large = size > largeSize
	d.conn.count(d.large, 1)
}

func (d *download) Close() error {
	defer d.ending.Do(d.end)
	return d.ReadCloser.Close()
}

func (d *download) end() {
	d.pool.mu.Lock()
	d.conn.count(d.large, -1)
	d.conn.lastUsed = time.Now()
	last := d.conn.retired && d.conn.load() == 0
	d.pool.mu.Unlock()
	if last {
		_ = d.conn.Close()
	}
}
