package planner

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/geoedge/geoedge/internal/atlas"
	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

const (
	// cellDegrees matches the grid that steering snaps positions to.
	cellDegrees = 0.25
	// stride is the most cells in a row that are taken to share the answer at both their ends.
	stride = 8
)

var land = sync.OnceValue(func() map[string][]atlas.Span { return atlas.Cover(cellDegrees) })

// WorldMap is the answer of every place on land, and what those answers mean for people.
type WorldMap struct {
	Cell      float64          `json:"cell"`
	Answers   []mapAnswer      `json:"answers"`
	Countries map[string][]run `json:"countries"`
	Trials    []Location       `json:"trials"`
	Before    Distances        `json:"before"`
	After     Distances        `json:"after"`
}

type mapAnswer struct {
	Edges []string `json:"edges"`
	Ruled bool     `json:"ruled"` // a route or the policy chose them
}

// run is an index of WorldMap.Answers, a row, a first column, and the column past the last.
type run [4]int

// WorldMap steers every place on land.
func (s Scenario) WorldMap(ctx context.Context) (WorldMap, error) {
	p := rasterizer{scenario: s, chooser: s.Chooser(), indexes: map[string]int{}}
	m := WorldMap{Cell: cellDegrees, Countries: map[string][]run{}, Trials: []Location{}}
	for country, spans := range land() {
		for _, span := range spans {
			if err := ctx.Err(); err != nil {
				return m, err
			}
			m.Countries[country] = p.appendRuns(m.Countries[country], country, span)
		}
	}
	m.Answers = p.answers
	for _, trial := range s.trials() {
		m.Trials = append(m.Trials, LocationOf(trial))
	}

	var err error
	m.After, err = s.distances(ctx)
	m.Before = m.After
	if err == nil && (s.Rules != s.Table.Rules || !slices.Equal(s.health, s.Table.Health)) {
		m.Before, err = Live(s.Table, s.Qtype).distances(ctx)
	}
	return m, err
}

// rasterizer numbers the distinct answers that it finds.
type rasterizer struct {
	scenario Scenario
	chooser  *steer.Chooser
	answers  []mapAnswer
	indexes  map[string]int
	key      []byte
}

// appendRuns appends the runs of a span. It asks about every stride'th cell, and bisects where the answer changes.
func (p *rasterizer) appendRuns(runs []run, country string, span atlas.Span) []run {
	at := func(col int) int { return p.answerAt(country, span.Row, col) }
	current := run{at(span.From), span.Row, span.From, span.To}
	for same := span.From; same < span.To-1; {
		other := min(same+stride, span.To-1)
		next := at(other)
		for next != current[0] && other-same > 1 {
			middle := (same + other) / 2
			if found := at(middle); found == current[0] {
				same = middle
			} else {
				other, next = middle, found
			}
		}
		if next != current[0] {
			runs = append(runs, run{current[0], span.Row, current[2], other})
			current = run{next, span.Row, other, span.To}
		}
		same = other
	}
	return append(runs, current)
}

func (p *rasterizer) answerAt(country string, row, col int) int {
	lat, lon := (float64(row)+0.5)*cellDegrees, (float64(col)+0.5)*cellDegrees
	if lon > 180 {
		lon -= 360
	}
	d := p.chooser.Choose(geo.At(lat, lon, country), p.scenario.Qtype)
	p.key = append(p.key[:0], byte(d.Reason))
	for _, edge := range d.Edges {
		p.key = binary.AppendUvarint(p.key, uint64(edge))
	}
	index, ok := p.indexes[string(p.key)]
	if !ok {
		index = len(p.answers)
		p.indexes[string(p.key)] = index
		p.answers = append(p.answers, mapAnswer{p.scenario.IDs(d.Edges), d.Reason == steer.ByRoute || d.Reason == steer.ByPolicy})
	}
	return index
}
