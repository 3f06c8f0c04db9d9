package monitor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/google/renameio/v2/maybe"

	"github.com/geoedge/geoedge/plugin/internal/config"
	"github.com/geoedge/geoedge/plugin/internal/measure"
	"github.com/geoedge/geoedge/plugin/internal/pool"
	"github.com/geoedge/geoedge/plugin/internal/reports"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

const (
	learnInterval = time.Second
	// Changes are saved after minSaveInterval, and after that again for each saveStep of the file.
	minSaveInterval = 5 * time.Second
	saveStep        = 50 << 10
	// maxReportTime bounds the doubt about when a report was made, and so when its connections began.
	maxReportTime = 750 * time.Millisecond
)

// measuringKey tells whether a reload can keep a learner. If only the block is the same, the new
// learner takes over from the old.
type measuringKey struct {
	block, edges, file string
	steers             bool
}

var measurings pool.Pool[measuringKey, *measuring]

// measuring keeps a block's learner, and its file.
type measuring struct {
	measuringKey
	learner *measure.Learner
	log     pool.Logger

	mu      sync.Mutex
	saved   uint64 // the learner's changes, as of the file
	size    int
	failing bool
}

func startMeasuring(block *config.Block, server string, plan *steer.Plan, log pool.Logger) *pool.Lease[*measuring] {
	edges := block.Rules.Edges
	key := measuringKey{block: server + " " + block.Names[0], file: block.Measure.File, steers: block.Measure.Steer}
	for _, e := range edges {
		key.edges += fmt.Sprintln(e.ID, e.Lat, e.Lon)
	}
	running := measurings.Workers()
	return measurings.Acquire(key, nil, func() *measuring {
		learner := measure.New(measure.Config{Edges: edges, Steer: key.steers, Clock: measure.SystemClock()})
		m := &measuring{measuringKey: key, learner: learner, log: log}
		before := slices.IndexFunc(running, func(other *measuring) bool { return other.block == key.block })
		// A file that the block did not have before is read, so that it is not just overwritten.
		if key.file != "" && (before < 0 || running[before].file != key.file) {
			m.load(plan)
		}
		if before >= 0 {
			m.takeOver(running[before], plan)
		}
		return m
	})
}

func (m *measuring) takeOver(old *measuring, plan *steer.Plan) {
	data, err := old.learner.Export()
	if err == nil {
		err = m.learner.Import(data, plan)
	}
	if err != nil {
		m.log.Errorf("What was measured before the reload is lost: %v", err)
	}
}

// load moves a file that it cannot use out of the way, since that may be another's, named by mistake.
func (m *measuring) load(plan *steer.Plan) {
	data, err := os.ReadFile(m.file)
	if err == nil {
		err = m.learner.Import(data, plan)
	}
	m.saved = m.learner.Changes()
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return
	}
	m.log.Warningf("Ignoring the measurements in %s, which is damaged or unreadable, and moving it to %[1]s.damaged: %.200q", m.file, err)
	if err := os.Rename(m.file, m.file+".damaged"); err != nil {
		m.log.Errorf("Could not move %s: %v", m.file, err)
	}
}

// Run implements pool.Worker.
func (m *measuring) Run(ctx context.Context, _ func()) {
	for wait := minSaveInterval; ; wait = minSaveInterval * time.Duration(1+m.save()/saveStep) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

// save writes the file if it is out of date, and returns its size.
func (m *measuring) save() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	changes := m.learner.Changes()
	if m.file == "" || changes == m.saved {
		return m.size
	}
	data, err := m.learner.Export()
	if err == nil {
		err = maybe.WriteFile(m.file, data, 0o600)
	}
	if err == nil {
		m.saved, m.size = changes, len(data)
	} else if !m.failing {
		m.log.Errorf("Could not save the measurements in %s: %v", m.file, err)
	}
	m.failing = err != nil
	return m.size
}

// learn runs until ctx ends, and saves what was learned before it returns.
func (m *Monitor) learn(ctx context.Context) {
	defer m.measuring.Release()
	defer m.measuring.Worker.save()
	ticker := time.NewTicker(learnInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			m.measuring.Worker.learner.Learn(m.Snapshot().Table.Plan)
		}
	}
}

// hear gives the learner the connections in an edge's report. Those that come before the first
// snapshot follow none of its answers.
func (m *Monitor) hear(edge int, fetched reports.Fetched) {
	snapshot := m.Snapshot()
	if snapshot == nil || snapshot.Learner == nil || fetched.Connections == nil {
		return
	}
	took := fetched.At.Sub(fetched.Asked)
	if took > maxReportTime {
		snapshot.Learner.Miss(edge)
		return
	}
	snapshot.Learner.Hear(edge, time.Since(fetched.At)+took/2, fetched.Connections)
}
