package caddymodule

import (
	"context"
	"net/http"
	"net/url"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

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
