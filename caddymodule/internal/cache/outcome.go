package cache

import (
	"net/http"

	"github.com/geoedge/geoedge/caddymodule/internal/fill"
	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
)

// result is what a flight leaves its waiters: one of void, err, hold and reply.
type result struct {
	vary    string // it is only for waiters that agree with the leader in these headers
	void    bool   // the store has changed meanwhile, so they must look again
	err     error
	staleOK bool // err is the origins' failure, and says nothing against the old copy
	hold    *fill.Hold
	status  Status        // of the readers of hold's object
	reply   *origin.Reply // cannot be stored; nil once the leader has taken it

	download *fill.Download // for the flight to run
}

// apply acts on a reply's headers.
func (f *flight) apply(reply *origin.Reply) result {
	switch {
	case f.ns.store.MayBePurged(f.at.key, f.epoch):
		reply.Close()
		return result{void: true}
	case reply.Failing() && !reply.GoneAtSource && f.old != nil && f.uses(f.at, f.old.Meta(), f.now).IfError:
		reply.Close() // a site's error page comes second to the old copy
	case reply.Outcome == origin.Content:
		return f.keep(reply)
	case reply.Outcome == origin.NotModified:
		return f.refresh(reply)
	case reply.Outcome == origin.Gone:
		return f.forget(reply)
	case reply.Outcome == origin.Refused:
		return result{vary: f.selectors(reply), err: reply.Err}
	case reply.GoneAtSource:
		f.removeOld(true)
	}
	return result{err: f.replyError(reply), staleOK: !reply.GoneAtSource}
}

// keep stores the start of a new version, if it can.
func (f *flight) keep(reply *origin.Reply) result {
	meta, res := f.describe(reply), result{vary: f.selectors(reply), status: Miss}
	if reply.Status != http.StatusOK && !reply.Failing() && f.at.generation != "" {
		f.noteTurn(meta)
	}
	varyMarker := f.placeVariant(meta, res.vary)
	if f.config.Storable(meta.Header) && (reply.Whole() || meta.Resumable()) {
		from := f.Source
		from.Request.Waiting = nil
		res.hold, res.download, _ = f.ns.fills.Begin(from, meta, reply) // it has logged why not
	}
	if res.hold == nil {
		if !reply.Failing() || reply.GoneAtSource {
			f.removeOld(res.vary != f.at.vary)
		}
		if varyMarker != nil && !reply.Failing() && (f.learnt || f.at.generation != "") {
			f.storeVaryMarker(varyMarker) // so that the next visitor's headers are sent at once
		}
		return result{vary: res.vary, reply: reply}
	}
	if f.old != nil {
		res.status = Expired
		f.old.Remove() // in case it was at another key
	}
	if reply.NoStore {
		res.hold.Object().Remove() // it serves the waiters, but may be cut without our knowing
	} else if varyMarker != nil {
		f.storeVaryMarker(varyMarker) // last, so that whoever follows it finds the download
	}
	return res
}

// refresh records a 304.
func (f *flight) refresh(reply *origin.Reply) result {
	header := httpcache.Refresh(f.old.Meta().Header, f.config.Keep(reply.Header, f.Request.Sent))
	vary := f.config.Selectors(header.Get("Vary"), f.Request.Sent)
	f.old.Refresh(reply.Source, header, freshnessOf(header, reply))
	if !f.config.Storable(header) || vary != f.at.vary {
		f.old.Remove()
		return result{void: true}
	}
	res := result{vary: vary, hold: f.ns.fills.Hold(f.old), status: Revalidated}
	for _, stale := range []Status{Updating, Stale} {
		if reply.ShieldStatus == stale.String() {
			res.status = stale // no origin has confirmed it
		}
	}
	return res
}

// forget acts on "not found".
func (f *flight) forget(reply *origin.Reply) result {
	mayBeStranger := f.old == nil && f.Request.Forwards // who must not empty the cache for those with a key
	f.removeOld(httpcache.Vary(reply.Header, f.Request.Sent) == "" && !mayBeStranger)
	n, vary := negativeEntry{epoch: f.epoch, checked: reply.Checked.UnixNano()}, f.selectors(reply)
	if vary != "" {
		n.sent = hashSent(f.Request.Sent)
	}
	f.ns.remember(f.Key, n, f.config.MissingTTL)
	return result{vary: vary, err: f.replyError(reply)}
}

// removeOld deletes the old copy. Its other variants may go too, by way of their vary marker.
func (f *flight) removeOld(allVariants bool) {
	if f.old != nil {
		f.old.Remove()
	}
	if f.at.generation == "" || !allVariants {
		return
	}
	if varyMarker := f.ns.store.Peek(f.Key); varyMarker != nil {
		varyMarker.Remove()
		varyMarker.Release()
	}
}
