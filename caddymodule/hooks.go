package caddymodule

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/geoedge/geoedge/caddymodule/internal/instance"
)

// hooks give an instance what it needs of Caddy.
var hooks = instance.Hooks{
	Steady: keepDeadlineArmed, Sendfile: allowSendfile, Exiting: caddy.Exiting, CertificateEnd: certificateEnd,
	Proxied: func(ctx context.Context) bool { return caddyhttp.GetVar(ctx, caddyhttp.TrustedProxyVarKey) == true },
	SkipLog: func(ctx context.Context) { caddyhttp.SetVar(ctx, caddyhttp.LogSkipVar, true) },
	OriginalURL: func(ctx context.Context) *url.URL {
		original, _ := ctx.Value(caddyhttp.OriginalRequestCtxKey).(http.Request)
		return original.URL
	},
}

// allowSendfile gets a span of a file past Caddy's idle time-out. That wraps the span's
// io.LimitedReader in a second one, and Go's sendfile looks through only one.
func allowSendfile(ctx context.Context) {
	if _, idle := caddyhttp.IdleTimeoutsFromContext(ctx); idle != nil {
		idle.ResponseWriter = &limitFlattener{caddyhttp.ResponseWriterWrapper{ResponseWriter: idle.ResponseWriter}}
	}
}

type limitFlattener struct {
	caddyhttp.ResponseWriterWrapper
}

func (w *limitFlattener) ReadFrom(r io.Reader) (int64, error) {
	if outer, ok := r.(*io.LimitedReader); ok {
		if inner, ok := outer.R.(*io.LimitedReader); ok {
			n, err := w.ReadFrom(io.LimitReader(inner.R, min(outer.N, inner.N)))
			outer.N -= n
			inner.N -= n
			return n, err
		}
	}
	return w.ResponseWriterWrapper.ReadFrom(r)
}

// keepDeadlineArmed stops Caddy from clearing a stream's idle time-out after each write,
// which it does so that a handler may pause. Every change is a message to the connection's
// goroutine. The time-out is still renewed before each write.
func keepDeadlineArmed(ctx context.Context, keep bool) {
	if _, idle := caddyhttp.IdleTimeoutsFromContext(ctx); idle != nil {
		idle.ClearBetweenWrites = !keep
	}
}
