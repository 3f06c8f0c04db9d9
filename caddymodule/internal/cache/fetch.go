package cache

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/fill"
	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// fetcher is what a request and its flight have in common: an object, as one visitor would get it.
type fetcher struct {
	fill.Source
	ns      *Namespace
	config  *Config
	visitor httpcache.Visitor
	forPeer bool
	ahead   bool
	learnt  bool // a reply's Vary made it ask again
}

func (c *Cache) newFetcher(key httpcache.Key, visitor httpcache.Visitor, opts Options) fetcher {
	request := origin.Request{Key: key, Shield: opts.Shield, Since: c.config.trustedSince(), Forwards: len(c.config.ForwardHeaders) > 0}
	return fetcher{ns: c.Namespace, config: &c.config, visitor: visitor, forPeer: opts.AsShield, ahead: opts.Ahead, Source: fill.Source{
		Origins: &c.config.Origins, Request: request, Key: store.Key{Namespace: c.Namespace.name, Key: key},
		Log: c.config.Log, Context: c.config.Context,
	}}
}

func (f *fetcher) readShieldHeaders() {
	header, asked := origin.ReadShieldHeaders(f.visitor.Header)
	f.visitor.Header, f.Request.Recheck = header, asked.Recheck
	f.distrustBefore(asked.Since)
}

// distrustBefore has what was last confirmed before a time confirmed again, here and at the shield.
func (f *fetcher) distrustBefore(since time.Time) {
	if since.After(f.Request.Since) {
		f.Request.Since = since
	}
}

// tell settles what the origin is told: what it always is, and the headers that vary names.
func (f *fetcher) tell(vary string) (err error) {
	f.Request.Sent, err = f.config.Sent(f.visitor, f.Key.Path, vary)
	return err
}

// uses judges a copy. To a recheck, a site's stored error is like a remembered "not found".
func (f *fetcher) uses(at place, meta *store.Meta, now time.Time) httpcache.Uses {
	switch {
	case f.Request.Recheck && meta.Header.Status() >= http.StatusBadRequest, at.contradicts(meta):
		return httpcache.Uses{}
	case !meta.Freshness.Checked.Before(f.Request.Since) && !f.config.LacksPassed(meta.Header):
		return f.config.Uses(copyOf(meta), now)
	case f.forPeer: // which may have had a purge that this edge missed
		return httpcache.Uses{}
	}
	return f.config.DoubtedUses(copyOf(meta), now)
}

// maxLessons bounds the requests to a site whose Vary names further headers each time.
const maxLessons = 3

// fetchForVisitor asks a site again if it acts on a header that the visitor has and it was not sent.
func (f *fetcher) fetchForVisitor(ctx context.Context, r httpcache.Range, held origin.Copy) *origin.Reply {
	reply := f.Fetch(ctx, r, held)
	for range maxLessons {
		if !f.config.Site || reply.Failing() {
			break
		}
		before := f.Request.Sent.Header()
		_ = f.tell(f.selectors(reply) + "," + httpcache.ActsOn(reply.Header)) // it has passed once
		if maps.EqualFunc(before, f.Request.Sent.Header(), slices.Equal) {
			break
		}
		if httpcache.Translated(reply.Header) && f.isPersonal(reply) {
			f.ns.translates.Store(true)
		}
		reply.Close()
		f.learnt, held.Want = true, origin.AnyVersion
		reply = f.Fetch(ctx, r, held)
	}
	return reply
}

func (f *fetcher) isPersonal(reply *origin.Reply) bool {
	meta := f.describe(reply)
	return !f.config.Storable(meta.Header) || f.config.ForOneVisitor(copyOf(meta))
}

// describe turns a reply with content into what the store and the client are told.
func (f *fetcher) describe(reply *origin.Reply) *store.Meta {
	header := f.config.Keep(reply.Header, f.Request.Sent)
	return &store.Meta{Key: f.Key, Size: reply.Size, Source: reply.Source, Header: header, Freshness: freshnessOf(header, reply), Ahead: f.ahead}
}

// replyError says why a reply has no content.
func (f *fetcher) replyError(reply *origin.Reply) error {
	if reply.Outcome == origin.Gone {
		return notFound(Miss, f.selectors(reply) != "")
	}
	return cmp.Or(reply.Err, errUnstable)
}

func copyOf(meta *store.Meta) httpcache.Copy {
	return httpcache.Copy{Path: meta.Key.Path, Header: meta.Header, Freshness: meta.Freshness}
}

func freshnessOf(header httpcache.Fields, reply *origin.Reply) httpcache.Freshness {
	freshness := httpcache.NewFreshness(header, reply.Header, reply.Asked, reply.Received)
	freshness.Checked = reply.Checked // so that max_ttl holds end to end
	return freshness
}
