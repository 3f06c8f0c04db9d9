package fill

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// fill brings together the readers of an incomplete object and its downloads, and
// lasts as long as it has either.
//
// A download gathers each part in its own buffer, and readers that keep up copy
// from there. Readers that fall behind find the part in the store. So a download
// waits only for its fastest reader (pace.go), and readers never wait for each other.
type fill struct {
	table  *Table
	object *store.Object

	mu        sync.Mutex
	changed   chan struct{} // made by whoever waits, and closed on any progress
	downloads []*cursor
	first     *cursor // of the download that created the object, if this fill saw that
	readers   int
	ended     bool // it has left the table
	noRanges  bool // the origin answers a range with the whole object
	stepwise  bool // its readers have kept a download waiting, so the next ask for little at a time
	takeovers int
	failures  int   // downloads that have failed
	failure   error // the last one's cause
}

// cursor is how far a download has got. Only the fill writes it, under mu. Up to began it does
// so at that download's call, so the download alone may read those fields without the lock.
type cursor struct {
	span      httpcache.Span
	base, pos int64       // readers may copy the bytes between them out of buf
	buf       *partBuffer // nil until the origin has replied
	began     time.Time   // when it did

	demand
	speed
	maxSilence time.Duration
	cancel     context.CancelCauseFunc
}

func (f *fill) detach() {
	f.mu.Lock()
	f.readers--
	if f.readers == 0 {
		for _, c := range f.downloads {
			c.asked = time.Now()
		}
	}
	f.endIfIdle()
	f.mu.Unlock()
	f.object.Release()
}

func (f *fill) failed() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.failures
}

func (f *fill) endIfIdle() {
	f.ended = f.readers == 0 && len(f.downloads) == 0
	if f.ended {
		f.table.forget(f.object)
	}
}

// begin lists the first download of a new object, which the caller must run.
func (f *fill) begin(from *Source, span httpcache.Span) *Download {
	f.mu.Lock()
	defer f.mu.Unlock()
	d := f.add(from, span)
	f.first = &d.at
	return d
}

func (f *fill) add(from *Source, span httpcache.Span) *Download {
	f.object.Retain()
	d := &Download{source: *from, fill: f, at: cursor{
		span: span, base: span.Start, pos: span.Start,
		demand:     demand{wanted: span.Start + readAhead, asked: time.Now(), resume: make(chan struct{}, 1)},
		maxSilence: max(trickleTime, from.Origins.StallTimeout/6),
	}}
	d.ctx, d.at.cancel = origin.Yielding(from.Context, d.unread)
	f.downloads = append(f.downloads, &d.at)
	return d
}

func (f *fill) start(from *Source, span httpcache.Span) *cursor {
	d := f.add(from, span)
	go d.Run()
	return &d.at
}

// update makes a change to a download's cursor, and wakes the readers.
func (f *fill) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	if f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
}

// advance shows readers more bytes. It fails with errDropped if there will be none to see them.
func (f *fill) advance(c *cursor, base, pos int64) (err error) {
	f.update(func() {
		c.record(pos - c.pos)
		if c.awaited {
			c.awaited, c.asked = false, c.heard
		}
		c.base, c.pos = base, pos
		f.dropOvertaken(c)
		if f.abandoned(c) {
			err = errDropped
		}
	})
	return err
}

// remove unlists a download.
func (f *fill) remove(c *cursor, err error) {
	f.update(func() {
		f.downloads = slices.DeleteFunc(f.downloads, func(other *cursor) bool { return other == c })
		if errors.Is(err, errDropped) {
			f.stepwise = f.stepwise || c.rested && f.readers > 0
		} else if err != nil {
			f.failures++
			f.failure = err
		}
		f.endIfIdle()
	})
}

// becomeWhole deals with an origin that ignored a download's range. It reports false
// if another download will get there first.
func (f *fill) becomeWhole(c *cursor) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.noRanges = true
	whole := httpcache.Span{End: f.object.Meta().Size}
	if slices.ContainsFunc(f.downloads, func(other *cursor) bool {
		return other != c && other.span == whole && other.base <= c.span.Start && !other.lags()
	}) {
		return false
	}
	c.span, c.base, c.pos = whole, 0, 0
	return true
}

// progress is what a reader learns from one poll.
type progress struct {
	data      []byte          // the first bytes of the span, if a download has them
	wait      <-chan struct{} // else closed when it is worth polling again; nil if now
	connected bool            // the origin has confirmed that the bytes are coming
	first     bool            // they come from the download that created the object
	err       error           // why they are not coming
}

// poll sees to it that the start of span is on its way, and does not block. A reader
// starts no download once more than it tolerates have failed: the origin is in trouble,
// and the client should hear of it rather than hang.
func (f *fill) poll(rd *Reader, span httpcache.Span, buf []byte) progress {
	f.mu.Lock()
	defer f.mu.Unlock()
	if rd.taken >= readAhead {
		f.prefetch(rd, span)
	}
	f.follow(span)
	if f.object.Has(span.Start) {
		return progress{connected: true, first: f.first != nil}
	}
	c := f.nearest(span.Start)
	switch {
	case c != nil && c.lags() && f.object.Meta().Resumable():
		f.takeOver(&rd.source, c)
	case c != nil && c.lags() && rd.mayStartOver():
		return progress{err: errLagging}
	case c != nil:
	case f.failures > rd.tolerated:
		return progress{err: f.failure}
	case !f.object.Meta().Resumable():
		return progress{err: errUnshared}
	default:
		c = f.start(&rd.source, f.gap(span, rd.boundary))
	}
	if c.pos > span.Start {
		n := copy(buf, c.buf[span.Start-c.base:c.pos-c.base])
		return progress{data: buf[:n], connected: true, first: c == f.first}
	}
	c.draw(span)
	c.awaited = true
	if c.pos-c.span.Start >= maxLead {
		f.stepwise = false // this reader is the faster
	}
	if f.changed == nil {
		f.changed = make(chan struct{})
	}
	return progress{wait: f.changed, connected: c.buf != nil, first: c == f.first}
}
