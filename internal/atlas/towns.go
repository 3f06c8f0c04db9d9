package atlas

import (
	_ "embed"
	"slices"
	"sync"
)

// cityPopulation is the size from which a town is a city.
const cityPopulation = 50_000

//go:embed towns.tsv.gz
var townTable []byte

type town struct {
	Place
	otherNames []string
}

// towns holds them all, largest first.
var towns = sync.OnceValue(func() []*town {
	var all []*town
	for row := range rows(gunzip(townTable)) {
		all = append(all, &town{townOf(row), slices.Clone(row[6:])})
	}
	return all
})

// cities is read apart from towns, which most name servers never need.
var cities = sync.OnceValue(func() []Place {
	var all []Place
	for row := range rows(gunzip(townTable)) {
		city := townOf(row)
		if !city.isCity() {
			break
		}
		all = append(all, city)
	}
	return all
})

func townOf(row []string) Place {
	return Place{
		Position: Position{number(row[2]), number(row[3])}, Kind: KindTown,
		Name: row[0], Country: row[1], Population: int(number(row[4])), Region: row[5],
	}
}

// Cities returns the towns of 50,000 people or more, largest first. Callers share the slice and must not change it.
func Cities() []Place { return cities() }

func (p Place) isCity() bool { return p.Kind == KindTown && p.Population >= cityPopulation }
