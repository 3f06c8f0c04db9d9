package routemap

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/geoedge/geoedge/caddymodule/internal/instance"
	"github.com/geoedge/geoedge/caddymodule/internal/peers"
	"github.com/geoedge/geoedge/caddymodule/internal/urllist"
)

// Targets finds what the purge of a URL must remove.
func (m *Map) Targets(text string) ([]instance.Target, error) {
	u, err := urllist.Parse(text)
	if err != nil {
		return nil, err
	}
	if strings.Contains(strings.TrimSuffix(u.RawPath, "*"), "*") {
		return nil, errors.New("only a final * is a wildcard; write %2A for a * in a name")
	}
	if u.Host == "" {
		return m.targetsOfPath(u)
	}
	if reached := m.Reached(u); len(reached) > 0 {
		return reached, nil
	}
	return m.ownTarget(u)
}

// targetsOfPath takes a bare path for a key of the only cache, and also for a URL of each of its sites.
func (m *Map) targetsOfPath(u *url.URL) ([]instance.Target, error) {
	targets, err := m.ownTarget(u)
	if err != nil {
		return nil, err
	}
	for _, e := range m.entries {
		public := *u
		public.Scheme, public.Host = "https", "localhost"
		if len(e.hosts) > 0 {
			public.Host = e.hosts[0]
		}
		for _, target := range m.Reached(&public) {
			targets = addTarget(targets, target)
		}
	}
	return targets, nil
}

// ownTarget is for a URL that no route leads to an object. Its errors say why.
func (m *Map) ownTarget(u *url.URL) ([]instance.Target, error) {
	at, err := m.locate(openEnded(u))
	if err != nil {
		return nil, err
	}
	target, err := at.target()
	return []instance.Target{target}, err
}

// Reached finds the keys that the routes give to the requests for a URL or beneath a prefix.
func (m *Map) Reached(u *url.URL) (targets []instance.Target) {
	for _, at := range m.locateEveryWay(openEnded(u)) {
		if target, err := at.target(); err == nil {
			targets = addTarget(targets, target)
		}
	}
	return targets
}

// openEnded puts anything in place of a prefix's "*".
func openEnded(u *url.URL) *url.URL {
	if !peers.IsPrefix(u) {
		return u
	}
	open := *u
	open.Path = strings.TrimSuffix(u.Path, "*") + anything
	open.RawPath = strings.TrimSuffix(u.RawPath, "*") + url.PathEscape(anything)
	return &open
}

func (l located) target() (instance.Target, error) {
	mode := l.instance.Config.Cache.Mode
	path, _, prefix := strings.Cut(mode.Path(l.url), anything)
	if prefix {
		path = cmp.Or(path, "/") + "*"
	}
	target, err := peers.NewTarget(mode, path, prefix)
	return instance.Target{Instance: l.instance, Target: target}, err
}

func covers(t, other instance.Target) bool {
	return t == other || t.Instance == other.Instance && t.Prefix && strings.HasPrefix(other.Path, t.Path)
}

// addTarget keeps no target that another covers.
func addTarget(targets []instance.Target, next instance.Target) []instance.Target {
	if slices.ContainsFunc(targets, func(t instance.Target) bool { return covers(t, next) }) {
		return targets
	}
	return append(slices.DeleteFunc(targets, func(t instance.Target) bool { return covers(next, t) }), next)
}
