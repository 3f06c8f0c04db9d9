package store

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// Epoch orders objects and purges. Each purge begins a new one, and voids what it
// matches from earlier ones. So a purge needs no index: it takes effect by being
// recorded, and the janitor deletes the files afterwards.
type Epoch int64

// purgeMemory is how long a purge is remembered after its files have gone, to stop
// replies that an origin was already preparing.
const purgeMemory = 10 * time.Minute

// Target is what a purge removes: a path with all its queries and variants, or
// every path that starts with Path.
type Target struct {
	Namespace, Path string
	Prefix          bool
}

type purge struct {
	Target
	epoch Epoch
}

// purges answers whether an object is void. It is under the store's lock. Changes to latest and
// prefixLens take mu as well, so that hits need only share that.
type purges struct {
	mu         sync.RWMutex
	latest     map[Target]Epoch
	prefixLens []int   // the distinct lengths of the prefixes in latest
	unswept    []purge // oldest first: those whose files may still exist
	unwritten  []purge // those not yet in the journal
	sampled    Epoch   // the newest prefix that a sweep has looked for
	forgotten  Epoch   // the newest one dropped from latest
}

func (p *purges) add(next purge) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest == nil {
		p.latest = map[Target]Epoch{}
	}
	p.latest[next.Target] = max(next.epoch, p.latest[next.Target])
	p.unswept = append(p.unswept, next)
	p.noteLength(next.Target)
}

func (p *purges) noteLength(target Target) {
	if target.Prefix && !slices.Contains(p.prefixLens, len(target.Path)) {
		p.prefixLens = append(p.prefixLens, len(target.Path))
	}
}

func (p *purges) cover(key Key, since Epoch) bool {
	if p.latest[Target{key.Namespace, key.Path, false}] > since {
		return true
	}
	return slices.ContainsFunc(p.prefixLens, func(n int) bool {
		return n <= len(key.Path) && p.latest[Target{key.Namespace, key.Path[:n], true}] > since
	})
}

// mayCover is cover for something that no sweep could have found.
func (p *purges) mayCover(key Key, since Epoch) bool {
	return since < p.forgotten || p.cover(key, since)
}

// forget drops the swept purges from before an epoch.
func (p *purges) forget(before Epoch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	unswept := map[Target]bool{}
	for _, each := range p.unswept {
		unswept[each.Target] = true
	}
	p.prefixLens = nil
	for target, epoch := range p.latest {
		if epoch < before && !unswept[target] {
			p.forgotten = max(p.forgotten, epoch)
			delete(p.latest, target)
		} else {
			p.noteLength(target)
		}
	}
	if len(p.latest) == 0 {
		p.latest = nil // a map never shrinks
	}
}

// Epoch returns the current epoch. Take it before asking an origin.
func (s *Store) Epoch() Epoch { return Epoch(s.epoch.Load()) }

// MayBePurged reports whether what was learnt about key in an epoch may be void.
func (s *Store) MayBePurged(key Key, since Epoch) bool {
	if since == s.Epoch() {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.purges.mayCover(key, since)
}

// Purged reports whether the object has been purged. It is cheap.
func (o *Object) Purged() bool {
	now := o.store.epoch.Load()
	if o.cleared.Load() == now {
		return false
	}
	if meta := o.Meta(); o.store.KnownPurged(meta.Key, meta.Epoch) {
		return true
	}
	o.cleared.Store(now)
	return false
}

// KnownPurged is MayBePurged for a transfer that asks again and again. It is never true
// because of another key's purge, but only knows the last purgeMemory.
func (s *Store) KnownPurged(key Key, since Epoch) bool {
	s.purges.mu.RLock()
	defer s.purges.mu.RUnlock()
	return s.purges.cover(key, since)
}

// Purge hides the target at once, and returns when that is synced to disk. After
// an error the target stays hidden, but might return with a restart. Concurrent
// calls share one sync.
func (s *Store) Purge(targets ...Target) error {
	s.mu.Lock()
	epoch := max(s.Epoch()+1, Epoch(time.Now().UnixNano()))
	for _, target := range targets {
		s.purges.add(purge{target, epoch})
		s.purges.unwritten = append(s.purges.unwritten, purge{target, epoch})
	}
	s.epoch.Store(int64(epoch))
	s.mu.Unlock()

	for _, target := range targets {
		_, _ = s.sweepFile(Key{Namespace: target.Namespace, Key: httpcache.Key{Path: target.Path}}.id()) // the janitor tries again
	}
	err := s.commitPurges(epoch)
	s.wakeJanitor()
	if err != nil {
		return fmt.Errorf("recording the purge: %w", err)
	}
	return nil
}
