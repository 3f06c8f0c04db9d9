package store

import (
	"os"
	"time"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// Disk use is estimated from above, in the blocks of common file systems.
const (
	blockSize      = 4096
	nameOverhead   = 96 // a file's entry in its folder
	folderOverhead = (shardCount + 4) * blockSize
)

// purgeRoom is left free whatever min_free says, since a purge must be written down.
const purgeRoom = 1 << 20

// footprint is the disk that o takes with so many parts. Parts do not start on
// block boundaries, so each may touch one block more.
func (o *Object) footprint(parts int) int64 {
	n, size := int64(parts), o.Meta().Size
	if size == httpcache.UnknownSize {
		return roundUp(o.bodyAt+n*(PartSize+sumLen), blockSize) + nameOverhead
	}
	table := int64(partCount(size)) * sumLen
	sparse := roundUp(o.bodyAt, blockSize) + n*(PartSize+blockSize) + roundUp(table, blockSize) + blockSize
	return min(sparse, roundUp(o.bodyAt+size+table, blockSize)) + nameOverhead
}

// Fits reports whether an object of this size could be stored if all others made way.
func (s *Store) Fits(size int64) bool {
	s.mu.Lock()
	room, minFree, used := s.limits.MaxSize, max(s.limits.MinFree, purgeRoom), s.used
	s.mu.Unlock()
	// Reserving in steps would empty the cache before it found the disk too small.
	if size > reserveKnown*PartSize {
		if free, known := freeSpace(s.dir); known {
			room = min(room, used+free-minFree)
		}
	}
	return size <= min(MaxObject, room-folderOverhead-2*blockSize)
}

// hold changes the number of parts that o is charged for. The writer expects to add rest
// bytes in all.
func (o *Object) hold(parts int, rest int64) error {
	o.growing.Lock()
	defer o.growing.Unlock()
	s := o.store
	growth := o.chargeWith(parts) - o.charge // which only changes under growing
	if parts < 0 {
		growth = min(0, growth)
	}
	var probation int64
	if growth <= 0 {
		s.refund(-growth)
	} else {
		probation = o.probationFor(max(growth, rest))
		if err := s.reserve(o, growth, probation); err != nil {
			return err
		}
	}
	o.held += parts
	s.mu.Lock()
	defer s.mu.Unlock()
	shard := s.liveShard(o.id)
	shard.Lock()
	defer shard.Unlock()
	o.charge += growth
	s.pinned.Add(growth)
	if probation > 0 {
		s.index.arriving -= growth
	}
	if !o.removed.Load() {
		s.index.resize(o.id, o.charge)
	}
	return nil
}

// chargeWith is the charge with so many more parts.
func (o *Object) chargeWith(parts int) int64 {
	charge := o.footprint(o.held+parts) + o.excess
	if size := o.Meta().Size; size != httpcache.UnknownSize {
		return min(charge, o.footprint(partCount(size)))
	}
	return charge
}

// reserve charges n bytes for o, having evicted whatever stands in their way. It evicts
// nothing for a reservation that cannot succeed. If o is on probation, that is the space which
// it needs in all, and the n bytes are arriving until the caller says otherwise.
func (s *Store) reserve(o *Object, n, probation int64) error {
	if s.isAhead(o) {
		return s.reserveSpare(n, probation)
	}
	owed := s.mustFree(n)
	for {
		s.mu.Lock()
		excess, outgrows := max(s.used+n-s.limits.MaxSize, owed), s.outgrowsProbation(probation)
		if excess <= 0 && !outgrows {
			s.used += n
			s.index.arriving += min(n, probation)
			s.mu.Unlock()
			return nil
		}
		hopeless := excess > s.used-s.pinned.Load()-folderOverhead
		s.mu.Unlock()
		if hopeless {
			return ErrNoSpace
		}
		if outgrows {
			return s.refuse(o)
		}
		freed, ok := s.evictOne(probation)
		switch {
		case ok:
			owed -= freed
		case probation > 0:
			return s.refuse(o)
		default:
			return ErrNoSpace
		}
	}
}

// mustFree returns the bytes to evict before writing n, whatever max_size allows.
func (s *Store) mustFree(n int64) int64 {
	<-s.writable
	if !isClosed(s.scanned) {
		return n // the total is not known yet, so it must not grow
	}
	s.mu.Lock()
	minFree := max(s.limits.MinFree, purgeRoom)
	s.mu.Unlock()
	if free, known := freeSpace(s.dir); known {
		return minFree + s.promised.Load()*PartSize + n - free
	}
	return 0
}

func (s *Store) refund(n int64) {
	s.mu.Lock()
	s.used -= n
	s.mu.Unlock()
}

// trim evicts until the limits hold, after they or the disk have changed.
func (s *Store) trim() {
	for owed := s.mustFree(0); !isClosed(s.stop); {
		s.mu.Lock()
		over := s.used > s.limits.MaxSize
		s.mu.Unlock()
		if !over && owed <= 0 {
			return
		}
		freed, ok := s.evictOne(0)
		if !ok {
			return
		}
		owed -= freed
	}
}

// evictOne reports false when there is no point in trying again.
func (s *Store) evictOne(probation int64) (freed int64, ok bool) {
	s.mu.Lock()
	var n id
	// On a read-only disk, each attempt would only hide one more good object.
	if !s.closed.Load() && time.Since(s.evictionFailed) > tidyEvery {
		n, ok = s.index.victim(s.inUse, probation)
	}
	s.mu.Unlock()
	if !ok {
		return 0, false
	}
	return s.evict(n, func(*entry) bool { return true })
}

// evict unlinks n if it is still unused and due.
func (s *Store) evict(n id, due func(*entry) bool) (freed int64, ok bool) {
	defer s.lockName(n).Unlock()
	s.mu.Lock()
	if e := s.index.get(n); e != nil && !s.inUse(n) && due(e) {
		freed = e.size
		s.evictions++
	}
	s.mu.Unlock()
	if freed == 0 {
		return 0, true
	}
	unlinked := s.unlink(n)
	if unlinked {
		return freed, true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.evictionFailed = time.Now()
	return 0, false
}

// unlink takes n out of the index and the folder. Its name must be locked. A file
// that will not go stays hidden and charged, and the janitor tries again.
func (s *Store) unlink(n id) (ok bool) {
	size, refund, listed := s.unlist(n)
	if !listed {
		return true
	}
	err := os.Remove(s.path(n))
	ok = err == nil || isAbsent(err)
	if !ok {
		s.log.Load().Error("cannot delete a cache file", zap.Error(err))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used -= refund
	if !ok {
		s.stuck[n] = size
		s.used += size
	}
	return ok
}

// unlist hides n. An object in use is refunded by its last Release instead.
func (s *Store) unlist(n id) (size, refund int64, listed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed.Load() {
		return 0, 0, false
	}
	if size, stuck := s.stuck[n]; stuck {
		delete(s.stuck, n)
		return size, size, true
	}
	e := s.index.get(n)
	if e == nil {
		return 0, 0, false
	}
	size = e.size
	s.index.remove(n)
	inUse := s.unlistLive(n)
	if inUse {
		return size, 0, true
	}
	return size, size, true
}
