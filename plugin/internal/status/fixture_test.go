package status

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/geo/geotest"
	"github.com/geoedge/geoedge/plugin/internal/monitor"
	"github.com/geoedge/geoedge/plugin/internal/overview"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

var (
	paris     = steer.Edge{ID: "par", Lat: 48.88, Lon: 2.22}
	nuremberg = steer.Edge{ID: "nue", Lat: 49.45, Lon: 11.01}
	ashburn   = steer.Edge{ID: "ash", Lat: 39.02, Lon: -77.47}
	singapore = steer.Edge{ID: "sin", Lat: 1.35, Lon: 103.82}
	sanJose   = steer.Edge{ID: "sjc", Lat: 37.34, Lon: -121.89}
	saoPaulo  = steer.Edge{ID: "gru", Lat: -23.55, Lon: -46.63}
	sydney    = steer.Edge{ID: "syd", Lat: -33.87, Lon: 151.21}

	sevenEdges = []steer.Edge{paris, nuremberg, ashburn, singapore, sanJose, saoPaulo, sydney}
)

var database = sync.OnceValues(func() (*geo.Database, error) { return geotest.Load(geo.Builtin) })

// defaults is the configuration of a block that has only edges.
func defaults(edges ...steer.Edge) steer.Config {
	return steer.Config{
		Edges: edges, Nearest: 2, LongTTL: 3600, ShortTTL: 120,
		Spread: steer.Spread{Ratio: 2, Km: 1609.344, MaxKm: 2000},
	}
}

func allUp(config steer.Config) steer.Health {
	return slices.Repeat(steer.Health{{steer.Up, steer.Absent}}, len(config.Edges))
}

func newBlock(t *testing.T, config steer.Config, names ...string) Block {
	db, err := database()
	check(t, err)
	table := steer.NewRules(config).Plan(db).Table(allUp(config))
	snapshot := &monitor.Snapshot{Table: table, Edges: make([]monitor.Edge, len(config.Edges))}
	return Block{
		Names: names, Exists: func(string) bool { return false }, Snapshot: func() *monitor.Snapshot { return snapshot },
		Process: func() overview.Process { return overview.Process{} },
	}
}

func handlerFor(blocks ...Block) http.Handler { return newHandler(func() []Block { return blocks }) }

func get[T any](t *testing.T, h http.Handler, target string, wantCode int) T {
	t.Helper()
	recorder := httptest.NewRecorder()
	h.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, target, nil))
	if recorder.Code != wantCode {
		t.Fatalf("%s: got %d %s, want %d", target, recorder.Code, recorder.Body, wantCode)
	}
	var reply T
	check(t, json.Unmarshal(recorder.Body.Bytes(), &reply))
	return reply
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
