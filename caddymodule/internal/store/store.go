// Package store keeps objects in a folder: one file each, written in checksummed
// parts, within a size limit, and with the hottest in memory.
//
// Objects are never synced to disk. Whatever a crash leaves behind either passes
// its checksums or is a miss. Only purges are synced, in a journal.
package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

// Limits are the options of a folder.
type Limits struct {
	MaxSize  int64
	MinFree  int64
	Memory   int64
	Inactive time.Duration
}

// Reasons why an object is not stored.
var (
	ErrNoSpace = errors.New("no room in the cache")
	ErrPurged  = errors.New("the object was purged")
	ErrClosed  = errors.New("the cache is closed")
)

// ErrUnreadable is a failed read that says nothing against the file.
var ErrUnreadable = errors.New("the cache file cannot be read now")

// Store is an open cache folder.
//
// A file is created, opened and unlinked only under its name's lock, which keeps
// the folder and the index in step. The lock order is journal.mu or Object.growing,
// one name, mu, then a live shard; nothing is taken under Object.mu. No I/O happens under
// mu. A hit takes mu once, to count itself, and one from memory never waits for it.
type Store struct {
	dir     string
	shards  [shardCount]string
	lock    *os.File
	log     atomic.Pointer[zap.Logger]
	names   [256]sync.Mutex
	journal journal
	epoch   atomic.Int64 // written under mu
	closed  atomic.Bool  // written under mu
	live    [256]liveShard
	pinned  atomic.Int64 // the part of used that objects in use hold
	pending [256]pending
	probe   pending

	// promised counts parts that are reserved but not written, which the file system
	// still takes for free space.
	promised atomic.Int64

	mu        sync.Mutex
	limits    Limits
	index     *index
	refusals  ghosts // objects that got ErrUnproven
	glances   ghosts // objects whose last miss was no visit
	memory    memory
	purges    purges
	stuck     map[id]int64 // files that could not be unlinked, and their sizes
	used      int64        // every byte charged against MaxSize
	evictions int64
	damaged   int64

	evictionFailed time.Time // also under mu

	writable    chan struct{} // closed once the index is complete or has enough to evict from
	allowWrites func()        // closes it
	scanned     chan struct{} // closed once the index lists every file
	scanErr     error         // the janitor's own: why it may not, after all
	wake        chan struct{} // tells the janitor that there is work
	stop        chan struct{}
	background  sync.WaitGroup
}

const shardCount = 16

// Open locks a folder, creating it if need be, and returns at once; the index is
// rebuilt in the background. A folder that exists but cannot be written to is
// logged and served from.
func Open(dir string, limits Limits, log *zap.Logger) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("creating the cache folder: %w", err)
	}
	lock, err := lockFolder(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{
		dir: dir, lock: lock, limits: limits, used: folderOverhead,
		index: newIndex(), stuck: map[id]int64{},
		writable: make(chan struct{}), scanned: make(chan struct{}), wake: make(chan struct{}, 1), stop: make(chan struct{}),
	}
	s.allowWrites = sync.OnceFunc(func() { close(s.writable) })
	s.log.Store(log)
	for i := range s.shards {
		s.shards[i] = filepath.Join(dir, formatDir, fmt.Sprintf("%x", i))
	}
	if err := s.openJournal(); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	s.background.Go(s.runJanitor)
	return s, nil
}

// Configure replaces the limits and the logger.
func (s *Store) Configure(limits Limits, log *zap.Logger) {
	s.log.Store(log)
	s.mu.Lock()
	s.limits = limits
	s.makeMemoryRoom(0)
	s.mu.Unlock()
	s.wakeJanitor()
}

// Close unlocks the folder. Objects in use stay readable, but from now on no file
// is created or unlinked.
func (s *Store) Close() error {
	close(s.stop)
	s.background.Wait()
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	s.mu.Lock()
	s.closed.Store(true)
	s.mu.Unlock()
	s.awaitNames()
	return s.lock.Close()
}

// awaitNames waits for the creations and unlinks that are under way.
func (s *Store) awaitNames() {
	for i := range s.names {
		s.names[i].Lock()
		s.names[i].Unlock() //nolint:staticcheck // taking the lock is the wait
	}
}

// Stats describes a folder.
type Stats struct {
	Objects       int
	Bytes         int64 // charged against MaxBytes
	MaxBytes      int64
	BusyBytes     int64 // the part of Bytes that is being read or written
	MemoryObjects int
	MemoryBytes   int64
	Evictions     int64
	Damaged       int64 // files dropped for failing a check
	Indexed       bool  // false while Objects and Bytes are still being counted
}

// Stats returns the current figures.
func (s *Store) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Stats{
		Objects: len(s.index.slots), Bytes: s.used, MaxBytes: s.limits.MaxSize, BusyBytes: s.pinned.Load(),
		MemoryObjects: s.memory.ring.Len(), MemoryBytes: s.memory.bytes,
		Evictions: s.evictions, Damaged: s.damaged, Indexed: isClosed(s.scanned),
	}
}

// Indexed is closed once every file has been found.
func (s *Store) Indexed() <-chan struct{} { return s.scanned }

func (s *Store) shard(n id) string { return s.shards[n.path>>60] }

func (s *Store) path(n id) string { return s.shard(n) + "/" + n.fileName() }

func (s *Store) lockName(n id) *sync.Mutex {
	lock := &s.names[uint8(n.path^n.rest)]
	lock.Lock()
	return lock
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func unixTime(t time.Time) uint32 { return uint32(t.Unix()) }
