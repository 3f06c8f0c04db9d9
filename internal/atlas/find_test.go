package atlas

import (
	"math"
	"strings"
	"testing"
)

var typed = map[string]string{
	"Frankfurt":                 "Frankfurt am Main, DE",
	"Frankfurt (Oder)":          "Frankfurt (Oder), DE",
	" sao  PAULO ":              "São Paulo, BR",
	"Zu\u0308rich, Switzerland": "Zürich, CH",
	"New York":                  "New York City, US",
	"Washington":                "Washington, US",
	"Washington, D.C.":          "Washington, US",
	"London":                    "London, GB",
	"London, UK":                "London, GB",
	"London,ca":                 "London, CA",
	"Portland, US":              "Portland, US",
	"Hillsboro":                 "Hillsboro, US",
	"39.02, -77.47":             "40 km from Washington, US",
	"39.02,\u00a0\u221277.47":   "40 km from Washington, US",
	"39.02° N, 77.47° w":        "40 km from Washington, US",
	`39°1'12"N 77°28.2′W`:       "40 km from Washington, US",
	"50.11 8.68":                "Frankfurt am Main, DE",
	"33.87º S 151.21º E":        "Sydney, AU",
	"-30, -20":                  "-30, -20, on the open sea",
}

func TestFind(t *testing.T) {
	for text, want := range typed {
		if got, err := Find(text); err != nil || got.String() != want {
			t.Errorf("%q is %v, %v; want %s", text, got, err, want)
		}
	}
	if got, _ := Find("Portland, US"); got != (Position{45.52, -122.68}) {
		t.Errorf("Portland, US is at %v, %v; want the one in Oregon", got.Lat, got.Lon)
	}
}

func TestTownsByRegionAndOtherNames(t *testing.T) {
	for want, texts := range map[Position][]string{
		{32.78, -96.81}:  {"Dallas, TX", "Dallas TX", "dallas, texas", "Dallas, TX, USA", "Dallas, US-TX", "Dallas, TX 75201"},
		{45.52, -122.68}: {"Portland, OR", "Portland (Oregon)"},
		{43.66, -70.26}:  {"Portland, ME", "Portland Maine United States"},
		{33.66, -95.56}:  {"Paris, TX"},
		{45.78, -108.5}:  {"Billings, MT", "Billings MT US"},
		{37.34, -121.89}: {"San Jose, CA"},
		{39.04, -77.49}:  {"Ashburn, VA"},
		{-33.87, 151.21}: {"Sydney", "Sydney, NSW", "Sydney Australia", "Sydney, New South Wales, AU"},
		{42.98, -81.23}:  {"London, ON", "London, Ontario, Canada"},
		{38.63, -90.2}:   {"Saint Louis, US", "St Louis, MO", "st.louis, missouri"},
		{26.12, -80.14}:  {"Ft. Lauderdale"},
		{18.47, -66.11}:  {"San Juan, PR", "San Juan, Puerto Rico", "San Juan, PR, US"},
		{48.14, 11.58}:   {"München", "Muenchen", "Munich, Bavaria", "München, Bayern, Deutschland"},
		{50.93, 6.95}:    {"Cologne", "Köln", "Koeln"},
		{49.45, 11.08}:   {"Nuremberg", "Nürnberg"},
		{50.48, 12.37}:   {"Falkenstein, Sachsen"},
		{50.99, 2.13}:    {"Gravelines"},
		{12.97, 77.59}:   {"Bangalore", "Bengaluru", "Bangalore, Karnataka"},
		{24.75, 84.37}:   {"Aurangabad, Bihar"},
		{50.45, 30.52}:   {"Kiev", "Kyiv", "Київ"},
		{19.07, 72.88}:   {"Bombay"},
		{46.2, 6.15}:     {"Geneva", "Genf"},
		{41.66, -0.88}:   {"Zaragoza"},
		{41.89, 12.51}:   {"Roma", "Rome"},
		{51.75, 19.47}:   {"Lodz", "Łódź"},
		{52.08, 4.3}:     {"The Hague", "Den Haag"},
		{35.69, 139.69}:  {"東京"},
		{40.71, -74.01}:  {"NYC", "New York, NY"},
	} {
		for _, text := range texts {
			if got, err := Find(text); err != nil || got.Km(want) > 5 {
				t.Errorf("%q is %v, %v; want %v", text, got, err, want)
			}
		}
	}
}

func TestLookupReadsAreas(t *testing.T) {
	for code, country := range countries() {
		if got, err := Lookup(country.Name); err != nil || got.Country != code || got.Kind != KindCountry {
			t.Errorf("%s is %v, %v", country.Name, got, err)
		}
	}
	for text, want := range map[string]string{
		"DE": "Germany", "uk": "United Kingdom", "USA": "United States", "Deutschland": "Germany", "Turkey": "Türkiye",
		"the Netherlands": "Netherlands", "Czech Republic": "Czechia", "Viet Nam": "Vietnam",
		"Georgia, US": "Georgia, United States", "NSW": "New South Wales, Australia", "US-TX": "Texas, United States",
		"Berlin": "Berlin, Germany", "New York": "New York City, United States",
	} {
		if got, err := Lookup(text); err != nil || got.String() != want {
			t.Errorf("%s is %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestEveryCitysQueryLeadsBackToIt(t *testing.T) {
	for _, city := range Cities() {
		if got, err := Find(city.Query()); err != nil || got != city.Position {
			t.Errorf("%s is %v, %v", city.Query(), got, err)
		}
	}
}

func TestFindRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"San Jose":                `"San Jose, California, US"`,
		"Portland":                `"Portland, Maine, US"`,
		"Springfield, US":         "several cities",
		"Richmond, CA":            `"Richmond, British Columbia, CA" or "Richmond, California, US"`,
		"Saint Louis":             `"St. Louis, Missouri, US" or "Saint-Louis, SN"`,
		"Boardman, US":            `"Boardman, Oregon, US"`,
		"Kochi":                   "several cities",
		"Sidney":                  `Did you mean "Sydney, New South Wales, AU"`,
		"Chicgo":                  `Did you mean "Chicago, Illinois, US"`,
		"Amsterdma":               `Did you mean "Amsterdam, North Holland, NL"`,
		"Frankfrut, Germany":      `Did you mean "Frankfurt am Main, Hesse, DE"`,
		"Melborne FL":             `Did you mean "Melbourne, Florida, US"`,
		"Dallas, Texs":            `Did you mean "Dallas, Texas, US"`,
		"Paris, Australia":        "is not a known town",
		"Germany":                 "is not a known town",
		"Qxzvwk":                  "name a larger one nearby",
		"":                        "is not a known town",
		strings.Repeat("a ", 500): "too long",
		"50,11":                   "decimal point",
		"50,11 8,68":              "decimal point",
		"103.82, 1.35":            "not on the globe",
		"39 N, -77 W":             "not on the globe",
	} {
		if got, err := Find(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is %v, %v; want an error with %q", text, got, err, want)
		}
	}
}

func FuzzFind(f *testing.F) {
	for text := range typed {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := Find(text); err == nil && !(math.Abs(p.Lat) <= 90 && math.Abs(p.Lon) <= 180) {
			t.Errorf("%q is at %v, %v", text, p.Lat, p.Lon)
		}
	})
}
