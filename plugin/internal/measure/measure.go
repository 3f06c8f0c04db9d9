// Package measure learns the round trips that viewers really get, and corrects answers by them.
//
// A name server knows whom it answered, and an edge knows each connection's round trip, but no
// address passes between them. Time joins the two: a resolver asks because a viewer is about to
// connect, so a lone connection just after an answer is taken to be that viewer's.
//
// Queries put their answers in a queue and read an immutable index, and so never wait for learning. All the
// rest happens under the Learner's mutex. The package has no goroutine, and no clock of its own.
package measure

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/geoedge/geoedge/plugin/internal/steer"
)

const (
	day = 24 * time.Hour

	// MaxNetworks bounds the networks that have samples.
	MaxNetworks = 50_000
	// sweepInterval is how often samples expire and rests end.
	sweepInterval = 6 * time.Hour
)

// Clock tells the time since the Unix epoch.
type Clock func() time.Duration

// SystemClock returns a clock that never jumps, and costs a query half of what time.Now does.
func SystemClock() Clock {
	start := time.Now()
	epoch := time.Duration(start.UnixNano())
	return func() time.Duration { return epoch + time.Since(start) }
}

// Config describes a Learner.
type Config struct {
	Edges []steer.Edge
	Steer bool // whether answers change
	Clock Clock
}

// Learner measures for one set of edges. It is safe for concurrent use.
type Learner struct {
	config Config
	began  time.Duration

	// Queries use these.
	queue     queue
	index     atomic.Pointer[index]
	reporting []atomic.Bool // by edge
	each      []int         // 0, 1, 2…, from which an answer of one edge is cut

	mu        sync.Mutex
	recent    recent
	found     tally
	networks  map[key]*network
	witnesses map[witness]claims
	reindex   bool // a network has joined or left the index
	sweptAt   time.Duration
	changes   uint64
}

// New returns a Learner that knows nothing.
func New(config Config) *Learner {
	l := &Learner{
		config:    config,
		began:     config.Clock(),
		queue:     queue{answers: make(chan answer, queueSize)},
		reporting: make([]atomic.Bool, len(config.Edges)),
		recent:    recent{edges: make([]edgeLog, len(config.Edges))},
		networks:  map[key]*network{},
		witnesses: map[witness]claims{},
	}
	for edge := range config.Edges {
		l.each = append(l.each, edge)
	}
	l.index.Store(&index{})
	return l
}

// Hear takes the connections that an edge has seen since its last report. The edge made this one
// so long ago.
func (l *Learner) Hear(edge int, ago time.Duration, connections []Connection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recent.edges[edge].add(l.config.Clock()-ago, connections)
}

// Miss notes that an edge's connections up to now are lost.
func (l *Learner) Miss(edge int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recent.edges[edge].gapUntil = l.config.Clock()
}

// Learn matches answers with connections, and brings corrections up to date. It is to be called
// about once a second. The plan places networks.
func (l *Learner) Learn(plan *steer.Plan) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.config.Clock()
	for edge := range l.reporting {
		l.reporting[edge].Store(now-l.recent.edges[edge].heardAt < memory)
	}
	l.recent.take(&l.queue, now)
	l.recent.settle(now, func(a *answer, matches []match) { l.learnFrom(a, matches, plan, now) })
	if now-l.sweptAt >= sweepInterval {
		l.sweep(now)
	}
	l.publish()
}

func (l *Learner) learnFrom(a *answer, matches []match, plan *steer.Plan, now time.Duration) {
	l.found.count(now, len(matches) > 0)
	sampled := false
	for _, m := range matches {
		if l.believe(witness{m.edge, m.tag}, a.key, now) {
			n := l.network(a.key)
			n.place, _, _ = plan.Locate(a.client)
			n.add(m.edge, sample{m.tag, m.began, m.rtt})
			l.changes, sampled = l.changes+1, true
		}
	}
	if n := l.networks[a.key]; n != nil && (sampled || n.trials.spent() != n.trials.counted) {
		l.revise(n, now)
	}
}

// Waiting reports whether any answer still waits for the edges' reports.
func (l *Learner) Waiting() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queue.answers) > 0 || l.recent.settled < len(l.recent.answers)
}

// network returns a key's network. A new one may take the place of that with the oldest samples.
func (l *Learner) network(k key) *network {
	if n := l.networks[k]; n != nil {
		return n
	}
	if len(l.networks) >= MaxNetworks {
		var stalest *network
		for _, n := range l.networks {
			if stalest == nil || n.sampledAt < stalest.sampledAt {
				stalest = n
			}
		}
		l.forget(stalest)
	}
	n := &network{key: k}
	l.networks[k] = n
	return n
}

func (l *Learner) forget(n *network) {
	delete(l.networks, n.key)
	l.reindex = l.reindex || n.advice.Load() != nil
}

func (l *Learner) sweep(now time.Duration) {
	l.sweptAt = now
	l.forgetWitnesses(now)
	for _, n := range l.networks {
		l.prune(n, now, func(_ int, s sample) bool { return now-s.at > sampleLife })
	}
}

// prune drops samples, and the network if it has no others.
func (l *Learner) prune(n *network, now time.Duration, unwanted func(edge int, s sample) bool) {
	if n.drop(unwanted) {
		l.changes++
	}
	if len(n.paths) == 0 {
		l.forget(n)
	} else {
		l.revise(n, now)
	}
}

// revise decides anew what a network's queries are told.
func (l *Learner) revise(n *network, now time.Duration) {
	if n.trials.update(now) {
		l.changes++
	}
	if !l.config.Steer {
		return
	}
	next := n.advise(l.config.Edges, now)
	before := n.advice.Swap(next)
	l.reindex = l.reindex || (before == nil) != (next == nil)
}

// publish gives queries a new index, if it has changed.
func (l *Learner) publish() {
	if !l.reindex {
		return
	}
	l.reindex = false
	next := &index{}
	for k, n := range l.networks {
		if n.advice.Load() != nil {
			next.keys = append(next.keys, k)
		}
	}
	slices.Sort(next.keys)
	for _, k := range next.keys {
		next.networks = append(next.networks, l.networks[k])
	}
	l.index.Store(next)
}
