// Package budget bounds the memory that clients can make the process hold.
//
// A response costs a goroutine and the web server's buffers for as long as its client takes,
// and only ending it gives those back. So each is counted at a measured, fixed cost. Stalled
// ones may hold two thirds of the limit, past which the longest stalled are cut off. At the
// limit, new ones are refused.
//
// On top of that come the buffers that make sending cheap. They are large while few are in
// use, and shrink as clients sit on them (buffers.go).
package limits

import (
	"context"
	"math/bits"
	"math/rand/v2"
	"net"
	"net/http"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

const (
	maxLimit = 512 << 20

	responseCost   = 32 << 10
	connectionCost = 96 << 10 // while it has a response under way

	// The last eighth of the limit is kept from greedy connections in steps: one more each time
	// that their responses under way double, and all from 32 on.
	reserveSteps = 6
)

// Budget counts the responses under way.
type Budget struct {
	limit    int64
	used     atomic.Int64
	shedding atomic.Bool
	shards   [32]shard
}

type shard struct {
	sync.Mutex
	responses map[*Response]struct{}
	_         [48]byte // a cache line each
}

// New returns a budget of so many bytes.
func New(limit int64) *Budget {
	b := &Budget{limit: limit}
	for i := range b.shards {
		b.shards[i].responses = map[*Response]struct{}{}
	}
	return b
}

// Process returns the budget that all sites share. It leaves room for garbage and for the
// index within the runtime's memory limit, which Caddy takes from the machine.
var Process = sync.OnceValue(func() *Budget { return New(min(maxLimit, debug.SetMemoryLimit(-1)/3)) })

type connection struct {
	conn      net.Conn
	responses atomic.Int64
}

type connectionKey struct{}

// WithConnection is an http.Server's ConnContext.
func WithConnection(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, &connection{conn: conn})
}

// Begin counts a response, which must be written through the result and then ended. It
// reports whether that is within the limit.
func (b *Budget) Begin(w http.ResponseWriter, req *http.Request) (r *Response, admitted bool) {
	r = &Response{ResponseWriter: w, budget: b, shard: &b.shards[rand.IntN(len(b.shards))], multiplexed: req.ProtoMajor > 1}
	cost, limit := int64(responseCost), b.limit
	if r.connection, _ = req.Context().Value(connectionKey{}).(*connection); r.connection != nil {
		others := r.connection.responses.Add(1) - 1
		if others == 0 {
			cost += connectionCost
		}
		limit -= limit / 8 * int64(min(bits.Len64(uint64(others)), reserveSteps)) / reserveSteps
	}
	r.shard.Lock()
	r.shard.responses[r] = struct{}{}
	r.shard.Unlock()
	used := b.used.Add(cost)
	if used > b.watchFrom() && b.shedding.CompareAndSwap(false, true) {
		go b.shed()
	}
	return r, used <= limit
}

// End must be called before the handler returns.
func (r *Response) End() {
	r.shard.Lock()
	delete(r.shard.responses, r)
	r.shard.Unlock()
	r.mu.Lock()
	r.ended = true
	r.mu.Unlock()
	cost := int64(responseCost)
	if r.connection != nil && r.connection.responses.Add(-1) == 0 {
		cost += connectionCost
	}
	r.budget.used.Add(-cost)
}
