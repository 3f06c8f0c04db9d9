package store

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const manyFiles = 3 * sampleReads

func (f *folder) putMany(folder string, count int) {
	for i := range count {
		f.put(keyOf(fmt.Sprint(folder, i)), 10)
	}
}

func (f *folder) purgePrefix(prefix string) {
	f.t.Helper()
	f.must(f.Purge(Target{Namespace: "test", Path: prefix, Prefix: true}))
}

func (f *folder) journaledPrefixes() int {
	text, err := os.ReadFile(f.journalPath())
	f.must(err)
	return strings.Count(string(text), " "+linePrefix+" ")
}

// A sweep logs nothing of sound files, so they are emptied: each that it reads is then counted as damaged.
func TestPrefixThatMatchesNothingReadsFewFiles(t *testing.T) {
	f := openFolder(t, t.TempDir(), roomy)
	f.putMany("/kept/", manyFiles)
	f.stopJanitor()
	f.purgePrefix("/none/")
	for _, path := range f.files() {
		f.must(os.Truncate(path, 0))
	}
	for range 2 {
		f.must(f.sweep())
		if read := f.Stats().Damaged; read != sampleReads {
			t.Errorf("%d files were read, want %d", read, sampleReads)
		}
	}
}

func TestPrefixThatMatchesManyFreesTheirDisk(t *testing.T) {
	f := openFolder(t, t.TempDir(), roomy)
	f.putMany("/kept/", manyFiles)
	f.putMany("/gone/", manyFiles/4)
	f.purgePrefix("/gone/")
	f.awaitSweep()
	if files := len(f.files()); files != manyFiles || f.journaledPrefixes() != 0 {
		t.Errorf("%d files and %d prefixes are left", files, f.journaledPrefixes())
	}
}

func TestPrefixThatMatchesFewHoldsUntilItsFilesAreGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const purged = 6
		f := openFolder(t, t.TempDir(), roomy)
		f.putMany("/kept/", manyFiles)
		f.putMany("/gone/", purged)
		f.purgePrefix("/gone/")
		f.must(f.Purge(Target{Namespace: "test", Path: "/a"}))
		time.Sleep(2 * purgeMemory)
		synctest.Wait()
		if len(f.purges.latest) != 1 {
			t.Errorf("the purges in memory are %v, want only the prefix", f.purges.latest)
		}
		f.put(keyOf("/gone/new"), 10)
		f.reopen()
		time.Sleep(2 * purgeMemory)
		for i := range purged / 2 {
			if f.has(keyOf(fmt.Sprint("/gone/", i))) {
				t.Errorf("purged object %d came back", i)
			}
		}
		time.Sleep(maxKeptAge)
		if files := len(f.files()); files != manyFiles+1 || f.journaledPrefixes() != 0 || !f.has(keyOf("/gone/new")) {
			t.Errorf("after a week, %d files and %d prefixes are left", files, f.journaledPrefixes())
		}
	})
}

func TestJournalKeepsFewPrefixes(t *testing.T) {
	f := openFolder(t, t.TempDir(), roomy)
	f.putMany("/kept/", manyFiles)
	var targets []Target
	for i := range maxKeptPrefixes + 1 {
		targets = append(targets, Target{Namespace: "test", Path: fmt.Sprint("/none/", i), Prefix: true})
	}
	f.must(f.Purge(targets...))
	f.awaitSweep()
	if kept := f.journaledPrefixes(); kept != 0 {
		t.Errorf("%d prefixes are left", kept)
	}
}
