package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
)

type country struct {
	Name      string   `json:"name"`
	Continent string   `json:"continent"`
	Native    string   `json:"native"`
	Aliases   []string `json:"alias"`
}

// continentOverrides puts a country where MaxMind's databases and most of its
// people are, so that `route continent` means the same with any database.
var continentOverrides = map[string]string{"RU": "EU"}

// remoteIslands places the territories that have no town in the city list.
var remoteIslands = map[string][2]float64{
	"AC": {-7.93, -14.41},
	"BV": {-54.42, 3.36},
	"HM": {-53.10, 73.52},
	"IO": {-7.31, 72.41},
	"TA": {-37.07, -12.31},
	"UM": {19.28, 166.65},
}

// countryTable lists code, continent, the population centre's latitude and longitude, and names.
func countryTable(packages string) ([]byte, error) {
	countries, err := readJSON[map[string]country](filepath.Join(packages, "countries-list", "countries.min.json"))
	if err != nil {
		return nil, err
	}
	centres, err := populationCentres(packages)
	if err != nil {
		return nil, err
	}
	divisions, err := readDivisions(packages)
	if err != nil {
		return nil, err
	}
	var table []byte
	for _, code := range slices.Sorted(maps.Keys(countries)) {
		middle, ok := centres[code]
		if !ok {
			err = errors.Join(err, fmt.Errorf("%s has no town: add it to remoteIslands", code))
		}
		lat, lon := middle.position()
		continent := cmp.Or(continentOverrides[code], countries[code].Continent)
		table = fmt.Appendf(table, "%s\t%s\t%.2f\t%.2f", code, continent, lat, lon)
		others := slices.Concat([]string{countries[code].Native, divisions[code].ISO3}, countries[code].Aliases, divisions[code].Names.list())
		table = endRow(table, distinct(countries[code].Name, others))
	}
	return table, err
}

func populationCentres(packages string) (map[string]centre, error) {
	cities, err := readCities(packages)
	if err != nil {
		return nil, err
	}
	centres := map[string]centre{}
	add := func(code string, lat, lon, weight float64) {
		c := centres[code]
		c.add(lat, lon, weight)
		centres[code] = c
	}
	for code, at := range remoteIslands {
		add(code, at[0], at[1], 1)
	}
	for _, c := range cities {
		lat, lon := c.position()
		add(c.country, lat, lon, float64(max(c.population, 1)))
	}
	return centres, nil
}
