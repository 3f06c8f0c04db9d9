package ledger

import (
	"maps"
	"slices"
	"time"
)

// Answered takes a peer's reply to a request that was sent at the given time.
func (l *Ledger) Answered(url string, sent time.Time, s Statement) {
	l.change(func(now time.Time) {
		l.hear(s, now)
		l.leadsTo(url, s.Own.History)
		l.renew(s.Own.History, sent.Round(0))
	})
}

// Asked takes another edge's request, whose reply will give that edge a lease.
func (l *Ledger) Asked(s Statement) {
	l.change(func(now time.Time) {
		l.hear(s, now)
		l.accounts[s.Own.History].granted = time.Now().Add(Lease)
		// A request may have lain in a buffer while this edge was frozen, so it counts only
		// for an edge that this one does not ask.
		for _, p := range l.peers {
			if p.history == s.Own.History {
				return
			}
		}
		l.renew(s.Own.History, now)
	})
}

func (l *Ledger) hear(s Statement, now time.Time) {
	for _, t := range s.all() {
		l.account(t.History, now).announce(t.Announced, now)
	}
}

func (l *Ledger) account(history string, now time.Time) *account {
	if l.accounts[history] == nil {
		l.accounts[history] = &account{}
	}
	l.accounts[history].mentioned = now
	return l.accounts[history]
}

func (a *account) announce(number uint64, now time.Time) {
	if number > max(a.announced, a.have) {
		a.doubted, a.changed = now, now
	}
	a.announced, a.latest = max(a.announced, number), max(a.latest, number)
}

func (l *Ledger) renew(history string, from time.Time) {
	a := l.accounts[history]
	if a.expires.IsZero() {
		// It may have taken the place of a history that owed purges when this edge started.
		l.floor = later(l.floor, l.opened)
	}
	a.expires = later(a.expires, from.Add(Lease))
}

// Receive runs purge, which carries out the purges with the given numbers, in rising order.
// They count for Others before it begins, and against a doubt only once it has succeeded.
func (l *Ledger) Receive(history string, numbers []uint64, purge func() error) error {
	if history == "" || len(numbers) == 0 {
		return purge()
	}
	l.change(func(now time.Time) {
		a := l.account(history, now)
		a.latest, a.changed = max(a.latest, slices.Max(numbers)), now
	})
	if err := purge(); err != nil {
		return err
	}
	l.change(func(now time.Time) {
		a := l.account(history, now)
		for _, number := range numbers {
			if number > a.have {
				a.announce(number-1, now)
				l.writeOff(a, number-1)
				a.have = number
			}
		}
	})
	return nil
}

// Others are the tallies for this edge's Statement. Hearsay is not passed on, or a history
// would never be forgotten.
func (l *Ledger) Others() (tallies []Tally) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, history := range slices.Sorted(maps.Keys(l.accounts)) {
		if a := l.accounts[history]; !a.expires.IsZero() && a.latest > 0 {
			tallies = append(tallies, Tally{history, a.announced, a.latest})
		}
	}
	return tallies
}

// Behind reports whether the sender of s has a purge that this edge lacks.
func (l *Ledger) Behind(s Statement) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(s.all(), func(t Tally) bool {
		a := l.accounts[t.History]
		return a != nil && a.have < t.Latest
	})
}

// LeasesEnd is when the leases given so far have all ended, but for those of some peers.
func (l *Ledger) LeasesEnd(except []string) (end time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for history, a := range l.accounts {
		excepted := slices.ContainsFunc(except, func(url string) bool { return l.peers[url] != nil && l.peers[url].history == history })
		if !excepted {
			end = later(end, a.granted)
		}
	}
	return end
}
