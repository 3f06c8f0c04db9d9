package peers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/cache"
	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
)

// shieldRest is how long misses leave a shield alone after one of them found it broken.
const shieldRest = time.Second

// shield is an origin.Shield.
type shield struct {
	*client
	conns http.RoundTripper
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
	ask.URL = &url.URL{Path: objectRoute, RawQuery: url.Values{"key": {key.String()}}.Encode()}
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
	case resp.StatusCode == http.StatusTooEarly && resp.Header.Get(behindHeader) != "":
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

// serveObject answers as the shield. It never asks a shield in turn, and never replicates.
func (m *Member) serveObject(w http.ResponseWriter, r *http.Request) {
	if m.shield != nil && m.shield.now().other {
		// This edge's own misses wait on its shield, which might be waiting on them.
		refuse(w, http.StatusLoopDetected, errors.New("this edge has a shield itself"))
		return
	}
	if m.behind(r.Header) {
		w.Header().Set(behindHeader, "true")
		refuse(w, http.StatusTooEarly, errors.New("this edge lacks a purge that the sender has"))
		return
	}
	u, _, err := m.parseKey(r.URL.Query().Get("key"))
	if err != nil {
		refuse(w, http.StatusBadRequest, err)
		return
	}
	forObject := *r
	forObject.URL = u
	err = m.cache.Serve(w, &forObject, cache.Options{AsShield: true, OnSent: m.config.OnSent})
	if failure, ok := errors.AsType[*cache.Error](err); ok {
		refuse(w, failure.Code, failure)
	} else if err != nil {
		panic(http.ErrAbortHandler) // so that the peer sees a broken transfer
	}
}
