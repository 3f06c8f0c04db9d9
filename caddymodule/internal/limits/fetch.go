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
	// MaxFetches is how many requests one namespace may have under way, so that a slow
	// origin crowds out neither hits nor other sites.
	MaxFetches = 1024

	fetchCost = 256 << 10 // its connection, a part on its way to disk, and their garbage

	// Over HTTP/2 and HTTP/3, what an origin sends ahead lies in this process. So few such
	// requests fit that a burst must wait its turn.
	streamWindow = 4 << 20 // Go's
	maxTurnWait  = 30 * time.Second
	turnEvery    = 10 * time.Millisecond

	// A newcomer waits this many turns for the memory of fetches that have given way.
	maxEndingWaits = 25

	// Windows that come and go leave garbage, which the collector lets grow with them.
	windowWeight = 3
)

// ErrBusy refuses a request to an origin.
var ErrBusy = errors.New("too many origin requests are under way")

// Share is one namespace's requests to origins. The zero value is ready for use.
type Share struct {
	mu      sync.Mutex
	fetches map[*Fetch]struct{}
	turns   chan struct{} // held by the one waiting request that looks for room
	waiting atomic.Int64
	ending  atomic.Int64 // unwanted fetches that have given way, and whose memory is about to be free
}

// Fetch is one request to an origin. It is stalled while nobody reads its reply.
type Fetch struct {
	share     *Share
	shard     *shard
	interrupt func()
	weight    int64        // of its window
	cost      atomic.Int64 // changes under the share's lock
	inKernel  atomic.Int64 // likewise
	resting   atomic.Int64 // since which instant; or zero
	unwanted  atomic.Pointer[func() bool]
	ending    bool // it counts in the share's, under that lock
	ended     bool // likewise
}

// Begin counts a request, or fails with ErrBusy. interrupt must end it and free its memory,
// from any goroutine and without waiting.
func (s *Share) Begin(ctx context.Context, multiplexed bool, interrupt func()) (*Fetch, error) {
	f, cost := &Fetch{share: s, interrupt: interrupt, weight: 1}, int64(fetchCost)
	var admitted bool
	if multiplexed {
		f.weight = windowWeight
		admitted = s.awaitRoom(ctx, f, cost+f.weight*streamWindow)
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
	for waits := 0; ; {
		mayBeFreed := s.ending.Load() > 0
		lacking, others := s.reserve(f, cost)
		if lacking <= 0 {
			return true
		}
		stalled := longestStalled(others, lacking) // without the lock, since it asks their owners
		if len(stalled) == 0 {
			if waits == maxEndingWaits || !mayBeFreed && s.ending.Load() == 0 {
				return false
			}
			waits++
			time.Sleep(turnEvery)
		}
		for _, other := range stalled {
			other.giveWay()
		}
	}
}

// reserve succeeds if nothing is lacking. It leaves the account's last quarter to responses.
func (s *Share) reserve(f *Fetch, cost int64) (lacking int64, others []*Fetch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	account := Process()
	lacking = account.used.Load() + cost - account.limit/4*3
	if len(s.fetches) >= MaxFetches {
		lacking = max(lacking, 1)
	}
	if lacking > 0 {
		return lacking, slices.Collect(maps.Keys(s.fetches))
	}
	if s.fetches == nil {
		s.fetches = map[*Fetch]struct{}{}
	}
	s.fetches[f] = struct{}{}
	f.setCost(cost)
	f.shard = account.enter(f)
	return 0, nil
}

// Len is the number of requests under way.
func (s *Share) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.fetches)
}

func (f *Fetch) setCost(cost int64) { Process().Add(cost - f.cost.Swap(cost)) }

// Answered corrects the cost by the reply's length, which is negative if unknown.
func (f *Fetch) Answered(multiplexed bool, length int64) {
	window := int64(streamWindow)
	if length >= 0 {
		window = min(length, window)
	}
	f.share.mu.Lock()
	defer f.share.mu.Unlock()
	switch _, underWay := f.share.fetches[f]; {
	case !underWay:
	case multiplexed:
		f.setCost(fetchCost + f.weight*window)
	default:
		f.setCost(fetchCost)
		f.inKernel.Store(window)
		Process().addInKernel(window)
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
	f.leave(0)
	f.share.mu.Lock()
	defer f.share.mu.Unlock()
	if f.ending {
		f.share.ending.Add(-1)
	}
	f.ending, f.ended = false, true
}

func (f *Fetch) expectEnd() {
	f.share.mu.Lock()
	defer f.share.mu.Unlock()
	if !f.ending && !f.ended {
		f.ending = true
		f.share.ending.Add(1)
	}
}

func (f *Fetch) leave(mostLeft int64) {
	f.shard.leave(f)
	f.share.mu.Lock()
	defer f.share.mu.Unlock()
	delete(f.share.fetches, f)
	Process().addInKernel(-f.inKernel.Swap(0))
	f.setCost(min(f.cost.Load(), mostLeft))
}

func (f *Fetch) waitingSince() instant {
	if unwanted := f.unwanted.Load(); unwanted != nil && (*unwanted)() {
		return math.MinInt64
	}
	return instant(f.resting.Load())
}

func (f *Fetch) size() int64 { return f.cost.Load() + f.inKernel.Load() }

// giveWay keeps the least cost until End. That stands for the garbage, and bounds how many
// stalled clients can have had a request each.
func (f *Fetch) giveWay() {
	if f.waitingSince() == math.MinInt64 {
		f.expectEnd()
	}
	f.interrupt()
	f.leave(fetchCost)
}
