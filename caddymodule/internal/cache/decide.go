package cache

import (
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/fill"
	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/limits"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// revalidationWait is how long the request that begins a revalidation waits for it,
// when the stale copy may be served.
const revalidationWait = 2 * time.Second

// lookUp decides between hit, stale and miss.
func (q *request) lookUp() step {
	at, object, err := q.fetcher.lookup(q.find)
	if err != nil {
		return q.fail(err)
	}
	if object == nil && q.opts.OnlyHeld {
		return q.fail(ErrNotHeld)
	}
	if object == nil {
		return q.miss(at)
	}
	defer object.Release()
	uses := q.fetcher.uses(at, object.Meta(), q.now)
	if q.opts.OnlyHeld && (!uses.Fresh || !q.holdsAllWanted(object)) {
		return q.fail(ErrNotHeld)
	}
	if uses.Fresh && (object.Complete() || !q.cache.Namespace.inFlight(at.key, object)) {
		q.confirmIfDue(at, object)
		return q.read(object, Hit, false)
	}
	q.alone = q.cache.config.ForOneVisitor(copyOf(object.Meta()))
	if q.warm || !uses.IfError || !q.holdsAllWanted(object) {
		uses = httpcache.Uses{}
	}
	return q.await(at, object, uses)
}

func (q *request) miss(at place) step {
	asked := &q.fetcher.Request
	n, ok := q.cache.Namespace.recall(q.fetcher.Key)
	switch {
	case !ok || n.sent != 0 && n.sent != hashSent(asked.Sent):
	case n.tooLarge:
		return bypass
	case !asked.Recheck && !time.Unix(0, n.checked).Before(asked.Since):
		return q.fail(notFound(Hit, n.sent != 0))
	}
	return q.await(at, nil, httpcache.Uses{})
}

func (q *request) holdsAllWanted(object *store.Object) bool {
	meta := object.Meta()
	_, missing := fill.FirstGap(object, q.wanted(httpcache.Decide(q.header, q.ranges, meta.Header, meta.Size), meta.Size))
	return !missing
}

// await joins a flight, and takes its result or, as far as uses allow, the old copy.
func (q *request) await(at place, old *store.Object, uses httpcache.Uses) step {
	defer limits.CountWait()()
	f, leads := q.join(at, old)
	defer f.leave()
	if uses.WhileUpdating && !uses.AtOnce && leads {
		if err := f.wait(q.ctx, time.After(revalidationWait)); err != nil {
			return q.fail(err)
		}
	}
	if uses.WhileUpdating && !f.isDone() && !old.Removed() { // once it is removed, the flight is about to end
		return q.read(old, Updating, false)
	}
	if err := f.wait(q.ctx, nil); err != nil {
		return q.fail(err)
	}
	if uses.IfError && f.result.staleOK {
		return q.read(old, Stale, false)
	}
	if err := q.fetcher.tell(f.result.vary); err != nil {
		return q.fail(err)
	}
	if leads {
		return q.lead(&f.result)
	}
	return q.follow(f)
}

// lead takes the result of the request's own flight.
func (q *request) lead(res *result) step {
	switch {
	case res.void:
		return lookUp
	case res.err != nil:
		return q.fail(res.err)
	case res.hold != nil:
		return q.read(res.hold.Object(), res.status, false)
	case q.warm && !q.opts.Ahead && q.cache.Namespace.store.TurnedAway(q.fetcher.Key):
		return lookUp // a second request earns it a place
	}
	reply := res.reply
	res.reply = nil
	return q.relay(reply)
}

// follow takes a share of another's flight, if that is an answer for this request too.
func (q *request) follow(f *flight) step {
	switch res := &f.result; {
	case res.void:
		return lookUp
	case q.fetcher.variant(res.vary) != f.variant(res.vary):
		// With nothing stored there may be no vary marker, and the variants would wait for each other in turn.
		q.alone = res.hold == nil || res.hold.Object().Removed()
		return lookUp
	case res.err != nil:
		return q.fail(res.err)
	case res.hold != nil && q.cache.config.ForOneVisitor(copyOf(res.hold.Object().Meta())):
		q.alone = true
		return lookUp
	case res.hold != nil:
		return q.read(res.hold.Object(), res.status, true)
	case f.head && !q.wantsOnlyHeaders(): // the whole may be stored, where a part could not
		return lookUp
	case q.cache.Namespace.store.TurnedAway(q.fetcher.Key): // a second request earns it a place
		return lookUp
	}
	return bypass
}

// bypass asks the origins for this request only, and stores nothing.
func (q *request) bypass() step {
	if q.warm {
		return q.fail(ErrNotStored)
	}
	defer limits.CountWait()()
	q.bypassing = true
	reply := q.fetcher.fetchForVisitor(q.ctx, q.firstRange(), origin.Copy{})
	if reply.Outcome != origin.Content {
		return q.fail(q.fetcher.replyError(reply))
	}
	return q.relay(reply)
}

// firstRange is what to ask an origin for, before the object's size is known.
func (q *request) firstRange() httpcache.Range {
	if q.wantsOnlyHeaders() {
		return fill.FirstPart
	}
	return fill.FirstRange(q.ranges)
}

func (q *request) read(object *store.Object, status Status, collapsed bool) step {
	role := fill.Leader
	if status.fromStore() {
		role = fill.Finder
	} else if collapsed {
		role = fill.Follower
	}
	q.status, q.collapsed = status, collapsed
	q.reader = q.cache.Namespace.fills.Read(q.ctx, q.fetcher.Source, q.epoch, object, role)
	return answer
}

func (q *request) relay(reply *origin.Reply) step {
	q.status, q.collapsed = Bypass, false
	q.reader = q.cache.Namespace.fills.Relay(q.ctx, q.fetcher.Source, q.epoch, q.fetcher.describe(reply), reply)
	return answer
}
