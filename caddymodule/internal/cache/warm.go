package cache

import (
	"context"
	"errors"
	"net/http"

	"github.com/geoedge/geoedge/caddymodule/internal/fill"
	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
)

// Warm makes the store hold all of a fresh copy of the variant that header selects, or of the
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
	verdict, err := q.reader.Fetch([]httpcache.Span{wholeOf(q.reader.Meta().Size)})
	if verdict != fill.Ready {
		return q.after(verdict, err)
	}
	q.noteSupply()
	if q.status == Bypass || q.reader.Unkept() {
		return q.fail(ErrNotStored)
	}
	return done
}
