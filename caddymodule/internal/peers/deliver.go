package peers

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/purgequeue"
)

const (
	contactInterval = 2 * time.Second
	firstRetry      = 50 * time.Millisecond // edges often start together; it doubles up to the interval
	slowFailure     = time.Second
)

// keepInTouch contacts a peer when there are purges for it, and at intervals.
func (m *Member) keepInTouch(c *client) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	retry := firstRetry
	for {
		select {
		case <-m.ctx.Done():
			return
		case <-timer.C:
		case <-c.wake:
			if m.queue.Len(string(c.peer)) == 0 {
				continue
			}
		}
		select {
		case <-m.ctx.Done():
			return
		case c.turn <- struct{}{}:
		}
		m.contact(c)
		<-c.turn
		if c.now().err == nil {
			retry = firstRetry
			timer.Reset(contactInterval)
		} else {
			timer.Reset(retry)
			retry = min(2*retry, contactInterval)
		}
	}
}

// contact sends the peer its purges, oldest first, until there are none or it fails.
// Those queued during one request make up the next, so a burst needs few requests.
func (m *Member) contact(c *client) {
	peer := string(c.peer)
	if state := c.now(); !state.contacted || state.err != nil || m.queue.Len(peer) == 0 {
		began, last := time.Now(), m.queue.Last()
		if err := c.hello(m.ctx); err != nil || m.queue.Len(peer) == 0 {
			m.record(c, began, last, 0, err)
			return
		}
	}
	for m.queue.Len(peer) > 0 {
		began, last := time.Now(), m.queue.Last()
		through, err := m.sendPurges(c)
		m.record(c, began, last, through, err)
		if err != nil {
			return
		}
	}
}

func (m *Member) sendPurges(c *client) (through purgequeue.Seq, err error) {
	purges := m.queue.Next(string(c.peer), maxPurges)
	if len(purges) == 0 {
		return 0, nil
	}
	defer c.expectReply()()
	_, err = post(m.ctx, c, purgeRoute, purgeTimeout, encodePurges(purges))
	return purges[len(purges)-1].Seq, err
}

// record notes the outcome of a request that began when last was the newest purge, and
// that carried the purges up to through.
func (m *Member) record(c *client, began time.Time, last, through purgequeue.Seq, err error) {
	if m.ctx.Err() != nil {
		return
	}
	self := errors.Is(err, errSelf)
	if err != nil && !self {
		old := c.update(time.Since(began) >= slowFailure, func(state *linkState) {
			state.err, state.attempted, state.began = err, max(state.attempted, last), began
		})
		if old.err == nil && !old.self {
			m.config.Log.Warn("a peer is failing; its purges are queued", zap.String("peer", string(c.peer)), zap.Error(err))
		}
		return
	}
	if self {
		through = last
		m.ledger.IsSelf(string(c.peer))
	}
	m.queue.Confirm(string(c.peer), through)
	c.waitingSince.Store(new(time.Now()))
	old := c.update(false, func(state *linkState) {
		state.self, state.other, state.err, state.confirmed = self, !self, nil, max(state.confirmed, through)
		state.began = began
	})
	if !old.contacted || old.err != nil {
		signal(m.met)
		m.config.Log.Info("reached a peer", zap.String("peer", string(c.peer)), zap.Bool("self", self))
	}
}
