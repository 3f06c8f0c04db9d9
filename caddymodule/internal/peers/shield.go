package peers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/cache"
	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
)

// shieldRest is how long misses leave a shield alone after one of them found it broken.
const shieldRest = time.Second

// shield is an origin.Shield: the shield, or for one warm, the peer that has the object.
type shield struct {
	*client
	conns           http.RoundTripper
	onlyHeld, ahead bool // as in cache.Options
}

// Ask implements origin.Shield.
func (s shield) Ask(key httpcache.Key, req *http.Request) (*http.Response, error) {
	state := s.now()
	if state.self || state.responsive.Err() != nil || s.resting() {
		return nil, origin.ErrDeclined
	}
	// The shield may rightly be slow, waiting for the bucket. Only the hellos can tell
	// that it hangs itself, and then they end the wait.
	ctx, cancel := context.WithCancel(req.Context())
	defer context.AfterFunc(state.responsive, cancel)()
	defer s.expectReply()()

	ask := req.WithContext(ctx)
	query := url.Values{"key": {key.String()}, "only_held": {strconv.FormatBool(s.onlyHeld)}, "ahead": {strconv.FormatBool(s.ahead)}}
	ask.URL = &url.URL{Path: objectRoute, RawQuery: query.Encode()}
	resp, err := s.send(s.conns, ask)
	switch {
	case errors.Is(err, errSelf):
		return nil, origin.ErrDeclined
	case err != nil && req.Context().Err() == nil:
		s.broke.Store(new(time.Now()))
		if ctx.Err() != nil {
			err = errors.New("it has stopped answering")
		}
		return nil, fmt.Errorf("%s: %w", s.peer, err)
	case err != nil:
		return nil, err
	case resp.StatusCode == http.StatusTooEarly && resp.Header.Get(declinedHeader) != "":
		_, _ = readReply(resp)
		return nil, origin.ErrDeclined
	case resp.StatusCode == http.StatusConflict:
		_, err := readReply(resp)
		return nil, fmt.Errorf("%s: %w", s.peer, err)
	case resp.StatusCode == http.StatusNotFound && resp.Header.Get(optionsHeader) != s.options:
		_, _ = readReply(resp)
		return nil, origin.ErrDeclined // it may have yet to learn of an origin that has the object
	}
	return resp, nil
}

func (s shield) resting() bool {
	since := s.broke.Load()
	return since != nil && time.Since(*since) < shieldRest
}

// serveObject answers as the shield, or from what this edge holds. It never asks a shield in
// turn, and never replicates.
func (m *Member) serveObject(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	opts := cache.Options{AsShield: true, OnlyHeld: query.Get("only_held") == "true", Ahead: query.Get("ahead") == "true", OnSent: m.config.OnSent}
	if !opts.OnlyHeld && m.shield != nil && m.shield.now().other {
		// This edge's own misses wait on its shield, which might be waiting on them.
		refuse(w, http.StatusLoopDetected, errors.New("this edge has a shield itself"))
		return
	}
	if m.behind(r.Header) {
		decline(w, errors.New("this edge lacks a purge that the sender has"))
		return
	}
	u, _, err := m.parseKey(query.Get("key"))
	if err != nil {
		refuse(w, http.StatusBadRequest, err)
		return
	}
	forObject := *r
	forObject.URL = u
	err = m.cache.Serve(w, &forObject, opts)
	switch failure, failed := errors.AsType[*cache.Error](err); {
	case errors.Is(err, cache.ErrNotHeld):
		decline(w, err)
	case failed:
		refuse(w, failure.Code, failure)
	case err != nil:
		panic(http.ErrAbortHandler) // so that the peer sees a broken transfer
	}
}

// decline sends the peer to the origins.
func decline(w http.ResponseWriter, cause error) {
	w.Header().Set(declinedHeader, "true")
	refuse(w, http.StatusTooEarly, cause)
}
