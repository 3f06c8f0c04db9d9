package routemap

import (
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	maphandler "github.com/caddyserver/caddy/v2/modules/caddyhttp/map"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"
)

// A purge stands for many requests: those with any headers and query, and for a prefix, with any
// end of the path. Where they may part ways, the walk is made again for each way. What they do
// not have in common is written as anything, and a path is purged up to where that stands. In
// doubt, a purge removes too much.
const anything = "\uffff"

// maxWays ends the search among rewrites that combine freely.
const maxWays = 1024

// way is one outcome of the choices that a purge's URL does not decide.
type way struct {
	taken []bool // each choice, in order
	met   int
	vague bool // the path's parts and the captures of expressions are not known
}

// fork makes the next choice. One that is new is false, and left to a later walk to reverse.
func (w *way) fork() bool {
	if w.met == len(w.taken) {
		w.taken = append(w.taken, false)
	}
	w.met++
	return w.taken[w.met-1]
}

// locateEveryWay returns each place that some request for a URL could reach.
func (m *Map) locateEveryWay(u *url.URL) (found []located) {
	for _, server := range m.servers {
		pending := [][]bool{nil}
		for i := 0; i < len(pending); i++ { // pending grows
			if len(pending) > maxWays {
				return m.locateByHost(&url.URL{Scheme: u.Scheme, Host: u.Host, Path: anything})
			}
			walk := m.newRouteWalk(server, u)
			walk.way = &way{taken: pending[i], vague: strings.Contains(u.Path, anything)}
			handler, _ := walk.follow(server.Routes, 0)
			if handler != nil {
				found = append(found, located{handler, walk.request.URL})
			}
			for j := len(pending[i]); j < len(walk.way.taken); j++ {
				pending = append(pending, append(slices.Clone(walk.way.taken[:j]), true))
			}
		}
	}
	return preferPort(found, u)
}

// enters decides whether the walk enters a route.
func (w routeWalk) enters(route caddyhttp.Route) bool {
	if w.way == nil || len(route.MatcherSets) == 0 {
		matched, _ := route.MatcherSets.AnyMatchWithError(w.request)
		return matched
	}
	var possible caddyhttp.MatcherSets
	for _, set := range route.MatcherSets {
		decided := slices.DeleteFunc(slices.Clone(set), w.undecided)
		holds, _ := decided.MatchWithError(w.request)
		if holds && len(decided) == len(set) {
			return true
		}
		if holds {
			possible = append(possible, set)
		}
	}
	if len(possible) == 0 || !w.steers(route) {
		return false
	}
	taken := w.way.fork()
	if taken && slices.ContainsFunc(slices.Concat(possible...), capturesViewersText) {
		w.way.vague = true
	}
	return taken
}

// steers reports whether entering a route could change a request's handler or key.
func (w routeWalk) steers(route caddyhttp.Route) bool {
	return route.Group != "" || slices.ContainsFunc(route.Handlers, func(handler caddyhttp.MiddlewareHandler) bool {
		switch handler.(type) {
		case *rewrite.Rewrite, *maphandler.Handler, *caddyhttp.VarsMiddleware, *caddyhttp.Subroute, *caddyhttp.Invoke:
			return true
		}
		return w.routes.entryOf(handler) != nil
	})
}

func capturesViewersText(matcher any) bool {
	switch matcher.(type) {
	case *caddyhttp.MatchHeaderRE, *caddyhttp.MatchVarsRE:
		return true
	}
	return false
}

// undecided reports whether a matcher may hold for only some of the requests.
func (w routeWalk) undecided(matcher any) bool {
	head, open := w.head()
	switch matcher := matcher.(type) {
	case *caddyhttp.MatchHost, *caddyhttp.MatchMethod, *caddyhttp.MatchProtocol:
		return false
	case *caddyhttp.MatchPath:
		return open && slices.ContainsFunc(*matcher, func(pattern string) bool { return splits(pattern, head) })
	case *caddyhttp.MatchPathRE:
		return open
	case *caddyhttp.MatchNot:
		return slices.ContainsFunc(slices.Concat(matcher.MatcherSets...), w.undecided)
	}
	return true
}

// head returns what is known of the path, cleaned as matchers see it, and whether anything follows.
func (w routeWalk) head() (head string, open bool) {
	head, _, open = strings.Cut(strings.ToLower(caddyhttp.CleanPath(w.request.URL.Path, true)), anything)
	return head, open
}

// splits reports whether a path matcher's pattern may take some, but not all, of the paths that start with head.
func splits(pattern, head string) bool {
	literal, _, _ := strings.Cut(pattern, "//")
	if end := strings.IndexAny(literal, `*?[\%{`); end >= 0 {
		literal = literal[:end]
	}
	if strings.HasPrefix(head, literal) {
		return pattern != literal+"*" && (pattern != literal || head == literal)
	}
	return strings.HasPrefix(literal, head)
}
