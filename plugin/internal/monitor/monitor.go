// Package monitor keeps the answers for one set of edges current. It gathers the database, the
// addresses of host names and the probes' results into immutable snapshots for queries to read.
package monitor

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/geoedge/geoedge/plugin/internal/config"
	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/pool"
	"github.com/geoedge/geoedge/plugin/internal/reports"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

const (
	// maxPolicyCost bounds the time that a policy adds to a change of health, for each query type.
	maxPolicyCost = 20 * time.Second
	// policyLogInterval spaces out reports of a failing policy.
	policyLogInterval = time.Minute
)

// Monitor follows the database, addresses and health of one set of edges.
type Monitor struct {
	block    *config.Block
	log      pool.Logger
	snapshot atomic.Pointer[Snapshot]
	database *geo.Watch
	stop     context.CancelFunc
	running  sync.WaitGroup

	measuring *pool.Lease[*measuring] // nil without measure

	// Only Start, and then run, use these.
	wake           chan struct{}
	edges          []*edgeWatch
	policyLoggedAt time.Time
	familyWarning  string
}

// Start loads the database, and returns when every host name has been looked up and every
// address probed. server tells blocks of one name apart, and stays the same over a reload.
func Start(block *config.Block, server string, log pool.Logger) (*Monitor, error) {
	m := &Monitor{block: block, log: log, wake: make(chan struct{}, 1)}
	var err error
	// Probes begin after the load, which would starve them into timing out on a small machine.
	m.database, err = geo.Open(block.Databases, block.Geofeeds, m.check, m.wake, log)
	if err != nil {
		return nil, m.positioned(err)
	}
	for edge := range block.Targets {
		e := watchEdge(block, edge, server, m.wake, log)
		e.hear = func(fetched reports.Fetched) { m.hear(edge, fetched) }
		m.edges = append(m.edges, e)
	}
	for !m.syncEdges() {
		<-m.wake
	}
	edges, states := m.observe()
	database := m.database.Database()
	plan := block.Rules.Plan(database)
	if block.Measure != nil {
		m.measuring = startMeasuring(block, server, plan, log)
	}
	m.publish(plan.Table(states), edges)
	m.warnOfIdleRoutes(database)
	m.warnOfIdlePolicyInputs(database)

	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	m.running.Go(func() { m.run(ctx) })
	if m.measuring != nil {
		m.running.Go(func() { m.learn(ctx) })
	}
	return m, nil
}

// Stop ends the background work. The last snapshot stays readable.
func (m *Monitor) Stop() {
	m.stop()
	m.running.Wait()
}

// Snapshot returns the current state.
func (m *Monitor) Snapshot() *Snapshot { return m.snapshot.Load() }

// LoadErrors returns how many replacements of the database have been refused.
func (m *Monitor) LoadErrors() uint64 { return m.database.LoadErrors() }

func (m *Monitor) run(ctx context.Context) {
	defer m.database.Close()
	for _, e := range m.edges {
		defer e.release()
	}
	for {
		m.update() // first, because Start may have swallowed the database's signal
		select {
		case <-ctx.Done():
			return
		case <-m.wake:
		}
	}
}

func (m *Monitor) update() {
	m.syncEdges()
	edges, states := m.observe()
	table := m.Snapshot().Table
	if database := m.database.Database(); database != table.Database {
		table = m.block.Rules.Plan(database).Table(states)
	} else if !slices.Equal(states, table.Health) {
		table = table.With(states)
	}
	m.publish(table, edges)
}

// syncEdges reports whether every first lookup and probe has ended.
func (m *Monitor) syncEdges() bool {
	settled := true
	for _, e := range m.edges {
		settled = e.sync() && settled
	}
	return settled
}

func (m *Monitor) observe() ([]Edge, steer.Health) {
	edges, states := make([]Edge, len(m.edges)), make(steer.Health, len(m.edges))
	hasAddress := false
	for i, e := range m.edges {
		edges[i], states[i] = e.observe()
		hasAddress = hasAddress || len(e.addrs) > 0 && !m.block.Rules.Edges[i].Drained
	}
	// A block without any address is broken, and must not tell resolvers that its names have none.
	for i, e := range m.edges {
		if !hasAddress && len(e.addrs) == 0 {
			states[i] = [2]steer.State{steer.Unresolved, steer.Unresolved}
		}
	}
	return edges, states
}

func (m *Monitor) publish(table *steer.Table, edges []Edge) {
	next := &Snapshot{Table: table, Edges: edges}
	if m.measuring != nil {
		next.Learner = m.measuring.Worker.learner
	}
	before := m.snapshot.Swap(next)
	isNew := before == nil || before.Table != table
	if isNew && table.PolicyErr != nil && time.Since(m.policyLoggedAt) >= policyLogInterval {
		m.policyLoggedAt = time.Now()
		m.log.Errorf("The policy of %s fails for some clients, who get the standard answer: %v", m.block.Names[0], table.PolicyErr)
	}
	m.warnOfFamilies(table.Health)
}

// warnOfFamilies reports edges that lack a family which others have, when that list changes.
func (m *Monitor) warnOfFamilies(states steer.Health) {
	warning := ""
	for family, name := range []string{"IPv4", "IPv6"} {
		if !slices.ContainsFunc(states, func(s [2]steer.State) bool { return s[family] >= steer.Down }) {
			continue
		}
		for edge, state := range states {
			if state[family] == steer.Absent {
				warning += ", " + m.block.Rules.Edges[edge].ID + " has no " + name + " address"
			}
		}
	}
	if warning != "" && warning != m.familyWarning {
		m.log.Warningf("The edges of %s differ in address families%s; clients that prefer a missing family go to a farther edge",
			m.block.Names[0], warning)
	}
	m.familyWarning = warning
}
