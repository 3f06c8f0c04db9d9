package cache

import (
	"cmp"
	"strings"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
)

// apply acts on the reply. It returns the flight's result, and the download to run, if any.
func (f *flight) apply(reply *origin.Reply) (result, *download) {
	ns := f.fetcher.ns
	switch {
	case ns.store.MayBePurged(f.at.key, f.epoch):
		reply.Close()
		return result{err: errSuperseded}, nil
	case reply.Failing() && !reply.GoneAtSource && f.old != nil && f.fetcher.uses(f.at, f.old.Meta(), f.now).IfError:
		reply.Close() // a site's error page comes second to the old copy
	case reply.Outcome == origin.Content:
		return f.keep(reply)
	case reply.Outcome == origin.NotModified:
		return f.refresh(reply), nil
	case reply.Outcome == origin.Gone:
		mayBeStranger := f.old == nil && len(f.fetcher.config.ForwardHeaders) > 0
		f.removeOld(httpcache.Vary(reply.Header, f.fetcher.sent) == "" && !mayBeStranger)
		n, vary := negativeEntry{epoch: f.epoch, checked: reply.Checked.UnixNano()}, f.fetcher.selectors(reply)
		if vary != "" {
			n.sent = hashSent(f.fetcher.sent)
		}
		ns.remember(f.fetcher.key, n, f.fetcher.config.MissingTTL)
		return result{vary: vary, err: f.fetcher.replyError(reply)}, nil
	case reply.Outcome == origin.Refused:
		return result{vary: f.fetcher.selectors(reply), err: reply.Err}, nil
	case reply.GoneAtSource:
		f.removeOld(true)
	}
	return result{err: f.fetcher.replyError(reply), staleOK: !reply.GoneAtSource}, nil
}

// replyError says why a reply has no content.
func (f *fetcher) replyError(reply *origin.Reply) error {
	if reply.Outcome == origin.Gone {
		return notFound(Miss, f.selectors(reply) != "")
	}
	return cmp.Or(reply.Err, errChanged)
}

func (f *fetcher) selectors(reply *origin.Reply) string {
	return f.config.Selectors(strings.Join(reply.Header["Vary"], ","), f.sent)
}

// removeOld deletes the old copy. Its other variants may go too, by way of their vary marker.
func (f *flight) removeOld(allVariants bool) {
	if f.old != nil {
		f.old.Remove()
	}
	if f.at.generation == "" || !allVariants {
		return
	}
	if varyMarker := f.fetcher.ns.store.Peek(f.fetcher.key); varyMarker != nil {
		varyMarker.Remove()
		varyMarker.Release()
	}
}

func (f *flight) refresh(reply *origin.Reply) result {
	rules := &f.fetcher.config.Rules
	header := httpcache.Refresh(f.old.Meta().Header, rules.Keep(reply.Header, f.fetcher.sent))
	vary := rules.Selectors(header.Get("Vary"), f.fetcher.sent)
	f.old.Refresh(reply.Source, header, freshnessOf(header, reply))
	if !rules.Storable(header) || vary != f.at.vary {
		f.old.Remove()
		return result{err: errSuperseded}
	}
	f.old.Retain()
	fill, _ := f.fetcher.ns.attach(f.old)
	for _, stale := range []Status{Updating, Stale} {
		if reply.ShieldStatus == stale.String() {
			return result{vary: vary, fill: fill, status: stale} // no origin has confirmed it
		}
	}
	return result{vary: vary, fill: fill, status: Revalidated}
}
