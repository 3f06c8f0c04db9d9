package cache

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

var (
	errPrecondition  = errors.New("a precondition does not hold")
	errUnsatisfiable = errors.New("no range lies within the object")

	// These replace the connection's error, which holds the client's address.
	errClient   = errors.New("the client has gone")
	errSendfile = errors.New("the client has gone, or the file cannot be read")
)

// respond answers the request from rd. Whatever can go wrong before the body's first
// bytes does so before the headers are written, so that it can be put right.
func (q *request) respond(w http.ResponseWriter, rd *reader) error {
	if len(q.ranges) > 0 && rd.meta.Size == httpcache.UnknownSize {
		if err := rd.awaitSize(); err != nil {
			return err
		}
	}
	answer := httpcache.Decide(q.header, q.ranges, rd.meta.Header, rd.meta.Size)
	switch {
	case answer.Whole:
	case answer.Status == http.StatusPreconditionFailed:
		return &Error{Code: answer.Status, Cause: errPrecondition, status: rd.status}
	case answer.Status == http.StatusRequestedRangeNotSatisfiable:
		w.Header().Set("Content-Range", fmt.Sprintf("bytes */%d", rd.meta.Size))
		return &Error{Code: answer.Status, Cause: errUnsatisfiable, status: rd.status}
	}
	b := body{rd: rd, w: w, sendfile: q.opts.Sendfile, spans: q.wanted(answer, rd.meta.Size)}
	defer b.close()
	if err := b.open(); err != nil {
		return err
	}
	q.setObjectHeaders(w.Header(), rd, answer, &b)
	b.served, b.onSent = q.countResponse(rd.status, answer.Status), q.opts.OnSent
	w.WriteHeader(answer.Status)
	q.phase, rd.client = phaseSend, w
	if q.opts.Steady != nil && rd.whollyStored() {
		q.opts.Steady(q.ctx, true)
		defer q.opts.Steady(q.ctx, false)
	}
	err := b.send()
	if err == nil || errors.Is(err, errClient) {
		return nil
	}
	rd.flush()
	return fmt.Errorf("%w: %s", ErrBroken, err.Error())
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
