package cache

import (
	"context"
	"errors"
	"io"
	"net/http"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/limits"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// reader yields the bytes of one version of an object to one request. It reads the
// store for as long as it can, and otherwise an origin reply of its own. It only
// reports errors: the request decides what follows them.
type reader struct {
	ctx       context.Context
	fetcher   fetcher
	meta      *store.Meta
	status    Status
	collapsed bool // it shares an origin request that another client began
	buf       limits.Buffer
	pieces    store.Pieces
	client    http.ResponseWriter // flushed before a wait, once the headers are out
	taken     int64               // bytes read so far

	object    *store.Object // nil once the store cannot help
	fill      *fill         // set, and holding object, if that was incomplete
	tolerated int           // the fill's failures from before this request
	boundary  int64         // of its read-ahead

	epoch     store.Epoch // a later purge ends the reading of reply
	reply     *origin.Reply
	replyPos  int64
	delivered delivered
}

// newReader takes over one use of object.
func (q *request) newReader(object *store.Object, status Status) *reader {
	rd := &reader{ctx: q.ctx, fetcher: q.fetcher, epoch: q.epoch, status: status, object: object, boundary: readAhead}
	if !object.Complete() {
		rd.fill, rd.tolerated = q.cache.Namespace.attach(object)
	}
	rd.meta = object.Meta() // only now, so that a complete object is sure to have its size
	return rd
}

func (rd *reader) close() {
	rd.leaveStore()
	rd.reply.Close()
	rd.buf.Free()
}

func (rd *reader) leaveStore() {
	if rd.fill != nil {
		rd.fill.detach()
	} else if rd.object != nil {
		rd.object.Release()
	}
	rd.fill, rd.object = nil, nil
}

func (rd *reader) whollyStored() bool { return rd.object != nil && rd.fill == nil }

// memoryStep is how much is sent from memory between looks for a purge. A slow client must
// be seen to take it, or it counts as stalled.
const memoryStep = 256 << 10

// read returns some bytes from the start of span, valid until the next read. It
// returns io.EOF only at the end of an object whose size was not known.
func (rd *reader) read(span httpcache.Span) (data []byte, err error) {
	if rd.whollyStored() && rd.meta.Size > 0 && !rd.object.Purged() {
		if body := rd.object.Body(); body != nil {
			return body[span.Start:min(span.End, span.Start+memoryStep)], nil
		}
	}
	if rd.object != nil {
		data, err = rd.readStore(span, rd.buf.Next())
	} else {
		data, err = rd.readOrigin(span, rd.buf.Next())
	}
	data = data[:min(int64(len(data)), span.Len())]
	if rd.taken += int64(len(data)); rd.whollyStored() && rd.meta.Resumable() {
		rd.delivered.unknown = true // a hit is not worth a second checksum
	} else {
		rd.delivered.add(span.Start, data)
	}
	return data, err
}

func (rd *reader) readStore(span httpcache.Span, buf []byte) ([]byte, error) {
	for {
		switch {
		case rd.object.Purged():
			return nil, store.ErrPurged
		case rd.object.Complete() && span.Start >= rd.object.Meta().Size:
			return nil, io.EOF
		case rd.object.Complete():
			return rd.readStored(span.Start, buf)
		}
		p := rd.poll(span, buf)
		if err := rd.wait(p); err != nil || len(p.data) > 0 {
			return p.data, err
		}
		if p.wait == nil && rd.object.Has(span.Start) {
			return rd.readStored(span.Start, buf)
		}
	}
}

func (rd *reader) readStored(at int64, buf []byte) ([]byte, error) {
	data, err := rd.object.ReadPieces(at, buf, &rd.pieces)
	if errors.Is(err, store.ErrUnreadable) {
		rd.fetcher.config.Log.Error("passing an object through", zap.Stringer("object", rd.fetcher.key.Key), zap.Error(err))
		return nil, errUnshared
	}
	return data, err
}

func (rd *reader) poll(span httpcache.Span, buf []byte) progress {
	if err := rd.fetcher.prepareSent(); err != nil {
		return progress{err: err}
	}
	p := rd.fill.poll(rd, span, buf)
	if errors.Is(p.err, errLagging) {
		rd.object.Remove() // so that the next request starts a download of its own
		if p.err = errUnshared; rd.client == nil {
			p.err = errChanged
		}
	} else if errors.Is(p.err, errUnshared) && rd.client == nil && rd.fetcher.ns.store.TurnedAway(rd.fetcher.key) {
		p.err = errChanged // a warm, whose second try is given room
	}
	return p
}

// mayStartOver reports whether the reader could leave a download that cannot be resumed. The
// client that began it stays, as does one that has had part of what may differ each time.
func (rd *reader) mayStartOver() bool {
	return (rd.collapsed || rd.status.fromStore() || rd.status == Partial) && (rd.client == nil || rd.meta.Size != httpcache.UnknownSize)
}

// wait returns when it is worth polling again, or with the reason why it never will be.
func (rd *reader) wait(p progress) error {
	if p.wait == nil {
		return p.err
	}
	rd.flush()
	select {
	case <-p.wait:
		return nil
	case <-rd.ctx.Done():
		return rd.ctx.Err()
	}
}

// awaitSize waits for the end of a download that came without a length.
func (rd *reader) awaitSize() error {
	for rd.fill != nil && !rd.object.Complete() {
		if err := rd.wait(rd.poll(httpcache.Span{Start: httpcache.ToEnd - 1, End: httpcache.ToEnd}, nil)); err != nil {
			return err
		}
	}
	if rd.object != nil {
		rd.meta = rd.object.Meta()
	}
	return nil
}

// prepare makes sure, before any header is sent, that the origin still has this
// version if spans need bytes from it. A replaced object is then a miss, not a broken
// transfer.
func (rd *reader) prepare(spans []httpcache.Span) error {
	if rd.object == nil {
		return rd.prepareRelay(spans)
	}
	gap, missing := firstGap(rd.object, spans)
	if !missing {
		return nil
	}
	if rd.boundary = boundaryFor(spans...); rd.status == Hit || rd.status == Revalidated {
		rd.status = Partial
	}
	p := rd.poll(gap, nil)
	for ; !p.connected; p = rd.poll(gap, nil) {
		if err := rd.wait(p); err != nil {
			return err
		}
	}
	if rd.status == Partial && p.first { // it came late to the object's first download
		rd.status, rd.collapsed = Miss, true
	}
	return nil
}

func firstGap(object *store.Object, spans []httpcache.Span) (httpcache.Span, bool) {
	for _, span := range spans {
		if span.Start = object.FirstMissing(span); span.Len() > 0 {
			return span, true
		}
	}
	return httpcache.Span{}, false
}

func (rd *reader) flush() {
	if rd.client != nil {
		_ = http.NewResponseController(rd.client).Flush() // if this fails, so does the next write
	}
}
