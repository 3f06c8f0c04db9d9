package monitor

import (
	"cmp"
	"slices"

	"github.com/geoedge/geoedge/plugin/internal/reports"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// Report returns what the edge's reports show now, or false if none is fetched.
func (e Edge) Report() (reports.Status, bool) {
	if e.fetcher == nil {
		return reports.Status{}, false
	}
	return e.fetcher.Status(), true
}

// followReports fetches from one of the edge's addresses. It moves only to one that answers better,
// so that a dead edge keeps its last report.
func (e *edgeWatch) followReports(addresses []Address) *reports.Fetcher {
	if e.block.Reports == nil || len(addresses) == 0 {
		e.releaseReports()
		return nil
	}
	best := slices.MaxFunc(addresses, func(a, b Address) int { return cmp.Compare(e.fitness(a), e.fitness(b)) })
	if e.fetcher == nil || best.Addr != e.reportAddr {
		e.releaseReports()
		source := *e.block.Reports
		source.ByHostName = !slices.Contains(e.block.Targets[e.edge].Addrs, best.Addr)
		e.fetcher, e.reportAddr = reports.Watch(source, e.block.Rules.Edges[e.edge].ID, best.Addr, e.log), best.Addr
		e.stopHearing = e.fetcher.Worker.Listen(e.hear)
	}
	return e.fetcher.Worker
}

// fitness ranks an address as a source of reports. The one in use wins a tie.
func (e *edgeWatch) fitness(a Address) int {
	// An address without a route only borrows its state from IPv4.
	if probe, _ := a.Probe(); probe.NoRoute {
		return -1
	}
	rank := 2 * int(max(a.State, steer.Down))
	if a.Addr == e.reportAddr {
		rank++
	}
	return rank
}

func (e *edgeWatch) releaseReports() {
	if e.fetcher != nil {
		e.stopHearing()
		e.fetcher.Release()
		e.fetcher = nil
	}
}
