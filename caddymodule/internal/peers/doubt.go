package peers

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/ledger"
	"github.com/geoedge/geoedge/caddymodule/internal/purgequeue"
)

// TrustedSince is the time before which a copy may have missed a purge, or zero.
func (c *Cluster) TrustedSince() time.Time { return c.ledger.TrustedSince() }

// announce has every later message tell of the purges up to last.
func (c *Cluster) announce(last purgequeue.Seq) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.announced = max(c.announced, last)
}

// awaitLeases waits until no edge but the confirmed ones still relies on an earlier message.
func (c *Cluster) awaitLeases(ctx context.Context, confirmed []Address) {
	var urls []string
	for _, peer := range confirmed {
		urls = append(urls, string(peer))
	}
	select {
	case <-time.After(time.Until(c.ledger.LeasesEnd(urls))):
	case <-ctx.Done():
	}
}

func (c *Cluster) statement() ledger.Statement {
	c.mu.Lock()
	defer c.mu.Unlock()
	return ledger.Statement{Own: ledger.Tally{History: c.queue.History(), Announced: c.announced, Latest: c.queue.Last()}, Others: c.ledger.Others()}
}

// readStatement returns what another edge's message says of histories other than this edge's.
//
// It ends this edge's history if its numbers can no longer be told from others: the sender has
// a clone of its disk, or knows numbers that a restored or failing disk has forgotten.
func (c *Cluster) readStatement(header http.Header) (ledger.Statement, bool) {
	s, ok := ledger.ParseStatement(header.Get(purgesHeader))
	if !ok {
		return s, false
	}
	own := c.queue.History()
	if s.Own.History == own {
		c.queue.EndHistory(own)
		return ledger.Statement{}, false
	}
	if tallyOf(s, own).Latest > c.queue.Last() {
		c.queue.EndHistory(own)
	}
	s.Others = slices.DeleteFunc(s.Others, func(t ledger.Tally) bool { return t.History == own })
	return s, true
}

func tallyOf(s ledger.Statement, history string) ledger.Tally {
	for _, t := range s.Others {
		if t.History == history {
			return t
		}
	}
	return ledger.Tally{}
}

// behind reports whether the sender of a request has carried out a purge that this edge has not.
func (c *Cluster) behind(header http.Header) bool {
	s, _ := ledger.ParseStatement(header.Get(purgesHeader))
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ledger.Behind(s) || len(c.purging) > 0 && c.purging[0] <= tallyOf(s, c.queue.History()).Latest
}
