package atlas

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Position is a place in degrees.
type Position struct{ Lat, Lon float64 }

// Km returns the great-circle distance to another position.
func (p Position) Km(to Position) float64 {
	const radians, earthRadius = math.Pi / 180, 6371
	sinLat, sinLon := math.Sin((to.Lat-p.Lat)*radians/2), math.Sin((to.Lon-p.Lon)*radians/2)
	h := sinLat*sinLat + math.Cos(p.Lat*radians)*math.Cos(to.Lat*radians)*sinLon*sinLon
	return 2 * earthRadius * math.Asin(math.Sqrt(min(h, 1)))
}

// String describes a position by a city: "40 km from Washington, US".
func (p Position) String() string {
	// A small town that was asked for by name is not described by its large neighbour.
	for _, town := range towns() {
		if town.Position == p {
			return town.shortName()
		}
	}
	country, onLand := CountryAt(p.Lat, p.Lon)
	if !onLand {
		return fmt.Sprintf("%v, %v, on the open sea", p.Lat, p.Lon)
	}
	city, found := Landmark(p.Lat, p.Lon, country.Code)
	if !found {
		return fmt.Sprintf("%v, %v, far from any city in %s", p.Lat, p.Lon, country.Name)
	}
	if km := p.Km(city.Position); km >= 5 {
		return fmt.Sprintf("%.0f km from %s", km, city.shortName())
	}
	return city.shortName()
}

func (p Place) shortName() string {
	name, _, _ := strings.Cut(p.Name, ",")
	return name + ", " + p.Country
}

const positionHint = `write the latitude and the longitude with a decimal point, negative for south and west, as in "39.02, -77.47"`

var (
	positionPattern = regexp.MustCompile(`(?i)^([-+]?\d+(?:\.\d+)?) ?°? ?([NS]?)(?: ?[,;/] ?| )([-+]?\d+(?:\.\d+)?) ?°? ?([EW]?)$`)
	sexagesimal     = regexp.MustCompile(`(\d{1,3}) ?° ?([0-5]?\d(?:\.\d+)?) ?['′’](?: ?([0-5]?\d(?:\.\d+)?) ?(?:["″”]|''))?`)
	decimalComma    = regexp.MustCompile(`^[-+]?\d+,\d+$`)
	lookalikes      = strings.NewReplacer("º", "°", "˚", "°", "\u2212", "-", "\u2010", "-", "\u2011", "-", "\u2013", "-")
)

func startsWithDigit(text string) bool {
	digits := strings.TrimLeft(lookalikes.Replace(text), "+-")
	return digits != "" && '0' <= digits[0] && digits[0] <= '9'
}

func parsePosition(text string) (Position, error) {
	plain := strings.ToUpper(lookalikes.Replace(text))
	match := positionPattern.FindStringSubmatch(sexagesimal.ReplaceAllStringFunc(plain, inDegrees))
	if match == nil || decimalComma.MatchString(plain) {
		return Position{}, fmt.Errorf("%q is not a position; %s", text, positionHint)
	}
	lat, latOK := degrees(match[1], match[2], 90)
	lon, lonOK := degrees(match[3], match[4], 180)
	if !latOK || !lonOK {
		return Position{}, fmt.Errorf("%q is not on the globe; %s", text, positionHint)
	}
	return Position{lat, lon}, nil
}

// inDegrees rewrites 41°52′48″ as 41.8800°.
func inDegrees(text string) string {
	sum := 0.0
	for i, digits := range sexagesimal.FindStringSubmatch(text)[1:] {
		part, _ := strconv.ParseFloat(digits, 64) // Seconds that are left out are 0.
		sum += part / math.Pow(60, float64(i))
	}
	return fmt.Sprintf("%.4f°", sum)
}

func degrees(digits, hemisphere string, limit float64) (float64, bool) {
	value, err := strconv.ParseFloat(digits, 64)
	ok := err == nil && math.Abs(value) <= limit && (value >= 0 || hemisphere == "")
	if hemisphere == "S" || hemisphere == "W" {
		return -value, ok
	}
	return value, ok
}
