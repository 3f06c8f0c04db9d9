package mainjob

import (
	"cmp"
	"math"
	"net/netip"
	"slices"
	"testing"

	"github.com/oschwald/maxminddb-golang/v2"

	"github.com/geoedge/geoedge/test/rig"
)

type site struct {
	id       string
	lat, lon float64
}

var sites = []site{
	{"par", 48.88, 2.22}, {"nue", 49.45, 11.01}, {"ash", 39.02, -77.47}, {"sin", 1.35, 103.82},
	{"sjc", 37.34, -121.89}, {"sao", -23.55, -46.63}, {"syd", -33.87, 151.21},
}

// answer is what a client should get: indexes into sites, and a TTL.
type answer struct {
	sites []int
	ttl   uint32
}

func (a answer) equal(b answer) bool { return a.ttl == b.ttl && slices.Equal(a.sites, b.sites) }

// oracle works out answers from the manual's rules, one lookup at a time. It shares no code with the plugin.
type oracle struct {
	t          *testing.T
	ipv4, ipv6 *maxminddb.Reader
}

func newOracle(t *testing.T) oracle {
	open := func(path string) *maxminddb.Reader {
		reader, err := maxminddb.Open(path)
		rig.Check(t, err)
		t.Cleanup(func() { reader.Close() })
		return reader
	}
	ipv4, ipv6 := rig.DBIP(t)
	return oracle{t: t, ipv4: open(ipv4), ipv6: open(ipv6)}
}

func (o oracle) answer(client netip.Addr) (want answer, located bool) {
	database := o.ipv4
	if client.Is6() {
		database = o.ipv6
	}
	found := database.Lookup(client)
	if !found.Found() {
		// The resolver is on loopback, so the client is unknown and gets the first edge.
		return answer{sites: []int{0}, ttl: 30}, false
	}
	var record struct {
		Lat float32 `maxminddb:"latitude"`
		Lon float32 `maxminddb:"longitude"`
	}
	rig.Check(o.t, found.Decode(&record))
	return choose(cellCentre(record.Lat), cellCentre(record.Lon)), true
}

func cellCentre(degrees float32) float64 { return math.Floor(float64(degrees)*4)/4 + 0.125 }

// choose applies the defaults: nearest 2, spread 2 1000mi 2000km, ttl 5m 30s.
func choose(lat, lon float64) answer {
	km := func(i int) float64 { return greatCircle(lat, lon, sites[i].lat, sites[i].lon) }
	order := []int{0, 1, 2, 3, 4, 5, 6}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(km(a), km(b)) })

	first, second := km(order[0]), km(order[1])
	if extra := second - first; second > 2*first && extra > 1609.344 || extra > 2000 {
		return answer{sites: order[:1], ttl: 30}
	}
	return answer{sites: order[:2], ttl: 300}
}

// greatCircle uses the spherical law of cosines, on the Earth's mean radius.
func greatCircle(lat1, lon1, lat2, lon2 float64) float64 {
	const radian, radiusKm = math.Pi / 180, 6371
	cosine := math.Sin(lat1*radian)*math.Sin(lat2*radian) +
		math.Cos(lat1*radian)*math.Cos(lat2*radian)*math.Cos((lon1-lon2)*radian)
	return radiusKm * math.Acos(min(1, cosine))
}
