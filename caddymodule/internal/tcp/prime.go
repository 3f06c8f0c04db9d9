package tcp

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/time/rate"
)

// A connection delivers in one round trip only as much as it has carried before. So an
// edge holds several to its shield, and has each carry some filler when it is made.
const (
	fillerSize  = 512 << 10
	primedConns = 8
	primedLoad  = 3 // downloads on each: a timeline fits, and they may hold 4 MiB of memory apiece

	// primesPerDay may be spent at once, and come back over a day: at most twice that in any day.
	primesPerDay = 4 * primedConns

	// A hello on each connection keeps the shield from closing it as idle.
	tendInterval = time.Minute
	tendTimeout  = 30 * time.Second
)

// NewPrimeBudget returns a Primer's Budget, which should outlive reloads.
func NewPrimeBudget() *rate.Limiter {
	return rate.NewLimiter(rate.Every(24*time.Hour/primesPerDay), primesPerDay)
}

// Primer keeps connections to another edge ready.
type Primer struct {
	Dial                    func(context.Context) (*http.ClientConn, error)
	Send                    func(via http.RoundTripper, req *http.Request) (*http.Response, error)
	HelloRoute, FillerRoute string
	Budget                  *rate.Limiter
}

// Pool opens nothing until it is run.
func (p Primer) Pool(overflow http.RoundTripper) *Pool {
	return &Pool{Dial: p.Dial, Overflow: overflow, Few: primedConns, MaxLoad: primedLoad, MaxIdle: tendInterval, Tend: p.tend}
}

// tend says hello first, so that a connection that does not work spends no budget.
func (p Primer) tend(ctx context.Context, via http.RoundTripper, fresh bool) error {
	ctx, cancel := context.WithTimeout(ctx, tendTimeout)
	defer cancel()
	if err := p.get(ctx, via, p.HelloRoute); err != nil || !fresh {
		return err
	}
	affordable := p.Budget.Allow()
	if !affordable {
		return nil
	}
	return p.get(ctx, via, p.FillerRoute)
}

func (p Primer) get(ctx context.Context, via http.RoundTripper, route string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, route, nil)
	if err != nil {
		return err
	}
	resp, err := p.Send(via, req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, io.LimitReader(resp.Body, fillerSize+1)) // to the end, which frees the connection
	return err
}

var filler [fillerSize]byte

// ServeFiller sends nothing if the kernel would forget the window. Filler could then only do
// harm, by lowering the threshold at which later slow starts end.
func ServeFiller(w http.ResponseWriter, r *http.Request) {
	if !keepsWindow(r.Context()) {
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.Itoa(fillerSize))
	_, _ = w.Write(filler[:]) // a peer that has left needs no more
}
