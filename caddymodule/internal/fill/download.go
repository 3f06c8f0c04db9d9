package fill

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

type partBuffer = [store.PartSize]byte

var partBuffers = sync.Pool{New: func() any { return new(partBuffer) }}

func newPartBuffer() *partBuffer {
	buf, _ := partBuffers.Get().(*partBuffer)
	return buf
}

// Download moves one origin reply into the store, on a goroutine of its own.
type Download struct {
	ctx    context.Context // at.cancel ends it
	source Source
	fill   *fill
	at     cursor
	reply  *origin.Reply
	writer *store.Writer
	rival  bool // it was started to overtake another, which readers still have if it fails
	waited bool // it has paused for so long that the origin may have hung up
}

// connect gives the download its reply.
func (d *Download) connect(reply *origin.Reply, writer *store.Writer) {
	d.reply, d.writer = reply, writer
	d.fill.update(func() { d.at.buf, d.at.began, d.at.heard = newPartBuffer(), time.Now(), time.Now() })
}

func (d *Download) unread() bool { return d.fill.unread(&d.at) }

// Run returns when the download has ended.
func (d *Download) Run() {
	var err error
	if d.reply == nil {
		err = d.dial()
	}
	if d.reply != nil {
		err = d.transfer()
	}
	err = d.cleanUpAfter(err)
	d.at.cancel(nil)
	d.fill.remove(&d.at, err)
	if d.at.buf != nil {
		partBuffers.Put(d.at.buf)
	}
	d.fill.object.Release()
}

// dial asks for missing parts. It leaves reply nil if there is nothing to do.
func (d *Download) dial() error {
	object := d.fill.object
	reply, err := d.source.fetchMore(d.ctx, object.Meta(), d.at.span)
	if err != nil {
		return err
	}
	if reply.Span != d.at.span {
		needed := d.fill.becomeWhole(&d.at)
		if !needed {
			reply.Close()
			return nil
		}
	}
	d.connect(reply, object.Writer(d.at.span))
	return nil
}

func (d *Download) transfer() error {
	defer d.reply.Close()
	// A flight's reply has the flight's context.
	d.reply.Body.YieldWhen(d.unread)
	defer context.AfterFunc(d.ctx, d.reply.Body.Interrupt)()
	_, err := io.CopyN(io.Discard, d.reply.Body, d.at.span.Start-d.reply.Span.Start)
	for err == nil && d.at.base < d.at.span.End {
		var pause bool
		pause, err = d.fill.next(&d.at)
		if pause {
			err = d.pause()
		} else if err == nil {
			err = d.transferPart()
		}
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if closeErr := d.writer.Close(); closeErr != nil && (err == nil || errors.Is(err, errDropped)) {
		return d.storeFailed(closeErr)
	}
	return err
}

// pause returns when it is worth asking the fill again.
func (d *Download) pause() error {
	select {
	case <-d.at.resume:
	case <-time.After(time.Second):
		d.waited = true
	case <-d.reply.Body.Done():
		return errDropped
	}
	if d.fill.object.Purged() {
		return store.ErrPurged
	}
	return nil
}

// transferPart shows readers each piece as it arrives, except the last of the part,
// which they get from the store. So whoever has had all of an object finds it stored.
func (d *Download) transferPart() error {
	object := d.fill.object
	part := d.at.buf[:min(store.PartSize, d.at.span.End-d.at.base)]
	filled := 0
	for filled < len(part) {
		n, err := d.reply.Body.Read(part[filled:])
		filled += n
		switch {
		case object.Purged():
			return store.ErrPurged
		case filled == len(part) && (err == nil || errors.Is(err, io.EOF)):
		case errors.Is(err, io.EOF) && d.at.span.End == httpcache.ToEnd:
			return d.finish(part[:filled])
		case err != nil:
			return err
		default:
			if err := d.fill.advance(&d.at, d.at.base, d.at.base+int64(filled)); err != nil {
				return err
			}
		}
	}
	if err := d.writer.Write(part); err != nil {
		return d.storeFailed(err)
	}
	next := d.at.base + int64(len(part))
	return d.fill.advance(&d.at, next, next)
}

// finish ends an object that came without a length.
func (d *Download) finish(last []byte) error {
	if err := d.writer.Finish(last); err != nil {
		return d.storeFailed(err)
	}
	d.fill.update(func() { d.at.span.End = d.at.base })
	return nil
}

func (d *Download) storeFailed(err error) error {
	d.source.LogStoreError(err)
	if meta := d.fill.object.Meta(); meta.Size == httpcache.UnknownSize && errors.Is(err, store.ErrNoSpace) && !errors.Is(err, store.ErrUnproven) {
		// Each further attempt would empty the cache on the way to the same end.
		d.fill.table.onTooLarge(d.source.Key, meta.Epoch)
	}
	return errUnshared
}

// cleanUpAfter keeps what a later download can add to, and removes anything else. It
// returns what the readers are to make of err.
func (d *Download) cleanUpAfter(err error) error {
	object := d.fill.object
	void := errors.Is(err, errChanged) || errors.Is(err, errUnshared) || errors.Is(err, store.ErrPurged)
	if void || !object.Complete() && !object.Meta().Resumable() {
		object.Remove()
	}
	switch {
	case err == nil:
	case d.rival && d.reply == nil && !errors.Is(err, errChanged):
		return errDropped
	case void:
	case d.waited, d.ctx.Err() != nil, errors.Is(err, errDropped), errors.Is(err, origin.ErrYielded):
		return errDropped
	case d.reply != nil:
		d.source.reportCut(d.reply, err)
	}
	return err
}
