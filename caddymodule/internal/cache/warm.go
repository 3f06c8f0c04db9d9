package cache

import (
	"context"
	"errors"
	"io"
	"net/http"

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

func (c *Cache) warmVariant(ctx context.Context, key httpcache.Key, visitor httpcache.Visitor, opts Options) (status Status, err error) {
	q := c.newRequest(ctx, key, visitor, opts)
	wantsErrorPage := visitor.Header.Get(httpcache.StatusField) != ""
	q.warm, q.fetcher.recheck = true, !wantsErrorPage
	err = q.run(func(rd *reader) error {
		defer func() { status = rd.status }()
		switch code := rd.meta.Header.Status(); {
		case code < http.StatusBadRequest || wantsErrorPage:
			return rd.complete()
		case code == http.StatusNotFound || code == http.StatusGone:
			return ErrNotFound
		default:
			return &origin.Fault{Status: code}
		}
	})
	return status, err
}

// complete reads an object as a client would, to have its missing parts fetched.
func (rd *reader) complete() error {
	if rd.object != nil && !rd.object.Complete() {
		span := wholeOf(rd.meta.Size)
		if err := rd.prepare([]httpcache.Span{span}); err != nil {
			return err
		}
		for span.Len() > 0 {
			data, err := rd.read(span)
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return err
			}
			span.Start += int64(len(data))
		}
	}
	if rd.object == nil || rd.object.Removed() {
		return ErrNotStored
	}
	return nil
}
