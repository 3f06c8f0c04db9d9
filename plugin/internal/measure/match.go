package measure

import (
	"cmp"
	"slices"
	"sort"
	"time"
)

const (
	// memory is how long answers and connections are remembered, here and on an edge.
	memory = time.Minute
	// window is how soon after an answer its connection begins.
	window = 500 * time.Millisecond
	// slack allows for not knowing exactly when a report was made.
	slack = 10 * time.Millisecond
	// handshakes is the time that an edge gets to note a connection, which it does at the first request.
	handshakes = 2 * time.Second

	// maxConnections bounds what is remembered of one edge.
	maxConnections = 16_384
	// maxRTT is the longest round trip that is believed.
	maxRTT = 10 * time.Second
	// maxStrangers is how many networks may have connected in the last minute without an answer.
	// With more, too many of the lone connections in windows are there by chance.
	maxStrangers = 20
)

// Connection is a viewer's connection, as an edge reports it.
type Connection struct {
	Age, RTT time.Duration
	Tag      uint64 // stands for the viewer's network
}

type connection struct {
	began, rtt time.Duration
	tag        uint64
}

// edgeLog is what one edge has reported lately.
type edgeLog struct {
	connections []connection  // oldest first
	heardAt     time.Duration // when its last report was made
	gapUntil    time.Duration // connections that began before this may be missing

	crowded  bool
	judgedAt time.Duration // heardAt, when crowded was found
}

func (e *edgeLog) add(madeAt time.Duration, reported []Connection) {
	e.heardAt = max(e.heardAt, madeAt)
	for _, c := range reported {
		if c.Age >= 0 && c.Age <= memory {
			e.connections = append(e.connections, connection{madeAt - c.Age, c.RTT, c.Tag})
		}
	}
	if len(reported) > 0 {
		slices.SortFunc(e.connections, func(a, b connection) int { return cmp.Compare(a.began, b.began) })
	}
	if extra := len(e.connections) - maxConnections; extra > 0 {
		e.gapUntil = e.connections[extra].began
		e.connections = slices.Clone(e.connections[extra:])
	}
}

// between returns the connections that began from one time to another.
func (e *edgeLog) between(from, to time.Duration) []connection {
	rest := e.connections[sort.Search(len(e.connections), func(i int) bool { return e.connections[i].began >= from }):]
	return rest[:sort.Search(len(rest), func(i int) bool { return rest[i].began > to })]
}

// recent holds the last minute's answers and connections.
type recent struct {
	answers  []recentAnswer // oldest first
	settled  int            // all answers before this one are
	gapUntil time.Duration  // answers that were given before this may be missing
	edges    []edgeLog

	drained []answer // reused
	matches []match  // reused
}

type recentAnswer struct {
	answer
	settled bool
}

// match is a connection that followed an answer.
type match struct {
	edge int
	connection
}

// take moves the queue's answers here, and forgets what is old.
func (r *recent) take(q *queue, now time.Duration) {
	var lost bool
	r.drained, lost = q.drain(r.drained[:0])
	if lost {
		r.gapUntil = now
	}
	for _, a := range r.drained {
		if last := len(r.answers) - 1; last >= 0 {
			a.at = max(a.at, r.answers[last].at) // two queries may read the clock out of turn
		}
		r.answers = append(r.answers, recentAnswer{a, a.key == noKey})
	}
	old := r.firstAnswerFrom(now - memory - 2*window)
	r.answers, r.settled = r.answers[old:], max(r.settled-old, 0)
	for i := range r.edges {
		r.edges[i].connections = r.edges[i].between(now-memory-window, now)
	}
}

func (r *recent) firstAnswerFrom(at time.Duration) int {
	return sort.Search(len(r.answers), func(i int) bool { return r.answers[i].at >= at })
}

// settle judges each answer once: when all its edges have reported its window, or else, with no
// matches, when it is too old for that.
func (r *recent) settle(now time.Duration, judged func(*answer, []match)) {
	for i := r.settled; i < len(r.answers); i++ {
		a := &r.answers[i]
		unheard := func(edge int) bool { return r.edges[edge].heardAt < a.at+window+handshakes }
		switch {
		case a.settled:
		case now-a.at > memory-window-handshakes:
			a.settled = true
			judged(&a.answer, nil)
		case !slices.ContainsFunc(a.edges, unheard):
			a.settled = true
			judged(&a.answer, r.match(&a.answer))
		}
		if a.settled && i == r.settled {
			r.settled++
		}
	}
}

// match returns the connections that followed an answer, if there is no doubt that they are its own.
func (r *recent) match(a *answer) []match {
	if a.at-window-slack <= r.gapUntil {
		return nil
	}
	r.matches = r.matches[:0]
	for _, edge := range a.edges {
		if a.at-slack <= r.edges[edge].gapUntil {
			return nil
		}
		connections := r.edges[edge].between(a.at-slack, a.at+window)
		if len(connections) == 0 {
			continue
		}
		tag := connections[0].tag
		if len(r.matches) > 0 && r.matches[0].tag != tag || slices.ContainsFunc(connections, func(c connection) bool { return c.tag != tag }) {
			return nil
		}
		quickest := slices.MinFunc(connections, func(a, b connection) int { return cmp.Compare(a.rtt, b.rtt) })
		r.matches = append(r.matches, match{edge, quickest})
	}
	return slices.DeleteFunc(r.matches, func(m match) bool {
		return m.rtt <= 0 || m.rtt > maxRTT || r.fits(m, a.key) || r.crowded(m.edge)
	})
}

// anyKey is the key of no answer.
const anyKey = ^noKey

// fits reports whether a connection may have followed an answer for any key but one.
func (r *recent) fits(m match, except key) bool {
	for i := r.firstAnswerFrom(m.began - window); i < len(r.answers) && r.answers[i].at <= m.began+slack; i++ {
		if a := &r.answers[i]; a.key != except && slices.Contains(a.edges, m.edge) {
			return true
		}
	}
	return false
}

// crowded reports whether an edge has over maxStrangers. They come by cached answers, and by those
// of other name servers.
func (r *recent) crowded(edge int) bool {
	e := &r.edges[edge]
	if e.judgedAt != e.heardAt {
		e.judgedAt, e.crowded = e.heardAt, r.hasTooManyStrangers(edge)
	}
	return e.crowded
}

func (r *recent) hasTooManyStrangers(edge int) bool {
	connections := r.edges[edge].connections
	if len(connections) <= maxStrangers {
		return false
	}
	strangers := make([]uint64, 0, maxStrangers+1)
	for _, c := range connections {
		if !slices.Contains(strangers, c.tag) && !r.fits(match{edge, c}, anyKey) {
			if strangers = append(strangers, c.tag); len(strangers) > maxStrangers {
				return true
			}
		}
	}
	return false
}
