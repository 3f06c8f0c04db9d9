package caddymodule

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/geoedge/geoedge/caddymodule/internal/coalesce"
	"github.com/geoedge/geoedge/caddymodule/internal/host"
)

func init() { caddy.RegisterModule(BatchListener{}) }

// batchGroup spans configs, since a connection may outlast the one that accepted it.
var batchGroup coalesce.Group

// BatchListener gathers a connection's TLS records into fewer, larger writes, which
// saves much of the CPU time of HTTP/2. It has no options, and must be listed before
// the tls wrapper:
//
//	listener_wrappers {
//		media_cache_batch
//		tls
//	}
type BatchListener struct {
	servers *caddyhttp.App
}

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
func (b *BatchListener) Provision(ctx caddy.Context) (err error) {
	server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if !ok {
		return errors.New("media_cache_batch works only in the listener_wrappers of an HTTP server")
	}
	if b.servers, err = host.HTTPApp(ctx); err != nil {
		return err
	}
	return checkBatchPrecedesTLS(server.ListenerWrappersRaw)
}

// checkBatchPrecedesTLS refuses Caddy's default place for a wrapper, above TLS. There it
// would save no write and hide the TLS state from handlers.
func checkBatchPrecedesTLS(wrappers []json.RawMessage) error {
	beneathTLS := false
	for _, raw := range wrappers {
		var entry struct {
			Wrapper string `json:"wrapper"`
		}
		if err := json.Unmarshal(raw, &entry); err != nil {
			return err
		}
		if entry.Wrapper == "tls" || entry.Wrapper == "media_cache_batch" {
			beneathTLS = entry.Wrapper == "tls"
		}
	}
	if !beneathTLS {
		return errors.New("media_cache_batch must come before tls: add a tls line after it in listener_wrappers")
	}
	return nil
}

// WrapListener returns a listener whose connections batch their writes.
func (*BatchListener) WrapListener(inner net.Listener) net.Listener { return batchGroup.Wrap(inner) }

// Cleanup keeps an exiting process alive until slow clients have the ends of their responses.
func (b *BatchListener) Cleanup() error {
	if !caddy.Exiting() {
		return nil
	}
	ctx := context.Background()
	if b.servers != nil && b.servers.GracePeriod > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(b.servers.GracePeriod))
		defer cancel()
	}
	if err := batchGroup.Wait(ctx); err != nil {
		return fmt.Errorf("the grace period ended before slow clients had all of their responses: %w", err)
	}
	return nil
}

var (
	_ caddy.ListenerWrapper = (*BatchListener)(nil)
	_ caddy.Provisioner     = (*BatchListener)(nil)
	_ caddy.CleanerUpper    = (*BatchListener)(nil)
	_ caddyfile.Unmarshaler = (*BatchListener)(nil)
)
