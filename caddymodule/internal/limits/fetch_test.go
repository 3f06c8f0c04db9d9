package limits

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// fetches begins requests, and notes which of them gave way.
type fetches struct {
	Share
	all         []*Fetch
	interrupted []int
}

func (s *fetches) begin(t *testing.T, multiplexed bool) error {
	number := len(s.all)
	f, err := s.Begin(t.Context(), multiplexed, func() { s.interrupted = append(s.interrupted, number) })
	if err == nil {
		s.all = append(s.all, f)
		t.Cleanup(f.End)
	}
	return err
}

func TestUnwantedAndThenLongestStalledFetchesGiveWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s fetches
		t.Cleanup(func() { time.Sleep(time.Second) }) // for the watching to end
		for range MaxFetches {
			if err := s.begin(t, false); err != nil {
				t.Fatal(err)
			}
		}
		for _, number := range []int{7, 3} {
			s.all[number].Reading(false)
			time.Sleep(time.Millisecond)
		}
		if err := s.begin(t, false); !errors.Is(err, ErrBusy) {
			t.Errorf("while none was stalled, one more got %v", err)
		}
		time.Sleep(StalledAfter)
		s.all[9].YieldWhen(func() bool { return true })
		for _, want := range []error{nil, nil, nil, ErrBusy} {
			if err := s.begin(t, false); !errors.Is(err, want) {
				t.Errorf("one more got %v, want %v", err, want)
			}
			synctest.Wait() // for the account's own look at the stalled
		}
		if !slices.Equal(s.interrupted, []int{9, 7, 3}) {
			t.Errorf("these gave way: %v", s.interrupted)
		}
	})
	if used := Process().used.Load(); used != 0 {
		t.Errorf("%d bytes are still counted", used)
	}
}

func TestMultiplexedFetchesWaitForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s fetches
		t.Cleanup(func() { time.Sleep(time.Second) }) // for the watching to end
		for range 31 {
			if err := s.begin(t, true); err != nil {
				t.Fatal(err)
			}
		}
		began := time.Now()
		if err := s.begin(t, true); !errors.Is(err, ErrBusy) || time.Since(began) < maxTurnWait {
			t.Errorf("one more got %v after %v", err, time.Since(began))
		}
		first, second := s.all[0], s.all[1]
		time.AfterFunc(time.Second, func() {
			first.Answered(true, 1000)
			second.Answered(false, 1<<30)
		})
		if err := s.begin(t, true); err != nil || len(s.interrupted) > 0 {
			t.Errorf("once replies had proved to hold little, one more got %v, and %v gave way", err, s.interrupted)
		}
	})
}

func TestStalledRepliesDoNotPileUpInTheKernel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s fetches
		const large, fit = 100, maxInKernel / streamWindow
		for i := range large {
			if err := s.begin(t, false); err != nil {
				t.Fatal(err)
			}
			s.all[i].Answered(false, 1<<30)
			s.all[i].Reading(false)
		}
		time.Sleep(2 * StalledAfter)
		if s.Len() != fit {
			t.Errorf("%d are under way, want %d", s.Len(), fit)
		}
	})
}

func TestANewcomerWaitsForTheMemoryOfAnUnwantedFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Second) }) // for the watching to end
		var share Share
		var unwanted *Fetch
		unwanted, err := share.Begin(t.Context(), false, func() { time.AfterFunc(50*time.Millisecond, unwanted.End) })
		if err != nil {
			t.Fatal(err)
		}
		rest := Process().limit/4*3 - Process().used.Load()
		Process().Add(rest)
		defer Process().Add(-rest)
		synctest.Wait()
		unwanted.YieldWhen(func() bool { return true })
		newcomer, err := share.Begin(t.Context(), false, func() {})
		if err != nil {
			t.Fatalf("the newcomer got %v", err)
		}
		newcomer.End()
	})
}
