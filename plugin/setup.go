// Package geoedge is a CoreDNS plugin that answers for a name with the addresses of the live
// edges nearest to the client.
//
// This package only joins CoreDNS to the internal ones: corefile reads the options, monitor keeps
// each block's snapshot current, authority answers queries from it, status shows it, and notify
// posts its faults.
package geoedge

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/coredns/caddy"
	"github.com/coredns/coredns/core/dnsserver"
	"github.com/coredns/coredns/plugin"
	"github.com/coredns/coredns/plugin/pkg/edns"
	clog "github.com/coredns/coredns/plugin/pkg/log"
	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/plugin/internal/authority"
	"github.com/geoedge/geoedge/plugin/internal/corefile"
	"github.com/geoedge/geoedge/plugin/internal/monitor"
)

const pluginName = "geoedge"

var log = clog.NewWithPlugin(pluginName)

// reloadFailed holds from a failed reload to the next that works. CoreDNS's own metric misses reloads by signal.
var reloadFailed atomic.Bool

func init() { plugin.Register(pluginName, setup) }

func setup(c *caddy.Controller) error {
	config := dnsserver.GetConfig(c)
	s, err := newService(c, config.Root)
	if err != nil {
		return plugin.Error(pluginName, err)
	}
	addRateLimit(config, s.authority)
	if len(s.authority.Blocks) > 0 {
		// Plugins ahead of this one answer some queries in its zones, DNSKEY among them. This makes
		// CoreDNS echo the client subnet on their replies too.
		edns.SetSupportedOption(dns.EDNS0SUBNET)
	}

	var following plugin.Handler
	config.AddPlugin(func(next plugin.Handler) plugin.Handler {
		following = next
		return &handler{service: s, backend: backend{next}}
	})
	s.findNeighbours = sync.OnceValue(func() error { return s.authority.SetNeighbours(neighboursIn(config, following)) })
	stop := sync.OnceFunc(s.stop)
	c.OnStartup(func() error {
		if err := s.findNeighbours(); err != nil {
			return plugin.Error(pluginName, err)
		}
		if err := s.start(config); err != nil {
			stop()
			return plugin.Error(pluginName, err)
		}
		onAbandoned(c, stop)
		return nil
	})
	c.OnRestartFailed(func() error {
		reloadFailed.Store(true)
		return nil
	})
	c.OnShutdown(func() error {
		reloadFailed.Store(false)
		stop()
		return nil
	})
	return nil
}

// onAbandoned calls stop if the reload that is starting c's instance fails. CoreDNS tells only
// the old instance of that, and the old one may not even have this plugin.
func onAbandoned(c *caddy.Controller, stop func()) {
	marker := new(int)
	c.Set(marker, true)
	isOurs := func(instance *caddy.Instance) bool {
		instance.StorageMu.RLock()
		defer instance.StorageMu.RUnlock()
		return instance.Storage[marker] != nil
	}
	for _, instance := range caddy.Instances() {
		if isOurs(instance) {
			continue
		}
		instance.OnRestartFailed = append(instance.OnRestartFailed, func() error {
			if !slices.ContainsFunc(caddy.Instances(), isOurs) {
				stop()
			}
			return nil
		})
	}
}

// service is all that geoedge runs for one server block.
type service struct {
	authority *authority.Authority
	// findNeighbours runs once, for whoever needs it first: the cache plugin starts before this one.
	findNeighbours func() error
	releases       []func()
	ready          atomic.Bool
}

// newService reads the Corefile, and starts nothing. Relative paths begin at root.
func newService(c *caddy.Controller, root string) (*service, error) {
	parsed, err := corefile.Parse(c, root)
	if err != nil {
		return nil, err
	}
	a, err := authority.New(parsed, log)
	return &service{authority: a}, err
}

func (s *service) start(config *dnsserver.Config) error {
	server := fmt.Sprint(config.ListenHosts, config.Port, " ", config.ViewName) // tells it from others with the same zone
	errs := make([]error, len(s.authority.Blocks))
	var wg sync.WaitGroup
	for i, b := range s.authority.Blocks {
		wg.Go(func() { b.Monitor, errs[i] = monitor.Start(b.Config, server, log) })
	}
	wg.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, b := range s.authority.Blocks {
		running.add(b)
		s.startNotify(b, config)
		if err := s.startStatus(b); err != nil {
			return err
		}
	}
	s.ready.Store(true)
	return nil
}

// stop also undoes a start that failed.
func (s *service) stop() {
	for _, release := range s.releases {
		release()
	}
	for _, b := range s.authority.Blocks {
		running.remove(b)
		if b.Monitor != nil {
			b.Monitor.Stop()
		}
	}
}
