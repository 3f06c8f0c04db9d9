// Package cache decides how a request is answered: from a copy, a stale copy or an origin.
//
// A miss goes like this:
//
//  1. The request takes steps, each of which returns the next (serve.go).
//  2. It finds no fresh copy and no negative entry (decide.go, vary.go), so it joins the flight for
//     its key, or starts one: a goroutine that asks the origins once for all who wait (flight.go).
//  3. The flight acts on the reply's headers (outcome.go). Content goes to package fill, which
//     owns the object until it is complete.
//  4. Each waiter takes a reader from fill. If the reply cannot be stored, the first relays it
//     and the rest bypass the store.
//  5. The request gets its first bytes, and only then writes headers (respond.go). Until then,
//     a purge, a new version or a damaged file sends it back to step 2.
//
// A web site takes the same path. Its redirects and errors are content with a status among
// their headers, and all else that differs is in package httpcache.
//
// A request belongs to the client's goroutine. A flight outlives it, so it gets a copy of
// its fetcher and never sees the request. Namespace.mu comes before the store's locks, and is not
// held during I/O or a wait.
package cache

import (
	"context"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/fill"
	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/presign"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// Namespace is what the sites that share a store and a namespace have in common. It
// outlives their configuration, so that a reload splits no download.
type Namespace struct {
	name    string
	store   *store.Store
	fills   *fill.Table
	traffic *origin.Traffic

	served       [statusCount]servedCounters // to viewers
	servedPeers  servedCounters
	serverErrors atomic.Int64 // 5xx to viewers
	outcomes     outcomes

	// translates says that a site's private page has depended on Accept-Language. Its other
	// pages then get that header at once, since asking twice would spend a link that works once.
	translates atomic.Bool

	mu        sync.Mutex // guards these three, and each flight's waiters
	flights   map[store.Key]*flight
	negatives negatives
	watchers  map[httpcache.Key]*watcher // by health object
}

// NewNamespace must be called once for a store and a name.
func NewNamespace(name string, s *store.Store) *Namespace {
	ns := &Namespace{
		name: name, store: s, traffic: new(origin.Traffic),
		flights: map[store.Key]*flight{}, watchers: map[httpcache.Key]*watcher{},
	}
	ns.fills = fill.NewTable(s, ns.rememberTooLarge)
	return ns
}

// Config is a site's options.
type Config struct {
	Origins origin.Client // New sets its Mode, Traffic and Log
	httpcache.Rules
	Presigned    bool          // URLs hold a signature, which is no part of a key
	ServedBy     string        // or ""
	HealthObject httpcache.Key // or zero
	Log          *zap.Logger

	// TrustedSince, if set, is asked on every request. What an origin last confirmed before that
	// time may have been purged unknown to this edge, and is confirmed again before it is served.
	TrustedSince func() time.Time

	// Context is the parent of every origin request. It should never be cancelled,
	// since downloads outlive both requests and configurations.
	Context context.Context
}

func (c *Config) trustedSince() time.Time {
	if c.TrustedSince == nil {
		return time.Time{}
	}
	return c.TrustedSince()
}

// Cache is one site's view of a namespace.
type Cache struct {
	Namespace *Namespace
	config    Config
	labels    labels
	watcher   *watcher
}

// New returns a site's cache.
func New(ns *Namespace, config Config) *Cache {
	config.Origins.Mode, config.Origins.Traffic, config.Origins.Log = config.Mode, ns.traffic, config.Log
	return &Cache{Namespace: ns, config: config, labels: newLabels(config.ServedBy), watcher: ns.watcher(config.HealthObject)}
}

// Key reduces a URL to its key under the site's query option.
func (c *Cache) Key(u *url.URL) (httpcache.Key, error) {
	if c.config.Presigned {
		u = presign.Unsigned(u)
	}
	return c.config.Key(u, c.config.Query)
}

// Purge removes targets with their variants, queries and parts, "not found" entries and
// downloads under way. It returns once that is synced to disk. After an error they are
// hidden all the same, but might return with a restart.
//
// It only tells the store. Flights, downloads and negative entries all carry an epoch, and
// ask the store whether they are still valid.
func (c *Cache) Purge(targets ...httpcache.Target) error {
	if len(targets) == 0 {
		return nil
	}
	named := make([]store.Target, len(targets))
	for i, target := range targets {
		named[i] = store.Target{Namespace: c.Namespace.name, Path: target.Path, Prefix: target.Prefix}
	}
	return c.Namespace.store.Purge(named...)
}

// DiskFrozen reports whether the cache's disk has stopped answering. It does not wait for it.
func (c *Cache) DiskFrozen() bool { return c.Namespace.store.Frozen() }
