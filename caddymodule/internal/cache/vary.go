package cache

import (
	"crypto/rand"
	"net/http"
	"strings"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// place is where a request's object is, or would be, stored.
type place struct {
	key        store.Key
	vary       string // from the vary marker, if there is one
	generation string
	turned     int64 // when a site last answered any variant with a redirect or an error, in Unix nanoseconds
}

// contradicts reports a page of which another variant has been found gone since.
func (at place) contradicts(meta *store.Meta) bool {
	return meta.Header.Status() == http.StatusOK && meta.Freshness.Checked.UnixNano() < at.turned
}

var never = time.Unix(0, 0)

func variantKey(base store.Key, generation, variant string) store.Key {
	base.Variant = generation + "\n" + variant
	return base
}

// selectors returns the request headers that a variant's key holds.
func selectors(key store.Key) string {
	_, variant, _ := strings.Cut(key.Variant, "\n")
	return variant
}

func (f *fetcher) variant(vary string) string { return f.config.Variant(vary, f.sent) }

// replacesAll reports whether a reply outdates the object's other variants, as when a page is deleted.
func (f *flight) replacesAll(meta *store.Meta, vary string) bool {
	return vary != f.at.vary || f.old != nil && f.old.Meta().Header.Status() != meta.Header.Status()
}

// lookup follows a vary marker, if there is one, to the request's variant.
func (f *fetcher) lookup(get func(store.Key) *store.Object) (place, *store.Object, error) {
	at, object := place{key: f.key}, get(f.key)
	if object != nil && object.Meta().Generation != "" {
		marker := object.Meta()
		object.Release()
		at.vary, at.generation = marker.Header.Get("Vary"), marker.Generation
		if f.config.Site {
			at.turned = marker.Freshness.Checked.UnixNano()
		}
		if err := f.tell(at.vary); err != nil {
			return place{}, nil, err
		}
		at.key = variantKey(f.key, at.generation, f.variant(at.vary))
		object = get(at.key)
	}
	if object != nil && !f.suits(at, object.Meta().Header) {
		object.Release()
		object = nil
	}
	return at, object, nil
}

// suits rules out what was stored under other options.
func (f *fetcher) suits(at place, stored httpcache.Fields) bool {
	return f.config.KeepsApart(at.vary) && f.config.Decodable(stored.Get("Content-Encoding"), stored.Get("Cache-Control"), f.visitor.Header)
}

// placeVariant completes meta's key, and returns the vary marker it needs, if a new one.
func (f *flight) placeVariant(meta *store.Meta, vary string) (varyMarker *store.Meta) {
	meta.Epoch = f.epoch
	if vary == "" {
		return nil
	}
	generation := f.at.generation
	if f.replacesAll(meta, vary) {
		generation = rand.Text()
		varyMarker = &store.Meta{
			Key: f.fetcher.key, Epoch: f.epoch, Generation: generation,
			Header: httpcache.Fields{{Name: "Vary", Value: vary}}, Freshness: httpcache.Freshness{Born: never, Checked: never},
		}
	}
	meta.Key = variantKey(f.fetcher.key, generation, f.fetcher.variant(vary))
	return varyMarker
}

func (f *flight) storeVaryMarker(varyMarker *store.Meta) {
	object, writer, err := f.fetcher.ns.store.Create(varyMarker, httpcache.Span{})
	if err == nil {
		err = writer.Close()
		object.Release()
	}
	f.fetcher.logStoreError(err)
}

// noteTurn has the other variants of a page confirmed before they are served again. It deletes
// none, since the redirect or error may have been for this request alone.
func (f *flight) noteTurn(meta *store.Meta) {
	marker := f.fetcher.ns.store.Peek(f.fetcher.key)
	if marker == nil {
		return
	}
	defer marker.Release()
	if marker.Meta().Generation != "" && meta.Freshness.Checked.After(marker.Meta().Freshness.Checked) {
		marker.Refresh("", marker.Meta().Header, meta.Freshness)
	}
}
