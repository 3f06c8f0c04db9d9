// Package instance is what a media_cache handler runs. Serve is a request's one way in.
//
// Three things have three lifetimes. An Instance is one handler, and a Group is the
// instances of one configuration; a reload replaces both. A folder, with its store, its
// namespaces and their clusters, stays open for as long as any instance uses it. Draining
// belongs to the process.
package instance

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/cache"
	"github.com/geoedge/geoedge/caddymodule/internal/peers"
	"github.com/geoedge/geoedge/caddymodule/internal/presign"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

// Config is a handler's options, checked and with their defaults.
type Config struct {
	Dir       string // the cache's folder, absolute
	Namespace string
	Limits    store.Limits
	Cache     cache.Config // Start sets StoreHeaders and TrustedSince
	Peers     peers.Config // Start sets Names, Alone and OnSent
	Presigned presign.Keys // if there are any, objects need a link
	Reporting Reporting
	Ceilings  Ceilings
	Hooks     Hooks
	Log       *zap.Logger

	Pass       bool   // viewers' requests are for the site's other handlers
	HealthFile string // must exist, unless it is ""

	// OriginSettings holds, in a form to compare, the options that decide what an origin
	// answers. Handlers that share objects must agree on them.
	OriginSettings string
}

// Site is the site block around a handler.
type Site struct {
	Server int      // tells the HTTP servers apart
	Hosts  []string // or none if it takes any
}

// Instance is one handler at run time.
type Instance struct {
	Config Config
	group  *Group

	// Set when the group starts, unless that fails.
	Cache           *cache.Cache
	Member          *peers.Member
	folder          *folder
	shared          *namespace
	siblings        []*Instance // those of the same site, this one included
	siteName        string
	overLimit       atomic.Bool // at the last look
	overOriginLimit atomic.Bool // likewise
	stopWatching    context.CancelFunc
}

// Target is something to purge, and where.
type Target struct {
	Instance *Instance
	peers.Target
}

// SharesObjects reports whether two running instances have the same folder and namespace,
// by whatever path they name the folder.
func (in *Instance) SharesObjects(other *Instance) bool { return in.shared == other.shared }

func (in *Instance) sameNamespace(other *Instance) bool {
	return in.Config.Dir == other.Config.Dir && in.Config.Namespace == other.Config.Namespace
}

func (in *Instance) openCache() error {
	if err := in.useFolder(); err != nil {
		return err
	}
	// Whichever handler fetches an object stores the headers that any of them passes.
	var names []string
	for _, other := range in.group.instances {
		if in.sameNamespace(other) {
			names = append(names, other.Config.Cache.PassHeaders...)
		}
	}
	slices.Sort(names)
	in.Config.Cache.StoreHeaders = slices.Compact(names)
	in.Config.Cache.TrustedSince = func() time.Time { return in.Member.TrustedSince() }
	in.Config.Cache.Origins.Bill = originBill{in}
	in.Cache = cache.New(in.shared.objects, in.Config.Cache)
	return nil
}

// joinCluster runs once every cache of the group is open, and before the first request.
func (in *Instance) joinCluster(sites map[*Instance]Site) error {
	if err := in.shared.openCluster(in.Config); err != nil {
		return err
	}
	in.siblings = slices.DeleteFunc(slices.Clone(in.group.instances), func(other *Instance) bool {
		return sites[other].Server != sites[in].Server || !slices.Equal(sites[other].Hosts, sites[in].Hosts)
	})
	in.claimCounts(sites[in])
	in.Config.Peers.Names = in.namesForPeers(sites)
	in.Config.Peers.Alone = !slices.ContainsFunc(in.siblings, func(other *Instance) bool {
		return other.Config.Namespace != in.Config.Namespace
	})
	in.Config.Peers.OnSent = in.folder.usage.NoteSent
	in.Member = in.shared.cluster.Join(in.Cache, in.Config.Peers)
	in.resumeDraining()

	var ctx context.Context
	ctx, in.stopWatching = context.WithCancel(context.Background())
	go in.Cache.Watch(ctx, in.Member.ShieldUp)
	return nil
}

func (in *Instance) leaveCluster() {
	if in.Member != nil {
		in.stopWatching()
		in.Member.Leave()
	}
}

// namesForPeers lists the names under which a peer may serve the handler's namespace,
// the site's own first.
func (in *Instance) namesForPeers(sites map[*Instance]Site) []string {
	var names []string
	for _, other := range slices.Concat([]*Instance{in}, in.group.instances) {
		if !in.SharesObjects(other) {
			continue
		}
		hosts := sites[other].Hosts
		if len(hosts) == 0 {
			hosts = []string{""}
		}
		for _, host := range hosts {
			if name := strings.ReplaceAll(host, "*", "media-cache"); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
