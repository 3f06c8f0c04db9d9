package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// putPopular stores objects of 100 KB that have been asked for again, and returns a check that they are all there.
func (f *folder) putPopular(count int) (check func()) {
	for i := range count {
		f.put(keyOf(fmt.Sprint("/popular/", i)), 100_000)
		f.has(keyOf(fmt.Sprint("/popular/", i)))
	}
	return func() {
		f.t.Helper()
		for i := range count {
			if !f.has(keyOf(fmt.Sprint("/popular/", i))) {
				f.t.Fatalf("popular object %d was evicted", i)
			}
		}
	}
}

func TestDownloadsUnderWayDoNotPushOutPopularObjects(t *testing.T) {
	const maxSize = 8 << 20
	f := openFolder(t, t.TempDir(), limitedTo(maxSize))
	check := f.putPopular(40)
	for i := range 12 {
		o, w, err := f.Create(f.metaFor(keyOf(fmt.Sprint("/cold/", i)), maxSize/4), httpcache.Span{End: maxSize / 4})
		if err != nil {
			continue
		}
		t.Cleanup(func() {
			f.must(w.Close())
			o.Release()
		})
		for part := 0; part < maxSize/4/PartSize && err == nil; part++ {
			err = w.Write(make([]byte, PartSize))
		}
	}
	check()
}

func TestLargeObjectIsKeptOnlyWhenAskedForAgain(t *testing.T) {
	const maxSize = 8 << 20
	for _, size := range []int{maxSize / 8, maxSize / 2} {
		f := openFolder(t, t.TempDir(), limitedTo(maxSize))
		check := f.putPopular(76)
		large := f.metaFor(keyOf("/large"), size)
		if err := f.write(large, httpcache.Span{End: large.Size}); !errors.Is(err, ErrUnproven) || !f.TurnedAway(large.Key) {
			t.Errorf("the first request gave %v", err)
		}
		check()
		f.put(large.Key, size)
		for i := range 100 {
			f.put(keyOf(fmt.Sprint("/crawled/", i)), 100_000)
		}
		if !f.has(large.Key) || f.TurnedAway(large.Key) || f.index.arriving != 0 {
			t.Errorf("the second request did not keep it, or left %d bytes arriving", f.index.arriving)
		}
	}
}

func TestShortageOfDescriptorsDeletesNothing(t *testing.T) {
	f := openFolder(t, t.TempDir(), roomy)
	small, large := keyOf("/small"), keyOf("/large")
	f.put(small, 100)
	f.put(large, 300_000)
	revalidated := f.Peek(large)

	var limit unix.Rlimit
	f.must(unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	f.must(unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max}))
	revalidated.Refresh("origin", revalidated.Meta().Header, httpcache.Freshness{})
	revalidated.Release()
	found := f.has(small) || f.has(large)
	err := f.write(f.metaFor(small, 100), httpcache.Span{End: 100})
	f.must(unix.Setrlimit(unix.RLIMIT_NOFILE, &limit))

	if found || !errors.Is(err, unix.EMFILE) {
		t.Fatalf("there was no shortage: storing gave %v", err)
	}
	if !f.has(small) || !f.has(large) || f.Stats().Damaged != 0 {
		t.Errorf("good objects were lost: %+v", f.Stats())
	}
}

func TestFailedReadIsNoProofOfDamage(t *testing.T) {
	f, key := openFolder(t, t.TempDir(), roomy), keyOf("/a")
	f.put(key, 300_000)
	o := f.Peek(key)
	f.must(o.file.Close())
	_, err := readAll(o)
	if o.Release(); !errors.Is(err, ErrUnreadable) || !f.has(key) {
		t.Errorf("the read gave %v, or the object is lost", err)
	}
}

func TestDiskThatDoesNotAnswerIsFrozen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, key := openFolder(t, t.TempDir(), roomy), keyOf("/a")
		f.put(key, 300_000)
		read := f.beginIO(key.id())
		for _, want := range []bool{false, true} {
			if got := f.Frozen(); got != want {
				t.Errorf("Frozen is %v, want %v", got, want)
			}
			time.Sleep(FrozenAfter)
		}
		if read.end(); f.Frozen() {
			t.Error("the disk has answered, and is still frozen")
		}
		synctest.Wait()
	})
}

func TestPiecesAreCheckedLikeParts(t *testing.T) {
	const size = 2*PartSize + 5000
	f, key := openFolder(t, t.TempDir(), roomy), keyOf("/a")
	f.put(key, size)
	o := f.Peek(key)
	defer o.Release()
	for _, length := range []int{PieceSize, 4 * PieceSize, PartSize} {
		got, known := content(size)[:5001], new(Pieces)
		for len(got) < size {
			data, err := o.ReadPieces(int64(len(got)), make([]byte, length), known)
			f.must(err)
			got = append(got, data...)
		}
		if !bytes.Equal(got, content(size)) {
			t.Errorf("pieces of %d bytes are wrong", length)
		}
	}
	buf, known := make([]byte, PieceSize), new(Pieces)
	_, err := o.ReadPieces(0, buf, known)
	f.must(err)
	_, err = o.file.WriteAt([]byte("damage"), o.bodyAt+PieceSize)
	f.must(err)
	if _, err := o.ReadPieces(PieceSize, buf, known); !errors.Is(err, ErrDamaged) || !o.Removed() {
		t.Errorf("a piece that changed after its part was checked gave %v", err)
	}
}

func TestHitFromMemoryDoesNotWaitForTheLock(t *testing.T) {
	limits := roomy
	limits.Memory = 1 << 20
	f, key, now := openFolder(t, t.TempDir(), limits), keyOf("/a"), time.Now()
	f.put(key, 1000)
	for range 3 {
		f.Get(key, now).Release()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.Get(key, now).Release() // or the test hangs
}

func TestLeastRecentlyUsedGoFirstAfterARestart(t *testing.T) {
	f := openFolder(t, t.TempDir(), limitedTo(1<<20))
	for i := range 9 {
		key := keyOf(fmt.Sprint("/", i))
		f.put(key, 100_000)
		f.must(os.Chtimes(f.path(key.id()), time.Time{}, time.Now().Add(time.Duration(i-9)*time.Minute)))
	}
	f.reopen()
	<-f.Indexed()
	f.put(keyOf("/new"), 60_000)
	if f.has(keyOf("/0")) || len(f.files()) != 9 {
		t.Errorf("the oldest object stayed, or %d files are left", len(f.files()))
	}
}

func TestRequestsGetTheLockDuringTheSort(t *testing.T) {
	const objects = 50 * listStep
	s := &Store{index: newIndex()}
	for i := range uint32(objects) {
		s.index.add(entry{id: id{path: uint64(i)}, size: 1, used: objects - i, queue: mainQueue})
	}
	sorted, midway := make(chan struct{}), false
	go func() {
		defer close(sorted)
		s.sortByUse()
	}()
	for !isClosed(sorted) {
		s.mu.Lock()
		youngest := s.index.at(s.index.at(mainQueue).prev).used
		s.mu.Unlock()
		midway = midway || youngest != 1 && youngest != objects
		runtime.Gosched()
	}
	if oldest := s.index.at(s.index.at(mainQueue).next).used; !midway || oldest != 1 {
		t.Errorf("the lock was free midway: %v; the first to go was used at %d", midway, oldest)
	}
}

// BenchmarkParallelHits shows, with -mutexprofile, where hits wait for each other.
func BenchmarkParallelHits(b *testing.B) {
	for name, memory := range map[string]int64{"memory": 64 << 20, "disk": 0} {
		b.Run(name, func(b *testing.B) {
			limits := roomy
			limits.Memory = memory
			f, keys := openFolder(b, b.TempDir(), limits), make([]Key, 1000)
			for i := range keys {
				keys[i] = keyOf(fmt.Sprint("/", i))
				f.put(keys[i], 16<<10)
			}
			var clients atomic.Int64
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for i := int(clients.Add(137)); pb.Next(); i++ {
					f.Get(keys[i%len(keys)], time.Now()).Release()
				}
			})
		})
	}
}
