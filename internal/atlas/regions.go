package atlas

import (
	_ "embed"
	"sync"
)

// region is a state or province: a country's first level of division.
type region struct {
	Place
	otherNames []string
	towns      []Position // largest first
}

//go:embed regions.tsv.gz
var regionTable []byte

// regions holds each country's regions by the keys of their codes and names.
var regions = sync.OnceValue(func() map[string]map[string]*region {
	all := map[string]map[string]*region{}
	for row := range rows(gunzip(regionTable)) {
		r := &region{Place: Place{Kind: KindRegion, Country: row[0], Region: row[1], Name: row[2]}, otherNames: row[3:]}
		if all[r.Country] == nil {
			all[r.Country] = map[string]*region{}
		}
		for _, name := range row[2:] {
			if key := NameKey(name); all[r.Country][key] == nil {
				all[r.Country][key] = r
			}
		}
		all[r.Country][NameKey(r.Region)] = r
	}
	for _, town := range towns() {
		if r := all[town.Country][NameKey(town.Region)]; r != nil {
			r.towns = append(r.towns, town.Position)
			r.Position, r.Population = r.towns[0], r.Population+town.Population
		}
	}
	return all
})

// isCalled reports whether a key is that of the region's code or of one of its names. Two regions may share a name.
func (r *region) isCalled(key string) bool {
	return regions()[r.Country][key] == r || NameKey(r.Name) == key
}

// TownsOfRegion returns where a region's towns are, largest first. Callers must not change the slice.
func TownsOfRegion(country, region string) []Position {
	if r := regions()[country][NameKey(region)]; r != nil {
		return r.towns
	}
	return nil
}

// territories are the regions of ISO 3166-2 that GeoIP databases, and the atlas, count as countries.
var territories = map[string]string{
	"US-AS": "AS", "US-GU": "GU", "US-MP": "MP", "US-PR": "PR", "US-UM": "UM", "US-VI": "VI",
	"CN-HK": "HK", "CN-MO": "MO", "CN-TW": "TW", "CN-91": "HK", "CN-92": "MO", "CN-71": "TW",
	"FR-GF": "GF", "FR-GP": "GP", "FR-MQ": "MQ", "FR-RE": "RE", "FR-YT": "YT",
	"FR-973": "GF", "FR-971": "GP", "FR-972": "MQ", "FR-974": "RE", "FR-976": "YT",
	"FR-BL": "BL", "FR-MF": "MF", "FR-NC": "NC", "FR-PF": "PF", "FR-PM": "PM", "FR-TF": "TF", "FR-WF": "WF",
	"NL-AW": "AW", "NL-CW": "CW", "NL-SX": "SX", "NL-BQ1": "BQ", "NL-BQ2": "BQ", "NL-BQ3": "BQ",
	"FI-01": "AX", "NO-21": "SJ", "NO-22": "SJ",
}

// Territory returns the country code of a region that has one of its own, as US-PR has PR.
func Territory(country, region string) (string, bool) {
	code, ok := territories[country+"-"+region]
	return code, ok
}
