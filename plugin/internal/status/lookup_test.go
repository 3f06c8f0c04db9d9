package status

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

var typed = map[string]string{
	"Chicago":                     "Chicago",
	" chicago, us ":               "Chicago",
	"“São Paulo”":                 "São Paulo",
	"41.88° N, 87.63° W":          "Chicago",
	"41°52′48″N 87°37′48″W":       "Chicago",
	`41°52'48.0"N 87°37'48.0"W`:   "Chicago",
	"41.88N 87.63W":               "Chicago",
	"(41.88, −87.63)":             "Chicago",
	"41.88 -87.63":                "Chicago",
	"Germany":                     "DE",
	"jp":                          "JP",
	"128.135.0.9":                 "128.135.0.9/32",
	"128.135.0.9/24":              "128.135.0.0/24",
	"128.135.0.9:443":             "128.135.0.9/32",
	`"128.135.0.9",`:              "128.135.0.9/32",
	"https://128.135.0.9:8443/a":  "128.135.0.9/32",
	"[2001:4ca0::1]":              "2001:4ca0::1/128",
	"[2001:4CA0::1]:443":          "2001:4ca0::1/128",
	"[::ffff:128.135.0.9]:50000":  "128.135.0.9/32",
	"fe80::1%eth0":                "fe80::1/128",
	"33.9º S, 151.2º E":           "Sydney",
	"Dallas, TX":                  "Dallas",
	"Texas":                       "Houston",
	"Frankfurt (Oder)":            "Frankfurt (Oder)",
	"128.135.0.9#53":              "128.135.0.9/32",
	"128.135.0.9#53(128.135.0.9)": "128.135.0.9/32",
	"2001:4ca0::1#53":             "2001:4ca0::1/128",
	"128.135.0.9@53":              "128.135.0.9/32",
	"128.135.0.9.53":              "128.135.0.9/32",
	"128.135.0.0/24/0":            "128.135.0.0/24",
	"2001:4ca0::/48":              "2001:4ca0::/48",
}

func TestClientsAsPeopleTypeThem(t *testing.T) {
	h := handlerFor(newBlock(t, defaults(paris, ashburn), "media.example.org"))
	for text, want := range typed {
		c := get[explanation](t, h, "/api/v1/explain?q="+url.QueryEscape(text), http.StatusOK).Client
		if c.Near != want && c.Country != want && c.Subnet.String() != want {
			t.Errorf("%s: got %+v, want %s", text, c, want)
		}
	}
	for text, want := range map[string]string{
		"192.0.2.256": "is not an address or subnet", "192.0.2.1/33": "is not an address or subnet",
		"Springfield": "could be several cities", "91, 0": "not on the globe", "41°61′N 87°0′W": "is not a position",
	} {
		if got := get[failure](t, h, "/api/v1/explain?q="+url.QueryEscape(text), http.StatusBadRequest); !strings.Contains(got.Error, want) {
			t.Errorf("%s: got %q, want %q", text, got.Error, want)
		}
	}
}

func lookUp(t *testing.T, h http.Handler, text string) explanation {
	t.Helper()
	return get[explanation](t, h, "/api/v1/explain?q="+url.QueryEscape(text), http.StatusOK)
}

func TestChoicesCanBeLookedUp(t *testing.T) {
	h := handlerFor(newBlock(t, defaults(paris, ashburn), "media.example.org"))
	for text, want := range map[string][2]string{
		"Saint Louis": {"St. Louis, Missouri, United States", "US"},
		"LA":          {"Los Angeles, California, United States", "US"},
		"Chicgo":      {"Chicago, Illinois, United States", "US"},
		"Sidney":      {"Sydney, New South Wales, Australia", "AU"},
		"Veitnam":     {"Vietnam", "VN"}, //nolint:misspell // as a user might
	} {
		got := get[failure](t, h, "/api/v1/explain?q="+url.QueryEscape(text), http.StatusBadRequest)
		i := slices.IndexFunc(got.Choices, func(c choice) bool { return c.Label == want[0] })
		if i < 0 || !strings.HasSuffix(got.Error, "Did you mean") {
			t.Errorf("%s: got %+v, want the choice %s", text, got, want[0])
		} else if c := lookUp(t, h, got.Choices[i].Q).Client; c.Country != want[1] {
			t.Errorf("%s leads to %+v", got.Choices[i].Q, c)
		}
	}
}

func TestACountryFollowsItsRoute(t *testing.T) {
	config := defaults(paris, ashburn)
	config.Routes = []steer.Route{{Match: steer.Match{Kind: steer.Country, Code: geo.CodeOf("VN")}, Edges: []int{1}}}
	e := lookUp(t, handlerFor(newBlock(t, config, "media.example.org")), "Vietnam")
	if e.Client.Country != "VN" || e.Reason != "route" || !slices.Equal(e.Answer.Edges, []string{ashburn.ID}) {
		t.Errorf("got %+v", e)
	}
}

func TestAMappedSubnetIsAnsweredAsInDNS(t *testing.T) {
	h := handlerFor(newBlock(t, defaults(paris, ashburn), "media.example.org"))
	plain, mapped := lookUp(t, h, "128.135.0.0/24"), lookUp(t, h, "::ffff:128.135.0.0/120")
	if mapped.Client.Country != "US" || !slices.Equal(mapped.Answer.Edges, plain.Answer.Edges) || mapped.Scope != plain.Scope+96 {
		t.Errorf("got %+v, but %+v for the plain subnet", mapped, plain)
	}
}

func TestAClientWithoutAPositionHasNoDistances(t *testing.T) {
	h := handlerFor(newBlock(t, defaults(paris, ashburn), "media.example.org"))
	e := get[explanation](t, h, "/api/v1/explain?ip=192.168.1.1", http.StatusOK)
	if e.Client.Located || len(e.Ranking) != 2 || e.Ranking[0].Km != nil || e.Ranking[1].Km != nil {
		t.Errorf("got %+v", e)
	}
}

func FuzzParseClient(f *testing.F) {
	for text := range typed {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		subnet, at, err := parseClient(text)
		if err == nil && (subnet != subnet.Masked() || !(at.Lat*at.Lat <= 90*90 && at.Lon*at.Lon <= 180*180)) {
			t.Fatalf("got %v and %v", subnet, at)
		}
	})
}
