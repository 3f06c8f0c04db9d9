package planner

import (
	"cmp"
	"context"
	"slices"

	"github.com/geoedge/geoedge/internal/atlas"
	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// Distances is how far the people of the world's cities are from the edges that they get.
type Distances struct {
	Shares map[string]float64 `json:"shares"` // of people, by edge ID
	MeanKm float64            `json:"mean_km"`
	P95Km  float64            `json:"p95_km"`
}

// assignment is the people of a city who go to one edge.
type assignment struct {
	city, edge int
	people, km float64
}

func placeOf(city atlas.Place) geo.Place { return geo.At(city.Lat, city.Lon, city.Country) }

// assignments sends every city to its answer. Resolvers shuffle addresses, so a city's people are
// split evenly among the answer's edges; HTTPS records have priorities, so all take the first.
func (s Scenario) assignments(ctx context.Context) ([]assignment, error) {
	chooser := s.Chooser()
	assignments := make([]assignment, 0, 2*len(atlas.Cities()))
	for i, city := range atlas.Cities() {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		edges := chooser.Choose(placeOf(city), s.Qtype).Edges
		if s.Qtype == steer.HTTPS {
			edges = edges[:min(1, len(edges))]
		}
		for _, edge := range edges {
			to := s.Rules.Edges[edge]
			people := float64(city.Population) / float64(len(edges))
			assignments = append(assignments, assignment{i, edge, people, steer.DistanceKm(city.Lat, city.Lon, to.Lat, to.Lon)})
		}
	}
	return assignments, nil
}

func (s Scenario) distances(ctx context.Context) (Distances, error) {
	assignments, err := s.assignments(ctx)
	r := Distances{Shares: map[string]float64{}, MeanKm: meanKm(assignments), P95Km: percentileKm(assignments, 0.95)}
	everyone := people(assignments)
	for _, t := range assignments {
		r.Shares[s.Rules.Edges[t.edge].ID] += t.people / everyone
	}
	return r, err
}

func people(assignments []assignment) (sum float64) {
	for _, t := range assignments {
		sum += t.people
	}
	return sum
}

func meanKm(assignments []assignment) (mean float64) {
	everyone := people(assignments)
	for _, t := range assignments {
		mean += t.km * t.people / everyone
	}
	return mean
}

// percentileKm returns the distance that a share of people are within. It sorts assignments.
func percentileKm(assignments []assignment, share float64) float64 {
	slices.SortFunc(assignments, func(a, b assignment) int { return cmp.Compare(a.km, b.km) })
	left := share * people(assignments)
	for _, t := range assignments {
		left -= t.people
		if left <= 0 {
			return t.km
		}
	}
	return 0
}
