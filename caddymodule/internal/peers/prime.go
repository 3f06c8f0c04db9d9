package peers

import (
	"context"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/time/rate"

	"github.com/geoedge/geoedge/caddymodule/internal/tcp"
)

// A connection delivers in one round trip only as much as it has carried before. So an
// edge holds several to its shield, and has each carry some filler when it is made.
const (
	primeRoute = RoutePrefix + "prime"
	primeSize  = 512 << 10

	shieldConns = 8
	// primesPerDay may be spent at once, and come back over a day: at most twice that in any day.
	primesPerDay = 4 * shieldConns

	// A hello on each connection keeps the shield from closing it as idle.
	tendInterval = time.Minute
	tendTimeout  = 30 * time.Second
	// sparePingAfter is longer than for one connection, to keep the idle traffic small.
	sparePingAfter = 15 * time.Second
)

func newPrimeBudget() *rate.Limiter {
	return rate.NewLimiter(rate.Every(24*time.Hour/primesPerDay), primesPerDay)
}

// newShieldPool opens nothing until it is run.
func (c *client) newShieldPool(config Config) *tcp.Pool {
	transport := newTransport(c.peer, config.Roots)
	transport.IdleConnTimeout, transport.HTTP2.SendPingTimeout = 0, sparePingAfter
	return &tcp.Pool{
		Dial: func(ctx context.Context) (*http.ClientConn, error) {
			if err := c.awaitOther(ctx); err != nil {
				return nil, err
			}
			scheme, _, port := c.peer.parts()
			return transport.NewClientConn(ctx, scheme, net.JoinHostPort(c.currentName(), port))
		},
		Overflow: c.objects, Few: shieldConns, MaxIdle: tendInterval, Tend: c.tend,
	}
}

// awaitOther waits until the peer answers, and not as this edge.
func (l *link) awaitOther(ctx context.Context) error {
	for state := l.now(); !state.other || state.err != nil; state = l.now() {
		select {
		case <-state.outdated:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// tend says hello first, so that a connection that does not work spends no budget.
func (c *client) tend(ctx context.Context, via http.RoundTripper, fresh bool) error {
	ctx, cancel := context.WithTimeout(ctx, tendTimeout)
	defer cancel()
	if err := c.drain(ctx, via, HelloRoute); err != nil || !fresh || !c.primeBudget.Allow() {
		return err
	}
	return c.drain(ctx, via, primeRoute)
}

// drain takes any answer from another edge, since an older one refuses primeRoute.
func (c *client) drain(ctx context.Context, via http.RoundTripper, route string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, route, nil)
	if err != nil {
		return err
	}
	resp, err := c.send(via, req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, io.LimitReader(resp.Body, primeSize+1)) // to the end, which frees the connection
	return err
}

var filler [primeSize]byte

// servePrime sends nothing if the kernel would forget the window. Filler could then only do
// harm, by lowering the threshold at which later slow starts end.
func servePrime(w http.ResponseWriter, r *http.Request) {
	if !tcp.KeepsWindow(r.Context()) {
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(primeSize))
	_, _ = w.Write(filler[:]) // a peer that has left needs no more
}
