package purgequeue

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	bolt "go.etcd.io/bbolt"
	"pgregory.net/rapid"
)

const peer, otherPeer = "https://192.0.2.1:443", "https://[2001:db8::1]:8443"

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func open(t fataler, path string) *Queue {
	t.Helper()
	q, err := Open(path)
	check(t, err)
	return q
}

func paths(names ...string) (targets []Target) {
	for _, name := range names {
		targets = append(targets, Target{Path: name})
	}
	return targets
}

func targetsOf(purges []Purge) (targets []Target) {
	for _, p := range purges {
		targets = append(targets, p.Target)
	}
	return targets
}

func expect(t fataler, q *Queue, peer string, want []Target) {
	t.Helper()
	if got := targetsOf(q.Next(peer, MaxPurges)); !slices.Equal(got, want) {
		t.Fatalf("%s has %.20v, want %.20v", peer, got, want)
	}
}

// crash drops the queue without saving it.
func crash(q *Queue) { q.file.closeForGood() }

func copyOfFixture(t *testing.T) (path string, content []byte) {
	t.Helper()
	content, err := os.ReadFile("testdata/v1.db")
	check(t, err)
	path = filepath.Join(t.TempDir(), "queue.db")
	check(t, os.WriteFile(path, content, 0o600))
	return path, content
}

var fixture = []Target{{Path: "/a.png"}, {Path: "/a b/é\xff.png"}, {Path: "/user/1/", Prefix: true}}

func TestVersion1StaysReadable(t *testing.T) {
	path, _ := copyOfFixture(t)
	q := open(t, path)
	expect(t, q, peer, fixture)
	expect(t, q, otherPeer, fixture[2:])

	q.Add([]string{peer}, paths("/new"))
	check(t, q.Close())
	expect(t, open(t, path), peer, slices.Concat(fixture, paths("/new")))
}

func TestVersion1WithAHistoryStaysReadable(t *testing.T) {
	q := open(t, "testdata/v1-history.db")
	if got := q.Next(peer, 9); q.History() != "HISTORY" || q.Last() != 3 || !slices.Equal(got, []Purge{{fixture[1], 2}}) {
		t.Errorf("the history is %s, the last number %d, and the queue %v", q.History(), q.Last(), got)
	}
}

func TestNumbersGoOnAfterACrashWithNothingQueued(t *testing.T) {
	path := filepath.Join(t.TempDir(), "queue.db")
	q := open(t, path)
	history := q.History()
	last, _ := q.Add(nil, paths("/a", "/b"))
	check(t, q.Sync(last))
	crash(q)
	if q = open(t, path); q.History() != history || q.Last() != 2 {
		t.Errorf("the history %s became %s, with the last number %d", history, q.History(), q.Last())
	}
}

func TestLaterVersionIsRefused(t *testing.T) {
	path, _ := copyOfFixture(t)
	db, err := bolt.Open(path, 0o600, nil)
	check(t, err)
	check(t, db.Update(func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Put(versionKey, []byte("2")) }))
	check(t, db.Close())
	if _, err := Open(path); err == nil || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "version 2") {
		t.Fatalf("got %v, want a refusal that names the version", err)
	}
}

func TestDamageIsReportedAndRepaired(t *testing.T) {
	for name, damage := range map[string]func(string) string{
		"empty":        func(string) string { return "" },
		"other data":   func(s string) string { return strings.Repeat("x", len(s)) },
		"cut short":    func(s string) string { return s[:8192] },
		"zeroed pages": func(s string) string { return s[:8192] + string(make([]byte, len(s)-8192)) },
		"a changed path": func(s string) string {
			return strings.ReplaceAll(s, "/a.png", "/b.png")
		},
	} {
		t.Run(name, func(t *testing.T) {
			path, content := copyOfFixture(t)
			check(t, os.WriteFile(path, []byte(damage(string(content))), 0o600))
			q, err := Open(path)
			if !errors.Is(err, ErrDamaged) {
				t.Fatalf("got %v, want ErrDamaged", err)
			}
			q.Add([]string{peer}, paths("/new"))
			check(t, q.Close())
			expect(t, open(t, path), peer, paths("/new"))
		})
	}
}

func TestOverflowDropsTheEarlierPurges(t *testing.T) {
	for name, size := range map[string]struct{ count, padding int }{
		"by count": {MaxPurges, 0},
		"by bytes": {MaxBytes / 2048, 2048 - len("/files/1000000")},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "queue.db")
			q := open(t, path)
			var full []Target
			for i := range size.count {
				full = append(full, paths(fmt.Sprint("/files/", 1_000_000+i, strings.Repeat("x", size.padding)))...)
			}
			inFlight, overflowed := q.Add([]string{peer}, full)
			if len(overflowed) > 0 {
				t.Fatal("a lane at its limit overflowed")
			}
			if size.padding > 0 { // the other takes too long to write
				check(t, q.Sync(inFlight))
			}

			last, overflowed := q.Add([]string{peer, otherPeer}, paths("/files/2"))
			if !slices.Equal(overflowed, []string{peer}) {
				t.Fatalf("overflowed %v, want the one peer", overflowed)
			}
			q.Confirm(peer, inFlight)
			check(t, q.Sync(last))
			crash(q)
			expect(t, open(t, path), peer, paths("/files/2"))
		})
	}
}

func TestFailedSyncLosesNothing(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "edges")
	q := open(t, filepath.Join(folder, "queue.db"))
	last, _ := q.Add([]string{peer}, paths("/a"))
	check(t, q.Sync(last))

	check(t, os.RemoveAll(folder))
	check(t, os.WriteFile(folder, nil, 0o600))
	last, _ = q.Add([]string{peer}, paths("/b"))
	for range 2 {
		if q.Sync(last) == nil {
			t.Fatal("Sync succeeded with nowhere to write")
		}
	}
	check(t, os.Remove(folder))
	check(t, q.Close())
	expect(t, open(t, filepath.Join(folder, "queue.db")), peer, paths("/a", "/b"))

	if last, _ = q.Add([]string{peer}, paths("/c")); q.Sync(last) == nil {
		t.Fatal("Sync succeeded after Close")
	}
}

func TestConcurrentSyncs(t *testing.T) {
	const writers, each = 20, 25
	path := filepath.Join(t.TempDir(), "queue.db")
	q := open(t, path)
	var group sync.WaitGroup
	for w := range writers {
		group.Go(func() {
			for i := range each {
				last, _ := q.Add([]string{peer, otherPeer}, paths(fmt.Sprint("/", w, "/", i)))
				q.Confirm(otherPeer, last)
				if err := q.Sync(last); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	crash(q)
	if got := open(t, path).Len(peer); got != writers*each {
		t.Fatalf("%d purges survived, want %d", got, writers*each)
	}
}

// The model is a list for each peer. A crash may bring back confirmed purges, in front.
func TestAgainstAModel(t *testing.T) {
	check(t, errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "25")))
	folder, runs := t.TempDir(), 0
	peers := []string{peer, otherPeer}
	anyPath := rapid.StringMatching(`/[ab]{0,2}`)
	rapid.Check(t, func(t *rapid.T) {
		runs++
		path := filepath.Join(folder, fmt.Sprint(runs))
		q, model := open(t, path), map[string][]Target{}
		defer func() { crash(q) }()
		add := func(t *rapid.T) {
			p := Target{Path: anyPath.Draw(t, "path"), Prefix: rapid.Bool().Draw(t, "prefix")}
			to := peers[:rapid.IntRange(0, 2).Draw(t, "peers")]
			q.Add(to, []Target{p})
			for _, peer := range to {
				model[peer] = append(model[peer], p)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": add, "add more": add,
			"confirm": func(t *rapid.T) {
				peer := rapid.SampledFrom(peers).Draw(t, "peer")
				next := q.Next(peer, rapid.IntRange(1, 3).Draw(t, "next"))
				if len(next) > 0 {
					q.Confirm(peer, next[len(next)-1].Seq)
				}
				model[peer] = model[peer][len(next):]
			},
			"sync": func(t *rapid.T) { check(t, q.Sync(q.Last())) },
			"restart": func(t *rapid.T) {
				check(t, q.Close())
				q = open(t, path)
			},
			"crash": func(t *rapid.T) {
				check(t, q.Sync(q.Last()))
				crash(q)
				q = open(t, path)
				for _, peer := range peers {
					back := targetsOf(q.Next(peer, max(0, q.Len(peer)-len(model[peer]))))
					model[peer] = append(back, model[peer]...)
				}
			},
			"": func(t *rapid.T) {
				for _, peer := range peers {
					expect(t, q, peer, model[peer])
				}
			},
		})
	})
}
