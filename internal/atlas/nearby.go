package atlas

import "math"

// Distances here are in degrees of latitude, about 111 km each, on a flat map: they are short.
const (
	// Within inTown of a city, its country is surer than the simplified border.
	inTown = 0.1
	// Within offshore of a city, water and islands too small for the outlines count as its country.
	offshore = 1.0
	// A city farther than nearby does not describe a place.
	nearby = 2.5
)

func (c Place) distance(lat, lon, cosLat float64) float64 {
	dLat := c.Lat - lat
	if math.Abs(dLat) > nearby {
		return math.Inf(1)
	}
	return math.Hypot(dLat, math.Remainder(c.Lon-lon, 360)*cosLat)
}

// CountryAt returns the country that a position is in. It reports false on the open sea.
func CountryAt(lat, lon float64) (CountryInfo, bool) {
	nearest, least := "", offshore
	cosLat := math.Cos(lat * math.Pi / 180)
	for _, c := range Cities() {
		if d := c.distance(lat, lon, cosLat); d < least {
			nearest, least = c.Country, d
		}
	}
	if least > inTown {
		if lon < West {
			lon += 360
		}
		for _, code := range outlined() {
			if outlines()[code].contains(point{lat, lon}) {
				return Country(code)
			}
		}
	}
	return Country(nearest)
}

// Landmark returns the city that best describes a position in a country: a large one wins over a nearer suburb.
func Landmark(lat, lon float64, country string) (Place, bool) {
	var best Place
	var strongest float64
	cosLat := math.Cos(lat * math.Pi / 180)
	for _, c := range Cities() {
		if c.Country != country {
			continue
		}
		d := c.distance(lat, lon, cosLat)
		if pull := math.Sqrt(float64(c.Population)) / (d + 0.3); d < nearby && pull > strongest {
			best, strongest = c, pull
		}
	}
	return best, strongest > 0
}
