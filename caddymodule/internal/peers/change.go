package peers

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

const (
	// ChangesPerSecond is how many objects a bucket may report, with bursts of twice that.
	ChangesPerSecond = 1000

	// changeWait is within the 3 s that Backblaze gives a reply.
	changeWait = 2 * time.Second
)

// Change is an object that the bucket says has been created or removed.
type Change struct {
	Key     httpcache.Key
	Header  http.Header // selects the variant to warm
	Created bool
	Size    int64
}

// AdmitChanges slows a bucket that reports too much. It refuses only as a last resort, since
// not every bucket sends an event again.
func (c *Cluster) AdmitChanges(ctx context.Context, count int) bool {
	ctx, cancel := context.WithTimeout(ctx, changeWait)
	defer cancel()
	return c.changeRate.WaitN(ctx, count) == nil
}

// Change purges objects everywhere, and then warms those that were created. It returns once
// the purges are synced here, because an upload may be waiting for that.
func (m *Member) Change(changes []Change) error {
	if len(changes) == 0 {
		return nil
	}
	targets := make([]Target, len(changes))
	for i, change := range changes {
		targets[i] = Target{Path: change.Key.Path}
	}
	links := m.others()
	last, err := m.purgeHere(links, targets)
	go func() {
		receipt := awaitPeers(m.ctx, links, last) // or a late purge would undo the warming
		m.announce(last)
		m.counts.purged(len(targets), len(receipt.Queued) > 0, err)
		for _, change := range changes {
			if change.Created {
				m.offer(change.Key, change.Header, change.Size, cmp.Or(m.config.Replicate, DefaultReplicate))
			}
		}
	}()
	return err
}
