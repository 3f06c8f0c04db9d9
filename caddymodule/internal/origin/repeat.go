package origin

import (
	"context"
	"sync/atomic"
	"time"
)

// patience is how long a request may go unanswered before it is sent a second time.
const patience = 4 * time.Second

// askTwice is askAll, for an origin that may lose one request and answer the next. The
// first goes on meanwhile, so nothing is lost if the origin is only slow.
func (c *Client) askTwice(ctx context.Context, r Request) *Reply {
	firstCtx, endFirst := context.WithCancel(ctx)
	secondCtx, endSecond := context.WithCancel(ctx)
	var decided atomic.Bool
	second := make(chan *Reply, 1)
	timer := time.AfterFunc(patience, func() {
		reply := c.askAgain(secondCtx, r)
		if reply != nil && !reply.Failing() && decided.CompareAndSwap(false, true) {
			second <- reply
			endFirst()
			return
		}
		reply.Close()
		endSecond()
	})
	defer timer.Stop()
	reply := c.askAll(firstCtx, r)
	firstWins := decided.CompareAndSwap(false, true)
	if !firstWins {
		reply.Close()
		return <-second
	}
	endSecond()
	return reply
}

// worthRepeating spares a site unless a second visitor waits, since it may act on a request, and be slow for that reason.
func (r Request) worthRepeating() bool {
	waiting := 1
	if r.Waiting != nil {
		waiting = r.Waiting()
	}
	return waiting > 1 || waiting == 1 && !r.mode.Site
}

// askAgain returns nil if ctx ends first.
func (c *Client) askAgain(ctx context.Context, r Request) *Reply {
	for !r.worthRepeating() {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
	}
	return c.askAll(ctx, r)
}
