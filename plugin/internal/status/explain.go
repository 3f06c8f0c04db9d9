package status

import (
	"math"
	"net/netip"
	"net/url"

	"github.com/geoedge/geoedge/internal/atlas"
	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/measure"
	"github.com/geoedge/geoedge/plugin/internal/planner"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// explanation is the reply to /api/v1/explain. Its fields are a promise; docs/api.md lists them.
type explanation struct {
	Client      client           `json:"client"`
	Route       *route           `json:"route,omitzero"`
	PolicyError string           `json:"policy_error,omitzero"`
	Measured    *measuredNetwork `json:"measured,omitzero"`
	Ranking     []rankedEdge     `json:"ranking"`
	Reason      string           `json:"reason"`
	Answer      answer           `json:"answer"`
	Scope       int              `json:"scope"`
}

type client struct {
	Subnet      netip.Prefix `json:"subnet,omitzero"`
	Located     bool         `json:"located"`
	Lat         *float32     `json:"lat,omitzero"`
	Lon         *float32     `json:"lon,omitzero"`
	Near        string       `json:"near,omitzero"`
	Continent   string       `json:"continent,omitzero"`
	Country     string       `json:"country,omitzero"`
	CountryName string       `json:"country_name,omitzero"`
	Region      string       `json:"region,omitzero"`
	ASN         uint32       `json:"asn,omitzero"`
}

type route struct {
	Match   string   `json:"match"`
	Edges   []string `json:"edges"`
	Skipped bool     `json:"skipped"`
}

type rankedEdge struct {
	ID      string `json:"id"`
	Km      *int   `json:"km,omitzero"`
	BiasKm  int    `json:"bias_km"`
	Verdict string `json:"verdict"`
	estimate
}

type answer struct {
	Edges []string `json:"edges"`
	TTL   *uint32  `json:"ttl,omitzero"`
}

// reasonsForNoAnswer stand for NODATA and for SERVFAIL.
var reasonsForNoAnswer = map[steer.State]string{steer.Absent: "no_address", steer.Unresolved: "unresolved"}

var explainParameters = append([]string{"ip", "lat", "lon", "q"}, scenarioParameters...)

// explain answers for the client that a query names.
func explain(s planner.Scenario, learner *measure.Learner, query url.Values) (explanation, error) {
	var subnet netip.Prefix
	var at atlas.Place
	var err error
	switch [3]bool{query.Has("ip"), query.Has("lat") || query.Has("lon"), query.Has("q")} {
	case [3]bool{0: true}:
		subnet, err = parseSubnet(query.Get("ip"))
	case [3]bool{1: true}:
		at.Lat, at.Lon, err = parsePosition(query.Get("lat"), query.Get("lon"))
	case [3]bool{2: true}:
		subnet, at, err = parseClient(query.Get("q"))
	default:
		err = badRequestf("give either ip, or lat and lon, or q")
	}
	if err != nil {
		return explanation{}, err
	}
	if !subnet.IsValid() {
		return explainPlace(s, at), nil
	}
	return explainSubnet(s, learner, subnet), nil
}

// explainPlace gives the answer for a client whom the database puts there.
func explainPlace(s planner.Scenario, at atlas.Place) explanation {
	if at.Kind == atlas.KindPosition {
		country, _ := atlas.CountryAt(at.Lat, at.Lon)
		at.Country = country.Code
	}
	place := geo.At(at.Lat, at.Lon, at.Country)
	if region := geo.CodeOf(at.Region); at.Region != "" && s.Table.Database.Has(func(p geo.Place) bool { return p.Country == place.Country && p.Region == region }) {
		place.Region = region
	}
	e := describe(s, s.Chooser().ExplainPlace(place, s.Qtype))
	switch at.Kind {
	case atlas.KindTown:
		e.Client.Near = at.Name
	case atlas.KindCountry:
		e.Client.Near = ""
	}
	return e
}

func explainSubnet(s planner.Scenario, learner *measure.Learner, asked netip.Prefix) explanation {
	// As in DNS, ::ffff:192.0.2.0/120 is answered as 192.0.2.0/24, and has 96 added to its scope.
	addr := asked.Addr().Unmap()
	mappedBits := asked.Addr().BitLen() - addr.BitLen()
	subnet := netip.PrefixFrom(addr, asked.Bits()-mappedBits)

	steps := stepsFor(s, subnet)
	network, measured := correct(&steps, s, learner, subnet)
	e := describe(s, steps)
	e.Client.Subnet = asked
	if e.Scope > 0 {
		e.Scope += mappedBits
	}
	if measured {
		e.addEstimates(steps, network)
	}
	return e
}

func stepsFor(s planner.Scenario, subnet netip.Prefix) steer.Explanation {
	if subnet.Bits() == 0 { // which is how a resolver withholds its client's address
		return s.Chooser().ExplainPlace(geo.Place{}, s.Qtype)
	}
	return s.Chooser().ExplainAddress(s.Table.Database, subnet.Addr(), s.Qtype)
}

func describe(s planner.Scenario, e steer.Explanation) explanation {
	out := explanation{
		Client: clientAt(e.Place, e.Located),
		Reason: e.Reason.String(),
		Answer: answer{s.IDs(e.Edges), &e.TTL},
		Scope:  e.Scope,
	}
	if reason, ok := reasonsForNoAnswer[e.Best]; ok {
		out.Reason, out.Answer.TTL = reason, nil
	}
	if e.Route != nil {
		out.Route = &route{e.Route.String(), s.IDs(e.Route.Edges), e.RouteSkipped}
	}
	if e.PolicyErr != nil {
		out.PolicyError = e.PolicyErr.Error()
	}
	for _, r := range e.Ranking {
		edge := s.Rules.Edges[r.Edge]
		ranked := rankedEdge{ID: edge.ID, BiasKm: wholeKm(edge.BiasKm), Verdict: r.Verdict.String()}
		if e.Place.HasPosition { // Without one, steering measures from an edge.
			ranked.Km = new(wholeKm(r.Km - edge.BiasKm))
		}
		out.Ranking = append(out.Ranking, ranked)
	}
	return out
}

func wholeKm(km float64) int { return int(math.Round(km)) }

func clientAt(p geo.Place, located bool) client {
	country, _ := atlas.Country(p.Country.String())
	c := client{
		Located:     located,
		Continent:   p.Continent.String(),
		Country:     p.Country.String(),
		CountryName: country.Name,
		Region:      p.RegionCode(),
		ASN:         p.ASN,
	}
	if p.HasPosition {
		city, _ := atlas.Landmark(float64(p.Lat), float64(p.Lon), c.Country)
		c.Lat, c.Lon, c.Near = &p.Lat, &p.Lon, city.Name
	}
	return c
}
