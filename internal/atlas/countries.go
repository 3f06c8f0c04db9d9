// Package atlas holds the facts about the world that are compiled in: countries, regions,
// towns and outlines. It is the one reader of the places that people type.
// build/datagen writes its files, and docs/data.md credits them.
package atlas

import (
	_ "embed"
	"slices"
	"sync"
)

// CountryInfo describes a country or territory.
type CountryInfo struct {
	Code, Name, Continent string
	Lat, Lon              float64 // the centre of its population
}

//go:embed countries.tsv
var countryTable []byte

var countries = sync.OnceValue(func() map[string]CountryInfo {
	byCode := map[string]CountryInfo{}
	for row := range rows(countryTable) {
		byCode[row[0]] = CountryInfo{Code: row[0], Continent: row[1], Lat: number(row[2]), Lon: number(row[3]), Name: row[4]}
	}
	return byCode
})

// countryNames holds each country's other names.
var countryNames = sync.OnceValue(func() map[string][]string {
	byCode := map[string][]string{}
	for row := range rows(countryTable) {
		byCode[row[0]] = row[5:]
	}
	return byCode
})

// Country looks up an upper-case ISO 3166-1 code.
func Country(code string) (CountryInfo, bool) {
	info, ok := countries()[code]
	return info, ok
}

// IsContinent reports whether code is one of the upper-case codes that GeoIP databases give continents.
func IsContinent(code string) bool {
	return slices.Contains([]string{"AF", "AN", "AS", "EU", "NA", "OC", "SA"}, code)
}
