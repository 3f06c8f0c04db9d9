package usage

import (
	"cmp"
	"hash/maphash"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/geoedge/geoedge/internal/report"
)

const (
	hotSets       = 128
	hotWays       = 8
	keptPerHour   = 50
	reportedFiles = 20
)

// Hot finds the most requested paths of the last day. It follows 1,024 paths in the present
// hour by the Space-Saving algorithm (Metwally, Agrawal and El Abbadi, 2005), in small sets
// that need no common lock. A path with over 1/1,024 of the requests stays in its set.
type Hot struct {
	seed maphash.Seed
	sets [hotSets]hotSet

	// Under Book.mu.
	began time.Time
	hour  time.Time // which the sets are counting
	past  []hotHour
}

type hotSet struct {
	hashes, counts [hotWays]atomic.Uint64

	mu        sync.Mutex // guards the rest, and changes of hashes
	paths     [hotWays][]byte
	inherited [hotWays]uint64 // the part of a count that earlier paths earned
}

type hotHour struct {
	start time.Time
	files []report.HotFile
}

func newHot(now time.Time) *Hot {
	return &Hot{seed: maphash.MakeSeed(), began: now, hour: now.Truncate(time.Hour)}
}

// since returns when the counts of lastDay began.
func (h *Hot) since() time.Time {
	if oldest := h.hour.Add(time.Hour - day); oldest.After(h.began) {
		return oldest
	}
	return h.began
}

// Count notes a request for a decoded path. It never waits: a path that is not being followed
// goes uncounted if its set is busy.
func (h *Hot) Count(path string) {
	hash := maphash.String(h.seed, path)
	set := &h.sets[hash%hotSets]
	for i := range set.hashes {
		if set.hashes[i].Load() == hash {
			set.counts[i].Add(1)
			return
		}
	}
	locked := set.mu.TryLock()
	if !locked {
		return
	}
	defer set.mu.Unlock()
	least := 0
	for i := range set.counts {
		if set.counts[i].Load() < set.counts[least].Load() {
			least = i
		}
	}
	// The path is copied, since its string may share memory with the request's query.
	set.paths[least] = append(set.paths[least][:0], path...)
	set.inherited[least] = set.counts[least].Add(1) - 1
	set.hashes[least].Store(hash)
}

// present returns the leaders of the present hour, each with the requests that it surely had.
func (h *Hot) present(reset bool) []report.HotFile {
	var files []report.HotFile
	for s := range h.sets {
		set := &h.sets[s]
		set.mu.Lock()
		for i, path := range set.paths {
			if len(path) > 0 {
				escaped := (&url.URL{Path: string(path)}).EscapedPath()
				files = append(files, report.HotFile{Path: escaped, Requests: int64(set.counts[i].Load() - set.inherited[i])})
			}
			if reset {
				set.hashes[i].Store(0)
				set.counts[i].Store(0)
				set.paths[i] = path[:0]
			}
		}
		set.mu.Unlock()
	}
	return mostRequested(files, keptPerHour)
}

func (h *Hot) rotate(now time.Time) {
	hour := now.Truncate(time.Hour)
	if hour.Equal(h.hour) {
		return
	}
	h.past, h.hour = append(h.past, hotHour{h.hour, h.present(true)}), hour
	h.past = slices.DeleteFunc(h.past, func(old hotHour) bool { return !old.start.Before(hour) || hour.Sub(old.start) >= day })
}

func (h *Hot) lastDay() []report.HotFile {
	files := h.present(false)
	for _, hour := range h.past {
		files = append(files, hour.files...)
	}
	return files
}

// mostRequested adds up the entries of each path, and returns the first n.
func mostRequested(files []report.HotFile, n int) []report.HotFile {
	requests := map[string]int64{}
	for _, f := range files {
		requests[f.Path] += f.Requests
	}
	files = files[:0]
	for path, count := range requests {
		files = append(files, report.HotFile{Path: path, Requests: count})
	}
	slices.SortFunc(files, func(a, b report.HotFile) int {
		return cmp.Or(cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Path, b.Path))
	})
	return slices.Clone(files[:min(n, len(files))])
}
