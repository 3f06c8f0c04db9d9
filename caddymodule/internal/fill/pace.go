package fill

import (
	"errors"
	"slices"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

const (
	// maxLead is how far a download runs ahead of its fastest reader.
	maxLead = 4 << 20

	// A download finishes for nobody if no more than cheapRest is left, or, if its parts
	// would be lost otherwise, maxUnwatched.
	cheapRest    = 8 << 20
	maxUnwatched = 128 << 20

	// maxOverlap is how much that is stored already a download reads through, to get
	// to missing parts beyond.
	maxOverlap = 4 << 20

	// A download is kept for lingerTime after its last reader, since a player hangs up to fetch
	// a video's index and comes back. It waits maxPause for one that has stalled, which is less
	// than origins wait for us. After unreadAfter it gives up its slot on demand.
	lingerTime  = 3 * time.Second
	maxPause    = 15 * time.Second
	unreadAfter = time.Second

	// A download trickles if trickleBytes take it trickleTime. One silence counts for no more
	// than trickleGap: that is a matter for the read time-out.
	trickleBytes = 16 << 10
	trickleTime  = 3 * time.Second
	trickleGap   = 2 * time.Second

	// maxTakeovers bounds the extra requests to an origin that is slow for all of them.
	maxTakeovers = 3
)

var (
	// errDropped ends a download without failing its readers, who may start another.
	errDropped = errors.New("the download was given up")

	// errLagging sends a reader away from a download that no other could join up with.
	errLagging = errors.New("the download trickles")
)

// demand is what readers have asked of a download. It is under fill.mu.
type demand struct {
	wanted  int64         // it pauses here
	asked   time.Time     // when a reader last drew on it
	awaited bool          // a reader has found nothing to read, and it has not advanced since
	paused  bool          // it waits on resume
	rested  bool          // it has done so
	resume  chan struct{} // has room for one
}

// speed tells whether a download trickles. It is under fill.mu.
type speed struct {
	heard time.Time // when bytes last came, or the wait for them began
	bytes int64
	took  time.Duration
}

func (s *speed) record(bytes int64) {
	now := time.Now()
	s.bytes += bytes
	s.took += min(now.Sub(s.heard), trickleGap)
	s.heard = now
	if s.bytes >= trickleBytes {
		*s = speed{heard: now}
	}
}

// lags reports whether another request is likely to do better. Readers that wait already are
// not woken by silence, so only a new one acts on that.
func (c *cursor) lags() bool {
	return c.buf != nil && !c.paused && (c.took >= trickleTime || time.Since(c.heard) > c.maxSilence)
}

// draw lets a download run a lead ahead of a reader that is at the start of span.
func (c *cursor) draw(span httpcache.Span) {
	c.wanted, c.asked = max(c.wanted, firstOf(span, maxLead).End), time.Now()
	if c.paused && c.base < c.wanted {
		select {
		case c.resume <- struct{}{}:
		default:
		}
	}
}

// follow tells the downloads ahead of a reader where it is.
func (f *fill) follow(span httpcache.Span) {
	for _, c := range f.downloads {
		if span.Start <= c.pos && c.span.Start < span.End {
			c.draw(span)
		}
	}
}

func (f *fill) worthFinishing(c *cursor) bool {
	switch {
	case f.object.Removed():
		return false
	case c.span.End == httpcache.ToEnd:
		return c.base-c.wanted < maxUnwatched
	case f.seekable():
		return c.span.End-max(c.base, c.wanted) <= cheapRest
	}
	return c.span.End-c.wanted <= maxUnwatched
}

// abandoned reports whether a download has lost its readers for good.
func (f *fill) abandoned(c *cursor) bool {
	if f.readers > 0 {
		return c.paused && f.seekable() && time.Since(c.asked) >= maxPause
	}
	return f.object.Removed() || !f.worthFinishing(c) && time.Since(c.asked) >= lingerTime
}

// unread reports whether a download could end without a reader noticing.
func (f *fill) unread(c *cursor) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.readers == 0 || !c.awaited && time.Since(c.asked) >= unreadAfter
}

// redundant reports whether the rest of a download is stored, or another's work.
func (f *fill) redundant(c *cursor) bool {
	if !f.seekable() {
		return f.object.Complete()
	}
	for _, other := range f.downloads {
		if other.base == c.base && other.pos > c.pos && other.span.End >= c.span.End && !other.lags() {
			return true
		}
	}
	ahead := httpcache.Span{Start: c.base, End: min(c.span.End, c.base+maxOverlap)}
	return f.object.FirstMissing(ahead) == ahead.End
}

// next says, between parts, whether a download goes on, pauses or ends.
func (f *fill) next(c *cursor) (pause bool, end error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if c.paused {
		c.speed = speed{heard: time.Now()}
	}
	c.paused = c.base >= c.wanted && !f.worthFinishing(c)
	c.rested = c.rested || c.paused
	if f.abandoned(c) || f.redundant(c) {
		return false, errDropped
	}
	return c.paused, nil
}

// takeOver starts a rival to a download that lags. Both run until one overtakes the other,
// so nothing is lost if the origin is as slow for the second.
func (f *fill) takeOver(from *Source, slow *cursor) {
	if f.takeovers == maxTakeovers || slices.ContainsFunc(f.downloads, func(c *cursor) bool { return c.covers(slow) && !c.lags() }) {
		return
	}
	f.takeovers++
	d := f.add(from, httpcache.Span{Start: slow.base, End: slow.span.End})
	d.rival, d.at.wanted = true, slow.wanted
	go d.Run()
}

func (c *cursor) covers(other *cursor) bool {
	return c.span.Start <= other.base && c.span.End >= other.span.End
}

// dropOvertaken ends the lagging downloads whose work c has done.
func (f *fill) dropOvertaken(c *cursor) {
	for _, other := range f.downloads {
		if c.base > other.pos && c.covers(other) && other.lags() {
			other.cancel(errDropped)
		}
	}
}
