package limits

import (
	"bufio"
	"context"
	"math/bits"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A response costs a goroutine and the web server's buffers until it ends. These are measured.
	responseCost   = 32 << 10
	connectionCost = 128 << 10 // while it has a response under way; with the garbage of its handshake

	// A crowd can arrive in less time than it takes to count as stalled. So the account's last eighth
	// is kept from greedy connections in steps, one more each time that their responses double.
	reserveSteps = 6
)

// CountWait counts a response for more while it waits for an origin. It cannot be made to give
// way then, and garbage gathers in proportion to such responses.
func CountWait() (end func()) {
	const waitCost = 3 * responseCost
	Process().Add(waitCost)
	return func() { Process().Add(-waitCost) }
}

type connection struct {
	conn      net.Conn
	responses atomic.Int64
}

type connectionKey struct{}

// WithConnection is an http.Server's ConnContext.
func WithConnection(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, &connection{conn: conn})
}

// Response is a ResponseWriter that knows how long its client has kept it waiting.
type Response struct {
	http.ResponseWriter
	Network *Network // is charged for the body, if set

	meter       Meter
	account     *Account
	shard       *shard
	connection  *connection // nil over HTTP/3
	multiplexed bool
	hasBody     bool

	writing atomic.Int64 // since which instant; or zero

	mu    sync.Mutex // keeps a cut from touching a writer whose handler has returned
	cutAt instant
	ended bool
}

// Begin counts a response, which must be written through the result and then ended. It
// reports whether that is within the limit.
func (a *Account) Begin(w http.ResponseWriter, req *http.Request) (r *Response, admitted bool) {
	r = &Response{ResponseWriter: w, account: a, multiplexed: req.ProtoMajor > 1}
	r.connection, _ = req.Context().Value(connectionKey{}).(*connection)
	cost, limit := int64(responseCost), a.limit
	if r.connection != nil {
		others := r.connection.responses.Add(1) - 1
		if others == 0 {
			cost += connectionCost
		}
		limit -= limit / 8 * int64(min(bits.Len64(uint64(others)), reserveSteps)) / reserveSteps
	}
	r.shard = a.enter(r)
	return r, a.Add(cost) <= limit
}

// Responses is the number of those under way.
func (a *Account) Responses() (count int) {
	for _, h := range a.holders() {
		if _, ok := h.(*Response); ok {
			count++
		}
	}
	return count
}

// End must be called before the handler returns.
func (r *Response) End() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return
	}
	r.ended = true
	r.shard.leave(r)
	cost := int64(responseCost)
	if r.connection != nil {
		left := r.connection.responses.Add(-1)
		if left == 0 {
			cost += connectionCost
		}
	}
	r.account.Add(-cost)
}

// Unwrap serves http.ResponseController.
func (r *Response) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *Response) Write(p []byte) (int, error) {
	r.hasBody = true
	if r.Network != nil {
		r.Network.Charge(r.meter.Add(len(p)))
	}
	r.writing.Store(int64(now()))
	defer r.writing.Store(0)
	return r.ResponseWriter.Write(p)
}

// FlushError serves http.ResponseController.
func (r *Response) FlushError() error {
	r.writing.Store(int64(now()))
	defer r.writing.Store(0)
	return http.NewResponseController(r.ResponseWriter).Flush()
}

// Hijack takes a WebSocket out of the account, where it could never be made to give way.
func (r *Response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	r.End()
	return http.NewResponseController(r.ResponseWriter).Hijack()
}

// Settle waits for the client to take the end of a whole response. An HTTP/2 server would do
// so after End, uncounted.
func (r *Response) Settle() {
	if r.multiplexed && r.hasBody {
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

func (r *Response) waitingSince() instant { return instant(r.writing.Load()) }

func (r *Response) size() int64 {
	if r.connection == nil {
		return responseCost
	}
	return responseCost + connectionCost/max(1, r.connection.responses.Load())
}

// giveWay fails the write that is waiting. A stream cannot be reset while its client does
// not read the connection at all, so the connection is next.
func (r *Response) giveWay() {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.ended:
	case r.connection != nil && (!r.multiplexed || r.cutAt.isStalled()):
		go r.connection.conn.Close() // TLS may wait to say goodbye
	case r.cutAt == 0:
		r.cutAt = now()
		_ = http.NewResponseController(innermost(r)).SetWriteDeadline(time.Unix(1, 0))
	}
}

// innermost gets past wrappers, whose state belongs to the handler's goroutine.
func innermost(w http.ResponseWriter) http.ResponseWriter {
	for {
		wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter })
		if !ok {
			return w
		}
		w = wrapper.Unwrap()
	}
}
