package fill

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// Source asks the origins for one object, as one visitor would. Downloads outlive the
// request, so each has a copy.
type Source struct {
	Origins *origin.Client
	Request origin.Request // all but Range and Copy
	Key     store.Key      // without a variant
	Log     *zap.Logger
	Context context.Context // of downloads
}

func (s *Source) ask(ctx context.Context, r httpcache.Range, held origin.Copy) *origin.Reply {
	request := s.Request
	request.Range, request.Copy = r, held
	return s.Origins.Fetch(ctx, request)
}

// Fetch asks for some version of the object, and never comes back with BadRange. A
// range past the end may be followed by one that is not, and the answer needs the
// object's headers in any case.
func (s *Source) Fetch(ctx context.Context, r httpcache.Range, held origin.Copy) *origin.Reply {
	reply := s.ask(ctx, r, held)
	if reply.Outcome == origin.BadRange && r.Start > 0 {
		reply = s.ask(ctx, FirstPart, held)
	}
	if reply.Outcome == origin.BadRange {
		reply = s.ask(ctx, httpcache.Whole, held)
	}
	return reply
}

// unanswered is why an origin sent none of the bytes that it was asked for.
type unanswered struct{ error }

func (u unanswered) Unwrap() error { return u.error }

// mayPassSoon leaves out a time-out, which has had its patience, and this edge's own limits.
func mayPassSoon(err error) bool {
	_, ok := errors.AsType[unanswered](err)
	return ok && !errors.Is(err, origin.ErrTimeout) && !errors.Is(err, origin.ErrBusy)
}

// fetchMore asks for more bytes of the version that meta describes. The reply starts
// at or before the span. It fails with errChanged if that version is gone.
func (s *Source) fetchMore(ctx context.Context, meta *store.Meta, span httpcache.Span) (*origin.Reply, error) {
	r, held := httpcache.Whole, origin.Copy{Source: meta.Source, Header: meta.Header, Want: origin.SameVersion}
	if meta.Resumable() {
		r.Span = span
	}
	reply := s.ask(ctx, r, held)
	if reply.Outcome == origin.BadRange || reply.Outcome == origin.Content && !reply.Whole() && reply.Header.Get("Etag") == "" {
		reply.Close()
		reply = s.ask(ctx, httpcache.Whole, held)
	}
	switch {
	case reply.Failing() && !reply.GoneAtSource:
		reply.Close()
		return nil, unanswered{reply.Err}
	case reply.Outcome != origin.Content || !sameVersion(meta, reply):
		reply.Close()
		return nil, errChanged
	}
	return reply, nil
}

// sameVersion does not rely on the origin having obeyed If-Match.
func sameVersion(meta *store.Meta, reply *origin.Reply) bool {
	sizesAgree := meta.Size == reply.Size || meta.Size == httpcache.UnknownSize || reply.Size == httpcache.UnknownSize
	return sizesAgree && meta.Header.Get("Etag") == reply.Header.Get("Etag") && sameForm(meta, reply)
}

func sameForm(meta *store.Meta, reply *origin.Reply) bool {
	return meta.Header.Status() == reply.Status &&
		httpcache.ContentEncoding(meta.Header.Get("Content-Encoding")) == httpcache.ContentEncoding(reply.Header["Content-Encoding"]...)
}

func (s *Source) reportCut(reply *origin.Reply, err error) {
	s.Origins.Traffic.For(reply.Source).Failures.Add(1)
	s.Log.Error("download cut short", zap.String("origin", reply.Source), zap.Stringer("object", s.Key.Key), zap.Error(err))
}

// LogStoreError says why the object is not being stored, if that is news.
func (s *Source) LogStoreError(err error) {
	switch {
	case err == nil, errors.Is(err, store.ErrPurged), errors.Is(err, store.ErrClosed):
	case errors.Is(err, store.ErrNoSpace):
		s.Log.Info("passing an object through: it does not fit within max_size and min_free", zap.Stringer("object", s.Key.Key))
	default:
		s.Log.Error("passing an object through: cannot write to the cache", zap.Stringer("object", s.Key.Key), zap.Error(err))
	}
}
