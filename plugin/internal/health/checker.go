package health

import (
	"context"
	"errors"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/geoedge/geoedge/plugin/internal/pool"
)

// Status is what the probes of one address have shown.
type Status struct {
	Up      bool
	Replied bool // the last probe got an HTTP reply, of any status
	NoRoute bool // this machine has no IPv6 route to the address, so probes show nothing

	Since     time.Time // when Up last changed
	LastError string    // of the last probe that failed, however long ago
	Cause     string    // what the edge said to that probe, such as "draining"
	ProbedAt  time.Time
	ProbeTime time.Duration

	streak int // results in a row that disagree with Up
}

// after returns the status that follows a result. The first result sets the state directly.
func (s Status) after(r result, check Check, now time.Time) Status {
	passed, needed := r.err == nil, check.Fails
	if passed {
		needed = check.Passes
	} else {
		said, _ := errors.AsType[refusal](r.err)
		s.LastError, s.Cause = r.err.Error(), said.cause
	}
	first := s.ProbedAt.IsZero() || s.NoRoute && !r.noRoute
	s.streak++
	switch {
	case passed == s.Up && !first:
		s.streak = 0
	case first || s.streak >= needed:
		s.Up, s.Since, s.streak = passed, now, 0
	}
	s.Replied, s.NoRoute, s.ProbedAt, s.ProbeTime = r.replied, r.noRoute, now, r.duration
	return s
}

type key struct {
	check Check
	edge  string
	addr  netip.Addr
}

var checkers pool.Pool[key, *Checker]

// Checker probes one address of an edge.
type Checker struct {
	key
	log    pool.Logger
	probe  func(context.Context) result
	status atomic.Pointer[Status]
}

// Watch starts probing an address, unless that is already being done, and signals wake when
// its state changes.
func Watch(check Check, edge string, addr netip.Addr, wake chan<- struct{}, log pool.Logger) *pool.Lease[*Checker] {
	// A reload that renames the edge or changes the timing keeps what is known.
	var known *Status
	for _, c := range checkers.Workers() {
		if c.addr == addr && c.check.URL == check.URL && c.check.CA == check.CA && known == nil {
			known = c.status.Load()
		}
	}
	k := key{check, edge, addr}
	return checkers.Acquire(k, wake, func() *Checker {
		c := &Checker{key: k, log: log, probe: newProber(check, addr).probe}
		c.status.Store(known)
		return c
	})
}

// Status returns the address's status, or false until its first probe has ended.
func (c *Checker) Status() (Status, bool) {
	if s := c.status.Load(); s != nil {
		return *s, true
	}
	return Status{}, false
}

// Run implements pool.Worker.
func (c *Checker) Run(ctx context.Context, changed func()) {
	ticker := time.NewTicker(c.check.Interval)
	defer ticker.Stop()
	for {
		r := c.probe(ctx)
		if ctx.Err() != nil {
			return
		}
		before, probed := c.Status()
		now := before.after(r, c.check, time.Now())
		c.status.Store(&now)
		c.report(before, now)
		if !probed || now.Up != before.Up || now.Replied != before.Replied || now.NoRoute != before.NoRoute {
			changed()
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (c *Checker) report(before, now Status) {
	switch {
	case now.NoRoute:
		if !before.NoRoute {
			c.log.Warningf("Edge %s at %s cannot be probed, as this machine has no IPv6 route; it follows the edge's IPv4 state", c.edge, c.addr)
		}
	case now.Since.Equal(before.Since):
	case now.Up:
		c.log.Infof("Edge %s at %s is up: its probe of %s passed in %v", c.edge, c.addr, c.check.shownURL(), now.ProbeTime.Round(100*time.Microsecond))
	default:
		c.log.Warningf("Edge %s at %s is down: %q from its probe of %s", c.edge, c.addr, now.LastError, c.check.shownURL())
	}
}
