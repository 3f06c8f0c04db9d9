package tcp

import (
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
)

// An origin sends a window ahead of what is read. A smaller one would slow every far download.
// Over HTTP/1.1 the kernel may grow it to 32 MiB: bytes that the bucket bills even if nobody
// takes them. So it grows only with what has been read.
const (
	baseWindow = 4 << 20
	limitEvery = 256 << 10 // bytes read

	unknownLength = math.MaxInt64 / 2
)

// window is the body of a reply over HTTP/1.1.
type window struct {
	io.ReadCloser
	socket       net.Conn // or nil
	length, read int64
}

// sendWithWindow is for a transport that chooses the socket.
func sendWithWindow(transport http.RoundTripper, req *http.Request) (*http.Response, error) {
	var socket net.Conn
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { socket = info.Conn }}
	resp, err := transport.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
	if err == nil {
		addWindow(resp, socket)
	}
	return resp, err
}

func addWindow(resp *http.Response, socket net.Conn) {
	if resp.ProtoMajor > 1 {
		return
	}
	w := &window{ReadCloser: resp.Body, socket: socket, length: resp.ContentLength}
	if w.length < 0 {
		w.length = unknownLength
	}
	w.limit()
	resp.Body = w
}

func (w *window) Read(p []byte) (int, error) {
	n, err := w.ReadCloser.Read(p)
	before := w.read
	w.read += int64(n)
	if w.length > baseWindow && w.read/limitEvery != before/limitEvery {
		w.limit()
	}
	return n, err
}

// limit also applies to short replies, and narrows the window again towards the end of a long
// one, since the connection's next reply inherits it.
func (w *window) limit() {
	LimitWindow(w.socket, int(max(baseWindow, min(w.read-baseWindow, w.length-w.read, math.MaxInt32))))
}
