package instance

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/cache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/peers"
	"github.com/geoedge/geoedge/caddymodule/internal/presign"
	"github.com/geoedge/geoedge/internal/report"
)

// RoutePrefix starts the paths under which no object is served.
const RoutePrefix = "/_media_cache/"

const (
	healthPath  = RoutePrefix + "health"
	methodPurge = "PURGE"
)

var errNotStarted = errors.New("the cache did not start")

// Hooks are what only the web server can do or know.
type Hooks struct {
	Steady      func(context.Context, bool)    // as in cache.Options, for HTTP/2
	SkipLog     func(context.Context)          // keeps a request out of the access log
	OriginalURL func(context.Context) *url.URL // before any rewrite, or nil
	Proxied     func(context.Context) bool     // the request came through one of trusted_proxies
	Exiting     func() bool

	CertificateEnd func(*http.Request) time.Time // for one over TLS
	Reached        func(*url.URL) []Target       // the keys that the routes give to a URL or a prefix
}

// Serve answers a request. A *cache.Error is the caller's to answer, and after any other
// error the caller must abort the response.
func (in *Instance) Serve(w http.ResponseWriter, r *http.Request) error {
	var control func(*Instance, http.ResponseWriter, *http.Request) error
	switch path := r.URL.Path; {
	case !in.group.awaitStart():
		return &cache.Error{Code: http.StatusServiceUnavailable, Cause: errNotStarted}
	case path == healthPath:
		control = (*Instance).serveHealth
	case path == report.Path:
		control = (*Instance).serveReport
	case path == eventsPath:
		control = (*Instance).serveEvents
	case strings.HasPrefix(path, peers.RoutePrefix):
		control = (*Instance).servePeer
	case strings.HasPrefix(path, RoutePrefix):
		control = refuse(http.StatusNotFound, cache.ErrNotFound)
	case (r.Method == http.MethodGet || r.Method == methodPurge) && in.Member.Authorized(r):
		control = (*Instance).servePurge
	case r.Method == methodPurge:
		control = refuse(http.StatusForbidden, peers.ErrForbidden)
	case in.Config.Cache.Origins.NamesNoBucket():
		control = refuse(http.StatusBadGateway, origin.ErrNoBucket)
	case len(in.Config.Presigned) == 0 || r.Method == http.MethodOptions:
		return in.serveObject(w, r, in.objectOptions(r))
	default:
		grant, err := in.Config.Presigned.Check(r, cmp.Or(in.Config.Hooks.OriginalURL(r.Context()), r.URL), in.Config.Cache.Query, time.Now())
		if err == nil {
			presign.UnsignReferer(r.Header)
			return in.serveObject(grant.Writer(w), r, in.objectOptions(r))
		}
		control = refuse(http.StatusForbidden, err)
	}
	in.Cache.SetDefaultHeaders(w.Header())
	w.Header().Set("Cache-Control", "no-store")
	return control(in, w, r)
}

func refuse(code int, cause error) func(*Instance, http.ResponseWriter, *http.Request) error {
	return func(*Instance, http.ResponseWriter, *http.Request) error {
		return &cache.Error{Code: code, Cause: cause}
	}
}

func (in *Instance) objectOptions(r *http.Request) cache.Options {
	opts := in.Member.ClientOptions()
	opts.Proxied = in.Config.Cache.Site && in.Config.Hooks.Proxied(r.Context())
	if r.ProtoMajor == 2 {
		opts.Steady = in.Config.Hooks.Steady
	}
	return opts
}

func (in *Instance) servePeer(w http.ResponseWriter, r *http.Request) error {
	if r.URL.Path == peers.HelloRoute {
		in.Config.Hooks.SkipLog(r.Context())
	}
	in.closeIfLeaving(w)
	in.sibling(peers.Sender(r)).Member.ServePeer(w, r)
	return nil
}

// closeIfLeaving is for requests that never cease. A server that is shutting down overlooks an HTTP/2
// connection that was still in its handshake, and they would keep that open, on this configuration.
func (in *Instance) closeIfLeaving(w http.ResponseWriter) {
	if in.Config.Hooks.Exiting() || in.Member.HasLeft() {
		w.Header().Set("Connection", "close")
	}
}

// sibling finds the sender's counterpart in a site with several handlers, of which only the
// first gets the peers' requests.
func (in *Instance) sibling(namespace, options string) *Instance {
	best := in
	for _, other := range in.siblings {
		closer := best.Config.Peers.Options != options && other.Config.Peers.Options == options
		if other.Config.Namespace == namespace && (best.Config.Namespace != namespace || closer) {
			best = other
		}
	}
	return best
}

// WriteText answers in plain text.
func WriteText(w http.ResponseWriter, code int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(code)
	_, _ = io.WriteString(w, text+"\n")
}
