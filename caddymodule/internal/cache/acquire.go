package cache

import (
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// revalidationWait is how long the request that begins a revalidation waits for it,
// when the stale copy may be served.
const revalidationWait = 2 * time.Second

// acquire returns a reader that the request may be answered from.
func (q *request) acquire() (*reader, error) {
	if q.phase == phaseBypass {
		return q.bypass()
	}
	ns := q.cache.Namespace
	at, object, err := q.fetcher.lookup(q.find)
	if err != nil {
		return nil, err
	}
	if object == nil {
		return q.acquireCold(at)
	}
	uses := q.fetcher.uses(at, object.Meta(), q.now)
	if uses.Fresh && (object.Complete() || !ns.inFlight(at.key)) {
		return q.newReader(object, Hit), nil
	}
	defer object.Release()
	if err := q.fetcher.prepareSent(); err != nil {
		return nil, err
	}
	q.alone = q.cache.config.ForOneVisitor(copyOf(object.Meta()))
	if q.warm || !uses.IfError || !q.holdsAllWanted(object) {
		uses = httpcache.Uses{}
	}
	return q.await(at, object, uses)
}

func (q *request) acquireCold(at place) (*reader, error) {
	if err := q.fetcher.prepareSent(); err != nil {
		return nil, err
	}
	if n, ok := q.cache.Namespace.recall(q.fetcher.key); ok && (n.sent == 0 || n.sent == hashSent(q.fetcher.sent)) {
		if n.tooLarge {
			return q.bypass()
		}
		if !q.fetcher.recheck && !time.Unix(0, n.checked).Before(q.fetcher.since) {
			return nil, notFound(Hit, n.sent != 0)
		}
	}
	return q.await(at, nil, httpcache.Uses{})
}

func (q *request) holdsAllWanted(object *store.Object) bool {
	meta := object.Meta()
	_, missing := firstGap(object, q.wanted(httpcache.Decide(q.header, q.ranges, meta.Header, meta.Size), meta.Size))
	return !missing
}

// await joins a flight, and returns a reader of its result or, as far as uses allow, of the old copy.
func (q *request) await(at place, old *store.Object, uses httpcache.Uses) (*reader, error) {
	q.phase = phaseWait
	f, leads := q.join(at, old)
	defer f.leave()
	if uses.WhileUpdating && !uses.AtOnce && leads {
		if err := q.waitFor(f, time.After(revalidationWait)); err != nil {
			return nil, err
		}
	}
	if uses.WhileUpdating && !isClosed(f.done) && !old.Removed() { // once it is removed, the flight is about to end
		old.Retain()
		return q.newReader(old, Updating), nil
	}
	if err := q.waitFor(f, nil); err != nil {
		return nil, err
	}
	if uses.IfError && f.result.staleOK {
		old.Retain()
		return q.newReader(old, Stale), nil
	}
	return q.takeResult(f, leads)
}

func (q *request) waitFor(f *flight, timeout <-chan time.Time) error {
	select {
	case <-f.done:
	case <-timeout:
	case <-q.ctx.Done():
		return q.ctx.Err()
	}
	return nil
}

// takeResult takes a request's share of a flight that is done.
func (q *request) takeResult(f *flight, leads bool) (*reader, error) {
	res := &f.result
	if err := q.fetcher.tell(res.vary); err != nil {
		return nil, err
	}
	switch {
	case !leads && q.fetcher.variant(res.vary) != f.fetcher.variant(res.vary):
		return nil, errSuperseded
	case res.err != nil:
		return nil, res.err
	case !leads && res.fill != nil && q.cache.config.ForOneVisitor(copyOf(res.fill.object.Meta())):
		q.alone = true
		return nil, errSuperseded
	case !leads && res.fill == nil && f.head && !q.head:
		return nil, errSuperseded // the whole may be stored, where a part could not
	case res.fill == nil && (!leads || q.warm) && q.cache.Namespace.store.TurnedAway(q.fetcher.key):
		return nil, errSuperseded // a second request earns it a place
	case res.fill == nil && !leads:
		return q.bypass()
	case res.fill == nil:
		reply := res.reply
		res.reply = nil
		return q.relay(reply)
	}
	res.fill.object.Retain()
	rd := q.newReader(res.fill.object, res.status)
	if rd.collapsed = !leads; !res.status.fromStore() {
		rd.tolerated = 0 // the flight's own download may have failed already
	}
	return rd, nil
}

// bypass asks the origins for this request only, and stores nothing.
func (q *request) bypass() (*reader, error) {
	if q.phase = phaseBypass; q.warm {
		return nil, ErrNotStored
	}
	if err := q.fetcher.prepareSent(); err != nil {
		return nil, err
	}
	reply := q.fetcher.fetchForVisitor(q.ctx, q.firstRange(), origin.Copy{})
	if reply.Outcome != origin.Content {
		return nil, q.fetcher.replyError(reply)
	}
	return q.relay(reply)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
