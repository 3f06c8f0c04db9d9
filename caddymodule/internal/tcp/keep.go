package tcp

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// maxRenewals is how often each connection beyond the few is opened after a fetch.
	maxRenewals = 4

	// A connection that the upstream closes unused within minLife was not welcome.
	minLife    = 10 * time.Second
	firstPause = 2 * time.Second
	maxPause   = 10 * time.Minute
)

// Run keeps the connections open until ctx ends. Downloads under way then go on.
func (p *Pool) Run(ctx context.Context) {
	var keepers sync.WaitGroup
	for i := range max(p.Few, p.Many) {
		keepers.Go(func() { p.keep(ctx, i < p.Few) })
	}
	keepers.Wait()
}

// keep opens one connection after another.
func (p *Pool) keep(ctx context.Context, always bool) {
	var turn renewals
	pause := firstPause
	for ctx.Err() == nil && (always || p.awaitDemand(ctx, &turn)) {
		if p.openAndHold(ctx) {
			pause = firstPause
			continue
		}
		p.setRefused(true)
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		pause = min(4*pause, maxPause)
	}
}

// renewals is what one keeper has left of the demand that it last saw.
type renewals struct {
	fetches uint64
	left    int
}

func (p *Pool) awaitDemand(ctx context.Context, r *renewals) bool {
	for {
		p.mu.Lock()
		if r.fetches != p.fetches {
			*r = renewals{p.fetches, maxRenewals}
		}
		if r.left > 0 && !p.refused {
			p.mu.Unlock()
			r.left--
			return true
		}
		if p.changed == nil {
			p.changed = make(chan struct{})
		}
		changed := p.changed
		p.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

func (p *Pool) setRefused(refused bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refused != refused {
		p.refused = refused
		p.signal()
	}
}

type socketKey struct{}

// Dialed is for a Pool's Dial to name its socket, whose window is then limited.
func Dialed(ctx context.Context, socket net.Conn) {
	if slot, ok := ctx.Value(socketKey{}).(*net.Conn); ok {
		*slot = socket
	}
}

// openAndHold returns when a connection has ended, and reports whether it was worth opening.
func (p *Pool) openAndHold(ctx context.Context) bool {
	var socket net.Conn
	opened, err := p.Dial(context.WithValue(ctx, socketKey{}, &socket))
	if err != nil {
		return false
	}
	c := &conn{ClientConn: opened, socket: socket}
	ctx, closed := context.WithCancel(ctx)
	defer closed()
	c.SetStateHook(func(c *http.ClientConn) {
		if c.Err() != nil {
			closed()
		}
	})
	if p.Tend != nil && p.Tend(ctx, opened, true) != nil {
		_ = c.Close()
		return false
	}
	began := time.Now()
	welcome := time.AfterFunc(minLife, func() { p.setRefused(false) })
	defer welcome.Stop()
	p.mu.Lock()
	p.conns = append(p.conns, c)
	p.mu.Unlock()
	p.hold(ctx, c)
	used := p.retire(c)
	return used || time.Since(began) >= minLife
}

func (p *Pool) hold(ctx context.Context, c *conn) {
	for wait := p.MaxIdle; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if wait = p.MaxIdle - p.idleTime(c); wait > 0 {
			continue
		}
		if p.Tend == nil || p.Tend(ctx, c.ClientConn, false) != nil {
			return
		}
		wait = p.MaxIdle
	}
}

func (p *Pool) idleTime(c *conn) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c.load() > 0 {
		return 0
	}
	return time.Since(c.lastUsed)
}

// retire takes a connection out of use, and reports whether it had any.
func (p *Pool) retire(c *conn) (used bool) {
	p.mu.Lock()
	p.conns = slices.DeleteFunc(p.conns, func(other *conn) bool { return other == c })
	c.retired = true
	idle, used := c.load() == 0, !c.lastUsed.IsZero()
	p.mu.Unlock()
	if idle {
		_ = c.Close()
	}
	return used
}
