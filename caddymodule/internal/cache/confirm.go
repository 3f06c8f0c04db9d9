package cache

import (
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// confirmRetry is the pause after a confirmation that changed nothing, as when the origin failed.
const confirmRetry = time.Minute

// confirmIfDue has the origin asked about a fresh copy, which may have been deleted with no
// purge. Nobody waits for the answer.
func (q *request) confirmIfDue(at place, object *store.Object) {
	meta, ns := object.Meta(), q.cache.Namespace
	if !q.cache.config.DueForConfirming(copyOf(meta), q.now) {
		return
	}
	attempt := at.key
	attempt.Variant += "\nconfirming"
	if _, tried := ns.recall(attempt); tried {
		return
	}
	ns.remember(attempt, negativeEntry{epoch: q.epoch}, confirmRetry)
	background := *q
	background.fetcher.forPeer = false
	// A shield that has asked lately need not ask again for each edge.
	background.fetcher.distrustBefore(q.now.Add(-q.now.Sub(meta.Freshness.Checked) / 2))
	f, _ := background.join(at, object)
	f.leave()
}
