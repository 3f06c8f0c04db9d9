package routemap

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/certmagic"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/instance"
	"github.com/geoedge/geoedge/caddymodule/internal/peers"
	"github.com/geoedge/geoedge/caddymodule/internal/urllist"
)

// located is a public URL as it would reach its handler. Its host only chooses the
// handler, and is never dialled.
type located struct {
	*entry
	url *url.URL
}

// locate finds the handler that serves a URL. A bare path is a key of the only cache.
func (m *Map) locate(u *url.URL) (located, error) {
	found := m.locateByRoutes(u)
	if len(found) == 0 {
		found = preferPort(m.locateByHost(u), u) // a matcher may want more of a request than its URL
	}
	switch {
	case len(found) == 0:
		return located{}, fmt.Errorf("no site with media_cache has the host %s", u.Hostname())
	case slices.ContainsFunc(found, func(l located) bool { return !l.instance.SharesObjects(found[0].instance) }):
		return located{}, errors.New("several caches could hold this; give the whole URL as clients use it")
	}
	return found[0], nil
}

func preferPort(found []located, u *url.URL) []located {
	if onPort := slices.DeleteFunc(slices.Clone(found), func(l located) bool { return !listensFor(l.server, u) }); len(onPort) > 0 {
		return onPort
	}
	return found
}

func (m *Map) locateByRoutes(u *url.URL) (found []located) {
	if u.Host == "" {
		return nil
	}
	for _, server := range m.servers {
		walk := m.newRouteWalk(server, u)
		handler, _ := walk.follow(server.Routes, 0)
		if handler != nil {
			found = append(found, located{entry: handler, url: walk.request.URL})
		}
	}
	return preferPort(found, u)
}

func (m *Map) locateByHost(u *url.URL) (found []located) {
	matches := func(pattern string) bool { return certmagic.MatchWildcard(u.Hostname(), pattern) }
	for _, e := range m.entries {
		if u.Host == "" || len(e.hosts) == 0 || slices.ContainsFunc(e.hosts, matches) {
			found = append(found, located{entry: e, url: u})
		}
	}
	return found
}

func listensFor(server *caddyhttp.Server, u *url.URL) bool {
	port, err := strconv.ParseUint(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]), 10, 16)
	return err == nil && server != nil && slices.ContainsFunc(server.Listen, func(listen string) bool {
		address, err := caddy.ParseNetworkAddress(listen)
		return err == nil && address.StartPort <= uint(port) && uint(port) <= address.EndPort
	})
}

// Key finds the one object that a URL names.
func (m *Map) Key(text string) (*instance.Instance, httpcache.Key, error) {
	u, err := urllist.Parse(text)
	if err != nil {
		return nil, httpcache.Key{}, err
	}
	if peers.IsPrefix(u) {
		return nil, httpcache.Key{}, errors.New("only purge takes a prefix; write %2A for a name that ends in *")
	}
	at, err := m.locate(u)
	if err != nil {
		return nil, httpcache.Key{}, err
	}
	if strings.HasPrefix(at.url.Path, instance.RoutePrefix) {
		return nil, httpcache.Key{}, errors.New("no object is served under " + instance.RoutePrefix)
	}
	key, err := at.instance.Cache.Key(at.url)
	return at.instance, key, err
}
