package geo

import (
	"bytes"
	"cmp"
	"math"
	"strings"

	"github.com/geoedge/geoedge/internal/atlas"
)

// cellDegrees is the size of the grid that positions snap to.
const cellDegrees = 0.25

// Code is an upper-case ISO code of up to three characters. It holds no pointer, so that a
// million places cost the garbage collector nothing.
type Code [3]byte

// CodeOf returns the code that s spells in any letter case, or the zero Code if s is too long.
func CodeOf(s string) Code {
	var c Code
	if upper := strings.ToUpper(s); len(upper) <= len(c) {
		copy(c[:], upper)
	}
	return c
}

func (c Code) String() string { return string(bytes.TrimRight(c[:], "\x00")) }

// Place is what is known about an address. Any field may be missing.
type Place struct {
	ASN      uint32
	Lat, Lon float32 // the centre of a cell

	Continent, Country Code
	// Region and Subregion are ISO 3166-2 subdivisions without the country: ENG and WBK.
	Region, Subregion Code

	HasPosition bool
}

// At returns the place of a position in a country, which may be empty.
func At(lat, lon float64, country string) Place {
	return Place{Country: CodeOf(country)}.withPosition(lat, lon).completed()
}

// RegionCode returns the region in its full form, such as US-TX, or "".
func (p Place) RegionCode() string {
	if p.Region == (Code{}) {
		return ""
	}
	return p.Country.String() + "-" + p.Region.String()
}

// withPosition snaps a position to its cell, and ignores one that is not on Earth.
func (p Place) withPosition(lat, lon float64) Place {
	if math.Abs(lat) <= 90 && math.Abs(lon) <= 180 {
		p.Lat, p.Lon, p.HasPosition = snap(lat, 90), snap(lon, 180), true
	}
	return p
}

func snap(degrees, limit float64) float32 {
	return float32(min(math.Floor(degrees/cellDegrees)*cellDegrees, limit-cellDegrees) + cellDegrees/2)
}

// or fills p's missing fields from q.
func (p Place) or(q Place) Place {
	p.ASN = cmp.Or(p.ASN, q.ASN)
	p.Country = cmp.Or(p.Country, q.Country)
	// What q says about another country does not describe this one.
	if p.Country == q.Country || q.Country == (Code{}) {
		p.Continent = cmp.Or(p.Continent, q.Continent)
		if p.Region == (Code{}) {
			p.Region, p.Subregion = q.Region, q.Subregion
		}
	}
	if !p.HasPosition {
		p.Lat, p.Lon, p.HasPosition = q.Lat, q.Lon, q.HasPosition
	}
	return p
}

// completed derives a missing continent or position from the country.
func (p Place) completed() Place {
	if p.HasPosition && p.Continent != (Code{}) {
		return p
	}
	country, ok := atlas.Country(p.Country.String())
	if !ok {
		return p
	}
	p.Continent = cmp.Or(p.Continent, CodeOf(country.Continent))
	if !p.HasPosition {
		p = p.withPosition(country.Lat, country.Lon)
	}
	return p
}
