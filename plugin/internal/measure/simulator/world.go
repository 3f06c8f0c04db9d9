package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/geoedge/geoedge/internal/atlas"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// The default world.
const (
	msPerKm                  = 1.5 / 100
	crookedness              = 0.1 // by which a country's cable to an edge may be longer or shorter
	detourShare              = 0.1 // of the pairs of country and edge
	minDetourMs, maxDetourMs = 50, 200
)

type position struct{ lat, lon float64 }

func (p position) kmTo(q position) float64 { return steer.DistanceKm(p.lat, p.lon, q.lat, q.lon) }

func positionOf(e steer.Edge) position { return position{e.Lat, e.Lon} }

// town is a place where users live.
type town struct {
	position
	country    string
	population float64
	ms         []float64 // the round trip to each edge, without the last mile
}

// world is the edges, and the towns around them.
type world struct {
	edges []steer.Edge
	towns []town // largest first
	// A network is one of a country's providers in a region of this radius. It has one resolver.
	regionKm  float64
	providers lottery
	note      string // on how it was made
}

func newWorld(s scenario) (*world, error) {
	if s.pings != nil {
		return s.pings.world(s.edges)
	}
	random := rand.New(rand.NewPCG(s.seed, 1))
	w := &world{edges: referenceEdges[:s.edges], regionKm: 1500, providers: lottery{}.with(55).with(30).with(15)}
	cables := map[string][]cable{}
	for _, city := range atlas.Cities() {
		t := town{position: position{city.Lat, city.Lon}, country: city.Country, population: float64(city.Population)}
		if cables[t.country] == nil {
			cables[t.country] = drawCables(random)
		}
		for i, edge := range w.edges {
			c := cables[t.country][i]
			t.ms = append(t.ms, t.kmTo(positionOf(edge))*c.msPerKm+c.detourMs)
		}
		w.towns = append(w.towns, t)
	}
	return w, nil
}

// cable is the way from a country to an edge.
type cable struct{ msPerKm, detourMs float64 }

// drawCables draws for all reference edges, so that a smaller fleet lives in the same world.
func drawCables(random *rand.Rand) []cable {
	cables := make([]cable, len(referenceEdges))
	for i := range cables {
		cables[i].msPerKm = msPerKm * between(random, 1-crookedness, 1+crookedness)
		if random.Float64() < detourShare {
			cables[i].detourMs = between(random, minDetourMs, maxDetourMs)
		}
	}
	return cables
}

func between(random *rand.Rand, low, high float64) float64 { return low + random.Float64()*(high-low) }

func logNormal(random *rand.Rand, median, sigma float64) float64 {
	return median * math.Exp(sigma*random.NormFloat64())
}

// lottery draws indexes by their weights. It holds their running sums.
type lottery []float64

func (l lottery) total() float64 {
	if len(l) == 0 {
		return 0
	}
	return l[len(l)-1]
}

func (l lottery) with(weight float64) lottery { return append(l, l.total()+weight) }

func (l lottery) draw(random *rand.Rand) int {
	return sort.SearchFloat64s(l, random.Float64()*l.total())
}

// nearest returns the index of the position that is nearest to p.
func nearest(p position, among []position) int {
	km := make([]float64, len(among))
	for i, q := range among {
		km[i] = p.kmTo(q)
	}
	return slices.Index(km, slices.Min(km))
}
