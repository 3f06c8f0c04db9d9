package peers

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"
)

type counts struct {
	confirmed, queued, failed, received, wrongSecrets, peerWrongSecrets atomic.Int64
}

func (c *counts) purged(n int, queued bool, err error) {
	switch {
	case err != nil:
		c.failed.Add(int64(n))
	case queued:
		c.queued.Add(int64(n))
	default:
		c.confirmed.Add(int64(n))
	}
}

type replicaCounts struct{ done, failed, dropped atomic.Int64 }

// Stats describes an edge since the process first used it.
type Stats struct {
	ID string

	// The purges asked of this edge, by their answer.
	Confirmed, Queued, Failed int64

	Received                       int64 // purges from peers
	WrongSecrets, PeerWrongSecrets int64 // of strangers, and of other edges
	Peers                          []PeerStats
	Unlisted                       []Unlisted
}

// PeerStats describes one peer.
type PeerStats struct {
	Peer             Address
	Self, Shield, Up bool
	ID               string // from its last reply
	Error            string // why the last contact failed
	WrongSecret      bool   // that was because it refused the secret
	Queued           int
	QueuedFor        time.Duration // without one being confirmed
	Overflows        int64         // times that its queue overflowed

	Replicated, ReplicasFailed, ReplicasDropped int64
}

// Stats returns the current figures.
func (c *Cluster) Stats() Stats {
	stats := Stats{
		Confirmed: c.counts.confirmed.Load(), Queued: c.counts.queued.Load(), Failed: c.counts.failed.Load(),
		Received: c.counts.received.Load(), WrongSecrets: c.counts.wrongSecrets.Load(), PeerWrongSecrets: c.counts.peerWrongSecrets.Load(),
		ID: c.id, Unlisted: c.unlisted(),
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.links {
		if l.members == 0 {
			continue
		}
		state := l.now()
		p := PeerStats{
			Peer: l.peer, Self: state.self, Shield: l.shieldOf > 0, Up: state.contacted && state.err == nil,
			ID: l.lastID(), WrongSecret: refusesSecret(state.err),
			Queued: c.queue.Len(string(l.peer)), Overflows: l.overflows.Load(),
			Replicated: l.replicas.done.Load(), ReplicasFailed: l.replicas.failed.Load(), ReplicasDropped: l.replicas.dropped.Load(),
		}
		if state.err != nil {
			p.Error = state.err.Error()
		}
		if p.Queued > 0 {
			p.QueuedFor = time.Since(*l.waitingSince.Load())
		}
		stats.Peers = append(stats.Peers, p)
	}
	slices.SortFunc(stats.Peers, func(a, b PeerStats) int { return cmp.Compare(a.Peer, b.Peer) })
	return stats
}
