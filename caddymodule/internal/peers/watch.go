package peers

import "time"

// patience is how long a request may be unanswered before a hello checks on its peer.
const patience = 250 * time.Millisecond

// expectReply has the peer watched until the returned function is called.
func (c *client) expectReply() (done func()) {
	c.expecting.Add(1)
	signal(c.expected)
	return func() { c.expecting.Add(-1) }
}

// watch tells a peer that hangs from one that rightly takes long, as it waits for its disk or
// the bucket. keepInTouch cannot: it may itself be waiting for the reply to a purge.
func (m *Member) watch(c *client) {
	for {
		if c.expecting.Load() == 0 {
			select {
			case <-m.ctx.Done():
				return
			case <-c.expected:
			}
		}
		select {
		case <-m.ctx.Done():
			return
		case <-time.After(patience):
		}
		if c.expecting.Load() == 0 || c.now().responsive.Err() != nil {
			continue
		}
		began, last := time.Now(), m.queue.Last()
		if err := c.hello(m.ctx); err != nil && time.Since(began) >= slowFailure {
			m.record(c, began, last, 0, err)
		}
	}
}
