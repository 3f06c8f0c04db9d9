package cache

import (
	"hash/maphash"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// MaxNegativeEntries limits those of a namespace. Past it, the older half is forgotten.
const MaxNegativeEntries = 100_000

// negativeEntry is something learnt about a key that has no object. Keys and variants are
// kept as seeded hashes, so an entry's size does not depend on the request.
type negativeEntry struct {
	checked, expires int64 // Unix nanoseconds
	epoch            store.Epoch
	sent             uint64 // if not zero, it holds only for requests that send the same
	tooLarge         bool   // not missing: it came with no length, and turned out not to fit
}

type negatives struct{ young, old map[uint64]negativeEntry }

var negativeSeed = maphash.MakeSeed()

func (ns *Namespace) remember(key store.Key, n negativeEntry, ttl time.Duration) {
	if ttl <= 0 {
		return
	}
	n.expires = time.Now().Add(ttl).UnixNano()
	ns.mu.Lock()
	defer ns.mu.Unlock()
	if ns.negatives.young == nil || len(ns.negatives.young) >= MaxNegativeEntries/2 {
		ns.negatives.old, ns.negatives.young = ns.negatives.young, map[uint64]negativeEntry{}
	}
	ns.negatives.young[maphash.Comparable(negativeSeed, key)] = n
}

func (ns *Namespace) rememberTooLarge(key store.Key, epoch store.Epoch) {
	ns.remember(key, negativeEntry{tooLarge: true, epoch: epoch}, 10*time.Minute)
}

func (ns *Namespace) recall(key store.Key) (negativeEntry, bool) {
	hash := maphash.Comparable(negativeSeed, key)
	ns.mu.Lock()
	n, ok := ns.negatives.young[hash]
	if !ok {
		n, ok = ns.negatives.old[hash]
	}
	ns.mu.Unlock()
	return n, ok && time.Now().UnixNano() < n.expires && !ns.store.MayBePurged(key, n.epoch)
}

func hashSent(sent httpcache.Fields) uint64 {
	var h maphash.Hash
	h.SetSeed(negativeSeed)
	for _, field := range sent {
		maphash.WriteComparable(&h, field)
	}
	return h.Sum64() | 1
}
