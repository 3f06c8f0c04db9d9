package cache

import (
	"errors"
	"net/http"
	"strconv"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// keep stores the start of a new version, if it can.
func (f *flight) keep(reply *origin.Reply) (result, *download) {
	meta := f.fetcher.describe(reply)
	vary := f.fetcher.selectors(reply)
	if reply.Status != http.StatusOK && !reply.Failing() && f.at.generation != "" {
		f.noteTurn(meta)
	}
	varyMarker := f.placeVariant(meta, vary)
	// The bytes before the reply's first part boundary are left out.
	span := httpcache.Span{Start: partStart(reply.Span.Start + store.PartSize - 1), End: reply.Span.End}
	object, writer, err := f.create(meta, reply, span)
	if err != nil {
		if !reply.Failing() || reply.GoneAtSource {
			f.removeOld(f.replacesAll(meta, vary))
		}
		if varyMarker != nil && !reply.Failing() && (f.fetcher.learnt || f.at.generation != "") {
			f.storeVaryMarker(varyMarker) // so that the next visitor's headers are sent at once
		}
		return result{vary: vary, reply: reply}, nil
	}
	fill, _ := f.fetcher.ns.attach(object)
	status := Miss
	if f.old != nil {
		status = Expired
		f.old.Remove() // in case it was at another key
	}
	d := fill.begin(f.fetcher.reporting(meta), span)
	d.completed = reply.Size == 0 // as most redirects are
	d.connect(reply, writer)
	if reply.NoStore {
		object.Remove() // it serves the waiters, but may be cut without our knowing
	} else if varyMarker != nil {
		f.storeVaryMarker(varyMarker) // last, so that whoever follows it finds the download
	}
	return result{vary: vary, fill: fill, status: status}, d
}

func (f *flight) create(meta *store.Meta, reply *origin.Reply, span httpcache.Span) (*store.Object, *store.Writer, error) {
	if !f.fetcher.config.Storable(meta.Header) || !reply.Whole() && !meta.Resumable() {
		return nil, nil, ErrNotStored
	}
	object, writer, err := f.fetcher.ns.store.Create(meta, span)
	f.fetcher.logStoreError(err)
	return object, writer, err
}

// reporting returns a fetcher whose onStored says that the object is an error page, if it is.
func (f *fetcher) reporting(meta *store.Meta) *fetcher {
	changed, status := *f, meta.Header.Status()
	changed.waiting = nil
	if f.config.ForOneVisitor(copyOf(meta)) {
		changed.onStored = nil // no peer could serve it
	}
	if changed.onStored == nil || status < http.StatusBadRequest {
		return &changed
	}
	changed.onStored = func(stored Stored) {
		stored.Header.Set(httpcache.StatusField, strconv.Itoa(status))
		f.onStored(stored)
	}
	return &changed
}

func (f *fetcher) logStoreError(err error) {
	switch {
	case err == nil, errors.Is(err, store.ErrPurged), errors.Is(err, store.ErrClosed):
	case errors.Is(err, store.ErrNoSpace):
		f.config.Log.Info("passing an object through: it does not fit within max_size and min_free", zap.Stringer("object", f.key.Key))
	default:
		f.config.Log.Error("passing an object through: cannot write to the cache", zap.Stringer("object", f.key.Key), zap.Error(err))
	}
}

// describe turns a reply with content into what the store and the client are told.
func (f *fetcher) describe(reply *origin.Reply) *store.Meta {
	header := f.config.Keep(reply.Header, f.sent)
	return &store.Meta{Key: f.key, Size: reply.Size, Source: reply.Source, Header: header, Freshness: freshnessOf(header, reply)}
}

func copyOf(meta *store.Meta) httpcache.Copy {
	return httpcache.Copy{Path: meta.Key.Path, Header: meta.Header, Freshness: meta.Freshness}
}

func freshnessOf(header httpcache.Fields, reply *origin.Reply) httpcache.Freshness {
	freshness := httpcache.NewFreshness(header, reply.Header, reply.Asked, reply.Received)
	freshness.Checked = reply.Checked // so that max_ttl holds end to end
	return freshness
}
