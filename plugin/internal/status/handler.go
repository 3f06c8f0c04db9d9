package status

import (
	"compress/gzip"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/geoedge/geoedge/internal/atlas"
	"github.com/geoedge/geoedge/plugin/internal/planner"
)

// workLimit bounds a request's wait for its turn and its work together.
const workLimit = 30 * time.Second

const contentPolicy = "default-src 'self'; base-uri 'none'; form-action 'none'"

//go:embed page
var pageFiles embed.FS

// turn lets one request work at a time.
type turn chan struct{}

// All listeners share the turns, so that status never takes more than this from DNS.
// Explanations have their own, so that pointing at the map does not wait for a suggestion.
var (
	lookupTurn   = make(turn, 1)
	planningTurn = make(turn, 1)
)

// newHandler serves the blocks that the function returns at each request.
// Routes outside /api are the page's own, and may change with it.
func newHandler(blocks func() []Block) http.Handler {
	mux := http.NewServeMux()
	page, _ := fs.Sub(pageFiles, "page") // It fails only for a malformed name.
	mux.Handle("GET /", http.FileServerFS(page))
	mux.Handle("GET /api/v1/status", endpoint(lookupTurn, func(*http.Request) (report, error) {
		return reportOn(blocks()), nil
	}))
	mux.Handle("GET /api/v1/explain", endpoint(lookupTurn, func(r *http.Request) (explanation, error) {
		all := blocks()
		s, query, err := scenarioOf(r, explainParameters, all)
		if err != nil {
			return explanation{}, err
		}
		block, _ := findBlock(query, all) // The scenario is of it.
		return explain(s, block.Snapshot().Learner, query)
	}))
	mux.Handle("GET /api/v1/measurements", endpoint(planningTurn, func(r *http.Request) (measurements, error) {
		query, err := parseQuery(r.URL.RawQuery, []string{"name", "block"})
		if err != nil {
			return measurements{}, err
		}
		block, err := findBlock(query, blocks())
		if err != nil {
			return measurements{}, err
		}
		return measurementsOf(block.Snapshot()), nil
	}))
	mux.Handle("GET /page/outlines", endpoint(lookupTurn, func(*http.Request) (json.RawMessage, error) {
		return atlas.OutlinesJSON(), nil
	}))
	mux.Handle("GET /page/map", planning(blocks, planner.Scenario.WorldMap))
	mux.Handle("GET /page/suggestions", planning(blocks, planner.Scenario.Suggestions))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-cache")
		mux.ServeHTTP(w, r)
	})
}

func scenarioOf(r *http.Request, parameters []string, blocks []Block) (planner.Scenario, url.Values, error) {
	query, err := parseQuery(r.URL.RawQuery, parameters)
	if err != nil {
		return planner.Scenario{}, nil, err
	}
	s, err := parseScenario(query, blocks)
	return s, query, err
}

func planning[T any](blocks func() []Block, plan func(planner.Scenario, context.Context) (T, error)) http.HandlerFunc {
	return endpoint(planningTurn, func(r *http.Request) (reply T, err error) {
		s, _, err := scenarioOf(r, scenarioParameters, blocks())
		if err != nil {
			return reply, err
		}
		return plan(s, r.Context())
	})
}

// endpoint computes a reply in its turn, and sends it afterwards, so that a slow reader holds up nobody.
func endpoint[T any](t turn, compute func(*http.Request) (T, error)) http.HandlerFunc {
	computeInTurn := func(r *http.Request) (reply T, err error) {
		ctx, cancel := context.WithTimeout(r.Context(), workLimit)
		defer cancel()
		select {
		case t <- struct{}{}:
			defer func() { <-t }()
			return compute(r.WithContext(ctx))
		case <-ctx.Done():
			return reply, ctx.Err()
		}
	}
	return func(w http.ResponseWriter, r *http.Request) {
		reply, err := computeInTurn(r)
		switch _, bad := errors.AsType[badRequest](err); {
		case bad:
			writeJSON(w, r, http.StatusBadRequest, failureOf(err))
		case err != nil:
			writeJSON(w, r, http.StatusServiceUnavailable, failure{Error: fmt.Sprintf("not done within %v; try again later", workLimit)})
		default:
			writeJSON(w, r, http.StatusOK, reply)
		}
	}
}

func writeJSON[T any](w http.ResponseWriter, r *http.Request, code int, reply T) {
	w.Header().Set("Content-Type", "application/json")
	var out io.Writer = w
	// Explanations are small, and asked for at every move of the pointer.
	w.Header().Set("Vary", "Accept-Encoding")
	if r.URL.Path != "/api/v1/explain" && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		defer packer.Close()
		out = packer
	}
	w.WriteHeader(code)
	_ = json.NewEncoder(out).Encode(reply) // It fails only when the client has gone.
}
