package atlas

import (
	"cmp"
	"fmt"
	"strings"
)

// Kind tells towns from the areas that hold them.
type Kind uint8

// The kinds of Place.
const (
	KindPosition Kind = iota // typed as degrees, and so without a name
	KindTown
	KindRegion  // placed at its largest town
	KindCountry // placed at the centre of its population
)

// Place is something that people name.
type Place struct {
	Position
	Kind          Kind
	Name, Country string
	Region        string // an ISO 3166-2 code without the country, if it is known
	Population    int    // of an area, that of its listed towns
}

// String names a place in full: "St. Louis, Missouri, United States".
func (p Place) String() string {
	country, _ := Country(p.Country)
	if p.Kind == KindCountry {
		return country.Name
	}
	return p.withRegion() + ", " + country.Name
}

func (p Place) withRegion() string {
	region := regions()[p.Country][NameKey(p.Region)]
	if p.Kind != KindTown || region == nil || region.isCalled(NameKey(p.Name)) || strings.HasPrefix(p.Name, region.Name) {
		return p.Name
	}
	return p.Name + ", " + region.Name
}

// Query returns a text that Lookup reads as this place. Find does too, if it is a town.
func (p Place) Query() string {
	texts := []string{p.withRegion() + ", " + p.Country, p.Name + ", " + cmp.Or(p.Region, p.Country) + ", " + p.Country}
	switch p.Kind {
	case KindCountry:
		return p.Name
	case KindRegion:
		texts[1] = p.Country + "-" + p.Region
	}
	for _, text := range texts {
		if found, ok := choose(matchesOf(text, KindCountry)); ok && found == p {
			return text
		}
	}
	return fmt.Sprintf("%v, %v", p.Lat, p.Lon) // Its region has a namesake.
}
