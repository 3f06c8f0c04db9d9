// Package origin asks a site's origins for objects, and sorts their replies into
// the few outcomes that the cache acts on.
package origin

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// Origin is a server and the path prefix that objects lie under.
type Origin struct{ base url.URL }

// Parse reads an origin's URL, with or without a path prefix or final slash.
func Parse(raw string) (Origin, error) {
	u, err := url.Parse(raw)
	if u != nil && u.User != nil || err != nil && strings.Contains(raw, "@") {
		return Origin{}, errors.New("an origin's URL must not hold a user name or password; use the s3 option for a private bucket")
	}
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return Origin{}, fmt.Errorf("origin %q is not a URL like https://s3.example.net/my-bucket", raw)
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return Origin{}, fmt.Errorf("origin %q has a port outside 1 to 65535", raw)
	}
	if strings.ContainsAny(raw, "?#{}") {
		return Origin{}, fmt.Errorf("origin %q must have no query, fragment or placeholder; for an environment variable write {$NAME}", raw)
	}
	if strings.HasSuffix(raw, "*") || strings.HasSuffix(raw, "$uri") || strings.HasSuffix(raw, "$request_uri") {
		return Origin{}, fmt.Errorf("origin %q must end at the prefix; the request's path is added to it", raw)
	}
	if strings.TrimRight(raw, ",;") != raw {
		return Origin{}, fmt.Errorf("origin %q ends in a comma or semicolon; spaces alone separate origins", raw)
	}
	key, err := httpcache.NewKey(&url.URL{Path: u.Path + "/x"}, nil)
	if err != nil {
		return Origin{}, fmt.Errorf("origin %q: %w", raw, err)
	}
	prefix := strings.TrimRight(strings.TrimSuffix(key.Path, "x"), "/")
	return Origin{url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host), Path: prefix}}, nil
}

// String is the origin's URL in one form, without a final slash.
func (o Origin) String() string {
	return o.base.Scheme + "://" + o.base.Host + httpcache.EscapePath(o.base.Path)
}

func (o Origin) url(key httpcache.Key) *url.URL {
	u := o.base
	path, query := key.Target()
	u.RawPath, u.RawQuery = httpcache.EscapePath(u.Path)+path, query
	u.Path, _ = url.PathUnescape(u.RawPath) // a key's is sound
	if u.EscapedPath() != u.RawPath && !strings.HasPrefix(u.RawPath, "//") {
		u.Opaque = u.RawPath // or net/http would respell characters such as "|"
	}
	return &u
}
