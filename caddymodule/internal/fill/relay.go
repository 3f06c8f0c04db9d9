package fill

import (
	"context"
	"errors"
	"io"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// Relay returns a reader of a reply that is not being stored, and takes that over.
func (t *Table) Relay(ctx context.Context, from Source, epoch store.Epoch, meta *store.Meta, reply *origin.Reply) *Reader {
	return &Reader{ctx: ctx, table: t, source: from, epoch: epoch, role: Leader, meta: meta, reply: reply, replyPos: reply.Span.Start}
}

// canRelay reports whether spans can be had from the reply in hand, or something could show
// that a second reply is of the same version.
func (rd *Reader) canRelay(spans []httpcache.Span) bool {
	pos := rd.replyPos
	for _, span := range spans {
		if !rd.meta.Resumable() && (span.Start < pos || span.End > rd.reply.Span.End) {
			return false
		}
		pos = span.End
	}
	return true
}

// readOrigin is read for bytes that do not go through the store.
func (rd *Reader) readOrigin(span httpcache.Span, buf []byte) ([]byte, error) {
	if rd.table.store.KnownPurged(rd.source.Key, rd.epoch) {
		return nil, store.ErrPurged
	}
	rd.flush()
	for {
		n, err := rd.readReply(span, buf)
		if !errors.Is(err, origin.ErrYielded) {
			return buf[:n], err
		}
		rd.reply.Close()
		rd.reply = nil
	}
}

func (rd *Reader) readReply(span httpcache.Span, buf []byte) (int, error) {
	if err := rd.seekOrigin(span); err != nil {
		return 0, err
	}
	n, err := io.ReadAtLeast(rd.reply.Body, buf[:min(int64(len(buf)), span.Len())], 1)
	rd.replyPos += int64(n)
	if errors.Is(err, io.EOF) && rd.meta.Size == httpcache.UnknownSize {
		return 0, io.EOF
	}
	return n, rd.cut(err)
}

// seekOrigin leaves a reply at the start of span.
func (rd *Reader) seekOrigin(span httpcache.Span) error {
	if rd.reply == nil || span.Start < rd.replyPos || span.Start >= rd.reply.Span.End {
		if err := rd.refetch(span); err != nil {
			return err
		}
	}
	return rd.skipTo(io.Discard, span.Start)
}

func (rd *Reader) skipTo(w io.Writer, offset int64) error {
	if offset == rd.replyPos {
		return nil
	}
	n, err := io.CopyN(w, rd.reply.Body, offset-rd.replyPos)
	rd.replyPos += n
	return rd.cut(err)
}

func (rd *Reader) refetch(span httpcache.Span) error {
	rd.reply.Close()
	reply, proven, err := rd.resume(span)
	if err != nil {
		return err
	}
	rd.reply, rd.replyPos = reply, reply.Span.Start
	if proven {
		return nil
	}
	return rd.compareDelivered(span.Start)
}

// cut reports an error from the reply's body, where even io.EOF is too early.
func (rd *Reader) cut(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil && rd.ctx.Err() == nil && !errors.Is(err, origin.ErrYielded) {
		rd.source.reportCut(rd.reply, err)
	}
	return err
}
