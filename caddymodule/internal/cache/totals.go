package cache

import (
	"net/http"
	"sync/atomic"

	"github.com/geoedge/geoedge/internal/report"
)

// outcomes is what the statuses of a namespace's responses show.
type outcomes struct {
	found    atomic.Bool
	notFound atomic.Int64
	hits     atomic.Int64 // of viewers, less remembered errors such as 404
}

// Totals returns a namespace's counts since the process first used it. It takes no lock.
func (ns *Namespace) Totals() report.Counts {
	totals := report.Counts{
		Hits: ns.outcomes.hits.Load(), Errors: ns.serverErrors.Load(),
		PeerBytes: ns.servedPeers.bytes.Load(), OriginBytes: ns.traffic.Origins.Bytes.Load(),
	}
	for status := range statusCount {
		totals.Requests += ns.served[status].requests.Load()
		totals.ViewerBytes += ns.served[status].bytes.Load()
	}
	return totals
}

// Found reports whether any request has got an object since the process first used the namespace,
// and how many have got 404.
func (ns *Namespace) Found() (found bool, notFound int64) {
	return ns.outcomes.found.Load(), ns.outcomes.notFound.Load()
}

// countResponse returns where to count the body. What a shield gives to other edges stays out of
// the viewers' figures.
func (q *request) countResponse(status Status, code int) *servedCounters {
	ns := q.cache.Namespace
	switch {
	case code == http.StatusNotFound:
		ns.outcomes.notFound.Add(1)
	case code/100 == 2 && !ns.outcomes.found.Load():
		ns.outcomes.found.Store(true)
	}
	if q.opts.AsShield {
		ns.servedPeers.requests.Add(1)
		return &ns.servedPeers
	}
	ns.served[status].requests.Add(1)
	if code < http.StatusBadRequest && (status == Hit || status == Updating) {
		ns.outcomes.hits.Add(1)
	}
	if code >= http.StatusInternalServerError {
		ns.serverErrors.Add(1)
	}
	return &ns.served[status]
}

// CountRefusal counts a viewer who got a 503 without reaching the cache.
func (ns *Namespace) CountRefusal() {
	ns.served[Bypass].requests.Add(1)
	ns.serverErrors.Add(1)
}
