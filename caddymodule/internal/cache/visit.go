package cache

import "github.com/geoedge/geoedge/caddymodule/internal/store"

// find looks in the store on the request's behalf.
func (q *request) find(key store.Key) *store.Object {
	if q.beginsVisit() {
		return q.cache.Namespace.store.Get(key, q.now)
	}
	return q.cache.Namespace.store.Glance(key, q.now)
}

// beginsVisit tells a viewer's arrival from the other requests that one viewer causes: a HEAD, a
// player's probe and its later ranges, and the peers' warming, which reaches a shield as a recheck.
func (q *request) beginsVisit() bool {
	if q.head || q.warm || q.fetcher.Request.Recheck {
		return false
	}
	if len(q.ranges) == 0 {
		return true
	}
	const probeLen = 2 // Safari asks for bytes 0-1 first
	first := q.ranges[0]
	return first.IsSuffix || first.Start == 0 && first.End > probeLen
}
