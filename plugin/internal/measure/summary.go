package measure

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// maxWorst is the length of the list of the networks that are served worst.
const maxWorst = 10

// tally counts the last day's answers, by the hour.
type tally [24]struct {
	hour           time.Duration
	answers, found int
}

func (t *tally) count(now time.Duration, found bool) {
	hour := now.Truncate(time.Hour)
	bucket := &t[int(hour/time.Hour)%len(t)]
	if bucket.hour != hour {
		bucket.hour, bucket.answers, bucket.found = hour, 0, 0
	}
	bucket.answers++
	if found {
		bucket.found++
	}
}

// Summary is what has been learned, for an operator to read.
type Summary struct {
	Steers         bool
	Answers, Found int           // all, and those that found their connection
	Span           time.Duration // that those cover: a day, or the time since the start
	Networks       int
	Countries      []Country // slowest first
	Worst          []Network // slowest first
}

// Country holds the median round trips of a country's networks.
type Country struct {
	Code      geo.Code // zero for networks without one
	Samples   int
	Estimates []Estimate // quickest first
	// Served is the edge that is answered for most of the samples. It may have none of its own,
	// as when it stands in for a dead one. Its Edge is -1 if DNS has no answer.
	Served Estimate
}

// wait is what ranks a country. An edge without samples is taken to be no quicker than the others.
func (c Country) wait() time.Duration { return cmp.Or(c.Served.RTT, c.Estimates[0].RTT) }

// Estimate is a round trip to an edge.
type Estimate struct {
	Edge    int
	RTT     time.Duration
	Samples int
}

// Known reports whether an estimate has enough samples to be used.
func (e Estimate) Known() bool { return e.Samples >= minSamples }

// Network describes one key.
type Network struct {
	Prefix     netip.Prefix
	IsResolver bool
	Place      geo.Place
	Estimates  []Estimate // quickest first
	Trials     int        // since the last rest
	// Served is the slowest estimate among the edges that it is answered with. Only Worst has it.
	Served Estimate
}

func sortEstimates(estimates []Estimate) {
	slices.SortFunc(estimates, func(a, b Estimate) int { return cmp.Or(cmp.Compare(a.RTT, b.RTT), a.Edge-b.Edge) })
}

func (n *network) describe() Network {
	d := Network{Prefix: n.key.prefix(), IsResolver: !n.key.isSubnet(), Place: n.place, Trials: int(n.trials.spent())}
	for i := range n.paths {
		p := &n.paths[i]
		rtt := p.samples[0].rtt
		if p.known() {
			rtt, _ = p.estimate()
		}
		d.Estimates = append(d.Estimates, Estimate{p.edge, rtt, len(p.samples)})
	}
	sortEstimates(d.Estimates)
	return d
}

// Describe returns what is known of the network of a client that got a choice, if anything.
func (l *Learner) Describe(client *steer.Client, choice *steer.Choice) (Network, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	k, _ := keyOfClient(client, choice)
	if n := l.networks[k]; n != nil && len(n.paths) > 0 {
		return n.describe(), true
	}
	return Network{}, false
}

// Summarize sums up what has been learned. The table tells which edges serve each network now.
func (l *Learner) Summarize(table *steer.Table) Summary {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := Summary{Steers: l.config.Steer, Networks: len(l.networks), Countries: l.countries(table), Worst: l.worst(table)}
	now := l.config.Clock()
	s.Span = min(day, now-l.began)
	for _, bucket := range l.found {
		if now-bucket.hour < day {
			s.Answers, s.Found = s.Answers+bucket.answers, s.Found+bucket.found
		}
	}
	return s
}

// answered returns the edges that a network gets now.
func (l *Learner) answered(n *network, table *steer.Table) []int {
	qtype := steer.A
	if table.Best(qtype) < steer.Down {
		qtype = steer.AAAA
	}
	choice := table.Choose(steer.Client{Resolver: n.key.prefix().Addr()}, qtype)
	if a := n.advice.Load(); a != nil && choice.Reason == steer.ByResolver {
		l.dropSlow(&choice, a, table.Leeway(qtype))
	}
	return choice.Edges
}

func (l *Learner) countries(table *steer.Table) []Country {
	networks := map[geo.Code][]*network{}
	for _, n := range l.networks {
		if len(n.paths) > 0 {
			networks[n.place.Country] = append(networks[n.place.Country], n)
		}
	}
	var all []Country
	for code, its := range networks {
		all = append(all, l.country(code, its, table))
	}
	slices.SortFunc(all, func(a, b Country) int {
		return cmp.Or(cmp.Compare(b.wait(), a.wait()), slices.Compare(a.Code[:], b.Code[:]))
	})
	return all
}

func (l *Learner) country(code geo.Code, networks []*network, table *steer.Table) Country {
	rtts, weights := make([][]time.Duration, len(l.config.Edges)), make([]int, len(l.config.Edges))
	for _, n := range networks {
		answered := l.answered(n, table)
		for _, p := range n.paths {
			for _, s := range p.samples {
				rtts[p.edge] = append(rtts[p.edge], s.rtt)
			}
			if slices.Contains(answered, p.edge) {
				weights[p.edge] += len(p.samples)
			} else if len(answered) > 0 {
				weights[answered[0]] += len(p.samples)
			}
		}
	}
	c := Country{Code: code, Served: Estimate{Edge: -1}}
	if most := slices.Max(weights); most > 0 {
		c.Served.Edge = slices.Index(weights, most)
	}
	for edge, sorted := range rtts {
		if len(sorted) == 0 {
			continue
		}
		slices.Sort(sorted)
		median := Estimate{edge, sorted[(len(sorted)-1)/2], len(sorted)}
		c.Samples, c.Estimates = c.Samples+len(sorted), append(c.Estimates, median)
		if edge == c.Served.Edge {
			c.Served = median
		}
	}
	sortEstimates(c.Estimates)
	return c
}

func (l *Learner) worst(table *steer.Table) []Network {
	var all []Network
	for _, n := range l.networks {
		if !slices.ContainsFunc(n.paths, func(p path) bool { return p.known() }) {
			continue
		}
		d, answered := n.describe(), l.answered(n, table)
		for _, e := range d.Estimates {
			if e.Known() && slices.Contains(answered, e.Edge) {
				d.Served = e
			}
		}
		if d.Served.Known() {
			all = append(all, d)
		}
	}
	slices.SortFunc(all, func(a, b Network) int {
		return cmp.Or(cmp.Compare(b.Served.RTT, a.Served.RTT), a.Prefix.Compare(b.Prefix))
	})
	return slices.Clone(all[:min(len(all), maxWorst)])
}
