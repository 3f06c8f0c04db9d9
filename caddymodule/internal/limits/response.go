package limits

import (
	"io"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// Response is a ResponseWriter that knows how long its client has kept it waiting.
type Response struct {
	http.ResponseWriter
	budget      *Budget
	shard       *shard
	connection  *connection // nil over HTTP/3
	multiplexed bool

	writing atomic.Int64 // since when, by clock; or zero
	cutAt   atomic.Int64 // likewise

	mu    sync.Mutex // keeps a cut from touching a writer whose handler has returned
	ended bool
}

var clockStart = time.Now()

// clock is never zero.
func clock() int64 { return int64(time.Since(clockStart)) | 1 }

// Unwrap serves http.ResponseController.
func (r *Response) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *Response) Write(p []byte) (int, error) {
	r.writing.Store(clock())
	defer r.writing.Store(0)
	return r.ResponseWriter.Write(p)
}

// ReadFrom keeps sendfile within reach. The whole call counts as one wait.
func (r *Response) ReadFrom(from io.Reader) (int64, error) {
	r.writing.Store(clock())
	defer r.writing.Store(0)
	return io.Copy(r.ResponseWriter, from)
}

// FlushError serves http.ResponseController.
func (r *Response) FlushError() error {
	r.writing.Store(clock())
	defer r.writing.Store(0)
	return http.NewResponseController(r.ResponseWriter).Flush()
}

// Crowded reports more goroutines than clients that read promptly account for.
func Crowded() bool { return runtime.NumGoroutine() > 4096 }

// Settle waits for the client to take the end of a whole response, if many others may be
// waiting for that. The server would do so after End, uncounted. It costs a frame.
func (r *Response) Settle() {
	if r.multiplexed && Crowded() {
		_ = r.FlushError() // the server meets the same error
	}
}

// Refuse answers without a body, which the client could leave waiting.
func (r *Response) Refuse() {
	r.Header().Set("Cache-Control", "no-store")
	r.Header().Set("Retry-After", "1")
	if !r.multiplexed {
		r.Header().Set("Connection", "close")
	}
	r.WriteHeader(http.StatusServiceUnavailable)
}
