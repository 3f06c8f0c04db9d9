package cache

import (
	"github.com/geoedge/geoedge/caddymodule/internal/fill"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// find looks in the store on the request's behalf.
func (q *request) find(key store.Key) *store.Object {
	if q.beginsVisit() {
		return q.cache.Namespace.store.Get(key, q.now)
	}
	return q.cache.Namespace.store.Glance(key, q.now)
}

// wantsOnlyHeaders reports a HEAD, which reaches a shield as a request for the first part.
func (q *request) wantsOnlyHeaders() bool {
	return q.head || q.opts.AsShield && len(q.ranges) == 1 && q.ranges[0] == fill.FirstPart
}

// beginsVisit tells a viewer's arrival from the other requests that one viewer causes: a HEAD, a
// player's probe and its later ranges, and the peers' warming, which reaches a shield as a recheck.
func (q *request) beginsVisit() bool {
	if q.wantsOnlyHeaders() || q.warm || q.fetcher.Request.Recheck {
		return false
	}
	if len(q.ranges) == 0 {
		return true
	}
	const probeLen = 2 // Safari asks for bytes 0-1 first
	first := q.ranges[0]
	return first.IsSuffix || first.Start == 0 && first.End > probeLen
}
