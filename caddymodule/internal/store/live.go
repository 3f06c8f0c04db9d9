package store

import "sync"

// liveShard holds some of the objects that are in use or in memory, and not removed. Its lock
// comes last in the order. A hit from memory only ever shares it.
type liveShard struct {
	sync.RWMutex
	objects map[id]*Object
	_       [32]byte // a cache line each
}

func (s *Store) liveShard(n id) *liveShard { return &s.live[uint8(n.path^n.rest)] }

// liveObject does not begin a use.
func (s *Store) liveObject(n id) *Object {
	shard := s.liveShard(n)
	shard.RLock()
	defer shard.RUnlock()
	return shard.objects[n]
}

func (s *Store) inUse(n id) bool {
	o := s.liveObject(n)
	return o != nil && o.refs.Load() > 0
}

func (s *Store) retainLive(n id) *Object {
	shard := s.liveShard(n)
	shard.RLock()
	defer shard.RUnlock()
	o := shard.objects[n]
	if o == nil || s.closed.Load() {
		return nil
	}
	o.Retain()
	return o
}

// enliven lists an object and begins its first use. Its name must be locked.
func (s *Store) enliven(o *Object) {
	shard := s.liveShard(o.id)
	shard.Lock()
	defer shard.Unlock()
	if shard.objects == nil {
		shard.objects = map[id]*Object{}
	}
	shard.objects[o.id] = o
	o.Retain()
}

// Retain adds a user to an object that the caller is using.
func (o *Object) Retain() {
	first := o.refs.Add(1) == 1
	if first {
		o.store.pinned.Add(o.charge)
	}
}

func (o *Object) endUse() (last bool) {
	last = o.refs.Add(-1) == 0
	if last {
		o.store.pinned.Add(-o.charge)
	}
	return last
}

// Release ends one use, begun by Get, Create or Retain.
func (o *Object) Release() {
	s, shard := o.store, o.store.liveShard(o.id)
	released := o.releaseResident(shard)
	if released {
		return
	}
	shard.Lock()
	last := o.endUse()
	if !last {
		shard.Unlock()
		return
	}
	file, removed := o.file, o.removed.Load()
	o.file = nil
	if !removed && !o.InMemory() {
		delete(shard.objects, o.id)
	}
	shard.Unlock()
	if file != nil {
		_ = file.Close() // a write that was lost fails its checksum
	}
	if removed {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.memory.drop(o)
		s.used -= o.charge // only now are the blocks free
	}
}

// releaseResident is Release for an object whose last user has nothing to tidy up.
func (o *Object) releaseResident(shard *liveShard) bool {
	if !o.InMemory() {
		return false
	}
	shard.RLock()
	defer shard.RUnlock()
	if o.removed.Load() || o.file != nil {
		return false
	}
	o.endUse()
	return true
}

// unlistLive marks n's object as removed, and reports whether it is in use. The store must be locked.
func (s *Store) unlistLive(n id) (inUse bool) {
	shard := s.liveShard(n)
	shard.Lock()
	defer shard.Unlock()
	o := shard.objects[n]
	if o == nil {
		return false
	}
	delete(shard.objects, n)
	o.removed.Store(true)
	inUse = o.refs.Load() > 0
	if !inUse {
		s.memory.drop(o)
	}
	return inUse
}

// dropIfUnused takes an object out of memory. The store must be locked.
func (s *Store) dropIfUnused(o *Object) {
	shard := s.liveShard(o.id)
	shard.Lock()
	defer shard.Unlock()
	if o.refs.Load() > 0 {
		return
	}
	s.memory.drop(o)
	if !o.removed.Load() {
		delete(shard.objects, o.id)
	}
}
