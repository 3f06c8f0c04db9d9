package cache

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// fetcher names an object, and asks the origins for it as one visitor would. A copy may outlive
// the request once it has its own visitor.Header.
type fetcher struct {
	ns       *Namespace
	config   *Config
	key      store.Key // without a variant
	method   string
	visitor  httpcache.Visitor
	sent     httpcache.Fields // set late, since a plain hit needs none
	forPeer  bool
	learnt   bool // a reply's Vary made it ask again
	shield   origin.Shield
	recheck  bool      // it has reason to think that a remembered "not found" is out of date
	since    time.Time // what was confirmed before this must be confirmed again
	waiting  func() int
	onStored func(Stored)
}

func (f *fetcher) prepareSent() error {
	if f.sent != nil {
		return nil
	}
	return f.tell("")
}

// tell settles what the origin is told: what it always is, and the headers that vary names.
func (f *fetcher) tell(vary string) (err error) {
	f.sent, err = f.config.Sent(f.visitor, f.key.Path, vary)
	return err
}

func (f *fetcher) ask(ctx context.Context, r httpcache.Range, held origin.Copy) *origin.Reply {
	return f.config.Origins.Fetch(ctx, origin.Request{
		Key: f.key.Key, Method: f.method, Sent: f.sent, Range: r, Shield: f.shield, Copy: held,
		Recheck: f.recheck, Since: f.since, Forwards: len(f.config.ForwardHeaders) > 0, Waiting: f.waiting,
	})
}

// maxLessons bounds the requests to a site whose Vary names further headers each time.
const maxLessons = 3

// fetchForVisitor is fetch, but asks a site again if its Vary names a header that the visitor
// has and it was not sent.
func (f *fetcher) fetchForVisitor(ctx context.Context, r httpcache.Range, held origin.Copy) *origin.Reply {
	reply := f.fetch(ctx, r, held)
	for range maxLessons {
		if !f.config.Site || reply.Failing() {
			break
		}
		before := f.sent
		_ = f.tell(strings.Join(append([]string{f.config.Selectors("", before)}, reply.Header["Vary"]...), ",")) // it has passed once
		if maps.EqualFunc(before.Header(), f.sent.Header(), slices.Equal) {
			break
		}
		reply.Close()
		f.learnt, held.Want = true, origin.AnyVersion
		reply = f.fetch(ctx, r, held)
	}
	return reply
}

// fetch asks for some version of the object, and never comes back with BadRange. A
// range past the end may be followed by one that is not, and the answer needs the
// object's headers in any case.
func (f *fetcher) fetch(ctx context.Context, r httpcache.Range, held origin.Copy) *origin.Reply {
	reply := f.ask(ctx, r, held)
	if reply.Outcome == origin.BadRange && r.Start > 0 {
		reply = f.ask(ctx, httpcache.Range{Span: httpcache.Span{End: store.PartSize}}, held)
	}
	if reply.Outcome == origin.BadRange {
		reply = f.ask(ctx, httpcache.Whole, held)
	}
	return reply
}

// fetchMore asks for more bytes of the version that meta describes. The reply starts
// at or before the span. It fails with errChanged if that version is gone.
func (f *fetcher) fetchMore(ctx context.Context, meta *store.Meta, span httpcache.Span) (*origin.Reply, error) {
	r, held := httpcache.Whole, origin.Copy{Source: meta.Source, Header: meta.Header, Want: origin.SameVersion}
	if meta.Resumable() {
		r.Span = span
	}
	reply := f.ask(ctx, r, held)
	if reply.Outcome == origin.BadRange || reply.Outcome == origin.Content && !reply.Whole() && reply.Header.Get("Etag") == "" {
		reply.Close()
		reply = f.ask(ctx, httpcache.Whole, held)
	}
	switch {
	case reply.Failing() && !reply.GoneAtSource:
		reply.Close()
		return nil, reply.Err
	case reply.Outcome != origin.Content || !sameVersion(meta, reply):
		reply.Close()
		return nil, errChanged
	}
	return reply, nil
}

// sameVersion does not rely on the origin having obeyed If-Match.
func sameVersion(meta *store.Meta, reply *origin.Reply) bool {
	sizesAgree := meta.Size == reply.Size || meta.Size == httpcache.UnknownSize || reply.Size == httpcache.UnknownSize
	return sizesAgree && meta.Header.Status() == reply.Status && meta.Header.Get("Etag") == reply.Header.Get("Etag") &&
		httpcache.ContentEncoding(meta.Header.Get("Content-Encoding")) == httpcache.ContentEncoding(reply.Header["Content-Encoding"]...)
}

// uses judges a copy. To a recheck, a site's stored error is like a remembered "not found".
func (f *fetcher) uses(at place, meta *store.Meta, now time.Time) httpcache.Uses {
	if f.recheck && meta.Header.Status() >= http.StatusBadRequest || at.contradicts(meta) {
		return httpcache.Uses{}
	}
	if meta.Freshness.Checked.Before(f.since) {
		return httpcache.Uses{IfError: !f.forPeer && f.config.DoubtedUses(copyOf(meta), now).IfError} // a peer may have had the purge
	}
	return f.config.Uses(copyOf(meta), now)
}

func (f *fetcher) reportCut(reply *origin.Reply, err error) {
	f.ns.traffic.For(reply.Source).Failures.Add(1)
	f.config.Log.Error("download cut short", zap.String("origin", reply.Source), zap.Stringer("object", f.key.Key), zap.Error(err))
}
