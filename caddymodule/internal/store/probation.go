package store

import "fmt"

// ErrUnproven refuses room to an object that has been asked for once, and would displace
// popular ones. It is stored if it is asked for again.
var ErrUnproven = fmt.Errorf("%w beside the popular objects", ErrNoSpace)

// minRemembered is how many refusals and glances even a small cache remembers.
const minRemembered = 4096

// unstoredID leaves out the variant, whose generation is not kept when nothing is stored.
func unstoredID(key Key) id {
	key.Variant = ""
	return key.id()
}

// TurnedAway reports whether key was refused with ErrUnproven, and has not been tried since.
func (s *Store) TurnedAway(key Key) bool {
	n := unstoredID(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refusals.has(n)
}

// noteMiss remembers whether the object, should it now be stored, will have had a visit.
func (s *Store) noteMiss(key Key, visit bool) {
	n := unstoredID(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	if visit {
		s.glances.forget(n)
	} else {
		s.glances.add(n, minRemembered)
	}
}

// newEntry says where a new object starts.
func (s *Store) newEntry(o *Object) entry {
	unstored := unstoredID(o.Meta().Key)
	s.mu.Lock()
	defer s.mu.Unlock()
	e := entry{id: o.id, queue: s.index.queueFor(o.id)}
	if old := s.index.get(o.id); old != nil {
		e.queue, e.uses, e.unvisited = old.queue, old.uses, old.unvisited // a new version is as popular as the old
	} else if o.Meta().Ahead || s.glances.has(unstored) {
		e.queue, e.unvisited = smallQueue, true
	}
	if s.refusals.has(unstored) && !o.Meta().Ahead {
		s.refusals.forget(unstored)
		e.queue, e.unvisited = mainQueue, false
	}
	return e
}

// probationFor returns the probation space that o needs in order to grow by some bytes,
// which is none once it has been asked for again.
func (o *Object) probationFor(bytes int64) int64 {
	o.store.mu.Lock()
	defer o.store.mu.Unlock()
	switch {
	case o.removed.Load():
		return o.charge + bytes // the index no longer counts what it has
	case o.store.index.get(o.id).proven():
		return 0
	}
	return bytes
}

// outgrowsProbation reports whether an object would not fit if all others on probation made
// way. The store must be locked.
func (s *Store) outgrowsProbation(bytes int64) bool {
	return s.index.proven > 0 && bytes > max(s.limits.MaxSize/smallShare, s.limits.MaxSize-s.index.proven)
}

// refuse returns why an object on probation gets no room.
func (s *Store) refuse(o *Object) error {
	n := unstoredID(o.Meta().Key)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index.proven == 0 {
		return ErrNoSpace
	}
	s.refusals.add(n, max(minRemembered, len(s.index.slots)))
	return ErrUnproven
}
