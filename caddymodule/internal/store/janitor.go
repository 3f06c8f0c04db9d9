package store

import (
	"cmp"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"time"

	"go.uber.org/zap"
)

const (
	tidyEvery = 30 * time.Second
	tidyPause = 200 * time.Millisecond // lets a burst of purges share a sweep
	listStep  = 4096                   // entries looked at under one hold of the lock

	// writableAfter is how many files of a large folder are listed before writes stop waiting.
	writableAfter = 4096
)

// runJanitor rebuilds the index, and then keeps the folder within its limits.
func (s *Store) runJanitor() {
	running := s.scan()
	if running {
		close(s.scanned)
	}
	s.allowWrites()
	for running {
		s.tidy()
		s.mu.Lock()
		interval := min(tidyEvery, max(time.Second, s.limits.Inactive/2))
		s.mu.Unlock()
		running = s.pause(tidyPause, nil) && s.pause(interval, s.wake)
	}
}

// pause reports false if the store is closing.
func (s *Store) pause(d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-s.stop:
		return false
	case <-wake:
	case <-time.After(d):
	}
	return true
}

func (s *Store) wakeJanitor() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Store) tidy() {
	if s.scanErr != nil {
		s.scan()
	}
	s.retryStuck()
	if err := s.sweep(); err != nil && !errors.Is(err, ErrClosed) {
		s.log.Load().Error("purged objects are hidden, but not all deleted yet", zap.Error(err))
	}
	now := time.Now()
	inactive := func(e *entry) bool { return s.inactive(e, unixTime(now)) }
	for _, n := range s.list(inactive) {
		_, ok := s.evict(n, inactive)
		if !ok || isClosed(s.stop) {
			break
		}
	}
	s.trim()
	s.mu.Lock()
	s.purges.forget(Epoch(now.Add(-purgeMemory).UnixNano()))
	s.makeMemoryRoom(0)
	s.mu.Unlock()
}

// list returns the entries that match.
func (s *Store) list(match func(*entry) bool) []id {
	var found []id
	s.walk(func(_ slot, e *entry) {
		if match(e) {
			found = append(found, e.id)
		}
	})
	return found
}

// walk visits the entries under the lock, without holding up requests for long.
func (s *Store) walk(visit func(slot, *entry)) {
	for at, more := slot(0), true; more; {
		s.mu.Lock()
		for end := min(at+listStep, s.index.length); at < end; at++ {
			if e := s.index.at(at); e.size > 0 {
				visit(at, e)
			}
		}
		more = at < s.index.length
		s.mu.Unlock()
		runtime.Gosched() // or a request that was woken finds the lock taken again
	}
}

// sortByUse orders the main queue by time of last use, after a scan has filled it in the
// order of the folders. Requests go on meanwhile. A slot that changes hands only puts one
// object out of order.
func (s *Store) sortByUse() {
	type aged struct {
		slot slot
		used uint32
	}
	order := make([]aged, 0, s.Stats().Objects)
	s.walk(func(at slot, e *entry) { order = append(order, aged{at, e.used}) })
	slices.SortFunc(order, func(a, b aged) int { return cmp.Compare(a.used, b.used) })
	for step := range slices.Chunk(order, listStep) {
		s.mu.Lock()
		for _, a := range step {
			if e := s.index.at(a.slot); e.size > 0 && e.queue == mainQueue {
				s.index.requeue(a.slot, mainQueue)
			}
		}
		s.mu.Unlock()
		runtime.Gosched()
	}
}

// scan lists the files by name, size and time alone, opening none. It reports
// false if the store closed meanwhile.
func (s *Store) scan() bool {
	s.scanErr = nil
	for _, shard := range s.shards {
		if err := s.scanShard(shard); err != nil && !isAbsent(err) {
			s.log.Load().Error("cannot list part of the cache folder", zap.Error(err))
			s.scanErr = err
		}
	}
	s.sortByUse()
	return !isClosed(s.stop)
}

func (s *Store) scanShard(shard string) error {
	folder, err := os.Open(shard)
	if err != nil {
		return err
	}
	defer folder.Close()
	for !isClosed(s.stop) {
		names, err := folder.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		for _, name := range names {
			if n, ours := parseFileName(name); ours && s.shard(n) == shard {
				lock := s.lockName(n)
				s.adopt(n)
				lock.Unlock()
			}
		}
	}
	return nil
}

// adopt enters n's file in the index, if it has one. The name must be locked.
func (s *Store) adopt(n id) {
	info, err := os.Lstat(s.path(n))
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, stuck := s.stuck[n]; stuck || s.index.get(n) != nil || err != nil || !info.Mode().IsRegular() {
		return
	}
	used := unixTime(info.ModTime())
	e := entry{id: n, size: diskUsage(info) + nameOverhead, used: used, touched: used, queue: mainQueue}
	if isMarked(info.ModTime()) {
		e.uses, e.marked = 1, true // so eviction passes it over, and takes the others first
	}
	s.index.add(e)
	s.used += e.size
	if len(s.index.slots) >= writableAfter {
		s.allowWrites()
	}
}
