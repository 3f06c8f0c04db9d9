package store

import (
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// Get returns the object at key for a visit made now, or nil. It may be
// incomplete. The caller must Release it.
func (s *Store) Get(key Key, now time.Time) *Object {
	return s.get(key, request{at: unixTime(now), visit: true})
}

// Glance is Get for a request that begins no visit, such as a HEAD. It keeps the
// object from going inactive, but does not take it out of probation.
func (s *Store) Glance(key Key, now time.Time) *Object {
	return s.get(key, request{at: unixTime(now)})
}

func (s *Store) get(key Key, r request) *Object {
	o, todo := s.openKey(key, r)
	if o == nil {
		s.noteMiss(key, r.visit)
		return nil
	}
	switch todo {
	case choreDrop:
		o.Remove()
		o.Release()
		s.noteMiss(key, r.visit)
		return nil
	case choreTouch:
		s.touch(o.id)
	case chorePromote:
		o.promote()
	case noChore:
	}
	return o
}

// Peek is Get without counting as a request.
func (s *Store) Peek(key Key) *Object {
	o, _ := s.openKey(key, noRequest)
	return o
}

// openKey passes over an object that only has the key's hash.
func (s *Store) openKey(key Key, r request) (*Object, chore) {
	o, todo := s.open(key.id(), r)
	if o != nil && o.Meta().Key != key {
		o.Release()
		return nil, noChore
	}
	return o, todo
}

// Variants returns the objects of a path, with any query. Until the index is
// complete some may be missing. The caller must Release each.
func (s *Store) Variants(namespace, path string) []*Object {
	plain := Key{Namespace: namespace, Key: httpcache.Key{Path: path}}.id()
	ids := s.list(func(e *entry) bool { return e.id.path == plain.path && e.id != plain })
	var found []*Object
	for _, n := range append([]id{plain}, ids...) {
		o, _ := s.open(n, noRequest)
		if o != nil {
			found = append(found, o)
		}
	}
	return found
}

type chore uint8

const (
	noChore chore = iota
	choreDrop
	choreTouch
	chorePromote
)

// request is what the index counts.
type request struct {
	at    uint32 // Unix time
	visit bool
}

// noRequest is for a look that counts for nothing.
var noRequest request

// recordUse counts a request, and says what it must do outside the lock.
func (s *Store) recordUse(e *entry, r request, alone bool) chore {
	if alone && s.inactive(e, r.at) {
		return choreDrop
	}
	e.used = r.at
	if r.visit || e.proven() {
		s.index.recordVisit(e)
	}
	if e.marked != e.proven() || elapsed(e.touched, r.at) > min(time.Hour, s.limits.Inactive/8) {
		e.touched, e.marked = r.at, e.proven()
		return choreTouch
	}
	return noChore
}

func (s *Store) recordLiveUse(o *Object, r request) chore {
	switch {
	case r == noRequest:
		return noChore
	case o.InMemory() && o.counted.Load() == r.at:
		// It is popular, and was counted within this second: not worth a wait.
		locked := s.mu.TryLock()
		if !locked {
			return noChore
		}
	default:
		s.mu.Lock()
	}
	defer s.mu.Unlock()
	if o.removed.Load() {
		return noChore
	}
	e := s.index.get(o.id)
	o.counted.Store(r.at)
	o.heat = min(o.heat+1, maxUses)
	todo := s.recordUse(e, r, o.refs.Load() == 1)
	if todo == noChore && !o.InMemory() {
		return s.askForMemory(e)
	}
	return todo
}

func (s *Store) inactive(e *entry, now uint32) bool { return elapsed(e.used, now) > s.limits.Inactive }

func elapsed(then, now uint32) time.Duration {
	return time.Duration(int64(now)-int64(then)) * time.Second
}

// open returns the object named n unless it is purged.
func (s *Store) open(n id, r request) (o *Object, todo chore) {
	o = s.retainLive(n)
	if o != nil {
		todo = s.recordLiveUse(o, r)
	} else {
		o, todo = s.load(n, r)
	}
	if o != nil && o.Purged() {
		o.Remove()
		o.Release()
		return nil, noChore
	}
	return o, todo
}

// load opens a file, which the scan need not have reached.
func (s *Store) load(n id, r request) (*Object, chore) {
	defer s.lockName(n).Unlock()
	live := s.retainLive(n)
	if live != nil {
		return live, s.recordLiveUse(live, r)
	}
	defer s.beginIO(n).end()
	if s.closed.Load() {
		return nil, noChore
	}
	if !isClosed(s.scanned) {
		s.adopt(n)
	}
	e, todo := s.useEntry(n, r)
	if e.id != n {
		return nil, noChore
	}
	o, err := s.readObject(n)
	if err != nil {
		s.discard(n, err)
		return nil, noChore
	}
	o.charge, o.excess, o.heat = e.size, max(0, e.size-o.footprint(o.held)), 1
	s.enliven(o)
	return o, todo
}

// useEntry counts a request for an object that is not live, and returns its entry, if it has one.
func (s *Store) useEntry(n id, r request) (entry, chore) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.index.get(n)
	if e == nil {
		return entry{}, noChore
	}
	if r == noRequest {
		return *e, noChore
	}
	todo := s.recordUse(e, r, true)
	if todo == noChore {
		todo = s.askForMemory(e)
	}
	return *e, todo
}
