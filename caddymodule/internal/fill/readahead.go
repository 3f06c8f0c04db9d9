package fill

import (
	"math/bits"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

const (
	// A download is about to reach what it will get to within reachTime, which is
	// about the cost of another origin request, or what lies within minReach.
	reachTime = 250 * time.Millisecond
	minReach  = 2 * store.PartSize

	// readAhead is the largest boundary that a range is extended to, so that a player's small
	// steps do not each cost an origin request. No range grows more than readAheadFactor times,
	// beyond a whole part.
	readAhead       = 1 << 20
	readAheadFactor = 16
)

// reach is how far ahead of the download a reader does better to wait for it. That ends where
// the download would stop, or short ranges could draw it through the whole object.
func (f *fill) reach(c *cursor) int64 {
	if c.buf == nil {
		return minReach
	}
	elapsed := max(time.Since(c.began), reachTime)
	reach := int64(float64(c.pos-c.span.Start) * float64(reachTime) / float64(elapsed))
	if !f.worthFinishing(c) {
		reach = min(reach, c.wanted-c.pos)
	}
	return max(minReach, reach)
}

func partStart(offset int64) int64 { return offset / store.PartSize * store.PartSize }

// boundaryFor says how far a request for these spans reads ahead. One with several has
// named all that it wants.
func boundaryFor(spans ...httpcache.Span) int64 {
	if len(spans) != 1 {
		return store.PartSize
	}
	grown := max(store.PartSize, min(spans[0].Len(), readAhead/readAheadFactor)*readAheadFactor)
	return 1 << (bits.Len64(uint64(grown)) - 1)
}

// widen extends a span back to a whole part, and on to a multiple of boundary.
func widen(span httpcache.Span, boundary int64) httpcache.Span {
	span.Start = partStart(span.Start)
	if span.End != httpcache.ToEnd {
		span.End = (span.End + boundary - 1) / boundary * boundary
	}
	return span
}

// FirstPart is the least that can be stored of an object.
var FirstPart = httpcache.Range{Span: httpcache.Span{End: store.PartSize}}

// FirstRange is what to ask an origin for on behalf of a request's ranges, before the object's size is known.
func FirstRange(ranges []httpcache.Range) httpcache.Range {
	switch {
	case len(ranges) == 0:
		return httpcache.Whole
	case ranges[0].IsSuffix:
		// One part more is sure to reach back to a part boundary.
		return httpcache.Range{Span: httpcache.Span{End: ranges[0].Len() + store.PartSize}, IsSuffix: true}
	case ranges[0].Start == 0: // a player that probes the start is about to ask for it
		return httpcache.Range{Span: widen(ranges[0].Span, readAhead)}
	}
	return httpcache.Range{Span: widen(ranges[0].Span, boundaryFor(ranges[0].Span))}
}

// nearest returns the download that has an offset or is about to reach it, or nil.
func (f *fill) nearest(offset int64) *cursor {
	var best *cursor
	for _, c := range f.downloads {
		if c.base <= offset && offset < c.span.End && (best == nil || c.pos > best.pos) {
			best = c
		}
	}
	if best != nil && f.seekable() && best.span.End != httpcache.ToEnd && offset-best.pos > f.reach(best) {
		return nil
	}
	return best
}

// gap is what to download for the sake of span: from its start to the next bytes that
// are stored or on their way.
func (f *fill) gap(span httpcache.Span, boundary int64) httpcache.Span {
	span = widen(span, boundary)
	span.End = min(span.End, f.object.Meta().Size)
	if f.stepwise {
		span.End = min(span.End, span.Start+cheapRest)
	}
	for _, c := range f.downloads {
		if c.base > span.Start {
			span.End = min(span.End, c.base)
		}
	}
	span.End = max(f.object.FirstPresent(span), min(span.End, span.Start+store.PartSize))
	return span
}

// prefetch starts on a gap that a reader is about to meet, so that it need not wait there.
func (f *fill) prefetch(rd *Reader, span httpcache.Span) {
	if !f.seekable() || f.failures > rd.tolerated || f.object.Removed() {
		return
	}
	for near := firstOf(span, maxLead/2); near.Len() > 0; {
		near.Start = f.object.FirstMissing(near)
		if near.Len() == 0 {
			return
		}
		c := f.nearest(near.Start)
		if c == nil {
			c = f.start(&rd.source, f.gap(httpcache.Span{Start: near.Start, End: span.End}, rd.boundary))
		}
		near.Start = c.span.End
	}
}

func firstOf(span httpcache.Span, length int64) httpcache.Span {
	return httpcache.Span{Start: span.Start, End: span.Start + min(span.Len(), length)}
}

func (f *fill) seekable() bool { return !f.noRanges && f.object.Meta().Resumable() }
