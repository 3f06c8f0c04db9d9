package geo_test

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/geoedge/geoedge/internal/atlas"
	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/geo/geotest"
	"github.com/geoedge/geoedge/plugin/internal/pool/logtest"
)

// withFeeds returns a database as the feeds correct it, and the log.
func withFeeds(t *testing.T, database []byte, feeds ...string) (*geo.Database, string, error) {
	t.Helper()
	folder, log := t.TempDir(), new(logtest.Log)
	var names []string
	for i, feed := range feeds {
		names = append(names, write(t, filepath.Join(folder, fmt.Sprint(i, ".csv")), []byte(feed)))
	}
	w, err := geo.Open([]string{write(t, filepath.Join(folder, "test.mmdb"), database)}, names, anyData, make(chan struct{}, 1), log)
	if err != nil {
		return nil, "", err
	}
	defer w.Close()
	return w.Database(), log.String(), nil
}

func placeIn(region string, lat, lon float64) geo.Place {
	country, code, _ := strings.Cut(region, "-")
	p := geo.At(lat, lon, country)
	p.Region = geo.CodeOf(code)
	return p
}

func centreOf(region string) geo.Place {
	country, _ := atlas.Country(region[:2])
	return placeIn(region, country.Lat, country.Lon)
}

func TestFeedOverrulesOnlyWhatItContradicts(t *testing.T) {
	entry := austin
	entry.ASN = 3320
	inAustin := func(region string) geo.Place { return placeIn(region, austin.Lat, austin.Lon) }
	for line, want := range map[string][2]geo.Place{ // over a database with region codes, and one without
		"US,US-WA,Seattle,98101": {placeIn("US-WA", 47.61, -122.33)},
		"US,US-TX,Houston":       {placeIn("US-TX", 29.76, -95.36)},
		"US,,Seattle,":           {placeIn("US", 47.61, -122.33)},
		"US,,Austin,":            {inAustin("US-TX"), inAustin("US")},
		"US,US-OR,Portland,":     {placeIn("US-OR", 45.52, -122.68)},
		"US,US-ME,Portland,":     {placeIn("US-ME", 43.66, -70.26)},
		"us, ny , new york ,":    {placeIn("US-NY", 40.71, -74.01)},
		"BR,BR-SP,Sao Paulo,":    {placeIn("BR-SP", -23.55, -46.64)},
		"DE,Hesse,Frankfurt,":    {placeIn("DE", 50.12, 8.68)},
		"CA,CA-ON,London,":       {placeIn("CA-ON", 42.98, -81.23)},
		"US":                     {inAustin("US-TX"), inAustin("US")},
		"US,,Nowhere,":           {inAustin("US-TX"), inAustin("US")},
		"US,US-TX,Nowhere,":      {inAustin("US-TX")},
		"US,US-CA,,":             {placeIn("US-CA", 34.05, -118.24)},
		"US,US-MA,Salem,":        {placeIn("US-MA", 42.52, -70.90)},
		"US,US-MA,Dallas,":       {placeIn("US-MA", 42.36, -71.06)}, // There is none, so Boston.
		"US,US-VT,,":             {placeIn("US-VT", 44.48, -73.21)},
		"US,US-XX,,":             {centreOf("US-XX"), inAustin("US-XX")},
		"US,Maine,Portland,":     {placeIn("US", 43.66, -70.26)},
		"US,,Springfield,":       {inAustin("US-TX"), inAustin("US")},
		"US,US-PR,San Juan,":     {placeIn("PR", 18.47, -66.11)},
		"PR,US-PR,San Juan,":     {placeIn("PR", 18.47, -66.11)},
		"US,US-GU,,":             {geo.At(13.47, 144.79, "GU")},
		"IN,IN-BR,Aurangabad,":   {placeIn("IN-BR", 24.75, 84.37)},
		"IN,IN-MH,Aurangabad,":   {placeIn("IN-MH", 19.88, 75.34)},
		"CN,CN-JS,Suzhou,":       {placeIn("CN-JS", 31.30, 120.60)},
		"CN,CN-AH,Suzhou,":       {placeIn("CN-AH", 33.64, 116.98)},
		"DE,DE-BY,München,":      {placeIn("DE-BY", 48.14, 11.58)},
		"GB,GB-LND,London,":      {placeIn("GB-LND", 51.51, -0.13)},
		"DE,,,":                  {centreOf("DE")},
		",DE-BY,,":               {placeIn("DE-BY", 48.14, 11.58)},
		",,,":                    {inAustin("US-TX"), inAustin("US")},
		"ZZ,,,":                  {inAustin("US-TX"), inAustin("US")},
	} {
		if want[1] == (geo.Place{}) {
			want[1] = want[0]
		}
		for i, layout := range []geotest.Layout{geotest.Nested, geotest.Flat} {
			want[i].ASN = entry.ASN
			database, _, err := withFeeds(t, geotest.File(layout, entry), network+","+line)
			if err != nil {
				t.Errorf("%s: %v", line, err)
			} else if got := database.Find(inside); got != want[i] {
				t.Errorf("%s over database %d:\n got %+v\nwant %+v", line, i, got, want[i])
			}
		}
	}
}

func TestLongestPrefixOfAllFeedsWins(t *testing.T) {
	database, _, err := withFeeds(t, geotest.File(geotest.Nested, austin),
		"192.0.2.64/26,FR\n192.0.0.0/16,DE\n192.0.2.128/25,,,,\n2001:db8::/32,JP\n",
		"192.0.2.64/26,IT\n192.0.2.65,ES\n::ffff:198.51.100.0/120,SE\n2001:DB8:0001::/48,KR\n")
	if err != nil {
		t.Fatal(err)
	}
	for addr, want := range map[string]string{
		"192.0.2.1": "DE", "192.0.2.64": "FR", "192.0.2.65": "ES", "192.0.2.66": "FR", "192.0.2.200": "US", "192.0.9.1": "DE",
		"192.1.0.0": "", "198.51.100.7": "SE", "2001:db8::1": "JP", "2001:db8:1::1": "KR",
	} {
		if got := database.Find(netip.MustParseAddr(addr)).Country.String(); got != want {
			t.Errorf("%s is in %q, want %q", addr, got, want)
		}
	}
}

const (
	cleanFeed = "# prefix,country,region,city,postal\n1.0.0.0/8,AU,,,\n\n192.0.2.0/24,BR,BR-SP,São Paulo,\n"
	badLines  = "ip_prefix,country\n2.0.0.0/8\n2.0.0.1/8,DE\n2.0.0.0/33,DE\n\"3.0.0.0/8,DE\n4.0.0.0/8,Germany\n5.0.0.0/8,DE,US-TX\n"
)

func TestFeedsAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanFeed)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct{ feed, logged string }{
		"clean":           {cleanFeed, ""},
		"CRLF":            {strings.ReplaceAll(cleanFeed, "\n", "\r\n"), ""},
		"CR":              {strings.ReplaceAll(cleanFeed, "\n", "\r"), ""},
		"byte-order mark": {"\ufeff" + cleanFeed, ""},
		"UTF-16":          {utf16, ""},
		"quotes":          {strings.Replace(cleanFeed, "192.0.2.0/24,BR", `"192.0.2.0/24", "BR"`, 1), ""},
		"late comment":    {strings.Replace(cleanFeed, "Paulo,\n", "Paulo # moved\n,,,,", 1), ""},
		"bad lines":       {badLines + cleanFeed + network + ",DE\n", `; skipped 8 lines, first line 1: "ip_prefix" is not an IP prefix followed by a comma`},
	} {
		database, log, err := withFeeds(t, geotest.File(geotest.Nested, austin), c.feed)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := database.Find(inside); got != placeIn("BR-SP", -23.55, -46.64) || !strings.Contains(log+"\n", "0.csv: 2 prefixes"+c.logged+"\n") {
			t.Errorf("%s: got %+v, and the log:\n%s", name, got, log)
		}
	}
}

func TestFileWithoutAUsableLineIsRefused(t *testing.T) {
	for feed, want := range map[string]string{
		"":                       "0.csv: is empty; a geofeed is needed",
		"<!DOCTYPE html>\n":      `0.csv: has no usable line (line 1: "<!DOCTYPE html>" is not an IP prefix`,
		"#\n192.0.2.0/24;DE;;\n": `line 2: "192.0.2.0/24;DE;;" is not an IP prefix followed by a comma`,
	} {
		if _, _, err := withFeeds(t, geotest.File(geotest.Nested, austin), feed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", feed, err)
		}
	}
}

// FuzzGeofeed checks that any file is refused by name, or leaves the database's client in a known country.
func FuzzGeofeed(f *testing.F) {
	f.Add(cleanFeed)
	f.Add(badLines + "0.0.0.0/0,US,CA\n::/0,DE\n::ffff:0:0/96,FR\n255.255.255.255,ZZ\nfe80::1%eth0,DE")
	file := geotest.File(geotest.Nested, austin)
	f.Fuzz(func(t *testing.T, feed string) {
		database, _, err := withFeeds(t, file, feed)
		if err != nil {
			if !strings.Contains(err.Error(), "0.csv: ") {
				t.Fatal(err)
			}
			return
		}
		place := database.Find(inside)
		if _, known := atlas.Country(place.Country.String()); !known || !place.HasPosition {
			t.Fatalf("got %+v", place)
		}
	})
}
