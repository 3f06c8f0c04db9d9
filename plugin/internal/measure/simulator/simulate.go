package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/geoedge/geoedge/plugin/internal/measure"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// How users behave. These are assumptions, not measurements.
const (
	day          = 24 * time.Hour
	visitsPerDay = 3
	idleShare    = 0.1 // of lookups: no connection follows
	meanJitterMs = 3   // on a connection's least round trip
	mobileShare  = 0.1 // of connections: they add up to mobileMs
	mobileMs     = 80

	// From an answer to its connection. A tenth take over 1 s.
	medianDelayMs, delaySigma = 60, 2.2

	reportInterval = 5 * time.Second
	tagLife        = 30 * day
)

// simulation is a running world.
type simulation struct {
	*world
	*people
	random  *rand.Rand
	now     time.Duration
	table   *steer.Table
	servers [2]*measure.Learner

	unreported [][]connection // by edge
	report     []measure.Connection
	nextReport time.Duration
	result     result
}

type connection struct {
	began, rtt time.Duration
	tag        uint64
}

func simulate(s scenario, w *world) result {
	const start = 1000 * day
	m := &simulation{
		world: w, people: newPeople(s, w), random: rand.New(rand.NewPCG(s.seed, 3)),
		now: start, nextReport: start, unreported: make([][]connection, len(w.edges)),
	}
	// These are the Corefile's defaults.
	rules := steer.NewRules(steer.Config{Edges: w.edges, Nearest: 2, Spread: steer.Spread{Ratio: 2, Km: 1609.344, MaxKm: 2000}, LongTTL: 300, ShortTTL: 30})
	m.table = rules.Plan(m.database).Table(slices.Repeat(steer.Health{{steer.Up, steer.Absent}}, len(w.edges)))
	for i := range m.servers {
		m.servers[i] = measure.New(measure.Config{Edges: w.edges, Steer: true, Clock: func() time.Duration { return m.now }})
	}

	// Visits are drawn at twice their mean rate, and thinned by the local time of day.
	meanGap := float64(day) * (1 - idleShare) / (2 * visitsPerDay * float64(s.users))
	attacker := newAttacker(s, start)
	for at, end := start, start+time.Duration(s.days)*day; at < end; at += time.Duration(m.random.ExpFloat64() * meanGap) {
		attacker.actUntil(m, at)
		id := m.activity.draw(m.random)
		evening := math.Cos(2 * math.Pi * (float64(at%day)/float64(day) + m.users[id].town.lon/360 - 0.75))
		if m.random.Float64() < (1+0.8*evening)/2 {
			m.advance(at)
			m.visit(id)
		}
	}
	for _, server := range m.servers {
		summary := server.Summarize(m.table)
		m.result.answers, m.result.found = m.result.answers+summary.Answers, m.result.found+summary.Found
	}
	return m.result
}

// advance moves the clock, with the reports on the way. It leaves out those for which no answer waits.
func (m *simulation) advance(to time.Duration) {
	for ; m.nextReport <= to; m.nextReport += reportInterval {
		if !m.servers[0].Waiting() && !m.servers[1].Waiting() {
			m.nextReport = to.Truncate(reportInterval) + reportInterval
			break
		}
		m.now = m.nextReport
		for edge := range m.edges {
			m.sendReport(edge)
		}
		for _, server := range m.servers {
			server.Learn(m.table.Plan)
		}
	}
	m.now = to
}

func (m *simulation) sendReport(edge int) {
	m.report = m.report[:0]
	m.unreported[edge] = slices.DeleteFunc(m.unreported[edge], func(c connection) bool {
		noted := c.began+2*c.rtt <= m.now // after the handshakes of TCP and TLS
		if noted {
			m.report = append(m.report, measure.Connection{Age: m.now - c.began, RTT: c.rtt, Tag: c.tag})
		}
		return noted
	})
	for _, server := range m.servers {
		server.Hear(edge, 0, m.report)
	}
}

func (m *simulation) ask(r *resolver, client steer.Client) steer.Choice {
	server := m.servers[1]
	if m.random.Float64() < r.firstServerShare {
		server = m.servers[0]
	}
	choice := m.table.Choose(client, steer.A)
	server.Answer(&choice, m.table, &client, steer.A)
	return choice
}

func (m *simulation) visit(id int) {
	u := &m.users[id]
	subnet := u.subnet(id, m.now)
	choice := u.resolver.resolve(subnet, m.now, m.ask)
	if m.random.Float64() < idleShare {
		return
	}
	// Both answers are shuffled alike, so that they differ only where measuring changed one.
	shuffle := m.random.Float64()
	first := func(edges []int) int { return edges[int(shuffle*float64(len(edges)))] }
	edge, byDistance := first(choice.Edges), first(m.table.Choose(u.resolver.client(subnet), steer.A).Edges)
	m.result.count(u.town.ms, edge, byDistance, choice.Reason == steer.Trial)

	ms := u.town.ms[edge] + u.lastMile + m.random.ExpFloat64()*meanJitterMs
	if m.random.Float64() < mobileShare {
		ms += m.random.Float64() * mobileMs
	}
	m.connect(edge, subnet, logNormal(m.random, medianDelayMs, delaySigma), ms)
}

// connect opens a connection from a /24. Its first packet takes half a round trip to arrive.
func (m *simulation) connect(edge int, subnet uint32, delayMs, rttMs float64) {
	duration := func(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }
	tag := mix(uint64(subnet)<<32 | uint64(edge)<<16 | uint64(m.now/tagLife))
	m.unreported[edge] = append(m.unreported[edge], connection{m.now + duration(min(delayMs, 60_000)+rttMs/2), duration(rttMs), tag})
}
