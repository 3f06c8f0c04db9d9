package cache

import (
	"crypto/rand"
	"net/http"
	"strings"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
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

func (f *fetcher) variant(vary string) string { return f.config.Variant(vary, f.Request.Sent) }

// selectors lists the request headers on which a reply depends.
func (f *fetcher) selectors(reply *origin.Reply) string {
	return f.config.Selectors(strings.Join(reply.Header["Vary"], ","), f.Request.Sent)
}

// lookup follows a vary marker, if there is one, to the request's variant. It settles what the origin would be told.
func (f *fetcher) lookup(get func(store.Key) *store.Object) (place, *store.Object, error) {
	at, object := place{key: f.Key}, get(f.Key)
	if object != nil && object.Meta().Generation != "" {
		marker := object.Meta()
		at.vary, at.generation = marker.Header.Get("Vary"), marker.Generation
		if f.config.Site {
			at.turned = marker.Freshness.Checked.UnixNano()
		}
		object.Release()
		object = nil
	}
	vary := at.vary
	if vary == "" && f.ns.translates.Load() && httpcache.IsPagePath(f.Key.Path) {
		vary = "Accept-Language"
	}
	err := f.tell(vary)
	if err == nil && at.generation != "" {
		at.key = variantKey(f.Key, at.generation, f.variant(at.vary))
		object = get(at.key)
	}
	if object != nil && (err != nil || !f.suits(at, object.Meta().Header)) {
		object.Release()
		object = nil
	}
	return at, object, err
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
	if vary != f.at.vary {
		generation = rand.Text()
		varyMarker = &store.Meta{
			Key: f.Key, Epoch: f.epoch, Generation: generation, Ahead: f.ahead,
			Header: httpcache.Fields{{Name: "Vary", Value: vary}}, Freshness: httpcache.Freshness{Born: never, Checked: never},
		}
	}
	meta.Key = variantKey(f.Key, generation, f.variant(vary))
	return varyMarker
}

func (f *flight) storeVaryMarker(varyMarker *store.Meta) {
	object, writer, err := f.ns.store.Create(varyMarker, httpcache.Span{})
	if err == nil {
		err = writer.Close()
		object.Release()
	}
	f.LogStoreError(err)
}

// noteTurn has the other variants of a page confirmed before they are served again. It deletes
// none, since the redirect or error may have been for this request alone.
func (f *flight) noteTurn(meta *store.Meta) {
	marker := f.ns.store.Peek(f.Key)
	if marker == nil {
		return
	}
	defer marker.Release()
	if marker.Meta().Generation != "" && meta.Freshness.Checked.After(marker.Meta().Freshness.Checked) {
		marker.Refresh("", marker.Meta().Header, meta.Freshness)
	}
}
