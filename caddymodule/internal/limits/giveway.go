package limits

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	// StalledAfter is how long a client may take nothing before it counts as stalled.
	StalledAfter = time.Second

	watchEvery = 200 * time.Millisecond
)

// instant is a time on a monotonic clock. The present is never zero.
type instant int64

var clockStart = time.Now()

func now() instant { return instant(time.Since(clockStart)) | 1 }

func (i instant) isStalled() bool { return i != 0 && i <= now()-instant(StalledAfter) }

// holder is a Response or a Fetch.
type holder interface {
	waitingSince() instant // for its client; or zero
	size() int64
	giveWay() // is repeated for as long as the holder has not ended
}

// longestStalled returns the holders that must give way to free so many bytes, or all
// that are stalled if that is not enough.
func longestStalled[H holder](holders []H, bytes int64) (chosen []H) {
	type stall struct {
		holder H
		since  instant
	}
	var stalls []stall
	for _, h := range holders {
		if since := h.waitingSince(); since.isStalled() {
			stalls = append(stalls, stall{h, since})
		}
	}
	slices.SortFunc(stalls, func(a, b stall) int { return cmp.Compare(a.since, b.since) })
	for _, s := range stalls {
		if bytes <= 0 {
			break
		}
		chosen, bytes = append(chosen, s.holder), bytes-s.holder.size()
	}
	return chosen
}

func (a *Account) over() bool { return a.excess() > 0 || a.inKernel.Load() > maxInKernel }

func (a *Account) watchIfOver() {
	if !a.over() {
		return
	}
	alreadyWatching := a.watching.Swap(true)
	if !alreadyWatching {
		go a.watch()
	}
}

func (a *Account) watch() {
	for a.over() {
		holders := a.holders()
		for _, h := range longestStalled(holders, a.excess()) {
			h.giveWay()
		}
		for _, h := range longestStalled(slices.DeleteFunc(holders, hasNothingInKernel), a.inKernel.Load()-maxInKernel) {
			h.giveWay()
		}
		time.Sleep(watchEvery)
	}
	a.watching.Store(false)
	a.watchIfOver() // in case it went over just before that
}

func hasNothingInKernel(h holder) bool {
	f, isFetch := h.(*Fetch)
	return !isFetch || f.inKernel.Load() == 0
}

func (a *Account) holders() (all []holder) {
	for i := range a.shards {
		a.shards[i].Lock()
		all = slices.AppendSeq(all, maps.Keys(a.shards[i].holders))
		a.shards[i].Unlock()
	}
	return all
}
