// Package notify posts faults that last to a webhook, and posts again when they end.
//
// Every name server sees a dead edge, but the operator should hear of it once. No server leads.
// Each one publishes the faults that it knows to have been posted, and whether it is busy. To act, it
// says that it is busy, and only then asks the others. If one of them is busy too, it tries again
// later, so two never act at once. A fault that another holds as posted is taken over in silence,
// and the last server to let go of it posts its end.
package notify

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/geoedge/geoedge/plugin/internal/overview"
	"github.com/geoedge/geoedge/plugin/internal/pool"
)

// Config is what a Notifier works with. A reload may replace it.
type Config struct {
	After  time.Duration // that a fault must last
	Roster Roster
	Faults func() []overview.Finding // each of one name at most
}

// With the default of 2 minutes, a server looks every 5 s, waits 15 s for a fault to come back or
// for a related one, and tries a failing hook at least every 4 minutes.
func (c *Config) interval() time.Duration { return c.After / 24 }
func (c *Config) grace() time.Duration    { return c.After / 8 }
func (c *Config) maxRetry() time.Duration { return c.After * 2 }

// Notifier serves one webhook.
type Notifier struct {
	id, label string
	log       pool.Logger
	post      func(context.Context, message) error
	ask       func(context.Context, *Config) []answer

	config    atomic.Pointer[Config]
	published atomic.Pointer[state]
	silent    atomic.Pointer[[]overview.Nameserver]
	hookErr   atomic.Pointer[error]

	// Only Run uses these.
	faults  map[string]*fault // by key
	misses  map[string]int    // in a row, by name server
	alone   bool              // no other name server answers
	retry   time.Duration
	retryAt time.Time
}

// state is what a name server tells the others.
type state struct {
	id     string
	busy   bool
	posted []string // keys
}

type fault struct {
	overview.Finding
	first, last     time.Time // when it was seen
	present, posted bool
}

var notifiers pool.Pool[string, *Notifier]

// Start runs the notifier of a webhook, unless that is already being done.
func Start(url string, config Config, log pool.Logger) *pool.Lease[*Notifier] {
	lease := notifiers.Acquire(url, nil, func() *Notifier {
		n := newNotifier(config, log)
		n.label, n.post = labelOf(url), hook(url).post
		n.ask = (&rollCall{label: n.label, id: n.id}).ask
		return n
	})
	lease.Worker.config.Store(&config)
	lease.Worker.hookErr.Store(new(error))
	return lease
}

func newNotifier(config Config, log pool.Logger) *Notifier {
	n := &Notifier{id: rand.Text(), log: log, faults: map[string]*fault{}}
	n.config.Store(&config)
	n.silent.Store(new([]overview.Nameserver))
	n.hookErr.Store(new(error))
	n.publish(false)
	return n
}

// Troubles returns the name servers that do not answer, and why the last message was not posted.
func Troubles() (silent []overview.Nameserver, hookErr error) {
	for _, n := range notifiers.Workers() {
		silent = append(silent, *n.silent.Load()...)
		if err := *n.hookErr.Load(); err != nil {
			hookErr = err
		}
	}
	return silent, hookErr
}

// Run implements pool.Worker.
func (n *Notifier) Run(ctx context.Context, _ func()) {
	for {
		// Servers that have got in each other's way must not do so again.
		interval := n.config.Load().interval()
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval/2 + mathrand.N(interval)):
			n.step(ctx, n.config.Load())
		}
	}
}

func (n *Notifier) step(ctx context.Context, config *Config) {
	now := time.Now()
	n.observe(config, now)
	due := n.due(config, now)
	n.publish(len(due) > 0)
	defer n.publish(false)
	answers := n.ask(ctx, config)
	wasCutOff := n.alone && *n.hookErr.Load() != nil
	n.noteSilence(answers)
	if wasCutOff && !n.alone {
		// This server's own network was down, and its probes have yet to see that the rest never were.
		n.retryAt = time.Now().Add(config.After / 2)
		n.hookErr.Store(new(error))
		return
	}
	othersBusy := slices.ContainsFunc(answers, func(a answer) bool { return !a.self && a.state.busy })
	if len(due) > 0 && !othersBusy {
		n.tell(ctx, config, due, answers)
	}
}

func (n *Notifier) observe(config *Config, now time.Time) {
	for _, f := range n.faults {
		f.present = false
	}
	for _, finding := range config.Faults() {
		key := keyOf(finding)
		if n.faults[key] == nil {
			n.faults[key] = &fault{first: now}
		}
		f := n.faults[key]
		f.last, f.present = now, true
		if !f.posted { // Its end is told in the words of its start.
			f.Finding = finding
		}
	}
	maps.DeleteFunc(n.faults, func(_ string, f *fault) bool { return !f.posted && now.Sub(f.last) >= config.grace() })
}

// keyOf leaves out the problem's text, whose details change and differ between name servers.
func keyOf(f overview.Finding) string {
	sum := sha256.Sum256(fmt.Appendln(nil, f.Names, f.Kind, f.Server, f.Remedy))
	return hex.EncodeToString(sum[:8])
}

// due returns the keys of the faults whose start or end is to be told now. One waits for others that
// are nearly due, since a single cause shows at slightly different times.
func (n *Notifier) due(config *Config, now time.Time) (keys []string) {
	times := map[string]time.Time{}
	for key, f := range n.faults {
		switch {
		case f.present && !f.posted:
			times[key] = f.first.Add(config.After)
		case !f.present && f.posted:
			times[key] = f.last.Add(config.grace())
		}
	}
	if len(times) == 0 || now.Before(n.retryAt) {
		return nil
	}
	earliest := slices.MinFunc(slices.Collect(maps.Values(times)), time.Time.Compare)
	for key, at := range times {
		if !at.After(now) {
			keys = append(keys, key)
		} else if at.Sub(earliest) <= config.grace() {
			return nil
		}
	}
	return keys
}

func (n *Notifier) tell(ctx context.Context, config *Config, due []string, answers []answer) {
	var m message
	var news []string
	for _, key := range due {
		if slices.ContainsFunc(answers, func(a answer) bool { return !a.self && slices.Contains(a.state.posted, key) }) {
			n.settle(key)
			continue
		}
		news = append(news, key)
		m.add(n.faults[key])
	}
	if len(news) == 0 {
		return
	}
	m.sender = senderIn(answers)
	err := n.post(ctx, m)
	n.hookErr.Store(&err)
	if err != nil {
		n.retry = min(max(2*n.retry, config.interval()), config.maxRetry())
		n.retryAt = time.Now().Add(n.retry)
		n.log.Errorf("Could not post %q to the notify hook, and will try again: %v", m.title(), err)
		return
	}
	n.retry = 0
	n.log.Infof("Posted %q to the notify hook", m.title())
	for _, key := range news {
		n.settle(key)
	}
}

// settle notes that a fault's start or end needs no more telling.
func (n *Notifier) settle(key string) {
	if n.faults[key].present {
		n.faults[key].posted = true
	} else {
		delete(n.faults, key)
	}
}

func (n *Notifier) publish(busy bool) {
	s := &state{id: n.id, busy: busy}
	for key, f := range n.faults {
		if f.posted {
			s.posted = append(s.posted, key)
		}
	}
	n.published.Store(s)
}

// noteSilence overlooks a single miss, which a restart or a lost packet explains.
func (n *Notifier) noteSilence(answers []answer) {
	var silent []overview.Nameserver
	misses := map[string]int{}
	for _, a := range answers {
		if a.Err == nil || a.self {
			continue
		}
		misses[a.Name] = n.misses[a.Name] + 1
		if misses[a.Name] > 1 {
			silent = append(silent, a.Nameserver)
		}
	}
	n.misses, n.alone = misses, len(misses) > 0 && len(misses) == len(answers)-1
	n.silent.Store(&silent)
}
