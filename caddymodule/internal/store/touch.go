package store

import (
	"os"
	"time"
)

// A file's modification time is all that a restart knows of its use. The seconds are the last
// request, and this fraction says that the object is proven.
const provenMark = 500 * time.Millisecond

func isMarked(modified time.Time) bool { return time.Duration(modified.Nanosecond()) == provenMark }

// touch writes an entry's use into its file's time. A failure only misorders evictions after a restart.
func (s *Store) touch(n id) {
	s.mu.Lock()
	e := s.index.get(n)
	if e == nil {
		s.mu.Unlock()
		return
	}
	e.touched, e.marked = e.used, e.proven()
	modified := time.Unix(int64(e.used), 0)
	if e.marked {
		modified = modified.Add(provenMark)
	}
	s.mu.Unlock()
	defer s.beginIO(n).end()
	_ = os.Chtimes(s.path(n), modified, modified)
}

// restoreMark follows a write, which has given the file a time of its own.
func (o *Object) restoreMark() {
	s := o.store
	s.mu.Lock()
	proven := !o.Removed() && s.index.get(o.id).proven()
	s.mu.Unlock()
	if proven {
		s.touch(o.id)
	}
}
