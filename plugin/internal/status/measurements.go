package status

import (
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/geoedge/geoedge/internal/atlas"
	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/measure"
	"github.com/geoedge/geoedge/plugin/internal/monitor"
	"github.com/geoedge/geoedge/plugin/internal/planner"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// measurements is the reply to /api/v1/measurements. Its fields are a promise; docs/api.md lists them.
type measurements struct {
	Mode      string            `json:"mode"`
	Answers   int               `json:"answers"`
	Found     int               `json:"found"`
	Since     time.Time         `json:"since,omitzero"`
	Networks  int               `json:"networks"`
	Countries []measuredCountry `json:"countries"`
	Worst     []servedNetwork   `json:"worst"`
}

type country struct {
	Country     string `json:"country,omitzero"`
	CountryName string `json:"country_name,omitzero"`
}

type measuredCountry struct {
	country
	Served *edgeEstimate  `json:"served,omitzero"`
	Edges  []edgeEstimate `json:"edges"`
}

type measuredNetwork struct {
	Network  netip.Prefix `json:"network"`
	Resolver bool         `json:"resolver"`
	Trials   int          `json:"trials"`
}

type servedNetwork struct {
	measuredNetwork
	country
	Served edgeEstimate   `json:"served"`
	Edges  []edgeEstimate `json:"edges"`
}

type edgeEstimate struct {
	ID string `json:"id"`
	estimate
}

type estimate struct {
	RTTMs   float64 `json:"rtt_ms,omitzero"`
	Samples int     `json:"samples,omitzero"`
}

func countryOf(code geo.Code) country {
	info, _ := atlas.Country(code.String())
	return country{code.String(), info.Name}
}

func estimateOf(e measure.Estimate) estimate {
	const tenth = float64(time.Millisecond / 10)
	return estimate{math.Ceil(float64(e.RTT)/tenth) / 10, e.Samples}
}

func measuredNetworkOf(n measure.Network) measuredNetwork {
	return measuredNetwork{n.Prefix, n.IsResolver, n.Trials}
}

func measurementsOf(snapshot *monitor.Snapshot) measurements {
	m := measurements{Mode: "off", Countries: []measuredCountry{}, Worst: []servedNetwork{}}
	if snapshot.Learner == nil {
		return m
	}
	named := func(estimates ...measure.Estimate) (all []edgeEstimate) {
		for _, e := range estimates {
			all = append(all, edgeEstimate{snapshot.Table.Rules.Edges[e.Edge].ID, estimateOf(e)})
		}
		return all
	}
	summary := snapshot.Learner.Summarize(snapshot.Table)
	m.Mode, m.Answers, m.Found, m.Networks = "observe", summary.Answers, summary.Found, summary.Networks
	m.Since = time.Now().UTC().Add(-summary.Span).Truncate(time.Second)
	if summary.Steers {
		m.Mode = "steer"
	}
	for _, c := range summary.Countries {
		shown := measuredCountry{country: countryOf(c.Code), Edges: named(c.Estimates...)}
		if c.Served.Edge >= 0 {
			shown.Served = &named(c.Served)[0]
		}
		m.Countries = append(m.Countries, shown)
	}
	for _, n := range summary.Worst {
		m.Worst = append(m.Worst, servedNetwork{measuredNetworkOf(n), countryOf(n.Place.Country), named(n.Served)[0], named(n.Estimates...)})
	}
	return m
}

// correct applies measurements to the explanation for a subnet, and returns those of its network.
// An address of which only a resolver's are known is taken for that resolver.
func correct(e *steer.Explanation, s planner.Scenario, learner *measure.Learner, subnet netip.Prefix) (n measure.Network, known bool) {
	if learner == nil || e.Best < steer.Down || subnet.Bits() == 0 {
		return n, false
	}
	client := steer.Client{Subnet: subnet.Addr(), SubnetBits: subnet.Bits()}
	choice := steer.Choice{Answer: e.Answer, Reason: e.Reason, Scope: e.Scope, SubnetPlaced: e.Located}
	n, known = learner.Describe(&client, &choice)
	if !known {
		resolver := steer.Client{Resolver: subnet.Addr()}
		if other, ok := learner.Describe(&resolver, &steer.Choice{}); ok && subnet.Bits() >= other.Prefix.Bits() {
			n, known, client, choice.SubnetPlaced, choice.Scope = other, true, resolver, false, 0
		}
	}
	learner.Preview(&choice, s.Chooser(), &client, s.Qtype)
	e.Answer, e.Reason, e.Scope = choice.Answer, choice.Reason, choice.Scope
	for i, r := range e.Ranking {
		if slices.Contains(e.Edges, r.Edge) {
			e.Ranking[i].Verdict = steer.Chosen
		} else if r.Verdict == steer.Chosen {
			e.Ranking[i].Verdict = steer.CutByMeasure
		}
	}
	return n, known
}

func (e *explanation) addEstimates(steps steer.Explanation, n measure.Network) {
	e.Measured = new(measuredNetworkOf(n))
	for _, known := range n.Estimates {
		i := slices.IndexFunc(steps.Ranking, func(r steer.Ranked) bool { return r.Edge == known.Edge })
		e.Ranking[i].estimate = estimateOf(known)
	}
}
