package instance

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
)

// Group is the instances of one configuration.
type Group struct {
	instances []*Instance
	log       *zap.Logger

	starting chan struct{} // closed when Start has returned, or will never be called
	release  func()        // closes it
	running  atomic.Bool   // Start succeeded, so every instance has its cache
}

// NewGroup returns an empty group.
func NewGroup(log *zap.Logger) *Group {
	g := &Group{log: log, starting: make(chan struct{})}
	g.release = sync.OnceFunc(func() { close(g.starting) })
	return g
}

// Add makes an instance, if it agrees with those that it shares something with. It touches
// neither the disk nor the network.
func (g *Group) Add(config Config) (*Instance, error) {
	in := &Instance{Config: config, group: g}
	for _, other := range g.instances {
		if other.Config.Dir == config.Dir && other.Config.Limits != config.Limits {
			return nil, fmt.Errorf("two sites share the folder %s, but differ in max_size, min_free, memory or inactive; "+
				"make those the same, or give each site its own path", config.Dir)
		}
		if in.sameNamespace(other) && other.Config.OriginSettings != config.OriginSettings {
			return nil, fmt.Errorf("two sites share the namespace %s, but differ in their origins, site, origin_host, s3, transport or "+
				"forward_headers; make those the same, or give each site its own namespace", config.Namespace)
		}
	}
	g.instances = append(g.instances, in)
	return in, nil
}

// Start opens the caches and contacts the peers. Close must follow, even if it fails.
func (g *Group) Start(sites map[*Instance]Site) error {
	defer g.release()
	foldersMu.Lock()
	defer foldersMu.Unlock()
	for _, in := range g.instances {
		if err := in.openCache(); err != nil {
			return err
		}
	}
	for _, in := range g.instances {
		if err := in.joinCluster(sites); err != nil {
			return err
		}
	}
	g.running.Store(true)
	return nil
}

// awaitStart holds back a request that came first, since Caddy's apps start in any order.
func (g *Group) awaitStart() (running bool) {
	if !g.running.Load() {
		<-g.starting
	}
	return g.running.Load()
}

// Close gives up whatever Start took. Requests and downloads under way go on.
func (g *Group) Close() error {
	g.release()
	foldersMu.Lock()
	defer foldersMu.Unlock()
	for _, in := range g.instances {
		in.leaveCluster()
	}
	var errs []error
	for _, in := range g.instances {
		errs = append(errs, in.releaseFolder())
	}
	return errors.Join(errs...)
}

// PerNamespace returns one running instance for each namespace.
func (g *Group) PerNamespace() (distinct []*Instance) {
	if !g.running.Load() {
		return nil
	}
	for _, in := range g.instances {
		if !slices.ContainsFunc(distinct, in.sameNamespace) {
			distinct = append(distinct, in)
		}
	}
	return distinct
}
