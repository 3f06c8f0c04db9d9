package monitor

import (
	"net/netip"
	"slices"

	"github.com/geoedge/geoedge/plugin/internal/config"
	"github.com/geoedge/geoedge/plugin/internal/flatten"
	"github.com/geoedge/geoedge/plugin/internal/health"
	"github.com/geoedge/geoedge/plugin/internal/pool"
	"github.com/geoedge/geoedge/plugin/internal/reports"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// edgeWatch follows the addresses of one edge, and their probes.
type edgeWatch struct {
	block *config.Block
	log   pool.Logger
	edge  int
	wake  chan<- struct{}

	hosts    []*pool.Lease[*flatten.Host]
	checkers map[netip.Addr]*pool.Lease[*health.Checker]

	fetcher     *pool.Lease[*reports.Fetcher] // nil for none
	reportAddr  netip.Addr
	hear        func(reports.Fetched) // gets each report
	stopHearing func()

	addrs      []netip.Addr // in use, and all probed
	unresolved [2]bool      // by geo.Family: every lookup of a host name has failed
}

func watchEdge(block *config.Block, edge int, server string, wake chan<- struct{}, log pool.Logger) *edgeWatch {
	e := &edgeWatch{block: block, log: log, edge: edge, wake: wake, checkers: map[netip.Addr]*pool.Lease[*health.Checker]{}}
	for _, host := range block.Targets[edge].Hosts {
		e.hosts = append(e.hosts, flatten.Watch(server+" "+block.Names[0], host, block.Resolvers, wake, log))
	}
	return e
}

// sync moves to the edge's latest addresses once all of them have been probed, and reports
// whether it has.
func (e *edgeWatch) sync() bool {
	wanted := slices.Clone(e.block.Targets[e.edge].Addrs)
	settled, unresolved := true, [2]bool{}
	for _, host := range e.hosts {
		result, tried := host.Worker.Result()
		settled = settled && tried
		for family, known := range result.Known {
			unresolved[family] = unresolved[family] || !known
		}
		for _, addr := range result.Addrs {
			if !slices.Contains(wanted, addr) {
				wanted = append(wanted, addr)
			}
		}
	}
	settled = e.probed(wanted) && settled
	if settled {
		e.addrs, e.unresolved = wanted, unresolved
	}
	for addr, checker := range e.checkers {
		if !slices.Contains(wanted, addr) && !slices.Contains(e.addrs, addr) {
			checker.Release()
			delete(e.checkers, addr)
		}
	}
	return settled
}

// probed starts the probes that are missing, and reports whether all addresses have a status.
func (e *edgeWatch) probed(addrs []netip.Addr) bool {
	if e.block.Health == nil {
		return true
	}
	all := true
	for _, addr := range addrs {
		if e.checkers[addr] == nil {
			e.checkers[addr] = health.Watch(*e.block.Health, e.block.Rules.Edges[e.edge].ID, addr, e.wake, e.log)
		}
		_, ok := e.checkers[addr].Worker.Status()
		all = all && ok
	}
	return all
}

func (e *edgeWatch) observe() (Edge, [2]steer.State) {
	var addresses []Address
	for _, addr := range e.addrs {
		address := Address{Addr: addr}
		if checker := e.checkers[addr]; checker != nil {
			address.checker = checker.Worker
		}
		addresses = append(addresses, address)
	}
	edge, states := newEdge(addresses, Address.Probe)
	edge.fetcher = e.followReports(edge.Addresses)
	for family, state := range states {
		if state == steer.Absent && e.unresolved[family] {
			states[family] = steer.Unresolved
		}
	}
	return edge, states
}

func (e *edgeWatch) release() {
	e.releaseReports()
	for _, host := range e.hosts {
		host.Release()
	}
	for _, checker := range e.checkers {
		checker.Release()
	}
}
