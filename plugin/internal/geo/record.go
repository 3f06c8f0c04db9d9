package geo

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/oschwald/geoip2-golang/v2"
	"github.com/oschwald/maxminddb-golang/v2"
)

// recordDecoder reads the records of one file. It tells their layout from their content,
// because files name their types freely.
type recordDecoder struct {
	decode func(maxminddb.Result) (Place, error)
	flat   flatRecord // reused, to make less garbage

	positioned  bool  // some record had a position
	badPosition error // of the first record whose position is no number
}

func (d *recordDecoder) place(r maxminddb.Result) (Place, error) {
	if d.decode != nil {
		return d.decode(r)
	}
	var record any
	if err := r.Decode(&record); err != nil {
		return Place{}, err
	}
	fields, ok := record.(map[string]any)
	if !ok {
		return Place{}, nil
	}
	for _, name := range []string{"country", "continent", "location", "registered_country", "traits"} {
		if _, nested := fields[name].(map[string]any); nested {
			d.decode = d.nestedPlace
			return d.decode(r)
		}
	}
	place, err := d.flatPlace(r)
	if place.HasPosition || place.Country != (Code{}) {
		d.decode = d.flatPlace
	}
	return place, err
}

// Coordinates are the names that vendors give to a position's fields. They disagree, too, on
// whether numbers are numbers or text. The decoder fills only an exported embedded type.
type Coordinates struct {
	Latitude  any `maxminddb:"latitude"`
	Lat       any `maxminddb:"lat"`
	Longitude any `maxminddb:"longitude"`
	Lng       any `maxminddb:"lng"`
	Lon       any `maxminddb:"lon"`
	Long      any `maxminddb:"long"`
}

// nestedRecord is MaxMind's layout, which DB-IP's follows too. Only the position is not geoip2's
// model, which takes no text and no other names.
type nestedRecord struct {
	Continent    geoip2.Continent         `maxminddb:"continent"`
	Country      geoip2.CountryRecord     `maxminddb:"country"`
	Subdivisions []geoip2.CitySubdivision `maxminddb:"subdivisions"`
	Traits       geoip2.EnterpriseTraits  `maxminddb:"traits"`
	Location     Coordinates              `maxminddb:"location"`
	ASNumber     any                      `maxminddb:"autonomous_system_number"`
	Coordinates
}

func (d *recordDecoder) nestedPlace(r maxminddb.Result) (Place, error) {
	var record nestedRecord
	if err := r.Decode(&record); err != nil {
		return Place{}, err
	}
	p := Place{
		Continent: twoLetters(record.Continent.Code),
		Country:   twoLetters(record.Country.ISOCode),
		ASN:       cmp.Or(asNumber(record.ASNumber), uint32(record.Traits.AutonomousSystemNumber)),
	}
	if len(record.Subdivisions) > 0 {
		p.Region = CodeOf(record.Subdivisions[0].ISOCode)
	}
	if len(record.Subdivisions) > 1 {
		p.Subregion = CodeOf(record.Subdivisions[1].ISOCode)
	}
	return d.withPosition(d.withPosition(p, &record.Coordinates), &record.Location), nil
}

// flatRecord covers the files of ip-location-db and IPinfo, and MaxMind's ASN files.
type flatRecord struct {
	CountryCode   string `maxminddb:"country_code"`
	Country       string `maxminddb:"country"`
	ContinentCode string `maxminddb:"continent_code"`
	Continent     string `maxminddb:"continent"`
	RegionCode    string `maxminddb:"region_code"`
	ASNumber      any    `maxminddb:"autonomous_system_number"`
	ASN           any    `maxminddb:"asn"`
	Coordinates
}

func (d *recordDecoder) flatPlace(r maxminddb.Result) (Place, error) {
	record := &d.flat
	*record = flatRecord{}
	if err := r.Decode(record); err != nil {
		return Place{}, err
	}
	p := Place{
		Continent: twoLetters(cmp.Or(record.ContinentCode, record.Continent)),
		Country:   twoLetters(cmp.Or(record.CountryCode, record.Country)),
		Region:    CodeOf(record.RegionCode),
		ASN:       cmp.Or(asNumber(record.ASN), asNumber(record.ASNumber)),
	}
	return d.withPosition(p, &record.Coordinates), nil
}

// withPosition ignores 0, 0, which databases write for "unknown".
func (d *recordDecoder) withPosition(p Place, c *Coordinates) Place {
	latitude, longitude := firstGiven(c.Latitude, c.Lat), firstGiven(c.Longitude, c.Lng, c.Lon, c.Long)
	lat, lon := number(latitude), number(longitude)
	if latitude == nil && longitude == nil || lat == 0 && lon == 0 {
		return p
	}
	p = p.withPosition(lat, lon)
	if p.HasPosition {
		d.positioned = true
	} else if d.badPosition == nil {
		d.badPosition = fmt.Errorf("has no usable position: a record's latitude (or lat) is %#v and its longitude (or lng, lon, long) is %#v; both must be degrees, such as -97.74",
			latitude, longitude)
	}
	return p
}

// positionError refuses a file whose positions are all unreadable. A few are just unknown.
func (d *recordDecoder) positionError() error {
	if d.positioned {
		return nil
	}
	return d.badPosition
}

func firstGiven(values ...any) any {
	for _, value := range values {
		if value != nil && value != "" {
			return value
		}
	}
	return nil
}

func asNumber(value any) uint32 {
	if asn := number(value); asn > 0 && asn <= math.MaxUint32 {
		return uint32(asn)
	}
	return 0
}

func twoLetters(s string) Code {
	if len(s) != 2 {
		return Code{}
	}
	return CodeOf(s)
}

// number returns NaN for a value that is missing or is no number.
func number(value any) float64 {
	switch v := value.(type) {
	case float32:
		return float64(v)
	case float64:
		return v
	case uint64:
		return float64(v)
	case int32:
		return float64(v)
	case string:
		if f, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(v), "AS"), 64); err == nil {
			return f
		}
	}
	return math.NaN()
}
