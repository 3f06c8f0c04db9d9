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
	fetcher
	first httpcache.Range // what the leader wants first
	head  bool            // it wants no bytes
	alone bool            // nobody may join it
	now   time.Time       // when it looked in the store
	at    place
	epoch store.Epoch
	old   *store.Object // the copy that the flight revalidates, or nil

	waiters int // under Namespace.mu; the flight itself counts until it is done
	done    chan struct{}
	result  result // set before done is closed; the last waiter to leave frees it
}

// inFlight reports whether a flight may be between creating an object and starting
// its download. A request that saw such an object would fetch its bytes again.
func (ns *Namespace) inFlight(key store.Key, object *store.Object) bool {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	return ns.flights[key] != nil && ns.flights[key].old != object
}

// join adds a waiter to the flight for a place, or starts one. The caller must leave it.
func (q *request) join(at place, old *store.Object) (f *flight, leads bool) {
	ns := q.cache.Namespace
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if f := ns.flights[at.key]; f != nil && q.mayJoin(f) {
		f.waiters++
		return f, false
	}
	f = &flight{
		fetcher: q.fetcher, first: q.firstRange(), head: q.wantsOnlyHeaders(), alone: q.alone, now: q.now,
		at: at, epoch: ns.store.Epoch(), old: old, waiters: 2, done: make(chan struct{}),
	}
	f.visitor.Header, f.Request.Waiting = f.visitor.Header.Clone(), f.waiting
	if old != nil {
		old.Retain()
	}
	if !f.alone {
		ns.flights[at.key] = f
	}
	go f.run()
	return f, true
}

// mayJoin rules out a flight that began before a purge, or before a doubt that one was missed.
func (q *request) mayJoin(f *flight) bool {
	return !q.alone && !f.now.Before(q.fetcher.Request.Since) && !f.ns.store.MayBePurged(f.at.key, f.epoch)
}

func (f *flight) wait(ctx context.Context, timeout <-chan time.Time) error {
	select {
	case <-f.done:
	case <-timeout:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

func (f *flight) isDone() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

func (f *flight) leave() {
	f.ns.mu.Lock()
	f.waiters--
	last := f.waiters == 0
	f.ns.mu.Unlock()
	if last && f.result.hold != nil {
		f.result.hold.Release()
	} else if last {
		f.result.reply.Close()
	}
}

func (f *flight) waiting() int {
	f.ns.mu.Lock()
	defer f.ns.mu.Unlock()
	return f.waiters - 1
}

// deserted reports whether the flight waits for an origin on nobody's behalf.
func (f *flight) deserted() bool { return f.waiting() == 0 && !f.isDone() }

func (f *flight) run() {
	f.result = f.fly()
	if f.old != nil {
		f.old.Release()
	}
	f.ns.mu.Lock()
	if f.ns.flights[f.at.key] == f {
		delete(f.ns.flights, f.at.key)
	}
	f.ns.mu.Unlock()
	close(f.done)
	f.leave()
	if f.result.download != nil {
		f.result.download.Run()
	}
}

func (f *flight) fly() result {
	if !f.alone && f.superseded() {
		return result{void: true}
	}
	ctx, _ := origin.Yielding(f.Context, f.deserted) // the reply outlives this call
	reply := f.ask(ctx)
	if f.config.trustedSince().After(reply.Asked) && reply.Checked.After(reply.Asked) {
		reply.Checked = reply.Asked // the origin may have answered before a purge that was missed meanwhile
	}
	res := f.apply(reply)
	res.void = res.void || res.err != nil && ctx.Err() != nil // for whoever joined as it yielded
	return res
}

// superseded reports whether another flight ended between the leader's lookup and its join.
func (f *flight) superseded() bool {
	at, object, _ := f.lookup(f.ns.store.Peek)
	if object == nil {
		return at != f.at
	}
	defer object.Release()
	return object != f.old || f.uses(at, object.Meta(), f.now).Fresh
}

func (f *flight) ask(ctx context.Context) *origin.Reply {
	var held origin.Copy
	if f.old != nil {
		held = origin.Copy{Source: f.old.Meta().Source, Header: f.old.Meta().Header}
		if f.config.Revalidatable(held.Header) {
			held.Want = origin.NewerVersion
		}
		if f.at.contradicts(f.old.Meta()) {
			f.distrustBefore(time.Unix(0, f.at.turned))
		}
	}
	reply := f.fetchForVisitor(ctx, f.first, held)
	held.Want = origin.AnyVersion
	if etag := reply.Header.Get("Etag"); reply.Outcome == origin.NotModified && etag != "" && !httpcache.WeakMatch(etag, held.Header.Get("Etag")) {
		reply = f.fetchForVisitor(ctx, f.first, held) // it vouched for some other version
	}
	if !f.head && f.needsWhole(reply) {
		reply.Close()
		reply = f.fetchForVisitor(ctx, httpcache.Whole, held)
	}
	return reply
}

// needsWhole reports a part that could never be joined to others, of an object that
// could be stored.
func (f *flight) needsWhole(reply *origin.Reply) bool {
	return reply.Outcome == origin.Content && !reply.Whole() && !httpcache.IsStrong(reply.Header.Get("Etag")) &&
		f.config.Storable(f.describe(reply).Header) && f.ns.store.Fits(reply.Size)
}
