package origin

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/limits"
)

// exchange sends one request, under the limits and time-outs, and counts it.
func (c *Client) exchange(ctx context.Context, source string, r Request, send func(context.Context) (*http.Response, error)) *Reply {
	reply := &Reply{Source: source, Asked: time.Now()}
	b, err := c.newBody(ctx, source)
	if err != nil {
		reply.Err, reply.Received = err, reply.Asked
		if _, billed := errors.AsType[*limits.Exceeded](err); !billed && ctx.Err() == nil {
			c.count(c.Traffic.For(source), r, reply)
		}
		return reply
	}
	resp, err := send(b.ctx) //nolint:bodyclose // closed through b
	b.watchdog.Stop()
	reply.Received = time.Now()
	reply.Checked = reply.Received
	if err == nil {
		b.open(resp)
		err = reply.classify(resp, r)
	}
	if err != nil {
		reply.Outcome, reply.Err = Failed, b.explain(err)
	}
	if reply.Outcome == Content {
		reply.Body = b
	} else {
		b.discard()
	}
	if !errors.Is(err, ErrDeclined) && ctx.Err() == nil {
		c.count(b.counters, r, reply)
	}
	return reply
}

func (c *Client) count(counters *Counters, r Request, reply *Reply) {
	if !errors.Is(reply.Err, ErrBusy) {
		counters.Requests.Add(1)
		counters.Waiting.Add(int64(reply.Received.Sub(reply.Asked)))
	}
	if reply.Failing() {
		counters.Failures.Add(1)
		c.Log.Error("origin failed", zap.String("origin", reply.Source), zap.Stringer("object", r.Key), zap.Error(reply.Err))
	}
}

// Limits on what origins can make an edge hold.
const (
	MaxRequests   = limits.MaxFetches // under way at once, for one namespace
	MaxHeaderSize = 64 << 10          // of a reply; the transport enforces it
)

// Failures that callers tell apart.
var (
	ErrTimeout = errors.New("timed out")
	ErrBusy    = limits.ErrBusy
)

// Traffic counts a namespace's requests. It outlives a Client.
type Traffic struct {
	Origins, Shield Counters
	share           limits.Share
	Pulse           Pulse
}

// Counters count the requests to one kind of upstream.
type Counters struct {
	Requests, Failures, Bytes atomic.Int64
	Waiting                   atomic.Int64 // nanoseconds, until the replies' headers
}

// For returns the counters of a reply's Source.
func (t *Traffic) For(source string) *Counters {
	if source == ShieldSource {
		return &t.Shield
	}
	return &t.Origins
}

// Active is the number of requests under way.
func (t *Traffic) Active() int64 { return int64(t.share.Len()) }
