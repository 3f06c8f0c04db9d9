package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// awaitSweep does the janitor's work in its place.
func (f *folder) awaitSweep() {
	f.t.Helper()
	f.stopJanitor()
	f.must(f.sweep())
}

func (f *folder) stopJanitor() {
	<-f.Indexed()
	close(f.stop)
	f.background.Wait()
	f.stop = make(chan struct{})
}

// forgetIndex leaves the store as it is just after opening, before the scan has begun.
func (f *folder) forgetIndex() {
	f.stopJanitor()
	f.index, f.used, f.scanned = newIndex(), folderOverhead, make(chan struct{})
}

func TestServesAndPurgesBeforeTheIndexIsBuilt(t *testing.T) {
	f := openFolder(t, t.TempDir(), roomy)
	variant, elsewhere := keyOf(`/a "b"`), keyOf(`/a "b"`)
	variant.Query, variant.Variant, elsewhere.Namespace = "v=1", "avif", "other"
	purged := []Key{keyOf(`/a "b"`), variant, keyOf("/user/1/x"), keyOf("/user/1")}
	kept := []Key{keyOf(`/a "b"2`), keyOf("/user/2/x"), keyOf("/user/"), elsewhere}
	for _, key := range append(purged, kept...) {
		f.put(key, 100)
	}
	f.forgetIndex()
	f.must(f.Purge(Target{Namespace: "test", Path: `/a "b"`}, Target{Namespace: "test", Path: "/user/1", Prefix: true}))
	if f.has(purged[2]) || !f.has(kept[0]) {
		t.Error("without an index, a purged object was served or a good one was not")
	}

	f.reopen() // as after a crash: the files are still there, and only the journal knows
	for _, key := range purged {
		if f.has(key) {
			t.Errorf("%v came back", key)
		}
	}
	f.put(purged[2], 200)
	f.awaitSweep()
	f.reopen()
	for _, key := range append(kept, purged[2]) {
		if !f.has(key) {
			t.Errorf("%v was lost", key)
		}
	}
}

func TestDiskUseDoesNotGrowBeforeTheIndexIsBuilt(t *testing.T) {
	f := openFolder(t, t.TempDir(), roomy)
	f.put(keyOf("/old"), 100_000)
	f.forgetIndex()
	if err := f.write(f.metaFor(keyOf("/new"), 100), httpcache.Span{End: 100}); !errors.Is(err, ErrNoSpace) {
		t.Errorf("storing with nothing known to evict gave %v", err)
	}
	f.has(keyOf("/old"))
	if f.put(keyOf("/new"), 100); len(f.files()) != 1 {
		t.Errorf("the folder has %d files", len(f.files()))
	}
}

func TestSweepEmptiesFolderAndJournal(t *testing.T) {
	f := openFolder(t, t.TempDir(), roomy)
	var purges sync.WaitGroup
	for i := range 200 {
		key := keyOf(fmt.Sprint("/", i))
		key.Query = "v=1"
		f.put(key, 10)
		purges.Go(func() {
			if err := f.Purge(Target{Namespace: "test", Path: key.Path}); err != nil {
				t.Error(err)
			}
		})
	}
	purges.Wait()
	f.awaitSweep()
	journal, err := os.ReadFile(f.journalPath())
	f.must(err)
	if len(f.files()) != 0 || strings.Count(string(journal), "\n") != 1 || f.Stats().Bytes != folderOverhead {
		t.Errorf("%d files are left, with %+v and the journal %q", len(f.files()), f.Stats(), journal)
	}
}

func TestReplyFromBeforeAPurgeIsNeverStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := openFolder(t, t.TempDir(), roomy)
		meta, unrelated := f.metaFor(keyOf("/a"), 1), f.metaFor(keyOf("/b"), 1)
		f.must(f.Purge(Target{Namespace: "test", Path: "/a"}))
		f.must(f.write(unrelated, httpcache.Span{End: 1}))
		for _, wait := range []time.Duration{0, time.Minute, 2 * purgeMemory} {
			time.Sleep(wait)
			if err := f.write(meta, httpcache.Span{End: 1}); !errors.Is(err, ErrPurged) {
				t.Errorf("after %v, storing gave %v", wait, err)
			}
		}
		if synctest.Wait(); len(f.purges.latest) != 0 || !f.has(unrelated.Key) {
			t.Error("the purge is still remembered, or took another object with it")
		}
	})
}

func TestPurgeThatCannotBeRecordedStillHides(t *testing.T) {
	f := openFolder(t, t.TempDir(), roomy)
	f.put(keyOf("/user/a"), 100)
	f.stopJanitor()
	f.must(os.Remove(f.journalPath()))
	f.must(os.Mkdir(f.journalPath(), 0o700))
	if err := f.Purge(Target{Namespace: "test", Path: "/user/", Prefix: true}); err == nil || f.has(keyOf("/user/a")) {
		t.Fatalf("the purge gave %v, or did not hide the object", err)
	}
	f.must(os.Remove(f.journalPath()))
	f.must(f.Purge(Target{Namespace: "test", Path: "/b"}))
	if journal, _ := os.ReadFile(f.journalPath()); !strings.Contains(string(journal), `"/user/"`) {
		t.Errorf("the next purge did not record the failed one: %q", journal)
	}
}

func TestJournalSurvivesATornLineAndAClockSetBack(t *testing.T) {
	dir := t.TempDir()
	future := purge{Target{Namespace: "test", Path: "/x"}, Epoch(time.Now().Add(time.Hour).UnixNano())}
	journal := append(appendLine(nil, linePath, future), `1234abcd prefix 1 "te`...)
	if err := errors.Join(os.Mkdir(filepath.Join(dir, formatDir), 0o700), os.WriteFile(filepath.Join(dir, formatDir, "purges"), journal, 0o600)); err != nil {
		t.Fatal(err)
	}
	f := openFolder(t, dir, roomy)
	f.put(keyOf("/x"), 10)
	f.put(keyOf("/y/a"), 10)
	f.reopen()
	f.must(f.Purge(Target{Namespace: "test", Path: "/y/", Prefix: true}))
	if !f.has(keyOf("/x")) || f.has(keyOf("/y/a")) {
		t.Error("purges and objects are out of order")
	}
}
