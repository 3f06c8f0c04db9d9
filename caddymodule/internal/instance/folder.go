package instance

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/geoedge/geoedge/caddymodule/internal/cache"
	"github.com/geoedge/geoedge/caddymodule/internal/peers"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
	"github.com/geoedge/geoedge/caddymodule/internal/usage"
	"github.com/geoedge/geoedge/caddymodule/internal/viewers"
)

// folders keeps stores open across reloads, when the new configuration starts before the
// old one ends. Group's Start and Close hold the lock, which guards all of this file.
var (
	folders   = map[string]*folder{}
	foldersMu sync.Mutex
)

type folder struct {
	dir        string
	store      *store.Store
	usage      *usage.Book
	namespaces map[string]*namespace
	users      []*Instance // the newest one's limits apply
}

type namespace struct {
	objects *cache.Namespace
	hot     *usage.Hot
	viewers viewers.Ring   // of the sites whose first handler has this namespace
	cluster *peers.Cluster // open while one of the folder's users has this namespace
	charged atomic.Int64   // toward origin_limit
}

func (in *Instance) useFolder() error {
	dir, name := in.Config.Dir, in.Config.Namespace
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir) // one folder must have one key
	}
	if err != nil {
		return fmt.Errorf("creating the cache folder: %w", err)
	}
	if folders[dir] == nil {
		s, err := store.Open(dir, in.Config.Limits, in.group.log)
		if err != nil {
			return err
		}
		folders[dir] = &folder{dir: dir, store: s, usage: usage.Open(dir, in.group.log), namespaces: map[string]*namespace{}}
	}
	f := folders[dir]
	if f.namespaces[name] == nil {
		n := &namespace{objects: cache.NewNamespace(name, f.store)}
		n.hot, f.namespaces[name] = f.usage.Track(name, n.totals), n
	}
	in.folder, in.shared = f, f.namespaces[name]
	f.users = append(f.users, in)
	f.applyLimits()
	return nil
}

func (in *Instance) releaseFolder() (err error) {
	f := in.folder
	if f == nil {
		return nil
	}
	f.users = slices.DeleteFunc(f.users, func(other *Instance) bool { return other == in })
	if n := in.shared; n.cluster != nil && !slices.ContainsFunc(f.users, in.SharesObjects) {
		err, n.cluster = n.cluster.Close(), nil
	}
	if len(f.users) > 0 {
		f.applyLimits() // the previous ones, if this ends a reload that failed
		return err
	}
	delete(folders, f.dir)
	f.usage.Close()
	return errors.Join(err, f.store.Close())
}

func (f *folder) applyLimits() {
	newest := f.users[len(f.users)-1]
	f.store.Configure(newest.Config.Limits, newest.group.log)
	f.usage.Configure(smallestLimit(newest.group.instances).Bytes, newest.group.log)
}

func (n *namespace) openCluster(config Config) (err error) {
	if n.cluster == nil {
		n.cluster, err = peers.Open(config.Dir, config.Namespace, config.Log)
	}
	return err
}
