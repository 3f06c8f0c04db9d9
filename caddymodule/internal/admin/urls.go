package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"golang.org/x/sync/errgroup"

	"github.com/geoedge/geoedge/caddymodule/internal/instance"
	"github.com/geoedge/geoedge/caddymodule/internal/peers"
)

// The limits of purge and warm.
const (
	MaxURLs      = 1000 // in one request
	maxBodyBytes = 16 << 20
	WarmsAtOnce  = 8 // of one request
)

// The results for one URL.
const (
	Purged = "purged"
	Queued = "queued"
	Warmed = "warmed"
	Failed = "failed"
)

// URLList is the body of purge and warm.
type URLList struct {
	URLs []string `json:"urls"`
}

// URLReport answers purge and warm.
type URLReport struct {
	Results []URLResult `json:"results"`
}

// URLResult is what came of one URL.
type URLResult struct {
	URL       string          `json:"url"`
	Result    string          `json:"result"`
	Error     string          `json:"error,omitempty"`
	Confirmed []peers.Address `json:"confirmed_by,omitempty"`
	Queued    []peers.Address `json:"queued_for,omitempty"`
	Unlisted  []string        `json:"unlisted,omitempty"`
	Edges     []EdgeResult    `json:"edges,omitempty"`
}

// EdgeResult is what came of warming on one edge.
type EdgeResult struct {
	Peer    peers.Address `json:"peer,omitempty"` // none for this edge
	Outcome peers.Outcome `json:"outcome"`
	Error   string        `json:"error,omitempty"`
}

func (r *URLResult) fail(err error) { r.Result, r.Error = Failed, err.Error() }

// readURLs returns a result to fill in for each URL.
func readURLs(r *http.Request) ([]URLResult, error) {
	var list URLList
	decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxBodyBytes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&list); err != nil {
		return nil, BadRequestError{fmt.Errorf(`the body must be like {"urls": ["https://media.example.org/a.jpg"]}: %w`, err)}
	}
	if n := len(list.URLs); n == 0 || n > MaxURLs {
		return nil, BadRequestError{fmt.Errorf("urls has %d entries, but must have 1 to %d", n, MaxURLs)}
	}
	results := make([]URLResult, len(list.URLs))
	for i, u := range list.URLs {
		results[i].URL = u
	}
	return results, nil
}

func (a API) purge(r *http.Request) (URLReport, error) {
	results, err := readURLs(r)
	if err != nil {
		return URLReport{}, err
	}
	lists := make([][]instance.Target, len(results))
	for i := range results {
		targets, err := a.Locator.Targets(results[i].URL)
		if err != nil {
			results[i].fail(err)
			continue
		}
		lists[i] = targets
	}
	for i, purged := range instance.Purge(r.Context(), lists...) {
		if results[i].Result != Failed {
			results[i].describe(purged)
		}
	}
	return URLReport{results}, nil
}

func (r *URLResult) describe(purged instance.Purged) {
	r.Result, r.Confirmed, r.Queued, r.Unlisted = Purged, purged.Confirmed, purged.Queued, purged.Unlisted
	if purged.Err != nil {
		r.fail(fmt.Errorf("%w: %w", instance.ErrUnsynced, purged.Err))
	} else if len(purged.Queued) > 0 {
		r.Result = Queued
	}
}

func (a API) warm(r *http.Request) (URLReport, error) {
	results, err := readURLs(r)
	if err != nil {
		return URLReport{}, err
	}
	var group errgroup.Group
	group.SetLimit(WarmsAtOnce)
	for i := range results {
		group.Go(func() error {
			a.warmOne(r.Context(), &results[i])
			return nil
		})
	}
	return URLReport{results}, group.Wait()
}

func (a API) warmOne(ctx context.Context, result *URLResult) {
	in, key, err := a.Locator.Key(result.URL)
	if err != nil {
		result.fail(err)
		return
	}
	result.Result = Warmed
	for _, edge := range in.Member.Warm(ctx, key, browserHeader(in, result.URL)) {
		result.Edges = append(result.Edges, EdgeResult(edge))
		if !edge.Outcome.OK() && result.Error == "" {
			result.fail(fmt.Errorf("%s: %s", cmp.Or(edge.Peer, "this edge"), edge.Error))
		}
	}
}

// browserHeader describes a browser that opens a URL. A bare path is at the site's own name.
func browserHeader(in *instance.Instance, text string) http.Header {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		u = &url.URL{Scheme: "https", Host: in.Config.Peers.Names[0]}
	}
	return instance.BrowserHeader(*u)
}
