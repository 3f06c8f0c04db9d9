package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/geoedge/geoedge/caddymodule/internal/cache"
	"github.com/geoedge/geoedge/caddymodule/internal/peers"
)

// ErrUnsynced leaves the cause, which names files, to the log.
var ErrUnsynced = errors.New("the object is hidden, but the purge could not be synced to disk; repeat it later")

// Purged is what came of purging some targets.
type Purged struct {
	peers.Receipt
	Err error // they are hidden all the same
}

// Purge removes lists of targets from every edge, and returns what came of each list. All of a
// handler's targets share one sync, and the handlers share one wait for their peers.
func Purge(ctx context.Context, lists ...[]Target) []Purged {
	targets := map[*Instance][]peers.Target{}
	for _, t := range slices.Concat(lists...) {
		targets[t.Instance] = append(targets[t.Instance], t.Target)
	}
	byHandler := map[*Instance]*Purged{}
	var purges sync.WaitGroup
	for in, own := range targets {
		result := new(Purged)
		byHandler[in] = result
		purges.Go(func() { result.Receipt, result.Err = in.Member.Purge(ctx, own) })
	}
	purges.Wait()
	results := make([]Purged, len(lists))
	for i, list := range lists {
		for _, t := range list {
			results[i].add(*byHandler[t.Instance])
		}
	}
	return results
}

// add takes a peer to have confirmed only if it has for every handler.
func (p *Purged) add(other Purged) {
	p.Queued, p.Unlisted, p.Err = union(p.Queued, other.Queued), union(p.Unlisted, other.Unlisted), cmp.Or(p.Err, other.Err)
	p.Confirmed = slices.DeleteFunc(union(p.Confirmed, other.Confirmed), func(peer peers.Address) bool { return slices.Contains(p.Queued, peer) })
}

func union[T cmp.Ordered](a, b []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (in *Instance) servePurge(w http.ResponseWriter, r *http.Request) error {
	targets, err := in.purgeTargets(r)
	if err != nil {
		return &cache.Error{Code: http.StatusBadRequest, Cause: err}
	}
	receipt := Purge(r.Context(), targets)[0]
	if receipt.Err != nil {
		return &cache.Error{Code: http.StatusServiceUnavailable, Cause: ErrUnsynced}
	}
	code, text := http.StatusOK, "purged"
	if len(receipt.Queued) > 0 {
		code, text = http.StatusAccepted, "purged here, and queued for "+joinPeers(receipt.Queued)
	}
	if len(receipt.Confirmed) > 0 {
		text += "\nconfirmed by " + joinPeers(receipt.Confirmed)
	}
	for _, address := range receipt.Unlisted {
		text += fmt.Sprintf("\nnot sent to the edge at %s, which is not among peers", address)
	}
	WriteText(w, code, text)
	return nil
}

// purgeTargets adds to the request's own key those that the site's routes give to viewers, in
// this handler's cache and in any other that the request's secret opens.
func (in *Instance) purgeTargets(r *http.Request) ([]Target, error) {
	original := cmp.Or(in.Config.Hooks.OriginalURL(r.Context()), r.URL)
	public := &url.URL{Scheme: "http", Host: r.Host, Path: original.Path, RawPath: original.RawPath}
	if r.TLS != nil {
		public.Scheme = "https"
	}
	if r.Method != methodPurge { // a GET names no prefix
		public.RawPath = strings.ReplaceAll(public.RawPath, "*", "%2A")
	}
	own, err := in.ownTarget(public, r.URL)
	if err != nil {
		return nil, err
	}
	targets := []Target{{in, own}}
	for _, t := range in.Config.Hooks.Reached(public) {
		if in.SharesObjects(t.Instance) {
			t.Instance = in
		}
		if t.Instance.takesPurge(r) && !slices.Contains(targets, t) {
			targets = append(targets, t)
		}
	}
	return targets, nil
}

// ownTarget goes by what has reached the handler, which another module may have rewritten.
func (in *Instance) ownTarget(public, reached *url.URL) (peers.Target, error) {
	mode := in.Config.Cache.Mode
	path := mode.Path(reached)
	if reached.Path == public.Path || !peers.IsPrefix(public) {
		return peers.NewTarget(mode, path, peers.IsPrefix(public))
	}
	// A rewrite may have added to the end, and does not keep "*" and "%2A" apart.
	head, _, open := strings.Cut(path, "*")
	if open {
		path = cmp.Or(head, "/") + "*"
	}
	return peers.NewTarget(mode, path, open)
}

func (in *Instance) takesPurge(r *http.Request) bool {
	sent := r.Header.Get("Authorization")
	return in.Config.Peers.Secret.Matches(sent) || in.Config.Peers.OldSecret.Matches(sent)
}

func joinPeers(addresses []peers.Address) string {
	texts := make([]string, len(addresses))
	for i, address := range addresses {
		texts[i] = string(address)
	}
	return strings.Join(texts, ", ")
}
