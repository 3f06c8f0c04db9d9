package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/geoedge/geoedge/internal/atlas"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

const (
	// catchmentKm is how far a city may be from the site that stands for it.
	catchmentKm = 300
	// minPopulation is that of a site with no city near it.
	minPopulation = 50_000
)

// newPings sorts the sites, so that the order of rows changes nothing. A direction that was not
// measured is taken to be as quick as its reverse.
func newPings(rows map[[2]position][]float64) (*pings, error) {
	if len(rows) == 0 {
		return nil, errors.New("no row has a round trip between two places; rows are lat,lon,lat,lon,ms")
	}
	indexes := map[position]int{}
	for pair := range rows {
		indexes[pair[0]], indexes[pair[1]] = 0, 0
	}
	p := &pings{sites: slices.SortedFunc(maps.Keys(indexes), func(a, b position) int {
		return cmp.Or(cmp.Compare(a.lat, b.lat), cmp.Compare(a.lon, b.lon))
	})}
	for i, site := range p.sites {
		indexes[site], p.ms = i, append(p.ms, map[int]float64{})
	}
	for pair, ms := range rows {
		slices.Sort(ms)
		from, to := indexes[pair[0]], indexes[pair[1]]
		p.ms[from][to] = ms[(len(ms)-1)/2]
		if rows[[2]position{pair[1], pair[0]}] == nil {
			p.ms[to][from] = p.ms[from][to]
		}
	}
	return p, nil
}

// world makes a town of each site, with the people of the cities around it. A site's round trips
// are those of one provider, so each is one network.
func (p *pings) world(edges int) (*world, error) {
	hosts, err := p.hosts(edges)
	if err != nil {
		return nil, err
	}
	w := &world{providers: lottery{1}}
	var toEdge [][]float64
	var movedKm float64
	for i, host := range hosts {
		w.edges = append(w.edges, steer.Edge{ID: referenceEdges[i].ID, Lat: p.sites[host].lat, Lon: p.sites[host].lon})
		toEdge, movedKm = append(toEdge, p.roundTripsTo(host)), max(movedKm, p.sites[host].kmTo(positionOf(referenceEdges[i])))
	}
	relayed := 0
	for site, population := range p.populations() {
		country, _ := atlas.CountryAt(p.sites[site].lat, p.sites[site].lon)
		t, missing := town{position: p.sites[site], country: country.Code, population: population}, 0
		for i, host := range hosts {
			t.ms = append(t.ms, toEdge[i][site])
			if _, measured := p.ms[site][host]; !measured && site != host {
				missing++
			}
		}
		if !math.IsInf(slices.Max(t.ms), 1) {
			w.towns, relayed = append(w.towns, t), relayed+missing
		}
	}
	if len(w.towns) == 0 {
		return nil, fmt.Errorf("no site has a chain of round trips to all %d edges", edges)
	}
	slices.SortStableFunc(w.towns, func(a, b town) int { return cmp.Compare(b.population, a.population) })
	w.note = fmt.Sprintf("%d edges, moved by up to %.0f km to a site. %d of %d sites reach them all; %d of their %d round trips are missing, and go by way of other sites.",
		edges, movedKm, len(w.towns), len(p.sites), relayed, len(w.towns)*edges)
	return w, nil
}

// hosts returns the site of each edge: the nearest of those that were measured from many others.
func (p *pings) hosts(edges int) ([]int, error) {
	if len(p.sites) < edges {
		return nil, fmt.Errorf("the round trips are between %d sites, too few for %d edges; lower -edges", len(p.sites), edges)
	}
	var counts []int
	for _, to := range p.ms {
		counts = append(counts, len(to))
	}
	slices.Sort(counts)
	enough := (counts[len(counts)-edges] + 1) / 2
	var hosts []int
	for _, edge := range referenceEdges[:edges] {
		host, least := 0, math.Inf(1)
		for site, at := range p.sites {
			if km := at.kmTo(positionOf(edge)); km < least && len(p.ms[site]) >= enough && !slices.Contains(hosts, site) {
				host, least = site, km
			}
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

// roundTripsTo returns each site's round trip to one. Where none was measured, it is that of the
// quickest chain of sites, by Dijkstra's algorithm, or else infinite.
func (p *pings) roundTripsTo(host int) []float64 {
	ms, done := slices.Repeat([]float64{math.Inf(1)}, len(p.sites)), make([]bool, len(p.sites))
	ms[host] = 0
	for via := host; via >= 0; {
		done[via] = true
		for site := range p.ms[via] {
			if _, measured := p.ms[site][host]; via == host || !measured {
				ms[site] = min(ms[site], p.ms[site][via]+ms[via])
			}
		}
		via = -1
		for site := range ms {
			if !done[site] && !math.IsInf(ms[site], 1) && (via < 0 || ms[site] < ms[via]) {
				via = site
			}
		}
	}
	return ms
}

func (p *pings) populations() []float64 {
	populations := slices.Repeat([]float64{minPopulation}, len(p.sites))
	for _, city := range atlas.Cities() {
		at := position{city.Lat, city.Lon}
		if site := nearest(at, p.sites); at.kmTo(p.sites[site]) <= catchmentKm {
			populations[site] += float64(city.Population)
		}
	}
	return populations
}
