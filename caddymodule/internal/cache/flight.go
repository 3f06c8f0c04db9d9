package cache

import (
	"context"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// flight is one origin request for a missing or expired object, from its start until
// its headers have been acted on. All who want the object meanwhile join it. It has
// its own goroutine, which goes on to run the download.
type flight struct {
	fetcher fetcher
	first   httpcache.Range // what the leader wants first
	now     time.Time       // when the leader looked in the store
	at      place
	epoch   store.Epoch
	old     *store.Object // the copy that it revalidates, or nil
	alone   bool          // nobody may join it
	head    bool          // its leader wants no bytes

	waiters int // under Namespace.mu; the flight itself counts until it is done
	done    chan struct{}
	result  result // set before done is closed; the last waiter to leave frees it
}

// result is what a flight leaves its waiters: one of err, fill and reply.
type result struct {
	vary    string // it holds only for waiters that agree with the leader in these headers
	err     error
	staleOK bool // err is the origins' failure, and says nothing against the old copy
	fill    *fill
	status  Status        // of fill's readers
	reply   *origin.Reply // cannot be stored; nil once the leader has taken it
}

// inFlight reports whether a flight may be between creating an object and starting
// its download. A request that saw such an object would fetch its bytes again.
func (ns *Namespace) inFlight(key store.Key) bool {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	return ns.flights[key] != nil
}

// join adds a waiter to the flight for a place, or starts one. The caller must leave it.
func (q *request) join(at place, old *store.Object) (f *flight, leads bool) {
	ns := q.cache.Namespace
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if f := ns.flights[at.key]; f != nil && !q.alone && !ns.store.MayBePurged(at.key, f.epoch) {
		f.waiters++
		return f, false
	}
	f = &flight{fetcher: q.fetcher, first: q.firstRange(), now: q.now, at: at, epoch: ns.store.Epoch(), old: old, alone: q.alone, head: q.head, waiters: 2, done: make(chan struct{})}
	f.fetcher.visitor.Header, f.fetcher.waiting = q.fetcher.visitor.Header.Clone(), f.waiting
	if turned := time.Unix(0, at.turned); at.turned > 0 && turned.After(f.fetcher.since) {
		f.fetcher.since = turned // for the shield
	}
	if old != nil {
		old.Retain()
	}
	if !f.alone {
		ns.flights[at.key] = f
	}
	go f.run()
	return f, true
}

func (f *flight) leave() {
	f.fetcher.ns.mu.Lock()
	f.waiters--
	last := f.waiters == 0
	f.fetcher.ns.mu.Unlock()
	if last && f.result.fill != nil {
		f.result.fill.detach()
	} else if last {
		f.result.reply.Close()
	}
}

func (f *flight) run() {
	var d *download
	ctx, _ := origin.Yielding(f.fetcher.config.Context, f.deserted) // the reply outlives this call
	if !f.alone && f.superseded() {
		f.result.err = errSuperseded
	} else if f.result, d = f.apply(f.ask(ctx)); f.result.err != nil && ctx.Err() != nil {
		f.result.err = errSuperseded // for whoever joined as it yielded
	}
	if f.old != nil {
		f.old.Release()
	}
	ns := f.fetcher.ns
	ns.mu.Lock()
	if ns.flights[f.at.key] == f {
		delete(ns.flights, f.at.key)
	}
	ns.mu.Unlock()
	close(f.done)
	f.leave()
	if d != nil {
		d.run()
	}
}

// deserted reports whether the flight waits for an origin on nobody's behalf.
func (f *flight) deserted() bool {
	f.fetcher.ns.mu.Lock()
	defer f.fetcher.ns.mu.Unlock()
	return f.waiters == 1 && !isClosed(f.done)
}

func (f *flight) waiting() int {
	f.fetcher.ns.mu.Lock()
	defer f.fetcher.ns.mu.Unlock()
	return f.waiters - 1
}

// superseded reports whether another flight ended between the leader's lookup and its join.
func (f *flight) superseded() bool {
	at, object, _ := f.fetcher.lookup(f.fetcher.ns.store.Peek)
	if object == nil {
		return at != f.at
	}
	defer object.Release()
	return object != f.old || f.fetcher.uses(at, object.Meta(), f.now).Fresh
}

func (f *flight) ask(ctx context.Context) *origin.Reply {
	var held origin.Copy
	if f.old != nil {
		held = origin.Copy{Source: f.old.Meta().Source, Header: f.old.Meta().Header}
		if f.fetcher.config.Revalidatable(held.Header) {
			held.Want = origin.NewerVersion
		}
	}
	reply := f.fetcher.fetchForVisitor(ctx, f.first, held)
	held.Want = origin.AnyVersion
	if etag := reply.Header.Get("Etag"); reply.Outcome == origin.NotModified && etag != "" && !httpcache.WeakMatch(etag, held.Header.Get("Etag")) {
		reply = f.fetcher.fetch(ctx, f.first, held) // it vouched for some other version
	}
	if !f.head && f.needsWhole(reply) {
		reply.Close()
		reply = f.fetcher.fetch(ctx, httpcache.Whole, held)
	}
	return reply
}

// needsWhole reports a part that could never be joined to others, of an object that
// could be stored.
func (f *flight) needsWhole(reply *origin.Reply) bool {
	return reply.Outcome == origin.Content && !reply.Whole() && !httpcache.IsStrong(reply.Header.Get("Etag")) &&
		f.fetcher.config.Storable(f.fetcher.describe(reply).Header) && f.fetcher.ns.store.Fits(reply.Size)
}
