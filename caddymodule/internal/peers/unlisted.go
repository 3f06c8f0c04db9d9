package peers

import (
	"cmp"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"

	"go.uber.org/zap"
)

const (
	maxCallers   = 64
	callerMemory = 5 * contactInterval
)

// Unlisted is an edge that says hello with the right secret, but that none of this edge's
// peers leads to. This edge's purges do not reach it.
type Unlisted struct {
	ID      string
	Address string // the IP address that it calls from
}

// caller is an edge that has said hello, and is not known as a peer.
type caller struct {
	address     string
	first, last time.Time
	unlisted    bool
}

func (m *Member) noteHello(r *http.Request) {
	id := senderID(r)
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	if id != "" && m.noteCaller(id, address, time.Now()) {
		m.config.Log.Warn("an edge says hello, but is not among peers, so each purge has it confirm all its copies with the origin",
			zap.String("address", address), zap.String("id", id))
	}
}

// noteCaller reports whether the caller has just proved to be unlisted. A peer that restarts
// has a new ID, so that takes a later contact with each peer.
func (c *Cluster) noteCaller(id, address string, now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.callers, func(_ string, old caller) bool { return now.Sub(old.last) > callerMemory })
	known, seen := c.callers[id]
	if c.lists(id, address) || !seen && len(c.callers) >= maxCallers {
		delete(c.callers, id)
		return false
	}
	next := caller{address: address, first: cmp.Or(known.first, now), last: now, unlisted: true}
	for _, l := range c.links {
		if l.members > 0 && !l.now().began.After(next.first) {
			next.unlisted = known.unlisted
		}
	}
	c.callers[id] = next
	return next.unlisted && !known.unlisted
}

// lists needs c.mu. A peer that cannot be reached tells no ID, so its address must do.
func (c *Cluster) lists(id, address string) bool {
	for _, l := range c.links {
		if _, host, _ := l.peer.parts(); l.members > 0 && (l.lastID() == id || l.now().err != nil && host == address) {
			return true
		}
	}
	return false
}

func (c *Cluster) unlisted() (edges []Unlisted) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(c.callers)) {
		if known := c.callers[id]; known.unlisted && time.Since(known.last) <= callerMemory && !c.lists(id, known.address) {
			edges = append(edges, Unlisted{id, known.address})
		}
	}
	return edges
}
