package peers

import (
	"context"
	"crypto/x509"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/geoedge/geoedge/caddymodule/internal/cache"
	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// Cache is the edge's own cache.
type Cache interface {
	Key(*url.URL) (httpcache.Key, error)
	Serve(http.ResponseWriter, *http.Request, cache.Options) error
	Warm(context.Context, httpcache.Key, http.Header, cache.Options) (cache.Status, error)
	Purge(...Target) error
}

// Config is a handler's options.
type Config struct {
	Secret    *Secret // or nil, and then there are no peers
	OldSecret *Secret // or nil; it is as good, while the secret is being changed
	Peers     []Address
	Shield    Address // or ""; it counts as a peer, listed or not
	Replicate int64   // the largest object to replicate whole, or 0 for none
	OnlyNew   bool    // replicate only what was modified in the last day

	// Options is a digest of the options that decide which bytes a key stands for, and for
	// how long. Alone says that the site has no other namespace.
	Options string
	Alone   bool

	// Names are the site's, to try in turn for Host and SNI. An empty one stands for
	// the host of the peer's URL.
	Names []string
	Roots *x509.CertPool // trusted besides the system's, or nil
	Log   *zap.Logger

	OnSent func(bytes int64) // as in cache.Options
}

// Member is one handler's use of a Cluster, for as long as its configuration runs.
type Member struct {
	*Cluster
	config  Config
	cache   Cache
	clients []*client
	shield  *client       // or nil
	options cache.Options // for clients' requests

	offers  chan replica
	offered sync.Map // the IDs of those in offers

	wrongSecretLog, peerSecretLog, oldSecretLog rate.Sometimes

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

// Join starts contacting the peers.
func (c *Cluster) Join(local Cache, config Config) *Member {
	c.log.Store(config.Log)
	m := &Member{Cluster: c, config: config, cache: local, options: cache.Options{OnSent: config.OnSent}, offers: make(chan replica, maxOutbox)}
	m.wrongSecretLog.Interval, m.peerSecretLog.Interval, m.oldSecretLog.Interval = time.Minute, time.Minute, time.Minute
	m.ctx, m.cancel = context.WithCancel(context.Background())
	for _, peer := range config.EveryPeer() {
		to := newClient(c, c.use(peer, peer == config.Shield), config)
		m.clients = append(m.clients, to)
		if peer == config.Shield {
			conns := to.newShieldPool(config)
			m.shield, m.options.Shield = to, shield{client: to, conns: conns}
			m.workers.Go(func() { conns.Run(m.ctx) })
		}
		m.workers.Go(func() { m.keepInTouch(to) })
		m.workers.Go(func() { m.watch(to) })
	}
	if config.Secret != nil { // which a bucket's events need too
		m.startReplicating()
	}
	return m
}

// EveryPeer returns the peers and the shield, each once.
func (c Config) EveryPeer() []Address {
	all := slices.Clone(c.Peers)
	if c.Shield != "" {
		all = append(all, c.Shield)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Leave stops the member's goroutines. Its requests under way go on, and any member that
// follows delivers their purges.
func (m *Member) Leave() {
	m.cancel()
	m.workers.Wait()
	for _, c := range m.clients {
		m.release(c.link, c == m.shield)
		c.closeIdle()
		c.nudge() // in case this member took the last one
	}
}

// HasLeft reports whether Leave has been called.
func (m *Member) HasLeft() bool { return m.ctx.Err() != nil }

// ClientOptions apply the shield and replication to a client's request.
func (m *Member) ClientOptions() cache.Options { return m.options }

// ShieldUp reports whether the site's shield is another edge, and answered the last hello.
func (m *Member) ShieldUp() bool {
	return m.shield != nil && m.shield.now().other && m.shield.now().err == nil
}
