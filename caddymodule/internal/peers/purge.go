package peers

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/purgequeue"
)

// How long a purge waits for the peers to confirm it, and how long in all. Mastodon gives up
// on a request after 10 s.
const (
	confirmWait = 5 * time.Second
	purgeWait   = 9 * time.Second
)

// Target is what a purge removes.
type Target = httpcache.Target

// IsPrefix reports whether a URL's path ends in an unescaped "*".
func IsPrefix(u *url.URL) bool {
	// RawPath is set whenever the path was not written as Go would write it, with %2A.
	return strings.HasSuffix(u.RawPath, "*") && strings.HasSuffix(u.Path, "*")
}

// NewTarget checks a decoded path, which for a prefix still has its final "*".
func NewTarget(mode httpcache.Mode, path string, prefix bool) (Target, error) {
	key, err := mode.Key(&url.URL{Path: path}, nil)
	if err != nil {
		return Target{}, err
	}
	if path = key.Path; prefix {
		path = strings.TrimSuffix(path, "*")
	}
	return Target{Path: path, Prefix: prefix}, nil
}

// Receipt says which other edges a purge has reached.
type Receipt struct {
	Confirmed, Queued []Address
	Unlisted          []string // the IP addresses of edges that it was not sent to
}

// Purge removes targets here and from the peers. When it returns, an edge that has not confirmed
// it doubts its copies. After an error the targets are hidden here and on their way to the peers,
// but a restart might undo that.
func (m *Member) Purge(ctx context.Context, targets []Target) (Receipt, error) {
	ctx, cancel := context.WithTimeout(ctx, purgeWait)
	defer cancel()
	links := m.others()
	last, err := m.purgeHere(links, targets)
	receipt := awaitPeers(ctx, links, last)
	m.announce(last)
	m.awaitLeases(ctx, receipt.Confirmed)
	m.counts.purged(len(targets), len(receipt.Queued) > 0, err)
	for _, edge := range m.unlisted() {
		receipt.Unlisted = append(receipt.Unlisted, edge.Address)
	}
	return receipt, err
}

// purgeHere numbers targets before it removes them. That order closes the race with the shield.
// A download that begins before the removal is voided by it. One that begins after it tells
// the shield the number, and a shield that lacks that purge declines.
func (m *Member) purgeHere(links []*link, targets []Target) (last purgequeue.Seq, err error) {
	last, removed := m.enqueue(links, targets)
	err = m.cache.Purge(targets...)
	removed()
	err = errors.Join(err, m.queue.Sync(last))
	m.logUnsynced(err)
	return last, err
}

func (m *Member) logUnsynced(err error) {
	if err != nil {
		m.config.Log.Error("a purge could not be synced to disk", zap.Error(err))
	}
}

// enqueue keeps this edge's copies from its peers until removed is called.
func (m *Member) enqueue(links []*link, targets []Target) (last purgequeue.Seq, removed func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	peers := make([]string, len(links))
	for i, l := range links {
		peers[i] = string(l.peer)
		if m.queue.Len(peers[i]) == 0 {
			l.waitingSince.Store(new(time.Now()))
		}
	}
	first := m.queue.Last() + 1
	m.purging = append(m.purging, first)
	last, overflowed := m.queue.Add(peers, targets)
	for _, l := range links {
		if slices.Contains(overflowed, string(l.peer)) {
			l.overflows.Add(1)
			m.config.Log.Warn("a peer's queue was full and has been dropped, so it will confirm its copies with the origin",
				zap.String("peer", string(l.peer)))
		}
		l.nudge()
	}
	return last, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		i := slices.Index(m.purging, first)
		m.purging = slices.Delete(m.purging, i, i+1)
	}
}

func awaitPeers(ctx context.Context, links []*link, last purgequeue.Seq) (receipt Receipt) {
	ctx, cancel := context.WithTimeout(ctx, confirmWait)
	defer cancel()
	for _, l := range links {
		if !l.await(ctx, last) {
			receipt.Queued = append(receipt.Queued, l.peer)
		} else if !l.now().self {
			receipt.Confirmed = append(receipt.Confirmed, l.peer)
		}
	}
	slices.Sort(receipt.Queued)
	slices.Sort(receipt.Confirmed)
	return receipt
}
