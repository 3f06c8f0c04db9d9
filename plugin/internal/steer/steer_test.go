package steer_test

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/geo/geotest"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

var defaultSpread = steer.Spread{Ratio: 2, Km: 1609.344, MaxKm: 2000}

const (
	par = iota
	nue
	ash
)

func sevenEdges() steer.Config {
	return steer.Config{Nearest: 2, Spread: defaultSpread, LongTTL: 300, ShortTTL: 30, HTTPS: true, Edges: []steer.Edge{
		{ID: "par", Lat: 48.88, Lon: 2.22}, {ID: "nue", Lat: 49.45, Lon: 11.01}, {ID: "ash", Lat: 39.02, Lon: -77.47},
		{ID: "sin", Lat: 1.35, Lon: 103.82}, {ID: "sjc", Lat: 37.34, Lon: -121.89}, {ID: "sao", Lat: -23.55, Lon: -46.63},
		{ID: "syd", Lat: -33.87, Lon: 151.21},
	}}
}

var (
	allUp     = slices.Repeat(steer.Health{{steer.Up, steer.Up}}, 7)
	amsterdam = geo.At(52.37, 4.9, "NL")
	chicago   = geo.At(41.88, -87.63, "US")
)

func choose(config steer.Config, health steer.Health, place geo.Place) string {
	d := steer.NewRules(config).Chooser(health).Choose(place, steer.A)
	var ids []string
	for _, edge := range d.Edges {
		ids = append(ids, config.Edges[edge].ID)
	}
	return fmt.Sprint(strings.Join(ids, " "), " ", d.TTL)
}

func example(t testing.TB, name string) steer.Config {
	t.Helper()
	expression, err := os.ReadFile(filepath.Join("..", "..", "policies", name))
	if err != nil {
		t.Fatal(err)
	}
	config := sevenEdges()
	config.Policy = compile(t, string(expression))
	return config
}

func TestCitiesOfTheReference(t *testing.T) {
	unspread := sevenEdges()
	unspread.Spread = steer.NoSpread
	for place, want := range map[geo.Place][2]string{
		amsterdam:                    {"par nue 300", "par nue 300"},
		chicago:                      {"ash 30", "ash sjc 300"},
		geo.At(20.59, -100.39, "MX"): {"sjc ash 300", "sjc ash 300"},
		geo.At(-34.6, -58.38, "AR"):  {"sao 30", "sao ash 300"},
	} {
		if got := [2]string{choose(sevenEdges(), allUp, place), choose(unspread, allUp, place)}; got != want {
			t.Errorf("%s gets %q, want %q", place.Country, got, want)
		}
	}
}

func TestSpreadPolicyAgreesWithTheBuiltInRule(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	builtIn, scripted := steer.NewRules(sevenEdges()), steer.NewRules(example(t, "spread.expr"))
	for outage := range 1 << len(allUp) {
		health := allUp
		for edge := range allUp {
			if outage>>edge&1 == 1 {
				health = health.Without(edge)
			}
		}
		want, got := builtIn.Chooser(health), scripted.Chooser(health)
		for range 100 {
			place, qtype := geo.At(random.Float64()*180-90, random.Float64()*360-180, ""), oneOf(random, steer.A, steer.HTTPS)
			w, g := want.Choose(place, qtype), got.Choose(place, qtype)
			if g.PolicyErr != nil || fmt.Sprint(g.Answer) != fmt.Sprint(w.Answer) {
				t.Fatalf("outage %07b, %s at %v,%v: got %v, want %v", outage, qtype, place.Lat, place.Lon, g, w)
			}
		}
	}
}

func TestEUPolicy(t *testing.T) {
	config := example(t, "eu.expr")
	for _, c := range []struct {
		place geo.Place
		down  []int
		want  string
	}{
		{amsterdam, nil, "par nue 300"},
		{amsterdam, []int{par}, "nue 30"},
		{amsterdam, []int{par, nue}, "par nue 30"},
		{geo.At(14.6, -61.07, "MQ"), nil, "par nue 300"},
		{geo.At(51.51, -0.13, "GB"), []int{par, nue}, "ash 30"},
		{chicago, nil, "ash 30"},
	} {
		if got := choose(config, allUp.Without(c.down...), c.place); got != c.want {
			t.Errorf("%s without %v gets %q, want %q", c.place.Country, c.down, got, c.want)
		}
	}
}

func TestPolicyOfTheReference(t *testing.T) {
	reference, err := os.ReadFile(filepath.Join("..", "..", "README.md"))
	if err != nil {
		t.Fatal(err)
	}
	config := sevenEdges()
	config.Policy = compile(t, regexp.MustCompile("// Brazil[^`]*").FindString(string(reference)))
	if got := choose(config, allUp, geo.At(2.82, -60.67, "BR")); got != "sao 300" {
		t.Errorf("Boa Vista gets %q", got)
	}
}

func TestExplanationSaysWhyEachEdgeWasCut(t *testing.T) {
	config := sevenEdges()
	config.Edges[nue].Drained = true
	config.Routes = []steer.Route{{Match: steer.Match{Kind: steer.Country, Code: geo.CodeOf("NL")}, Edges: []int{1, 2, 3, 4, 5, 7}}}
	health := append(allUp.Without(ash), [2]steer.State{steer.Up, steer.Up})
	health[3][geo.IPv4] = steer.Absent
	config.Edges = append(config.Edges, steer.Edge{ID: "jnb", Lat: -26.2, Lon: 28.05, BiasKm: 9000})

	e := steer.NewRules(config).Chooser(health).ExplainPlace(amsterdam, steer.A)
	var got []string
	for _, ranked := range e.Ranking {
		got = append(got, config.Edges[ranked.Edge].ID+":"+ranked.Verdict.String())
	}
	want := "par:route nue:drained ash:down sjc:chosen sao:chosen sin:no_address syd:route jnb:nearest"
	if strings.Join(got, " ") != want || e.Route.String() != "country NL" || e.Reason != steer.ByRoute {
		t.Errorf("got %v by %v, want %s", got, e.Route, want)
	}
}

func TestChoosingDoesNotAllocate(t *testing.T) {
	config := example(t, "spread.expr")
	// The route gives part of Berlin's answer another reason, which is the longest path.
	config.Routes = []steer.Route{{Match: steer.Match{Kind: steer.Network, Network: netip.MustParsePrefix("192.0.2.0/25")}, Edges: []int{par, nue}}}
	database := loadFiles(t, []geotest.Entry{{Network: "192.0.2.0/24", Country: "DE", Lat: 52.52, Lon: 13.4}})
	table := steer.NewRules(config).Plan(database).Table(allUp)
	for _, subnet := range []string{"192.0.2.0", "192.0.2.128", "2001:db8::"} {
		client := steer.Client{Subnet: netip.MustParseAddr(subnet), Resolver: netip.MustParseAddr("192.0.2.53")}
		if allocations := testing.AllocsPerRun(100, func() { table.Choose(client, steer.A) }); allocations != 0 {
			t.Errorf("%s takes %v allocations", subnet, allocations)
		}
	}
}

// BenchmarkChoose looks up random subnets in the built-in database.
func BenchmarkChoose(b *testing.B) {
	database, err := geotest.Load(geo.Builtin)
	if err != nil {
		b.Fatal(err)
	}
	table := steer.NewRules(sevenEdges()).Plan(database).Table(allUp)
	random := rand.New(rand.NewPCG(1, 1))
	b.ReportAllocs()
	for b.Loop() {
		n := random.Uint32()
		table.Choose(steer.Client{Subnet: netip.AddrFrom4([4]byte{byte(n), byte(n >> 8), byte(n >> 16)})}, steer.A)
	}
}
