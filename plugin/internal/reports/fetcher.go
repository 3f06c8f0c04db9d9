// Package reports fetches what edges say of themselves. It runs apart from the probes, and neither
// health nor an answer waits for it.
package reports

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/geoedge/geoedge/internal/report"
	"github.com/geoedge/geoedge/plugin/internal/health"
	"github.com/geoedge/geoedge/plugin/internal/measure"
	"github.com/geoedge/geoedge/plugin/internal/pool"
)

// Source says how reports are fetched.
type Source struct {
	Check  health.Check // of HTTP or HTTPS; all but its URL's path and user apply
	Secret string
	// ByHostName is for an address that a host name gave, which may be anyone's. It is sent a
	// report.Pass, never the secret.
	ByHostName bool
	// Connections asks for the viewers' connections too.
	Connections bool
}

// Fetched is a report, which nobody may change. The edge made it between Asked and At.
type Fetched struct {
	Report    *report.Report
	Asked, At time.Time // when the request began, and when the reply's header came
	// Connections are those since the last report. It is nil if the edge tells none, and in a Status.
	Connections []measure.Connection
}

// Status is what the fetches from one address have shown. It is zero until the first has ended.
type Status struct {
	Fetched // the last good one, however old
	// Err says why there is no current report. As with probes, one failure after a success may not count.
	Err error

	failures int // in a row
}

// Current returns the report, or nil if there is none or fetches have since failed.
func (s Status) Current() *report.Report {
	if s.Err != nil {
		return nil
	}
	return s.Report
}

func (s Status) after(fetched Fetched, err error, fails int) Status {
	if err == nil {
		fetched.Connections = nil
		return Status{Fetched: fetched}
	}
	s.failures++
	if s.Report == nil || s.failures >= fails {
		s.Err = err
	}
	return s
}

type key struct {
	source Source
	edge   string
	addr   netip.Addr
}

var fetchers pool.Pool[key, *Fetcher]

// Fetcher follows the reports at one address of an edge.
type Fetcher struct {
	key
	log    pool.Logger
	status atomic.Pointer[Status]

	mu        sync.Mutex
	listeners map[*func(Fetched)]bool
}

// Watch starts fetching from an address, unless that is already being done.
func Watch(source Source, edge string, addr netip.Addr, log pool.Logger) *pool.Lease[*Fetcher] {
	k := key{source, edge, addr}
	return fetchers.Acquire(k, nil, func() *Fetcher {
		f := &Fetcher{key: k, log: log, listeners: map[*func(Fetched)]bool{}}
		f.status.Store(&Status{})
		return f
	})
}

// Status returns what is known now.
func (f *Fetcher) Status() Status { return *f.status.Load() }

// Listen hands each later report to hear, once and in order, until stop returns. The next fetch waits for hear.
func (f *Fetcher) Listen(hear func(Fetched)) (stop func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listeners[&hear] = true
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.listeners, &hear)
	}
}

// Run implements pool.Worker. It wakes nobody, since no snapshot depends on a report.
func (f *Fetcher) Run(ctx context.Context, _ func()) {
	c := newClient(f.source, f.addr)
	defer c.transport.CloseIdleConnections()
	ticker := time.NewTicker(f.source.Check.Interval)
	defer ticker.Stop()
	for {
		fetched, err := c.fetch(ctx)
		if ctx.Err() != nil {
			return
		}
		before := f.Status()
		now := before.after(fetched, err, f.source.Check.Fails)
		f.logChange(before.Err, now.Err)
		f.status.Store(&now)
		if err == nil {
			f.handOn(fetched)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (f *Fetcher) handOn(fetched Fetched) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for hear := range f.listeners {
		(*hear)(fetched)
	}
}

func (f *Fetcher) logChange(before, now error) {
	switch {
	case now == nil && before != nil:
		f.log.Infof("Edge %s at %s gives its report", f.edge, f.addr)
	case now != nil && (before == nil || errors.Is(now, ErrRefused) && !errors.Is(before, ErrRefused)):
		f.log.Warningf("Edge %s at %s gives no report: %q", f.edge, f.addr, now)
	}
}
