// Package ledger is how an edge knows that it may have missed a purge.
//
// Each edge numbers the purges asked of it, within a history that lasts as long as its
// queue's file. Every message between edges carries a Statement of the numbers that its sender
// knows. The ledger keeps an account of each other history, and doubts this edge's copies:
//
//   - while it has heard of a number that it has not received;
//   - while a peer has not answered for a Lease.
//
// A doubt ends when the purges arrive, or the peer answers and none is owed. Otherwise it is
// written off: copies from before it stay in doubt for good, so each is confirmed once.
//
// In turn, an edge that cannot deliver a purge announces its number, and waits for the leases
// that it gave before that to end. By then every edge has the purge, or doubts.
package ledger

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Lease is how long a peer's answer vouches for this edge's copies, from when it was asked.
	Lease = 5 * time.Second

	// settleTime is how long missing purges may take before they are written off.
	settleTime = 10 * time.Second

	// A silent peer may be dead, or cut off and taking purges. So the doubt is renewed when the
	// silence has lasted this long, and then each time that it has doubled.
	firstRenewal = time.Minute

	// hearsayMemory is how long a history is kept that no edge mentions any more.
	hearsayMemory = time.Hour
)

// Ledger is safe for concurrent use. Peers are named by their URLs.
type Ledger struct {
	path    string
	opened  time.Time
	verdict atomic.Pointer[verdict]

	saving sync.Mutex // taken before mu
	saved  []byte

	mu       sync.Mutex
	floor    time.Time           // the latest doubt that was written off
	accounts map[string]*account // by history
	peers    map[string]*peer
}

// account is what this edge knows of another's purges.
type account struct {
	have      uint64 // each purge up to here has been carried out or written off
	announced uint64
	latest    uint64 // includes those that are being carried out
	doubted   time.Time
	changed   time.Time // when a number last did

	expires   time.Time // this edge's lease; zero if it knows the history only from other edges
	granted   time.Time // the end of the lease that this edge last gave
	mentioned time.Time
}

type peer struct {
	listed   time.Time
	answered bool
	history  string // empty if it is this edge
}

// verdict holds until a lease ends, unless a message changes it first.
type verdict struct{ trustedSince, until time.Time }

// wallClock has no monotonic reading, since that stands still while a machine is suspended.
func wallClock() time.Time { return time.Now().Round(0) }

// TrustedSince is the time before which a copy may have missed a purge, or zero.
func (l *Ledger) TrustedSince() time.Time {
	v := l.verdict.Load()
	if !v.until.IsZero() && !time.Now().Before(v.until) {
		l.change(func(time.Time) {})
		v = l.verdict.Load()
	}
	return v.trustedSince
}

// change runs apply under the lock, and judges anew.
func (l *Ledger) change(apply func(now time.Time)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := wallClock()
	apply(now)
	v := verdict{trustedSince: l.floor}
	silentFrom := func(start time.Time) {
		doubt, next := doubtOfSilence(start, now)
		v.trustedSince = later(v.trustedSince, doubt)
		if v.until.IsZero() || next.Before(v.until) {
			v.until = next
		}
	}
	for _, a := range l.accounts {
		if a.announced > a.have {
			v.trustedSince = later(v.trustedSince, a.doubted)
		}
		if !a.expires.IsZero() {
			silentFrom(a.expires)
		}
	}
	for _, p := range l.peers {
		if !p.answered {
			silentFrom(p.listed)
		}
	}
	l.verdict.Store(&v)
}

// doubtOfSilence returns the doubt that a silence from start has raised, and when it raises the next.
func doubtOfSilence(start, now time.Time) (doubt, next time.Time) {
	doubt, next = time.Time{}, start
	for wait := firstRenewal; !next.After(now); wait *= 2 {
		doubt, next = next, start.Add(wait)
	}
	return doubt, next
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// List adds a peer, which raises a doubt until it answers.
func (l *Ledger) List(url string) {
	l.change(func(now time.Time) { l.peers[url] = &peer{listed: now} })
}

// Unlist removes a peer. Its history's lease runs out by itself.
func (l *Ledger) Unlist(url string) {
	l.change(func(now time.Time) {
		if p := l.peers[url]; p != nil && !p.answered {
			doubt, _ := doubtOfSilence(p.listed, now)
			l.floor = later(l.floor, doubt)
		}
		delete(l.peers, url)
	})
}

// IsSelf notes that a peer's URL leads to this edge.
func (l *Ledger) IsSelf(url string) {
	l.change(func(time.Time) { l.leadsTo(url, "") })
}

func (l *Ledger) leadsTo(url, history string) {
	if p := l.peers[url]; p != nil {
		p.answered, p.history = true, history
	}
}

// Tidy writes off what will not be cleared up. Call it every second or so.
func (l *Ledger) Tidy() {
	l.change(func(now time.Time) {
		l.followClockBack(now)
		for history, a := range l.accounts {
			if now.Sub(a.changed) >= settleTime {
				l.writeOff(a, a.announced)
				a.announced = a.have // in case its edge died before it could
			}
			switch {
			case a.expires.IsZero() && now.Sub(a.mentioned) >= hearsayMemory:
				delete(l.accounts, history)
			case !a.expires.IsZero() && now.Sub(a.expires) >= settleTime && !l.mayLeadTo(history):
				doubt, _ := doubtOfSilence(a.expires, now)
				l.floor, a.expires, a.mentioned = later(l.floor, doubt), time.Time{}, now
			}
		}
	})
}

// followClockBack keeps a clock that was set back from leaving a doubt or a lease in the future.
func (l *Ledger) followClockBack(now time.Time) {
	times := []*time.Time{&l.floor, &l.opened}
	for _, a := range l.accounts {
		times = append(times, &a.doubted, &a.changed)
		if a.expires.After(now.Add(Lease)) {
			a.expires = now
		}
	}
	for _, p := range l.peers {
		times = append(times, &p.listed)
	}
	for _, t := range times {
		if t.After(now) {
			*t = now
		}
	}
}

// writeOff gives up on the purges up to a number, which must have been announced.
func (l *Ledger) writeOff(a *account, through uint64) {
	if through > a.have {
		l.floor, a.have = later(l.floor, a.doubted), through
	}
}

// mayLeadTo reports whether a peer has the history, or has yet to say which it has.
func (l *Ledger) mayLeadTo(history string) bool {
	for _, p := range l.peers {
		if !p.answered || p.history == history {
			return true
		}
	}
	return false
}
