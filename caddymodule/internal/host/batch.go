package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/geoedge/geoedge/caddymodule/internal/coalesce"
)

// batchGroup spans configs, since a connection may outlast the one that accepted it.
var batchGroup coalesce.Group

// Batch returns a listener whose connections batch their writes.
func Batch(inner net.Listener) net.Listener { return batchGroup.Wrap(inner) }

// PrepareBatch readies the HTTP server that is loading media_cache_batch.
func PrepareBatch(ctx caddy.Context) error {
	server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if !ok {
		return errors.New("media_cache_batch works only in the listener_wrappers of an HTTP server")
	}
	server.RegisterOnStop(deliverBatches)
	return checkBatchPrecedesTLS(server.ListenerWrappersRaw)
}

// deliverBatches keeps an exiting process alive until slow clients have the ends of their responses.
func deliverBatches(gracePeriod context.Context) error {
	if !caddy.Exiting() {
		return nil
	}
	if err := batchGroup.Wait(gracePeriod); err != nil {
		return fmt.Errorf("the grace period ended before slow clients had all of their responses: %w", err)
	}
	return nil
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
