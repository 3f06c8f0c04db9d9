package fill

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/limits"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// Reader yields the bytes of one version of an object to one request. It reads the
// store for as long as it can, and otherwise an origin reply of its own.
//
// Open gets the first bytes, and says whether the request must begin again. Once Send
// has been called it is too late for that.
type Reader struct {
	ctx    context.Context
	table  *Table
	source Source
	role   Role
	meta   *store.Meta
	supply Supply
	first  []byte // from Open
	buf    limits.Buffer
	pieces store.Pieces
	client http.ResponseWriter // set by Send, and flushed before a wait
	taken  int64               // bytes read so far

	object    *store.Object // nil once the store cannot help
	fill      *fill         // set, and holding object, if that was incomplete
	tolerated int           // the fill's failures from before this request
	boundary  int64         // of its read-ahead

	epoch     store.Epoch // a later purge ends the reading of reply
	reply     *origin.Reply
	replyPos  int64
	delivered delivered
}

// Role is how a request came by its object.
type Role uint8

// The roles.
const (
	Finder   Role = iota // it was in the store
	Leader               // the request began its download
	Follower             // the request waited for another's
)

// Supply is where the bytes that were opened come from.
type Supply uint8

// The supplies.
const (
	FromStore         Supply = iota
	FromFirstDownload        // the one that created the object
	FromLaterDownload
)

// Verdict is what a request that has written nothing can do with its reader.
type Verdict uint8

// The verdicts.
const (
	Ready      Verdict = iota
	Outdated           // the object was purged, replaced or damaged: look for it again
	Unshared           // the store cannot supply it: ask the origins
	NeedsWhole         // the ranges cannot be had from one reply: ask for all of it
	Failed             // see the error
)

var (
	errChanged  = errors.New("the object has changed at the origin")
	errUnshared = errors.New("the store cannot supply the object")

	// ErrClient replaces the connection's error, which holds the client's address.
	ErrClient = errors.New("the client has gone")
)

func judge(err error) (Verdict, error) {
	switch {
	case err == nil:
		return Ready, nil
	case errors.Is(err, errChanged), errors.Is(err, store.ErrPurged), errors.Is(err, store.ErrDamaged):
		return Outdated, nil
	case errors.Is(err, errUnshared):
		return Unshared, nil
	}
	return Failed, err
}

// Read returns a reader of an object that the caller has in use, and looked for in epoch.
func (t *Table) Read(ctx context.Context, from Source, epoch store.Epoch, object *store.Object, role Role) *Reader {
	object.Retain()
	rd := &Reader{ctx: ctx, table: t, source: from, epoch: epoch, role: role, object: object, boundary: readAhead}
	if !object.Complete() {
		rd.fill, rd.tolerated = t.attach(object)
	}
	if role != Finder {
		rd.tolerated = 0 // the download that it waited for may have failed already
	}
	rd.meta = object.Meta() // only now, so that a complete object is sure to have its size
	return rd
}

// Meta describes the version that is being read.
func (rd *Reader) Meta() *store.Meta { return rd.meta }

// Supply is known after Open.
func (rd *Reader) Supply() Supply { return rd.supply }

// WhollyStored reports whether the reader has no download to wait for.
func (rd *Reader) WhollyStored() bool { return rd.object != nil && rd.fill == nil }

// Lacks reports whether some of a span is not in the store.
func (rd *Reader) Lacks(span httpcache.Span) bool {
	return rd.object == nil || rd.object.FirstMissing(span) < span.End
}

// Unkept reports whether the bytes are such that no other edge should store them.
func (rd *Reader) Unkept() bool {
	if rd.reply != nil {
		return rd.reply.NoStore
	}
	return rd.object == nil || rd.object.Removed()
}

// Close must be called once.
func (rd *Reader) Close() {
	rd.leaveStore()
	rd.reply.Close()
	rd.buf.Free()
}

func (rd *Reader) leaveStore() {
	if rd.fill != nil {
		rd.fill.detach()
	} else if rd.object != nil {
		rd.object.Release()
	}
	rd.fill, rd.object = nil, nil
}

// AwaitSize waits for the end of a download that came without a length.
func (rd *Reader) AwaitSize() (Verdict, error) {
	beyond := httpcache.Span{Start: store.MaxObject, End: store.MaxObject + 1}
	for rd.fill != nil && !rd.object.Complete() {
		if err := rd.wait(rd.poll(beyond, nil)); err != nil {
			return judge(err)
		}
	}
	if rd.object != nil {
		rd.meta = rd.object.Meta()
	}
	return Ready, nil
}

// Open gets hold of the first bytes of spans. If any need an origin, it makes sure that the origin
// still has this version. A replaced object is then a miss, not a broken transfer. But a player,
// which asks for a range and would ask again, starts at once on a long run of stored bytes.
func (rd *Reader) Open(spans []httpcache.Span, ranged bool) (Verdict, error) {
	if len(spans) == 0 {
		return Ready, nil
	}
	if rd.object == nil && !rd.canRelay(spans) {
		return NeedsWhole, nil
	}
	var err error
	if ranged && len(spans) == 1 && rd.Lacks(spans[0]) && !rd.Lacks(firstOf(spans[0], maxLead/2)) {
		rd.supply = FromLaterDownload
	} else {
		err = rd.connect(spans)
	}
	if err == nil {
		rd.first, err = rd.read(spans[0])
	}
	if errors.Is(err, io.EOF) {
		return Ready, nil // it came without a length, and is empty
	}
	return judge(err)
}

func (rd *Reader) connect(spans []httpcache.Span) error {
	if rd.object == nil {
		return nil
	}
	gap, missing := FirstGap(rd.object, spans)
	if !missing {
		return nil
	}
	rd.boundary, rd.supply = boundaryFor(spans...), FromLaterDownload
	p := rd.poll(gap, nil)
	for ; !p.connected; p = rd.poll(gap, nil) {
		if err := rd.wait(p); err != nil {
			return err
		}
	}
	if p.first {
		rd.supply = FromFirstDownload
	}
	return nil
}

// FirstGap returns the first of spans that an object lacks, from where it does.
func FirstGap(object *store.Object, spans []httpcache.Span) (httpcache.Span, bool) {
	for _, span := range spans {
		span.Start = object.FirstMissing(span)
		if span.Len() > 0 {
			return span, true
		}
	}
	return httpcache.Span{}, false
}

// Send writes the next of the spans that were opened, and calls sent after each write.
func (rd *Reader) Send(w http.ResponseWriter, span httpcache.Span, sent func(bytes int64)) error {
	rd.client = w
	for span.Len() > 0 {
		data, err := rd.next(span)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			rd.flush()
			return err
		}
		n, err := w.Write(data)
		sent(int64(n))
		if err != nil {
			return ErrClient
		}
		span.Start += int64(n)
		if rd.buf.Scarce() && span.Len() > 0 {
			rd.buf.Free()
			rd.flush() // so that it waits here, and not in the next write
		}
	}
	return nil
}

func (rd *Reader) next(span httpcache.Span) ([]byte, error) {
	if first := rd.first; len(first) > 0 {
		rd.first = nil
		return first, nil
	}
	data, err := rd.read(span)
	for tries := 0; rd.fill != nil && mayPassSoon(err) && tries < resumeTries; tries++ {
		data, err = rd.readLater(span)
	}
	if rd.object != nil && (errors.Is(err, errUnshared) || errors.Is(err, errChanged) || errors.Is(err, store.ErrDamaged)) {
		rd.leaveStore() // it is too late to begin again, so go on from an origin
		return rd.read(span)
	}
	return data, err
}

// resumeTries lets a response that has begun, and so could only be broken off, outlast an origin's restart.
const resumeTries = 5

func (rd *Reader) readLater(span httpcache.Span) ([]byte, error) {
	rd.flush()
	select {
	case <-time.After(time.Second):
	case <-rd.ctx.Done():
		return nil, rd.ctx.Err()
	}
	rd.tolerated = rd.fill.failed()
	return rd.read(span)
}

// Fetch reads spans as a client would, to have their missing parts stored.
func (rd *Reader) Fetch(spans []httpcache.Span) (Verdict, error) {
	if rd.fill == nil {
		return Ready, nil
	}
	if err := rd.connect(spans); err != nil {
		return judge(err)
	}
	for _, span := range spans {
		for span.Len() > 0 {
			data, err := rd.read(span)
			if errors.Is(err, io.EOF) {
				break
			}
			if err != nil {
				return judge(err)
			}
			span.Start += int64(len(data))
		}
	}
	return Ready, nil
}

// memoryStep is how much is sent from memory between looks for a purge. A slow client must
// be seen to take it, or it counts as stalled.
const memoryStep = 256 << 10

// read returns some bytes from the start of span, valid until the next read. It
// returns io.EOF only at the end of an object whose size was not known.
func (rd *Reader) read(span httpcache.Span) (data []byte, err error) {
	if rd.WhollyStored() && rd.meta.Size > 0 && !rd.object.Purged() {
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
	rd.taken += int64(len(data))
	if rd.WhollyStored() && rd.meta.Resumable() {
		rd.delivered.unknown = true // a hit is not worth a second checksum
	} else {
		rd.delivered.add(span.Start, data)
	}
	return data, err
}

func (rd *Reader) readStore(span httpcache.Span, buf []byte) ([]byte, error) {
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

func (rd *Reader) readStored(at int64, buf []byte) ([]byte, error) {
	data, err := rd.object.ReadPieces(at, buf, &rd.pieces)
	if errors.Is(err, store.ErrUnreadable) {
		rd.source.Log.Error("passing an object through", zap.Stringer("object", rd.source.Key.Key), zap.Error(err))
		return nil, errUnshared
	}
	return data, err
}

func (rd *Reader) poll(span httpcache.Span, buf []byte) progress {
	p := rd.fill.poll(rd, span, buf)
	if errors.Is(p.err, errLagging) {
		rd.object.Remove() // so that the next request starts a download of its own
		p.err = errChanged
	}
	if errors.Is(p.err, errUnshared) && rd.client == nil && rd.table.store.TurnedAway(rd.source.Key) {
		p.err = errChanged // a warm, whose second try is given room
	}
	return p
}

// mayStartOver reports whether the reader could leave a download that cannot be resumed. The
// client that began it stays, as does one that has had part of what may differ each time.
func (rd *Reader) mayStartOver() bool {
	return rd.role != Leader && (rd.client == nil || rd.meta.Size != httpcache.UnknownSize)
}

// wait returns when it is worth polling again, or with the reason why it never will be.
func (rd *Reader) wait(p progress) error {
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

func (rd *Reader) flush() {
	if rd.client != nil {
		_ = http.NewResponseController(rd.client).Flush() // if this fails, so does the next write
	}
}
