package store

import "time"

// How long since its last request an object keeps its place against those that are fetched ahead.
const (
	spareAfterOneVisit = time.Hour
	spareAfterSeveral  = 24 * time.Hour
)

// maxSpareSearch bounds the look into the main queue, whose idlest objects are near its start.
const maxSpareSearch = 1000

// isAhead reports whether o was fetched ahead, and still has had no visit.
func (s *Store) isAhead(o *Object) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.index.get(o.id)
	return o.Meta().Ahead && (e == nil || e.unvisited)
}

// reserveSpare is reserve for an object that is fetched ahead. It evicts nothing that viewers use.
func (s *Store) reserveSpare(n, probation int64) error {
	for owed := s.mustFree(n); ; {
		s.mu.Lock()
		if max(s.used+n-s.limits.MaxSize, owed) <= 0 {
			s.used += n
			s.index.arriving += min(n, probation)
			s.mu.Unlock()
			return nil
		}
		victim, ok := s.oldestSpare()
		s.mu.Unlock()
		if !ok {
			return ErrNoSpace
		}
		freed, ok := s.evict(victim, isSpare)
		if !ok {
			return ErrNoSpace
		}
		owed -= freed
	}
}

func (s *Store) oldestSpare() (id, bool) {
	if s.closed.Load() || time.Since(s.evictionFailed) <= tidyEvery {
		return id{}, false
	}
	for queue, left := range [...]int{smallQueue: len(s.index.slots), mainQueue: maxSpareSearch} {
		for at := s.index.at(slot(queue)).next; at != slot(queue) && left > 0; at, left = s.index.at(at).next, left-1 {
			if e := s.index.at(at); isSpare(e) && !s.inUse(e.id) {
				return e.id, true
			}
		}
	}
	return id{}, false
}

func isSpare(e *entry) bool {
	idle := elapsed(e.used, unixTime(time.Now()))
	if e.proven() {
		return idle >= spareAfterSeveral
	}
	return e.unvisited || idle >= spareAfterOneVisit
}
