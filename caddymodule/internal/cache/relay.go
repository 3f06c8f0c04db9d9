package cache

import (
	"errors"
	"io"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// prepareRelay fails if spans cannot be had from the reply in
// hand, and nothing could show that a second reply is of the same version.
func (rd *reader) prepareRelay(spans []httpcache.Span) error {
	pos := rd.replyPos
	for _, span := range spans {
		if !rd.meta.Resumable() && (span.Start < pos || span.End > rd.reply.Span.End) {
			return errNeedsWhole
		}
		pos = span.End
	}
	return nil
}

// readOrigin is read for bytes that do not go through the store.
func (rd *reader) readOrigin(span httpcache.Span, buf []byte) ([]byte, error) {
	if rd.fetcher.ns.store.KnownPurged(rd.fetcher.key, rd.epoch) {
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

func (rd *reader) readReply(span httpcache.Span, buf []byte) (int, error) {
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
func (rd *reader) seekOrigin(span httpcache.Span) error {
	if rd.reply == nil || span.Start < rd.replyPos || span.Start >= rd.reply.Span.End {
		if err := rd.refetch(span); err != nil {
			return err
		}
	}
	return rd.skipTo(io.Discard, span.Start)
}

func (rd *reader) skipTo(w io.Writer, offset int64) error {
	if offset == rd.replyPos {
		return nil
	}
	n, err := io.CopyN(w, rd.reply.Body, offset-rd.replyPos)
	rd.replyPos += n
	return rd.cut(err)
}

func (rd *reader) refetch(span httpcache.Span) error {
	rd.reply.Close()
	if err := rd.fetcher.prepareSent(); err != nil {
		return err
	}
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
func (rd *reader) cut(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil && rd.ctx.Err() == nil && !errors.Is(err, origin.ErrYielded) {
		rd.fetcher.reportCut(rd.reply, err)
	}
	return err
}

// relay reads a reply that is not being stored.
func (q *request) relay(reply *origin.Reply) (*reader, error) {
	return &reader{
		ctx: q.ctx, fetcher: q.fetcher, epoch: q.epoch, status: Bypass,
		meta: q.fetcher.describe(reply), reply: reply, replyPos: reply.Span.Start,
	}, nil
}
