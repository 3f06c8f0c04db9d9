package caddymodule

import (
	"net"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/geoedge/geoedge/caddymodule/internal/host"
)

func init() { caddy.RegisterModule(BatchListener{}) }

// BatchListener gathers a connection's TLS records into fewer, larger writes, which
// saves much of the CPU time of HTTP/2. It has no options, and must be listed before
// the tls wrapper:
//
//	listener_wrappers {
//		media_cache_batch
//		tls
//	}
type BatchListener struct{}

// CaddyModule returns the Caddy module information.
func (BatchListener) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{
		ID:  "caddy.listeners.media_cache_batch",
		New: func() caddy.Module { return new(BatchListener) },
	}
}

// UnmarshalCaddyfile accepts the bare name.
func (*BatchListener) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	if d.NextArg() || d.NextBlock(0) {
		return d.Errf("media_cache_batch takes no arguments or options, but got %q", d.Val())
	}
	return nil
}

// Provision checks the wrapper's place among those of its HTTP server.
func (*BatchListener) Provision(ctx caddy.Context) error { return host.PrepareBatch(ctx) }

// WrapListener returns a listener whose connections batch their writes.
func (*BatchListener) WrapListener(inner net.Listener) net.Listener { return host.Batch(inner) }

var (
	_ caddy.ListenerWrapper = (*BatchListener)(nil)
	_ caddy.Provisioner     = (*BatchListener)(nil)
	_ caddyfile.Unmarshaler = (*BatchListener)(nil)
)
