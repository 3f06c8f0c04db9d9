package limits

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// MaxFetches is how many requests to an origin fit in its Share, over HTTP/1.1.
	MaxFetches = 1024

	fetchCost = 128 << 10 // its connection, and a part on its way to disk
	maxShare  = MaxFetches * fetchCost

	// Over HTTP/2 and HTTP/3, what an origin sends ahead lies in this process. So few such
	// requests fit that a burst must wait its turn.
	streamWindow = 4 << 20 // Go's
	maxTurnWait  = 10 * time.Second
	turnEvery    = 10 * time.Millisecond
)

// ErrBusy refuses a request to an origin.
var ErrBusy = errors.New("too many origin requests are under way")

// Share is one namespace's part of the account for requests to origins. It keeps a slow origin
// from crowding out hits and other sites. The zero value is ready for use.
type Share struct {
	mu       sync.Mutex
	reserved map[*Fetch]struct{}
	total    int64

	turns   chan struct{} // held by the one request that looks for room
	waiting atomic.Int64
}

// Fetch is one request to an origin. It is stalled while nobody reads its reply.
type Fetch struct {
	share     *Share
	shard     *shard
	interrupt func()
	cost      atomic.Int64
	resting   atomic.Int64 // since which instant; or zero
	unwanted  atomic.Pointer[func() bool]
}

// Begin counts a request, or fails with ErrBusy. interrupt must end it and free its memory,
// from any goroutine and without waiting.
func (s *Share) Begin(ctx context.Context, multiplexed bool, interrupt func()) (*Fetch, error) {
	f, cost := &Fetch{share: s, interrupt: interrupt}, int64(fetchCost)
	var admitted bool
	if multiplexed {
		cost += streamWindow
		admitted = s.awaitRoom(ctx, f, cost)
	} else {
		admitted = ctx.Err() == nil && s.makeRoom(f, cost)
	}
	if !admitted {
		return nil, ErrBusy
	}
	return f, nil
}

func (s *Share) awaitRoom(ctx context.Context, f *Fetch, cost int64) bool {
	waiting := s.waiting.Add(1)
	defer s.waiting.Add(-1)
	if waiting > MaxFetches {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, maxTurnWait)
	defer cancel()
	select {
	case s.turn() <- struct{}{}:
		defer func() { <-s.turn() }()
	case <-ctx.Done():
	}
	for ; ctx.Err() == nil; time.Sleep(turnEvery) {
		admitted := s.makeRoom(f, cost)
		if admitted {
			return true
		}
	}
	return false
}

func (s *Share) turn() chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turns == nil {
		s.turns = make(chan struct{}, 1)
	}
	return s.turns
}

// makeRoom reserves cost for f, and reports whether it could.
func (s *Share) makeRoom(f *Fetch, cost int64) bool {
	for {
		lacking, others := s.reserve(f, cost)
		if lacking <= 0 {
			return true
		}
		stalled := longestStalled(others, lacking) // without the lock, since it asks their owners
		if len(stalled) == 0 {
			return false
		}
		for _, other := range stalled {
			other.giveWay()
		}
	}
}

// reserve succeeds if nothing is lacking.
func (s *Share) reserve(f *Fetch, cost int64) (lacking int64, others []*Fetch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if lacking := s.total + cost - maxShare; lacking > 0 {
		return lacking, slices.Collect(maps.Keys(s.reserved))
	}
	if s.reserved == nil {
		s.reserved = map[*Fetch]struct{}{}
	}
	s.reserved[f] = struct{}{}
	s.total += cost
	f.cost.Store(cost)
	f.shard = Process().enter(f)
	Process().Add(cost)
	return 0, nil
}

// Len is the number of requests under way.
func (s *Share) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.reserved)
}

// Answered corrects the cost by the reply's length, which is negative if unknown.
func (f *Fetch) Answered(multiplexed bool, length int64) {
	cost := int64(fetchCost)
	if multiplexed && length >= 0 {
		cost += min(length, streamWindow)
	} else if multiplexed {
		cost += streamWindow
	}
	f.resize(cost)
}

// resize does nothing to a fetch that has ended. It may take the share past its limit.
func (f *Fetch) resize(cost int64) {
	s := f.share
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, active := s.reserved[f]; !active {
		return
	}
	change := cost - f.cost.Swap(cost)
	s.total += change
	Process().Add(change)
	if cost == 0 {
		delete(s.reserved, f)
	}
}

// Reading says whether somebody is reading the reply.
func (f *Fetch) Reading(reading bool) {
	if reading {
		f.resting.Store(0)
	} else {
		f.resting.Store(int64(now()))
	}
}

// YieldWhen makes the fetch the first to give way while unwanted is true.
func (f *Fetch) YieldWhen(unwanted func() bool) { f.unwanted.Store(&unwanted) }

// End may be called more than once.
func (f *Fetch) End() {
	f.shard.leave(f)
	f.resize(0)
}

func (f *Fetch) waitingSince() instant {
	if unwanted := f.unwanted.Load(); unwanted != nil && (*unwanted)() {
		return math.MinInt64
	}
	return instant(f.resting.Load())
}

func (f *Fetch) size() int64 { return f.cost.Load() }

func (f *Fetch) giveWay() {
	f.interrupt()
	f.End()
}
