package caddymodule

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"

	"github.com/geoedge/geoedge/caddymodule/internal/limits"
	"github.com/geoedge/geoedge/caddymodule/internal/tcp"
)

// defaultKeepAlive is longer than reverse_proxy's, since a small site's misses are far apart.
const defaultKeepAlive = 15 * time.Minute

// provision readies the transport, and wraps it so that it can keep spare connections.
func (t *Transport) provision(ctx caddy.Context, origins []string) (http.RoundTripper, error) {
	t.KeepAlive = cmp.Or(t.KeepAlive, new(reverseproxy.KeepAlive))
	t.KeepAlive.IdleConnTimeout = cmp.Or(t.KeepAlive.IdleConnTimeout, caddy.Duration(defaultKeepAlive))
	if err := t.Provision(ctx); err != nil {
		return nil, err
	}
	dial := t.Transport.DialContext
	t.Transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		tcp.WidenWindow(conn)
		tcp.Dialed(ctx, conn)
		return conn, err
	}
	if slices.Contains(t.Versions, "3") {
		origins = nil
	}
	t.spares = tcp.ForOrigins(&t.HTTPTransport, t.Transport, origins)
	return t.spares, nil
}

// keepSpares runs until the configuration ends.
func (t *Transport) keepSpares(config context.Context) {
	t.spares.Run(context.WithValue(config, caddy.ReplacerCtxKey, caddy.NewReplacer()))
}

// preferBBR applies to every site of the handler's server, since they share its connections.
func (a *app) preferBBR(ctx caddy.Context) {
	server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if !ok || slices.Contains(a.tuned, server) {
		return
	}
	a.tuned = append(a.tuned, server)
	server.RegisterConnContext(func(ctx context.Context, conn net.Conn) context.Context {
		return limits.WithConnection(tcp.PreferBBR(ctx, conn), conn)
	})
}
