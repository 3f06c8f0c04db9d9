package corefile

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strings"
)

const coordinatesHint = "write decimal degrees with a point, negative for south and west, as in 39.02 -77.47"

var (
	decimalComma = regexp.MustCompile(`^[-+]?\d+,\d+[^\d.]*$`)
	numeral      = regexp.MustCompile(`^[-+]?\d+([.,]\d+)?[^\d.:a-z]*$`)
)

// parseCoordinates reads a position as maps give it: "LAT LON", "LAT,LON" or "LAT, LON". It
// returns the arguments after it.
func parseCoordinates(args []string) (lat, lon float64, rest []string, err error) {
	args = joinUnits(args)
	var texts []string
	for rest = args; len(texts) < 2 && len(rest) > 0; rest = rest[1:] {
		// "50,8" is a whole position only if no other number stands beside it.
		alone := len(texts) == 0 && (len(rest) == 1 || !numeral.MatchString(dashes.Replace(rest[1])))
		if !alone && decimalComma.MatchString(dashes.Replace(rest[0])) {
			return 0, 0, nil, fmt.Errorf("%q has a decimal comma; %s", rest[0], coordinatesHint)
		}
		texts = append(texts, splitCommas(rest[:1])...)
	}
	if len(texts) != 2 {
		return 0, 0, nil, fmt.Errorf("%q is not a latitude and a longitude; %s", strings.Join(args[:len(args)-len(rest)], " "), coordinatesHint)
	}
	lat, latErr := latitude.parse(texts[0])
	lon, lonErr := longitude.parse(texts[1])
	return lat, lon, rest, cmp.Or(latErr, lonErr)
}

type axis struct {
	name               string
	limit              float64
	positive, negative string // the letters of its hemispheres
}

var (
	latitude  = axis{"latitude", 90, "N", "S"}
	longitude = axis{"longitude", 180, "E", "W"}
)

func (a axis) parse(text string) (float64, error) {
	digits, negative := strings.CutSuffix(strings.ToUpper(strings.TrimSpace(text)), a.negative)
	positive := false
	if !negative {
		digits, positive = strings.CutSuffix(digits, a.positive)
	}
	degrees, ok := parseNumber(strings.TrimRight(digits, "°º˚ "))
	if !ok || math.Abs(degrees) > a.limit || degrees < 0 && (positive || negative) {
		return 0, fmt.Errorf("%s %q is not a number from %v to %v; %s", a.name, text, -a.limit, a.limit, coordinatesHint)
	}
	if negative {
		return -degrees, nil
	}
	return degrees, nil
}
