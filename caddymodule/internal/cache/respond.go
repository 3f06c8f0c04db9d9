package cache

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/textproto"

	"github.com/geoedge/geoedge/caddymodule/internal/fill"
	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

var (
	errPrecondition  = errors.New("a precondition does not hold")
	errUnsatisfiable = errors.New("no range lies within the object")
)

// respond answers the request from its reader. Whatever can go wrong before the body's first
// bytes does so before the headers are written, so that it can be put right.
func (q *request) respond(w http.ResponseWriter) step {
	if len(q.ranges) > 0 && q.reader.Meta().Size == httpcache.UnknownSize {
		verdict, err := q.reader.AwaitSize()
		if verdict != fill.Ready {
			return q.after(verdict, err)
		}
	}
	meta := q.reader.Meta()
	answer := httpcache.Decide(q.header, q.ranges, meta.Header, meta.Size)
	switch {
	case answer.Whole:
	case answer.Status == http.StatusPreconditionFailed:
		return q.fail(&Error{Code: answer.Status, Cause: errPrecondition, status: q.status})
	case answer.Status == http.StatusRequestedRangeNotSatisfiable:
		w.Header().Set("Content-Range", fmt.Sprintf("bytes */%d", meta.Size))
		return q.fail(&Error{Code: answer.Status, Cause: errUnsatisfiable, status: q.status})
	}
	b := newBody(meta, q.wanted(answer, meta.Size))
	q.reportMiss()
	verdict, err := q.reader.Open(b.spans, !answer.Whole)
	if verdict != fill.Ready {
		return q.after(verdict, err)
	}
	q.noteSupply()
	q.setObjectHeaders(w.Header(), answer, b)
	return q.send(w, answer.Status, b)
}

// wanted returns the spans of the object that the response carries.
func (q *request) wanted(answer httpcache.Answer, size int64) []httpcache.Span {
	if !answer.Whole || q.head || size == 0 {
		return answer.Spans
	}
	return []httpcache.Span{wholeOf(size)}
}

func wholeOf(size int64) httpcache.Span {
	if size == httpcache.UnknownSize {
		return httpcache.Whole.Span
	}
	return httpcache.Span{End: size}
}

// noteSupply corrects the status of a request that found a copy, but not all its bytes.
func (q *request) noteSupply() {
	if q.status != Hit && q.status != Revalidated {
		return
	}
	switch q.reader.Supply() {
	case fill.FromFirstDownload: // it came late to that
		q.status, q.collapsed = Miss, true
	case fill.FromLaterDownload:
		q.status = Partial
	case fill.FromStore:
	}
}

func (q *request) send(w http.ResponseWriter, code int, b body) step {
	served := q.countResponse(q.status, code)
	count := func(bytes int64) { // after each write, since one response may last for hours
		served.bytes.Add(bytes)
		if q.opts.OnSent != nil {
			q.opts.OnSent(bytes)
		}
	}
	w.WriteHeader(code)
	if q.opts.Steady != nil && q.reader.WhollyStored() {
		q.opts.Steady(q.ctx, true)
		defer q.opts.Steady(q.ctx, false)
	}
	err := b.write(w, func(span httpcache.Span) error { return q.reader.Send(w, span, count) })
	if err != nil && !errors.Is(err, fill.ErrClient) {
		return q.fail(fmt.Errorf("%w: %s", ErrBroken, err.Error()))
	}
	return done
}

// body is the spans that a response carries.
type body struct {
	meta     *store.Meta
	spans    []httpcache.Span
	boundary string // set if there are several
}

func newBody(meta *store.Meta, spans []httpcache.Span) body {
	if len(spans) > 1 {
		return body{meta, spans, rand.Text()}
	}
	return body{meta: meta, spans: spans}
}

// write calls send for each span, and writes what goes around several.
func (b body) write(w io.Writer, send func(httpcache.Span) error) error {
	switch len(b.spans) {
	case 0:
		return nil
	case 1:
		return send(b.spans[0])
	}
	parts := multipart.NewWriter(w)
	_ = parts.SetBoundary(b.boundary) // it is letters and digits
	for _, span := range b.spans {
		header := textproto.MIMEHeader{"Content-Type": {contentType(b.meta.Header)}, "Content-Range": {span.ContentRange(b.meta.Size)}}
		if _, err := parts.CreatePart(header); err != nil {
			return fill.ErrClient
		}
		if err := send(span); err != nil {
			return err
		}
	}
	if err := parts.Close(); err != nil {
		return fill.ErrClient
	}
	return nil
}

// length is the Content-Length of a 206.
func (b body) length() int64 {
	var length byteCount
	_ = b.write(&length, func(span httpcache.Span) error {
		length += byteCount(span.Len())
		return nil
	})
	return int64(length)
}

type byteCount int64

func (c *byteCount) Write(p []byte) (int, error) {
	*c += byteCount(len(p))
	return len(p), nil
}
