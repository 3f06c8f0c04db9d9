package store

import (
	"container/list"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

func limitedTo(maxSize int64) Limits {
	limits := roomy
	limits.MaxSize = maxSize
	return limits
}

func TestScanDoesNotPushOutPopularObjects(t *testing.T) {
	f := openFolder(t, t.TempDir(), limitedTo(1<<20))
	for i := range 10 {
		f.put(keyOf(fmt.Sprint("/popular/", i)), 40_000)
		f.has(keyOf(fmt.Sprint("/popular/", i)))
	}
	for i := range 300 {
		f.put(keyOf(fmt.Sprint("/crawled/", i)), 40_000)
	}
	for i := range 10 {
		if !f.has(keyOf(fmt.Sprint("/popular/", i))) {
			t.Errorf("popular object %d was evicted", i)
		}
	}
}

func TestRemovedObjectCountsUntilItsLastReaderLeaves(t *testing.T) {
	f := openFolder(t, t.TempDir(), limitedTo(1<<20))
	f.put(keyOf("/small"), 100)
	f.put(keyOf("/large"), 600_000)
	o := f.Get(keyOf("/large"), time.Now())
	o.Remove()
	next := f.metaFor(keyOf("/next"), 600_000)
	if err := f.write(next, httpcache.Span{End: next.Size}); !errors.Is(err, ErrNoSpace) || !f.has(keyOf("/small")) {
		t.Errorf("storing beside a file that is being read gave %v, or evicted in vain", err)
	}
	_, err := readAll(o)
	f.must(err)
	o.Release()
	f.put(next.Key, 600_000)
}

func TestChangedLimitsAreEnforced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := openFolder(t, t.TempDir(), roomy)
		for i := range 20 {
			f.put(keyOf(fmt.Sprint("/", i)), 100_000)
		}
		limits := limitedTo(1 << 20)
		f.Configure(limits, zap.NewNop())
		time.Sleep(time.Second)
		if stats := f.Stats(); stats.Bytes > 1<<20 || stats.Objects != 9 || len(f.files()) != 9 {
			t.Errorf("after lowering max_size: %+v", stats)
		}

		limits.MinFree = 1 << 60
		f.Configure(limits, zap.NewNop())
		time.Sleep(time.Second)
		if err := f.write(f.metaFor(keyOf("/a"), 1), httpcache.Span{End: 1}); !errors.Is(err, ErrNoSpace) || len(f.files()) != 0 {
			t.Errorf("below min_free, storing gave %v and %d files are left", err, len(f.files()))
		}
	})
}

// trace yields a seeded day of an edge: Zipf-popular objects, a fifth of requests for
// objects never seen again, and halfway through a crawler's pass over the catalogue.
func trace(requests int, each func(object uint64, size int64)) {
	const catalogue = 200_000
	random := rand.New(rand.NewPCG(1, 2))
	zipf := rand.NewZipf(random, 1.01, 10, catalogue-1)
	request := func(object uint64) { each(object, 4096<<(object*2654435761>>7%7)) }
	for i := range requests {
		if i == requests/2 {
			for object := range uint64(catalogue / 2) {
				request(catalogue - object)
			}
		}
		if random.IntN(5) == 0 {
			request(catalogue + 1 + uint64(i))
		} else {
			request(zipf.Uint64())
		}
	}
}

// hitRatios replays the trace on the index, and on plain LRU, at one capacity.
func hitRatios(requests int, capacity int64) (ours, lru float64) {
	type lruEntry struct {
		object uint64
		size   int64
	}
	x, order, places := newIndex(), list.New(), map[uint64]*list.Element{}
	var lruBytes int64
	var total float64
	trace(requests, func(object uint64, size int64) {
		total++
		n := id{path: object}
		if e := x.get(n); e != nil {
			ours++
			x.recordVisit(e)
		} else {
			e, probation := entry{id: n, size: size, queue: x.queueFor(n)}, size
			if e.proven() {
				probation = 0
			}
			for x.bytes[smallQueue]+x.bytes[mainQueue]+size > capacity {
				victim, _ := x.victim(func(id) bool { return false }, probation)
				x.remove(victim)
			}
			x.add(e)
		}

		if place := places[object]; place != nil {
			lru++
			order.MoveToBack(place)
			return
		}
		places[object] = order.PushBack(lruEntry{object, size})
		for lruBytes += size; lruBytes > capacity; {
			oldest := order.Remove(order.Front()).(lruEntry)
			delete(places, oldest.object)
			lruBytes -= oldest.size
		}
	})
	return ours / total, lru / total
}

func TestHitRatioBeatsLRU(t *testing.T) {
	if ours, lru := hitRatios(200_000, 256<<20); ours <= lru {
		t.Errorf("the hit ratio is %.3f, and LRU's %.3f", ours, lru)
	}
}

func BenchmarkHitRatio(b *testing.B) {
	for _, capacity := range []int64{128 << 20, 1 << 30, 4 << 30} {
		b.Run(fmt.Sprint(capacity>>20, "MiB"), func(b *testing.B) {
			var ours, lru float64
			for b.Loop() {
				ours, lru = hitRatios(2_000_000, capacity)
			}
			b.ReportMetric(100*ours, "hit-%")
			b.ReportMetric(100*lru, "LRU-hit-%")
		})
	}
}

func TestMinFreeCountsDownloadsUnderWay(t *testing.T) {
	f := openFolder(t, t.TempDir(), roomy)
	<-f.Indexed()
	o, w, err := f.Create(f.metaFor(keyOf("/a"), 100*PartSize), httpcache.Span{End: 100 * PartSize})
	f.must(err)
	defer o.Release()
	f.must(w.Write(content(PartSize)))
	during := f.promised.Load()
	if f.must(w.Close()); during != reserveKnown-1 || f.promised.Load() != 0 || f.Stats().Bytes > folderOverhead+2*PartSize {
		t.Errorf("%d parts were promised, %d still are, and the store has %+v", during, f.promised.Load(), f.Stats())
	}
}

func TestObjectLargerThanTheDiskEvictsNothing(t *testing.T) {
	dir, limits := t.TempDir(), limitedTo(MaxObject)
	free, _ := freeSpace(dir)
	limits.MinFree = free - 10<<30 // far from both sizes, since others use the disk too
	f := openFolder(t, dir, limits)
	<-f.Indexed()
	if !f.Fits(1 << 30) {
		t.Error("an object that leaves min_free does not fit")
	}
	meta := f.metaFor(keyOf("/a"), 0)
	meta.Size = 20 << 30
	o, w, err := f.Create(meta, httpcache.Span{End: meta.Size})
	if !errors.Is(err, ErrNoSpace) {
		t.Errorf("a download that can only empty the cache and then fail gave %v", err)
		f.must(w.Close())
		o.Release()
	}
}
