package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
)

const (
	probeTimeout = 4 * time.Second
	idleInterval = 64 * time.Second
	busyInterval = 4 * time.Second // while clients get no answer, or a probe has failed
	maxStrikes   = 3               // probes that must fail in a row

	// Probes that no client caused come from a budget of at most 1,494 in any day, since
	// buckets charge for them. It allows seven minutes of quick retries.
	budgetInterval = 62 * time.Second
	budgetBurst    = 100
)

// ErrHealthObject is the Health of a site whose origins answer, but not with its health object.
var ErrHealthObject = errors.New("is missing or refused")

// watcher judges a namespace's origins. It outlives a configuration, and sites with the
// same health object share it.
type watcher struct {
	health atomic.Pointer[health]

	turn         sync.Mutex // guards the rest, and is held during a probe
	budget       *rate.Limiter
	seen         pulse
	probed, due  time.Time // the last probe, and the next if all is quiet
	clientFailed time.Time
	doubt        int // ticks since a client asked and nothing has shown the origins to work
	strikes      int
	last         health
}

type health struct {
	cause   error // of the probes' failure, or nil
	since   time.Time
	missing bool // the health object
}

// pulse is a reading of counters, of which only a change matters.
type pulse struct{ asked, failed, answered int64 }

func (ns *Namespace) watcher(object httpcache.Key) *watcher {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if ns.watchers[object] == nil {
		ns.watchers[object] = &watcher{budget: rate.NewLimiter(rate.Every(budgetInterval), budgetBurst)}
		ns.watchers[object].health.Store(new(health))
	}
	return ns.watchers[object]
}

// Health returns nil, or why the site cannot fetch objects, in words that name no origin.
func (c *Cache) Health() error {
	switch h := c.watcher.health.Load(); {
	case h.cause != nil:
		return fmt.Errorf("no origin reached for %v: %s", time.Since(h.since).Round(time.Second), origin.Summarize(h.cause))
	case h.missing:
		return fmt.Errorf("health_object %s %w", c.config.HealthObject, ErrHealthObject)
	}
	return nil
}

// Watch keeps Health true until ctx ends. shieldUp reports whether the site has a shield that
// answers, which then stands for the origins.
func (c *Cache) Watch(ctx context.Context, shieldUp func() bool) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	first := time.Now().Add(busyInterval) // a new configuration may have mended or broken something
	if c.hasHealthObject() {
		first = time.Now()
	}
	for w := c.watcher; ctx.Err() == nil; {
		if w.turn.TryLock() {
			if !first.IsZero() {
				w.due, first = first, time.Time{}
			}
			c.tick(ctx, shieldUp)
			w.turn.Unlock()
		}
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

func (c *Cache) hasHealthObject() bool { return c.config.HealthObject != httpcache.Key{} }

func (c *Cache) tick(ctx context.Context, shieldUp func() bool) {
	w, now := c.watcher, time.Now()
	c.takePulse(shieldUp())
	if (c.hasHealthObject() || !shieldUp()) && w.shouldProbe(now) {
		w.probed, w.due, w.doubt = now, now.Add(idleInterval), 0
		found, err := c.probe()
		if ctx.Err() != nil {
			return
		}
		if !c.hasHealthObject() && origin.Inconclusive(err) && now.Sub(w.clientFailed) > idleInterval {
			err = nil
		}
		w.record(now, found || !c.hasHealthObject(), err)
		c.takePulse(shieldUp())
	}
	c.publishHealth()
}

// takePulse learns from clients' fetches. With a health object, "not found" is no sign of health.
func (c *Cache) takePulse(shieldUp bool) {
	w, traffic := c.watcher, c.Namespace.traffic
	now := pulse{traffic.Pulse.Asked.Load(), traffic.Pulse.Failed.Load(), traffic.Pulse.Supplied.Load() + traffic.Origins.Bytes.Load()}
	if !c.hasHealthObject() {
		now.answered += traffic.Pulse.Denied.Load()
	}
	if now.failed != w.seen.failed {
		w.clientFailed = time.Now()
	}
	switch answered := now.answered != w.seen.answered; {
	case answered || shieldUp:
		w.doubt, w.strikes, w.clientFailed = 0, 0, time.Time{}
		if answered && !shieldUp && !c.hasHealthObject() {
			w.due = time.Now().Add(idleInterval)
		}
	case now != w.seen || w.doubt > 0:
		w.doubt++
	}
	w.seen = now
}

func (w *watcher) shouldProbe(now time.Time) bool {
	rested := now.Sub(w.probed) >= busyInterval
	return rested && w.doubt > 1 || (!now.Before(w.due) || rested && (w.strikes > 0 || w.last.missing)) && w.budget.AllowN(now, 1)
}

func (w *watcher) record(began time.Time, found bool, err error) {
	if err == nil {
		w.strikes, w.last = 0, health{missing: !found}
		return
	}
	w.strikes++
	if w.strikes == 1 {
		w.last.since = began
	}
	w.last.cause = err
}

func (c *Cache) publishHealth() {
	w := c.watcher
	now := w.last
	if w.strikes < maxStrikes {
		now.cause = nil
	}
	switch old := w.health.Swap(&now); {
	case (old.cause == nil) == (now.cause == nil) && old.missing == now.missing:
	case now.cause != nil || now.missing:
		c.config.Log.Error("the edge is unhealthy", zap.Error(cmp.Or(now.cause, c.Health())))
	default:
		c.config.Log.Info("the edge is healthy again")
	}
}

// probe asks all origins at once, so that those that hang do not delay the rest. The health
// object is missing only if all say so. Without one, any origin that works is enough.
func (c *Cache) probe() (found bool, err error) {
	ctx, cancel := context.WithTimeout(c.config.Context, probeTimeout)
	defer cancel()
	client := &c.config.Origins
	outcomes, errs := make([]origin.Outcome, len(client.Origins)), make([]error, len(client.Origins))
	var probes sync.WaitGroup
	for i, o := range client.Origins {
		probes.Go(func() { outcomes[i], errs[i] = client.Probe(ctx, o, cmp.Or(c.config.HealthObject, origin.NoObject)) })
	}
	probes.Wait()
	for i, outcome := range outcomes {
		switch {
		case outcome == origin.Failed:
			err = cmp.Or(err, errs[i])
		case outcome == origin.Content || !c.hasHealthObject():
			return true, nil
		}
	}
	return false, err
}
