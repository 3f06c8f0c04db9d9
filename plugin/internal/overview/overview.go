// Package overview sums up what a name server knows of one set of edges, from its probes and their
// reports: what is wrong, and how much they have sent. The status page and the metrics both show it.
package overview

import (
	"errors"
	"net/netip"

	"github.com/geoedge/geoedge/internal/diagnose"
	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/health"
	"github.com/geoedge/geoedge/plugin/internal/monitor"
	"github.com/geoedge/geoedge/plugin/internal/reports"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// State is an edge's place in DNS.
type State string

// The states.
const (
	Up       State = "up"
	Degraded State = "degraded" // some of its addresses are down
	Down     State = "down"
	Drained  State = "drained" // by the Corefile
)

// Fleet is one set of edges at one moment.
type Fleet struct {
	Edges     []Edge // in the order of the rules' edges
	PolicyErr error
}

// Edge is one of them.
type Edge struct {
	ID        string
	State     State
	Addresses []Address
	Report    *reports.Status // nil if none is fetched
}

// Address is one address of an edge.
type Address struct {
	Addr  netip.Addr
	State steer.State
	Probe health.Status // zero without probes
}

// Of reads the probes and reports behind a snapshot.
func Of(snapshot *monitor.Snapshot) Fleet {
	f := Fleet{PolicyErr: snapshot.Table.PolicyErr}
	for i, rule := range snapshot.Table.Rules.Edges {
		e := Edge{ID: rule.ID, State: stateOf(rule, snapshot.Table.Health[i])}
		for _, a := range snapshot.Edges[i].Addresses {
			probe, _ := a.Probe()
			e.Addresses = append(e.Addresses, Address{a.Addr, a.State, probe})
		}
		if status, ok := snapshot.Edges[i].Report(); ok {
			e.Report = &status
		}
		f.Edges = append(f.Edges, e)
	}
	return f
}

func stateOf(edge steer.Edge, families [2]steer.State) State {
	best, worst := max(families[geo.IPv4], families[geo.IPv6]), min(families[geo.IPv4], families[geo.IPv6])
	switch {
	case edge.Drained:
		return Drained
	case best < steer.Partial:
		return Down
	case best == steer.Up && (worst == steer.Up || worst == steer.Absent):
		return Up
	default:
		return Degraded
	}
}

// Cause is what an edge that is down says of itself, such as "draining".
func (e Edge) Cause() string {
	for _, a := range e.Addresses {
		if e.State == Down && a.Probe.Cause != "" {
			return a.Probe.Cause
		}
	}
	return ""
}

// Drained reports whether the edge has been taken out on purpose, by the Corefile or by its own command.
func (e Edge) Drained() bool { return e.State == Drained || e.probe() == diagnose.Draining }

// ReportState says whether an edge's report is current, or why not.
type ReportState string

// The states of a report.
const (
	ReportOK       ReportState = "ok"
	ReportPending  ReportState = "pending"
	ReportNone     ReportState = "none"
	ReportUnproven ReportState = "unproven"
	ReportRefused  ReportState = "refused"
	ReportFailed   ReportState = "failed"
)

// ReportState is "" if no report is fetched.
func (e Edge) ReportState() ReportState {
	switch {
	case e.Report == nil:
		return ""
	case errors.Is(e.Report.Err, reports.ErrNone):
		return ReportNone
	case errors.Is(e.Report.Err, reports.ErrUnproven):
		return ReportUnproven
	case errors.Is(e.Report.Err, reports.ErrRefused):
		return ReportRefused
	case e.Report.Err != nil:
		return ReportFailed
	case e.Report.Report == nil:
		return ReportPending
	default:
		return ReportOK
	}
}
