package peers

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/cache"
	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
)

const (
	maxWarming  = 16 // objects that an edge warms at once, whoever asks
	warmTimeout = 10 * time.Minute
)

// Outcome is what came of warming an object on one edge.
type Outcome string

// The outcomes.
const (
	Fetched   Outcome = "fetched"
	Cached    Outcome = "cached" // it was there already
	NotFound  Outcome = "not_found"
	NotStored Outcome = "not_stored" // it is private or too large
	Failed    Outcome = "failed"
)

// OK reports whether the edge now holds the object.
func (o Outcome) OK() bool { return o == Fetched || o == Cached }

// Warmed is one edge's part in a Warm.
type Warmed struct {
	Peer    Address // or "" for this edge
	Outcome Outcome
	Error   string
}

// Warm has every edge fetch the variant of an object that header selects. This edge goes
// first: the peers fetch from it or the shield, and are spared an object that cannot be had.
func (m *Member) Warm(ctx context.Context, key httpcache.Key, header http.Header) []Warmed {
	message := warmRequest{Key: key.String(), Header: header}
	here := m.warmHere(ctx, key, message, nil)
	results := []Warmed{{Outcome: here.Outcome, Error: here.Error}}
	if !here.Outcome.OK() {
		return results
	}
	there := make([]Warmed, len(m.clients))
	var requests sync.WaitGroup
	for i, c := range m.clients {
		requests.Go(func() { there[i] = c.warm(ctx, message) })
	}
	requests.Wait()
	for _, warmed := range there {
		if warmed.Peer != "" {
			results = append(results, warmed)
		}
	}
	return results
}

// warm returns nothing if the peer is this edge.
func (c *client) warm(ctx context.Context, message warmRequest) Warmed {
	state := c.now()
	if state.self {
		return Warmed{}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(state.responsive, cancel)()
	answer, err := post(ctx, c, warmRoute, warmTimeout, message)
	switch {
	case errors.Is(err, errSelf):
		return Warmed{}
	case err != nil && state.responsive.Err() != nil:
		return Warmed{c.peer, Failed, "the peer is not answering"}
	case err != nil:
		return Warmed{c.peer, Failed, err.Error()}
	}
	return Warmed{c.peer, answer.Outcome, answer.Error}
}

// warmHere fetches from the holder, if there is one. It sets no OnMiss, so replication never cascades.
func (m *Member) warmHere(ctx context.Context, key httpcache.Key, message warmRequest, holder origin.Shield) reply {
	select {
	case m.warming <- struct{}{}:
		defer func() { <-m.warming }()
	case <-ctx.Done():
		return reply{Failed, ctx.Err().Error()}
	}
	opts := cache.Options{Shield: cmp.Or(holder, m.options.Shield), Ahead: message.Limit > 0, Extent: message.extent()}
	opts.Extent.TailFirst = holder != nil
	if s, ok := opts.Shield.(shield); ok {
		s.ahead = opts.Ahead
		opts.Shield = s
	}
	status, err := m.cache.Warm(ctx, key, message.Header, opts)
	switch {
	case errors.Is(err, cache.ErrNotFound):
		return reply{NotFound, cache.ErrNotFound.Error()}
	case errors.Is(err, cache.ErrNotStored):
		return reply{NotStored, "the origin forbids storing the object, or it does not fit"}
	case err != nil:
		return reply{Failed, err.Error()}
	case status == cache.Hit || status == cache.Revalidated:
		return reply{Outcome: Cached}
	}
	return reply{Outcome: Fetched}
}

// holder is where to fetch what a peer has asked this edge to warm: the shield if that is up, or
// else the peer itself, which has just done so. It is nil if neither will do.
func (m *Member) holder(r *http.Request) origin.Shield {
	namespace, options := Sender(r)
	i := slices.IndexFunc(m.clients, func(c *client) bool { return c.lastID() == senderID(r) })
	if m.ShieldUp() {
		return m.options.Shield
	}
	if i < 0 || namespace != m.namespace || options != m.config.Options {
		return nil
	}
	return shield{client: m.clients[i], conns: m.clients[i].objects, onlyHeld: true}
}
