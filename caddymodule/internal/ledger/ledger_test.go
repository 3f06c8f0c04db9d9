package ledger

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"testing/synctest"
	"time"
)

// edge lists the peers a and b, whose histories are A and B.
type edge struct {
	*Ledger
	t *testing.T
}

// onEdge starts with both peers having answered.
func onEdge(t *testing.T, test func(*edge)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		e := &edge{t: t}
		e.open(filepath.Join(t.TempDir(), "edges", "ledger.json"), "a", "b")
		e.hears("a", "A 0 0")
		e.hears("b", "B 0 0")
		test(e)
	})
}

func (e *edge) open(path string, peers ...string) {
	e.Ledger = Open(path)
	for _, url := range peers {
		e.List(url)
	}
}

func (e *edge) check(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

func (e *edge) restart(peers ...string) {
	e.check(e.Save())
	time.Sleep(time.Minute)
	e.open(e.path, peers...)
}

func statement(text string) Statement {
	s, _ := ParseStatement(text)
	return s
}

func (e *edge) hears(url, text string) { e.Answered(url, time.Now(), statement(text)) }

// run passes time, in which the peers give the same answers each second: URL, statement, and so on.
func (e *edge) run(span time.Duration, answers ...string) {
	for range span / time.Second {
		time.Sleep(time.Second)
		for i := 0; i < len(answers); i += 2 {
			e.hears(answers[i], answers[i+1])
		}
		e.Tidy()
	}
}

func (e *edge) receives(history string, numbers ...uint64) {
	e.check(e.Receive(history, numbers, func() error { return nil }))
}

// newCopy returns when a copy was confirmed.
func newCopy() time.Time {
	time.Sleep(time.Millisecond)
	defer time.Sleep(time.Millisecond)
	return time.Now()
}

func (e *edge) trusts(when string, confirmed time.Time, want bool) {
	e.t.Helper()
	if got := !confirmed.Before(e.TrustedSince()); got != want {
		e.t.Fatalf("%s, trusted is %v", when, got)
	}
}

func TestRestartIsInDoubtUntilEveryPeerOwesNothing(t *testing.T) {
	onEdge(t, func(e *edge) {
		e.receives("A", 1)
		old := newCopy()
		e.restart("a", "b", "self")
		e.IsSelf("self")
		e.trusts("at the start", old, false)
		e.hears("b", "B 0 0")
		e.trusts("with one peer silent", old, false)
		e.hears("a", "A 3 3")
		e.receives("A", 2)
		e.trusts("with a purge owed", old, false)
		e.receives("A", 3)
		e.trusts("with all received", old, true)
		e.run(time.Hour, "a", "A 3 3", "b", "B 0 0, A 3 3")
		e.trusts("later", old, true)
	})
}

func TestAFrozenEdgeDoubtsBeforeAnythingElseRuns(t *testing.T) {
	onEdge(t, func(e *edge) {
		old, asked := newCopy(), time.Now()
		e.trusts("before", old, true)
		time.Sleep(2 * Lease)
		e.trusts("at once", old, false)
		e.hears("b", "B 0 0")
		e.Asked(statement("A 0 0"))
		e.Answered("a", asked, statement("A 0 0"))
		e.trusts("after messages that lay in a buffer", old, false)
		e.hears("a", "A 0 0")
		e.trusts("after a new answer", old, true)
	})
}

func TestADeadPeerCostsFewConfirmations(t *testing.T) {
	onEdge(t, func(e *edge) {
		confirmed, confirmations := newCopy(), 0
		for minute := 1; minute <= 48*60; minute++ {
			time.Sleep(time.Minute)
			e.hears("b", "B 0 0")
			e.Tidy()
			if confirmed.Before(e.TrustedSince()) {
				confirmed, confirmations = time.Now(), confirmations+1
			}
			if age := time.Since(confirmed); age > time.Duration(minute)*time.Minute/2 {
				e.t.Fatalf("after %d minutes of silence, a copy is %v old", minute, age)
			}
		}
		if confirmations != 13 {
			e.t.Errorf("%d confirmations in two days, want 13", confirmations)
		}
	})
}

func TestPurgesThatNeverComeLeaveALastingDoubt(t *testing.T) {
	for name, miss := range map[string]func(*edge) (answers []string){
		"it no longer sends them": func(*edge) []string { return []string{"a", "A 4 4", "b", "B 0 0"} },
		"it lost its folder":      func(*edge) []string { return []string{"a", "new 0 0", "b", "B 0 0"} },
		"it dropped its queue": func(e *edge) []string {
			e.receives("A", 1, 4)
			return []string{"a", "A 4 4", "b", "B 0 0"}
		},
		"it died and was unlisted": func(e *edge) []string {
			e.Unlist("a")
			return []string{"b", "B 0 0"}
		},
		"it was unlisted while this edge was down": func(e *edge) []string {
			e.restart("b")
			return []string{"b", "B 0 0"}
		},
		"only another edge knows of it": func(*edge) []string { return []string{"a", "A 0 0", "b", "B 0 0, C 2 2"} },
	} {
		t.Run(name, func(t *testing.T) {
			onEdge(t, func(e *edge) {
				old := newCopy()
				answers := miss(e)
				e.run(Lease, answers...)
				e.trusts("at first", old, false)
				confirmed := newCopy()
				e.run(2*hearsayMemory, answers...)
				e.trusts("later", old, false)
				e.trusts("for a copy that was confirmed", confirmed, true)
				e.restart("b")
				e.run(time.Second, answers...)
				e.trusts("after a restart", old, false)
			})
		})
	}
}

func TestEachMissedPurgeRenewsTheDoubt(t *testing.T) {
	onEdge(t, func(e *edge) {
		e.hears("a", "A 1 1")
		confirmed := newCopy()
		e.hears("a", "A 1 2")
		e.trusts("while the second may be on its way", confirmed, true)
		e.hears("b", "B 0 0, A 2 2")
		e.trusts("once it is announced", confirmed, false)
	})
}

func TestAPurgeThatFailedIsStillOwed(t *testing.T) {
	onEdge(t, func(e *edge) {
		old, failure := newCopy(), errors.New("the disk has failed")
		err := e.Receive("A", []uint64{1}, func() error {
			if got := e.Others(); !reflect.DeepEqual(got, []Tally{{"A", 0, 1}}) {
				e.t.Errorf("during the purge, this edge states %v", got)
			}
			return failure
		})
		if !errors.Is(err, failure) || !e.Behind(statement("B 0 0, A 0 1")) {
			e.t.Errorf("the error is %v, or the edge is not behind", err)
		}
		e.hears("a", "A 1 1")
		e.trusts("after the failure", old, false)
		e.receives("A", 1)
		e.trusts("after a repeat", old, true)
	})
}

func TestLeasesAreWaitedOut(t *testing.T) {
	onEdge(t, func(e *edge) {
		e.Asked(statement("unlisted 0 0"))
		time.Sleep(time.Second)
		e.Asked(statement("A 0 0"))
		left := func(except ...string) time.Duration { return time.Until(e.LeasesEnd(except)) }
		if left() != Lease || left("a") != Lease-time.Second {
			e.t.Errorf("%v are left, and without a, %v", left(), left("a"))
		}
		e.restart("a", "b")
		if left() != Lease {
			e.t.Errorf("%v are left after a restart", left())
		}
	})
}

func TestVersion1StaysReadable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &edge{t: t}
		e.open("testdata/v1.json", "a", "b")
		e.hears("a", "A 7 7")
		e.hears("b", "B 0 0")
		if got := e.TrustedSince(); !got.Equal(time.Date(1999, 12, 31, 12, 0, 0, 5e8, time.UTC)) {
			t.Errorf("trusted since %v", got)
		}
	})
}

func TestWithoutItsFileAnEdgeDoubts(t *testing.T) {
	for name, lose := range map[string]func(string) error{
		"missing": os.Remove, "cut short": func(path string) error { return os.Truncate(path, 20) },
	} {
		t.Run(name, func(t *testing.T) {
			onEdge(t, func(e *edge) {
				old := newCopy()
				e.check(errors.Join(e.Save(), lose(e.path)))
				e.restart("a")
				e.hears("a", "A 0 0")
				e.trusts("after the peer's answer", old, false)
			})
		})
	}
}

func TestALoneEdgeHasNoDoubtAndNoFile(t *testing.T) {
	l := Open(filepath.Join(t.TempDir(), "ledger.json"))
	l.Tidy()
	err := l.Save()
	if _, statErr := os.Stat(l.path); err != nil || statErr == nil || !l.TrustedSince().IsZero() {
		t.Errorf("saving: %v; the file: %v; trusted since %v", err, statErr, l.TrustedSince())
	}
}

func FuzzStatement(f *testing.F) {
	f.Add("A 1 2, B 0 18446744073709551615")
	f.Add("A 1, ,")
	f.Fuzz(func(t *testing.T, text string) {
		s, ok := ParseStatement(text)
		if again, _ := ParseStatement(s.String()); ok && !reflect.DeepEqual(s, again) {
			t.Fatalf("%q was read as %v, and that as %v", text, s, again)
		}
	})
}
