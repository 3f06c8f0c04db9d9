package routemap

import (
	"crypto/tls"
	"net/http"
	"net/url"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// anyViewer spares matchers of addresses an error.
const anyViewer = "192.0.2.1:0"

// routeWalk takes a GET through a server's matchers, variables and rewrites, and runs no other handler.
type routeWalk struct {
	routes   *Map
	server   *caddyhttp.Server
	request  *http.Request
	replacer *caddy.Replacer
	groups   map[string]bool
	way      *way // or nil, to go the way of a request without headers
}

func (m *Map) newRouteWalk(server *caddyhttp.Server, u *url.URL) routeWalk {
	r := &http.Request{
		Method: http.MethodGet, Host: u.Host, Header: http.Header{}, RequestURI: u.RequestURI(), RemoteAddr: anyViewer,
		URL: &url.URL{Path: u.Path, RawPath: u.RawPath, RawQuery: u.RawQuery},
	}
	if u.Scheme == "https" {
		r.TLS = &tls.ConnectionState{HandshakeComplete: true, ServerName: u.Hostname()}
	}
	replacer := caddy.NewReplacer()
	return routeWalk{routes: m, server: server, request: caddyhttp.PrepareRequest(r, replacer, nil, server), replacer: replacer, groups: map[string]bool{}}
}

func (w routeWalk) follow(routes caddyhttp.RouteList, depth int) (found *entry, ended bool) {
	for _, route := range routes {
		if w.groups[route.Group] {
			continue
		}
		entered := w.enters(route)
		if !entered {
			continue
		}
		w.groups[route.Group] = route.Group != ""
		for _, handler := range route.Handlers {
			if e := w.routes.entryOf(handler); e != nil {
				return e, true
			}
			w.run(handler)
			found, ended := w.follow(innerRoutes(w.server, handler, depth), depth+1)
			if ended {
				return found, true
			}
		}
		if route.Terminal {
			return nil, true
		}
	}
	return nil, false
}

var goNoFurther = caddyhttp.HandlerFunc(func(http.ResponseWriter, *http.Request) error { return nil })
