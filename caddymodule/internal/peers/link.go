package peers

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/geoedge/geoedge/caddymodule/internal/purgequeue"
	"github.com/geoedge/geoedge/caddymodule/internal/tcp"
)

// link is what an edge knows of one peer.
type link struct {
	peer   Address
	turn   chan struct{} // holds a token during a contact, which several members may attempt
	wake   chan struct{} // says that purges have been queued
	outbox chan warmRequest

	overflows    atomic.Int64
	replicas     replicaCounts
	broke        atomic.Pointer[time.Time] // when it last failed a request as the shield
	id           atomic.Pointer[string]    // from its last reply
	waitingSince atomic.Pointer[time.Time] // when its queue was last empty, or shrank

	primeBudget *rate.Limiter

	// Under Cluster.mu.
	members, shieldOf int
	counted           time.Time

	mu     sync.Mutex // orders writers; readers take the snapshot
	state  atomic.Pointer[linkState]
	giveUp context.CancelFunc // ends state.responsive
}

// linkState is an immutable snapshot.
type linkState struct {
	contacted bool      // there has been a contact, whatever came of it
	self      bool      // the peer is this edge
	other     bool      // it has answered as another edge
	err       error     // why the last contact failed
	began     time.Time // when the last contact did

	// responsive ends when the peer fails slowly, and so is not worth waiting for. One
	// that fails fast costs little to try again, and is noticed at once when it is back.
	responsive context.Context

	confirmed purgequeue.Seq // the peer has every purge up to here
	attempted purgequeue.Seq // a contact begun with the purges up to here has failed
	outdated  chan struct{}  // closed when there is a newer snapshot
}

func newLink(peer Address) *link {
	l := &link{peer: peer, turn: make(chan struct{}, 1), wake: make(chan struct{}, 1), outbox: make(chan warmRequest, maxOutbox)}
	l.primeBudget = tcp.NewPrimeBudget()
	state := &linkState{outdated: make(chan struct{})}
	state.responsive, l.giveUp = context.WithCancel(context.Background())
	l.state.Store(state)
	l.id.Store(new(""))
	l.waitingSince.Store(new(time.Now()))
	return l
}

func (l *link) count(change int, asShield bool) {
	l.members += change
	if asShield {
		l.shieldOf += change
	}
	l.counted = time.Now()
}

func (l *link) now() *linkState { return l.state.Load() }

func (l *link) lastID() string { return *l.id.Load() }

func (l *link) nudge() { signal(l.wake) }

// signal wakes the goroutine that waits on c, now or when it next looks.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// update publishes the outcome of a contact, and returns the state before it.
func (l *link) update(hanging bool, change func(*linkState)) *linkState {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.now()
	next := *old
	next.contacted, next.outdated = true, make(chan struct{})
	if hanging {
		l.giveUp()
	} else if old.responsive.Err() != nil {
		next.responsive, l.giveUp = context.WithCancel(context.Background())
	}
	change(&next)
	l.state.Store(&next)
	close(old.outdated)
	return old
}

// await reports whether the peer confirms the purges up to a number before ctx ends. It
// does not outwait a failed attempt.
func (l *link) await(ctx context.Context, through purgequeue.Seq) bool {
	for {
		state := l.now()
		if state.confirmed >= through {
			return true
		}
		if state.attempted >= through || state.responsive.Err() != nil || ctx.Err() != nil {
			return false
		}
		select {
		case <-state.outdated:
		case <-ctx.Done():
		}
	}
}
