package main

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/internal/atlas"
)

func mustSimulate(t *testing.T, s scenario) result {
	t.Helper()
	w, err := newWorld(s)
	if err != nil {
		t.Fatal(err)
	}
	r := simulate(s, w)
	t.Log(r)
	return r
}

// These runs are shorter than the documented ones, so that learning weighs more.
func TestMeasuringHalvesMisroutedVisits(t *testing.T) {
	for _, edges := range []int{3, 7} {
		r := mustSimulate(t, scenario{users: 2000, edges: edges, days: 15, seed: 1})
		if r.measured.misrouted > r.byDistance.misrouted/2 || r.measured.excessMs > 0.4*r.byDistance.excessMs ||
			percent(r.trials, r.visits) > 2 || percent(r.madeWorse, r.visits) > 1 {
			t.Errorf("%d edges gain too little", edges)
		}
	}
}

// addedMisroutes is the percentage of visits that measuring misroutes beyond what distance alone would.
func addedMisroutes(r result) float64 {
	return percent(r.measured.misrouted-r.byDistance.misrouted, r.visits)
}

func TestCrowdsDoNoHarm(t *testing.T) {
	if r := mustSimulate(t, scenario{users: 40_000, edges: 3, days: 1, seed: 1}); addedMisroutes(r) > 0.2 {
		t.Error("measuring is worse than distance alone")
	}
}

// Each edge gives the attacker tags of its own, so seven suffer more than three. The first days are
// the worst, since no true samples oppose the false ones. docs/performance.md gives these bounds.
func TestAHostileNetworksHarmIsBounded(t *testing.T) {
	for _, bound := range []struct {
		edges                     int
		addedMisroutes, madeWorse float64
	}{{3, 0.2, 1.5}, {7, 1.5, 7}} {
		sum := 0.0
		for seed := uint64(1); seed <= 4; seed++ {
			r := mustSimulate(t, scenario{users: 2000, edges: bound.edges, days: 5, seed: seed, hostile: true})
			sum += addedMisroutes(r)
			if addedMisroutes(r) > bound.addedMisroutes || percent(r.madeWorse, r.visits) > bound.madeWorse {
				t.Errorf("seed %d passes the bounds %+v", seed, bound)
			}
		}
		if sum > 0 {
			t.Errorf("over all seeds, %d edges are worse off than by distance alone", bound.edges)
		}
	}
}

func TestASeedFixesARunOnASparseMatrix(t *testing.T) {
	var rows strings.Builder
	cities := atlas.Cities()[:30]
	for i, a := range cities {
		for j, b := range cities[:i] {
			if (i+j)%3 != 0 {
				fmt.Fprintf(&rows, "%v,%v,%v,%v,%.1f\n", a.Lat, a.Lon, b.Lat, b.Lon, position{a.Lat, a.Lon}.kmTo(position{b.Lat, b.Lon})/50)
			}
		}
	}
	file := filepath.Join(t.TempDir(), "pings.csv")
	if err := os.WriteFile(file, []byte(rows.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	output := func(seed string) string {
		var out strings.Builder
		if err := run([]string{"-rtt", file, "-users", "200", "-days", "3", "-edges", "3", "-seed", seed}, &out); err != nil {
			t.Fatal(err)
		}
		_, figures, _ := strings.Cut(out.String(), "\n")
		return figures
	}
	if first := output("1"); first != output("1") || first == output("2") || !strings.Contains(first, "30 of 30 sites") {
		t.Errorf("seed 1 gave\n%s\nand then\n%s\nand seed 2\n%s", first, output("1"), output("2"))
	}
}

const fourSites = "50,8,39,-77,90\n39,-77,50,8,100\n39,-77,1,103,230\n1,103,35,139,70\n"

func TestMissingRoundTripsAreFilledIn(t *testing.T) {
	p, err := parsePings([]byte(fourSites))
	if err != nil {
		t.Fatal(err)
	}
	// The sites are sorted by latitude: Singapore, Tokyo, Ashburn, Frankfurt.
	if got, want := fmt.Sprint(p.roundTripsTo(2), p.roundTripsTo(3)), "[230 300 0 90] [330 400 100 0]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPingsAsPeopleSaveThem(t *testing.T) {
	want, _ := parsePings([]byte(fourSites))
	for name, text := range map[string]string{
		"spreadsheet":  "\ufefflat1,lon1,lat2,lon2,ms,\r\n" + strings.ReplaceAll(fourSites, "\n", ",\r\n") + ",,,,,\r\n",
		"typed":        "# pings\n\n" + strings.ReplaceAll(fourSites, ",", " , "),
		"failed pings": fourSites + "50,8,1,103,\n50,8,35,139,NaN\n50,8,39,-77,-1\n50,8,50,8,0.1\n",
		"repeats":      fourSites + "50,8,39,-77,85\n50,8,39,-77,900\n",
	} {
		if got, err := parsePings([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	for text, want := range map[string]string{
		"":                              "no row has a round trip",
		"50;8;39;-77;90\n":              `line 1: "50;8;39;-77;90" is not five values`,
		fourSites + "103,1,50,8,160\n":  `line 5: the latitude is "103"`,
		fourSites + "1,103,50,8,fast\n": `line 5: the round trip in ms is "fast"`,
	} {
		if _, err := parsePings([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParsePings(f *testing.F) {
	f.Add([]byte(fourSites))
	f.Fuzz(func(t *testing.T, content []byte) {
		p, err := parsePings(content)
		if err != nil {
			return
		}
		for site, ms := range p.roundTripsTo(0) {
			if (ms > 0) != (site != 0) {
				t.Errorf("site %d has the round trip %v", site, ms)
			}
		}
	})
}
