package cache

import (
	"context"
	"errors"
	"net/http"

	"github.com/geoedge/geoedge/caddymodule/internal/fill"
	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
)

// What is warmed of a large object: enough for a video to start, wherever its index is.
const (
	warmHead = 4 << 20
	warmTail = 1 << 20
)

// ErrNotHeld answers a request with OnlyHeld.
var ErrNotHeld = errors.New("this edge does not hold a fresh copy")

// Extent is how much of an object to warm. The zero value is all of it.
type Extent struct {
	Limit int64 // of a larger object, only the head and the tail
	Size  int64 // what the object is thought to have, if positive

	// TailFirst is for a player's sake. It takes a second request, so it is not for an origin.
	TailFirst bool
}

func (e Extent) exceededBy(size int64) bool {
	return e.Limit > 0 && size > max(e.Limit, warmHead+warmTail)
}

// Bytes is how much is expected to be fetched.
func (e Extent) Bytes() int64 {
	if e.exceededBy(e.Size) {
		return warmHead + warmTail
	}
	return max(0, e.Size)
}

func tailOf(size int64) httpcache.Span { return httpcache.Span{Start: size - warmTail, End: size} }

// Warm makes the store hold opts.Extent of a fresh copy of the variant that header selects, or of the
// common ones if it leaves that open. Its errors include ErrNotFound and ErrNotStored.
func (c *Cache) Warm(ctx context.Context, key httpcache.Key, header http.Header, opts Options) (status Status, err error) {
	for i, visitor := range c.config.VisitorsToWarm(key.Path, header) {
		next, err := c.warmVariant(ctx, key, visitor, opts)
		if err != nil && (i == 0 || !errors.Is(err, origin.ErrCoding)) {
			return next, err
		}
		if i == 0 || status.fromStore() && err == nil {
			status = next
		}
	}
	return status, nil
}

func (c *Cache) warmVariant(ctx context.Context, key httpcache.Key, visitor httpcache.Visitor, opts Options) (Status, error) {
	q := c.newRequest(ctx, key, visitor, opts)
	wantsErrorPage := visitor.Header.Get(httpcache.StatusField) != ""
	q.warm, q.fetcher.Request.Recheck = true, !wantsErrorPage
	if e := opts.Extent; e.exceededBy(e.Size) || e.TailFirst && e.Size > warmHead+warmTail {
		q.ranges = []httpcache.Range{{Span: tailOf(e.Size)}}
	}
	err := q.run(lookUp, func() step {
		switch code := q.reader.Meta().Header.Status(); {
		case code < http.StatusBadRequest || wantsErrorPage:
			return q.complete()
		case code == http.StatusNotFound || code == http.StatusGone:
			return q.fail(ErrNotFound)
		default:
			return q.fail(&origin.Fault{Status: code})
		}
	})
	return q.status, err
}

// complete has the missing parts of the request's object fetched.
func (q *request) complete() step {
	meta, extent := q.reader.Meta(), q.opts.Extent
	spans := []httpcache.Span{wholeOf(meta.Size)}
	switch {
	case extent.exceededBy(meta.Size) && !meta.Resumable():
		return q.fail(ErrNotStored)
	case extent.exceededBy(meta.Size):
		spans = []httpcache.Span{{End: warmHead}, tailOf(meta.Size)}
	case extent.Limit > 0 && meta.Size == httpcache.UnknownSize:
		spans[0].End = extent.Limit + 1
	}
	verdict, err := q.reader.Fetch(spans)
	if verdict != fill.Ready {
		return q.after(verdict, err)
	}
	q.noteSupply()
	if q.status == Bypass || q.reader.Unkept() || meta.Size == httpcache.UnknownSize && q.reader.Lacks(httpcache.Whole.Span) {
		return q.fail(ErrNotStored)
	}
	return done
}
