// Package purgequeue numbers an edge's purges, and keeps for each peer those that it has
// yet to confirm.
//
// The queue in memory is the truth, and the file follows it. A peer whose purges are
// dropped or lost finds that out by their numbers, as package ledger tells.
package purgequeue

import (
	"crypto/rand"
	"maps"
	"slices"
	"sync"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// Limits on one peer's purges. Past either, the earlier ones are dropped.
const (
	MaxPurges = 100_000
	MaxBytes  = 16 << 20 // of their paths
)

// Target is what a purge removes.
type Target = httpcache.Target

// Seq numbers a history's purges in the order that they were added, from 1.
type Seq = uint64

// Purge is a Target on its way to a peer.
type Purge struct {
	Target
	Seq Seq
}

// Queue is safe for concurrent use.
type Queue struct {
	saving sync.Mutex // taken before mu; those who wait for it share the next write
	file   file
	saved  Seq // the file has the numbers up to here

	mu      sync.Mutex
	lanes   map[string]lane
	history string // empty until it is needed, so a lone edge has no file
	last    Seq
	dirty   bool // the file is out of date
}

// Open reads the queue at path, and writes nothing. With an error that matches
// ErrDamaged it still returns a queue, empty, which will replace the file.
func Open(path string) (*Queue, error) {
	stored, err := load(path)
	q := &Queue{file: file{path: path}, lanes: map[string]lane{}, history: stored.history, last: stored.last}
	for peer, purges := range stored.lanes {
		q.lanes[peer] = lane{}.with(purges)
		q.last = max(q.last, purges[len(purges)-1].Seq)
	}
	q.saved = q.last
	return q, err
}

// History names this queue's run of numbers. It is stored with them, so it ends with the file.
func (q *Queue) History() string {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.history == "" {
		q.history, q.dirty = rand.Text(), true
	}
	return q.history
}

// EndHistory has the numbers go on under a new name, if they still have the given one.
func (q *Queue) EndHistory(history string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.history == history {
		q.history, q.dirty = rand.Text(), true
	}
}

// Add numbers purges and queues them for each of the peers, in memory. It returns the
// number of the last, and the peers whose earlier purges were dropped to make room.
func (q *Queue) Add(peers []string, targets []Target) (last Seq, overflowed []string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(targets) == 0 {
		return q.last, nil
	}
	purges := make([]Purge, len(targets))
	for i, target := range targets {
		q.last++
		purges[i] = Purge{target, q.last}
	}
	for _, peer := range peers {
		q.lanes[peer] = q.lanes[peer].with(purges)
		if q.lanes[peer].overflows() {
			q.lanes[peer], overflowed = lane{}.with(purges), append(overflowed, peer)
		}
	}
	q.dirty = q.dirty || len(peers) > 0 || q.history != ""
	return q.last, overflowed
}

// Last is the number of the newest purge.
func (q *Queue) Last() Seq {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.last
}

// Next returns a peer's oldest purges.
func (q *Queue) Next(peer string, limit int) []Purge {
	q.mu.Lock()
	defer q.mu.Unlock()
	purges := q.lanes[peer].purges
	return slices.Clone(purges[:min(limit, len(purges))])
}

// Confirm removes a peer's purges up to a number.
func (q *Queue) Confirm(peer string, through Seq) {
	q.mu.Lock()
	defer q.mu.Unlock()
	rest := q.lanes[peer].after(through)
	q.dirty = q.dirty || len(rest.purges) < len(q.lanes[peer].purges)
	q.lanes[peer] = rest
	if len(rest.purges) == 0 {
		delete(q.lanes, peer)
	}
}

// Len counts a peer's purges.
func (q *Queue) Len(peer string) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.lanes[peer].purges)
}

// Peers lists those that have purges.
func (q *Queue) Peers() []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Sorted(maps.Keys(q.lanes))
}

// Sync returns once the purges up to a number would survive a power cut. After an
// error they are still queued in memory.
func (q *Queue) Sync(through Seq) error {
	q.saving.Lock()
	defer q.saving.Unlock()
	if q.saved >= through {
		return nil
	}
	return q.save()
}

// Flush brings the file up to date. Until then, a crash repeats confirmed purges.
func (q *Queue) Flush() error {
	q.saving.Lock()
	defer q.saving.Unlock()
	return q.save()
}

// Close flushes the queue. A later Sync fails if it has anything to write.
func (q *Queue) Close() error {
	q.saving.Lock()
	defer q.saving.Unlock()
	defer q.file.closeForGood()
	return q.save()
}

func (q *Queue) save() error {
	q.mu.Lock()
	now, due := snapshot{q.history, q.last, map[string][]Purge{}}, q.dirty
	for peer, l := range q.lanes {
		now.lanes[peer] = l.purges
	}
	q.dirty = false
	q.mu.Unlock()

	if due {
		if err := q.file.write(now, q.saved); err != nil {
			q.mu.Lock()
			defer q.mu.Unlock()
			q.dirty = true
			return err
		}
	}
	q.saved = now.last
	return nil
}
