package store

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/durable"
)

// The index holds no paths, so only a file's header tells whether a prefix matches it. A sweep
// therefore reads headers in random order, and goes on only while that pays. A prefix that it
// gives up on stays in the journal, and its files go when they are asked for or evicted.
const (
	sampleReads     = 256
	readsPerRemoval = 32

	// Past either limit every header is read, so that the journal stays short and no purged file stays for good.
	maxKeptPrefixes = 1000
	maxKeptAge      = 7 * 24 * time.Hour
)

var errShortage = errors.New("out of file descriptors or memory")

// sweep deletes the files of the purges so far, and then their journal entries.
func (s *Store) sweep() error {
	s.mu.Lock()
	due, sampled := slices.Clone(s.purges.unswept), s.purges.sampled
	s.mu.Unlock()
	paths := map[uint64]bool{}
	var prefixes []purge
	for _, p := range due {
		if p.Prefix {
			prefixes = append(prefixes, p)
		} else {
			paths[hashPair(p.Namespace, p.Path)] = true
		}
	}
	reads := readsFor(prefixes, sampled)
	if len(paths) == 0 && reads == 0 {
		return nil
	}
	if _, err := s.sweepFiles(func(e *entry) bool { return paths[e.id.path] }, math.MaxInt32); err != nil {
		return err
	}
	if reads > 0 {
		sampled = prefixes[len(prefixes)-1].epoch
		complete, err := s.sweepFiles(func(*entry) bool { return true }, reads)
		if err != nil {
			return err
		}
		if complete {
			prefixes = nil
		}
	}
	if err := s.syncUnlinks(); err != nil {
		return err
	}
	s.mu.Lock()
	s.purges.unswept, s.purges.sampled = slices.Concat(prefixes, s.purges.unswept[len(due):]), sampled
	s.mu.Unlock()
	return s.compactJournal()
}

// readsFor returns how many headers a sweep may read in vain for some prefixes, oldest first.
func readsFor(prefixes []purge, sampled Epoch) int {
	switch {
	case len(prefixes) == 0:
		return 0
	case len(prefixes) > maxKeptPrefixes || time.Since(time.Unix(0, int64(prefixes[0].epoch))) > maxKeptAge:
		return math.MaxInt32
	case prefixes[len(prefixes)-1].epoch > sampled:
		return sampleReads
	}
	return 0
}

// sweepFiles deletes those of the matching files that are purged, until it has used up its reads.
func (s *Store) sweepFiles(match func(*entry) bool, reads int) (complete bool, err error) {
	files := s.list(match)
	rand.Shuffle(len(files), func(i, j int) { files[i], files[j] = files[j], files[i] })
	removals := 0
	for read, n := range files {
		if read-removals*readsPerRemoval >= reads {
			return false, nil
		}
		if isClosed(s.stop) {
			return false, ErrClosed
		}
		purged, err := s.sweepFile(n)
		if err != nil {
			return false, err
		}
		if purged {
			removals++
		}
	}
	return true, nil
}

// sweepFile deletes n if it is purged. It fails if it could not tell.
func (s *Store) sweepFile(n id) (purged bool, err error) {
	defer s.lockName(n).Unlock()
	s.mu.Lock()
	listed, o := s.index.get(n) != nil, s.liveObject(n)
	s.mu.Unlock()
	if !listed {
		return false, nil
	}
	meta, err := s.metaOf(n, o)
	switch {
	case isShortage(err):
		return false, errShortage
	case isDamage(err):
		s.recordDamage(n, err)
	case err == nil && !s.KnownPurged(meta.Key, meta.Epoch):
		return false, nil
	}
	s.unlink(n) // one that cannot be read may be purged, and there will be no telling
	return err == nil, nil
}

func (s *Store) metaOf(n id, live *Object) (*Meta, error) {
	if live != nil {
		return live.Meta(), nil
	}
	file, err := openFile(s.path(n), os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	meta, _, err := readHeader(file)
	return meta, errors.Join(err, file.Close())
}

// syncUnlinks makes sure that no deleted file comes back after a power cut.
func (s *Store) syncUnlinks() error {
	s.awaitNames()
	left := s.retryStuck()
	if left > 0 {
		return fmt.Errorf("%d files cannot be deleted", left)
	}
	if s.scanErr != nil {
		return s.scanErr
	}
	for _, shard := range s.shards {
		if err := durable.SyncFolder(shard); err != nil && !isAbsent(err) {
			return err
		}
	}
	return nil
}

func (s *Store) retryStuck() (left int) {
	s.mu.Lock()
	ids := slices.Collect(maps.Keys(s.stuck))
	s.mu.Unlock()
	for i, n := range ids {
		lock := s.lockName(n)
		s.mu.Lock()
		_, stuck := s.stuck[n]
		s.mu.Unlock()
		ok := !stuck || s.unlink(n)
		lock.Unlock()
		if !ok {
			return len(ids) - i // the rest would fail alike
		}
	}
	return 0
}
