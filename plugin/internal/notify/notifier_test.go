package notify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/geoedge/geoedge/internal/diagnose"
	"github.com/geoedge/geoedge/plugin/internal/overview"
	"github.com/geoedge/geoedge/plugin/internal/pool/logtest"
)

// world is name servers that see the same faults, and share a webhook. A query takes 200 ms, and a post 1 s.
type world struct {
	t *testing.T

	mu      sync.Mutex
	servers []*Notifier // nil for a dead one
	stops   []func()
	faults  []overview.Finding
	hookErr error
	posts   []message
}

func inWorld(t *testing.T, servers int, run func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, servers: make([]*Notifier, servers), stops: make([]func(), servers)}
		for i := range servers {
			w.start(i)
		}
		run(w)
		for _, stop := range w.stops {
			stop()
		}
		time.Sleep(time.Minute)
	})
}

func (w *world) change(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *world) start(i int) {
	var n *Notifier
	n = newNotifier(Config{After: 2 * time.Minute, Faults: func() (faults []overview.Finding) {
		w.change(func() { faults = slices.Clone(w.faults) })
		return append(faults, overview.Gather(nil, overview.Process{Silent: *n.silent.Load()})...)
	}}, new(logtest.Log))
	n.ask = func(context.Context, *Config) []answer {
		time.Sleep(100 * time.Millisecond)
		defer time.Sleep(100 * time.Millisecond)
		return w.answers(n)
	}
	n.post = func(_ context.Context, m message) (err error) {
		time.Sleep(time.Second)
		w.change(func() {
			err = w.hookErr
			if err == nil {
				w.posts = append(w.posts, m)
			}
		})
		return err
	}
	ctx, stop := context.WithCancel(w.t.Context())
	w.change(func() { w.servers[i], w.stops[i] = n, stop })
	go n.Run(ctx, nil)
}

func (w *world) answers(asker *Notifier) (answers []answer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, other := range w.servers {
		a := answer{Nameserver: overview.Nameserver{Name: fmt.Sprint("ns", i), Err: errors.New("refused")}}
		if other != nil {
			a.Err, a.state, a.self = nil, *other.published.Load(), other == asker
		}
		answers = append(answers, a)
	}
	return answers
}

func (w *world) kill(i int) {
	w.stops[i]()
	w.change(func() { w.servers[i] = nil })
}

// down takes pairs such as "sin media".
func (w *world) down(pairs ...string) {
	w.change(func() {
		w.faults = nil
		for _, pair := range pairs {
			edge, name, _ := strings.Cut(pair, " ")
			w.faults = append(w.faults, overview.Finding{Finding: diagnose.Finding{Server: edge, Problem: edge + " is down"}, Names: []string{name}})
		}
	})
}

// after lets time pass, and compares what has been posted meanwhile: + for a start, - for an end.
func (w *world) after(wait time.Duration, want ...string) {
	w.t.Helper()
	time.Sleep(wait)
	w.mu.Lock()
	defer w.mu.Unlock()
	var got []string
	for _, m := range w.posts {
		text := ""
		for _, f := range inOrder(m.begun) {
			text += "+" + describe(f)
		}
		for _, f := range inOrder(m.ended) {
			text += "-" + describe(f)
		}
		got = append(got, text)
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("after %v: got %q, want %q", wait, got, want)
	}
	w.posts = nil
}

func TestAFleetPostsEachStartAndEndOnce(t *testing.T) {
	for _, servers := range []int{1, 2, 7} {
		inWorld(t, servers, func(w *world) {
			for range 20 {
				w.down("sin media")
				w.after(5 * time.Second)
				w.down("sin media", "sin blog")
				w.after(114 * time.Second)
				w.after(5*time.Minute, "+sin is down (blog and media)")
				w.down()
				w.after(5*time.Minute, "-sin is down (blog and media)")
			}
		})
	}
}

func TestAShortFaultAndAShortRecoveryAreNotPosted(t *testing.T) {
	inWorld(t, 2, func(w *world) {
		for range 3 {
			w.down("sin media")
			w.after(115 * time.Second)
			w.down()
			w.after(time.Minute)
		}
		w.down("sin media")
		w.after(5*time.Minute, "+sin is down (media)")
		w.down()
		w.after(5 * time.Second)
		w.down("sin media")
		w.after(time.Hour)
		w.down("sin media", "sin blog")
		w.after(5*time.Minute, "+sin is down (blog)")
	})
}

func TestAnotherNameServerTakesOver(t *testing.T) {
	for dead := range 3 {
		inWorld(t, 3, func(w *world) {
			w.down("sin media")
			w.after(5*time.Minute, "+sin is down (media)")
			w.kill(dead)
			silence := fmt.Sprintf("The name server ns%d does not answer: refused", dead)
			w.after(5*time.Minute, "+"+silence)
			w.start(dead)
			w.after(5*time.Minute, "-"+silence)
			w.down()
			w.after(5*time.Minute, "-sin is down (media)")
		})
	}
}

func TestAFailingHookIsTriedAgain(t *testing.T) {
	inWorld(t, 2, func(w *world) {
		for _, step := range [][]string{{"+sin is down (media)", "sin media"}, {"-sin is down (media)"}} {
			w.change(func() { w.hookErr = errors.New("status 500") })
			w.down(step[1:]...)
			w.after(time.Hour)
			w.change(func() { w.hookErr = nil })
			w.after(5*time.Minute, step[0])
		}
	})
}

func TestANameServerThatWasCutOffDoesNotBlameTheRest(t *testing.T) {
	for wait := range 20 { // so that some retry falls just after its return
		inWorld(t, 2, func(w *world) {
			w.kill(1)
			w.down("fra media", "sin media")
			w.change(func() { w.hookErr = errors.New("no route") })
			w.after(2*time.Minute + time.Duration(30+wait*10)*time.Second)
			for synctest.Wait(); w.servers[0].published.Load().busy; synctest.Wait() {
				time.Sleep(time.Second) // A try that is under way has already asked the others.
			}
			w.start(1)
			w.change(func() { w.hookErr = nil })
			w.after(20 * time.Second)
			w.down()
			w.after(time.Hour)
		})
	}
}
