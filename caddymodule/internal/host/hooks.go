package host

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"runtime/debug"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddytls"

	"github.com/geoedge/geoedge/caddymodule/internal/instance"
)

// hooks give an instance what it needs of Caddy.
var hooks = instance.Hooks{
	Steady: keepDeadlineArmed, Exiting: caddy.Exiting, CertificateEnd: certificateEnd,
	Proxied: func(ctx context.Context) bool { return caddyhttp.GetVar(ctx, caddyhttp.TrustedProxyVarKey) == true },
	SkipLog: func(ctx context.Context) { caddyhttp.SetVar(ctx, caddyhttp.LogSkipVar, true) },
	OriginalURL: func(ctx context.Context) *url.URL {
		original, _ := ctx.Value(caddyhttp.OriginalRequestCtxKey).(http.Request)
		return original.URL
	},
}

// keepDeadlineArmed stops Caddy from clearing a stream's idle time-out after each write,
// which it does so that a handler may pause. Every change is a message to the connection's
// goroutine. The time-out is still renewed before each write.
func keepDeadlineArmed(ctx context.Context, keep bool) {
	if _, idle := caddyhttp.IdleTimeoutsFromContext(ctx); idle != nil {
		idle.ClearBetweenWrites = !keep
	}
}

// Version is this module's, as the project's own build or else xcaddy has recorded it.
func Version() string {
	if own, ok := strings.CutPrefix(caddy.CustomVersion, "geoedge-"); ok {
		return own
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == "github.com/geoedge/geoedge" {
				return module.Version
			}
		}
	}
	return "unknown"
}

// certificateEnd takes the latest, since Caddy may still hold a certificate that it has renewed.
func certificateEnd(r *http.Request) (end time.Time) {
	name := cmp.Or(r.TLS.ServerName, (&url.URL{Host: r.Host}).Hostname())
	for _, cert := range caddytls.AllMatchingCertificates(strings.ToLower(name)) {
		if cert.Leaf != nil && cert.Leaf.NotAfter.After(end) {
			end = cert.Leaf.NotAfter
		}
	}
	return end
}
