package main

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// divisions is what iso3166-2-db says of a country.
type divisions struct {
	ISO     string       `json:"iso"`
	ISO3    string       `json:"iso3"`
	Names   translations `json:"names"`
	Regions []region     `json:"regions"`
}

type region struct {
	ISO   string       `json:"iso"`
	Admin string       `json:"admin"` // GeoNames' code
	Name  string       `json:"name"`
	Names translations `json:"names"`
}

// translations holds names by language, and GeoNames' under "geonames".
type translations map[string]string

func (t translations) list() []string {
	var names []string
	for _, language := range slices.Sorted(maps.Keys(t)) {
		names = append(names, t[language])
	}
	return names
}

// recoded holds the codes that ISO 3166-2 has changed since the package's, in countries so wide that a region decides the edge.
var recoded = map[string]string{
	"CN-11": "BJ", "CN-12": "TJ", "CN-13": "HE", "CN-14": "SX", "CN-15": "NM", "CN-21": "LN", "CN-22": "JL", "CN-23": "HL",
	"CN-31": "SH", "CN-32": "JS", "CN-33": "ZJ", "CN-34": "AH", "CN-35": "FJ", "CN-36": "JX", "CN-37": "SD", "CN-41": "HA",
	"CN-42": "HB", "CN-43": "HN", "CN-44": "GD", "CN-45": "GX", "CN-46": "HI", "CN-50": "CQ", "CN-51": "SC", "CN-52": "GZ",
	"CN-53": "YN", "CN-54": "XZ", "CN-61": "SN", "CN-62": "GS", "CN-63": "QH", "CN-64": "NX", "CN-65": "XJ",
	"IN-CT": "CG", "IN-OR": "OD", "IN-TG": "TS", "IN-UL": "UK",
	"ZA-GT": "GP", "ZA-ZN": "KZN",
}

func readDivisions(packages string) (map[string]divisions, error) {
	return readJSON[map[string]divisions](filepath.Join(packages, "iso3166-2-db", "data", "iso3166-2.json"))
}

func (d divisions) code(r region) string { return cmp.Or(recoded[d.ISO+"-"+r.ISO], r.ISO) }

// codeOf turns GeoNames' code of a region into ISO's, without the country. It returns "" if there is none.
func (d divisions) codeOf(admin string) string {
	i := slices.IndexFunc(d.Regions, func(r region) bool { return r.Admin == admin })
	if admin == "" || i < 0 {
		return ""
	}
	return d.code(d.Regions[i])
}

// regionTable lists country, code and names. A former code counts as a name.
func regionTable(packages string) ([]byte, error) {
	countries, err := readDivisions(packages)
	if err != nil {
		return nil, err
	}
	var table []byte
	for _, country := range slices.Sorted(maps.Keys(countries)) {
		d := countries[country]
		for _, r := range d.Regions {
			if r.ISO == "" {
				continue
			}
			name, _, _ := strings.Cut(cmp.Or(r.Names["geonames"], r.Name), ",") // as in "Punjab, India"
			others := append(r.Names.list(), r.Name)
			if d.code(r) != r.ISO {
				others = append(others, r.ISO)
			}
			table = endRow(fmt.Appendf(table, "%s\t%s", country, d.code(r)), distinct(name, others))
		}
	}
	return table, nil
}
