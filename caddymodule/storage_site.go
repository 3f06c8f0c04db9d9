package caddymodule

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddytls"
)

const shareDirective = "share_certificates"

func init() {
	caddy.RegisterModule(shareHandler{})
	caddy.RegisterModule(shareLoader{})
	httpcaddyfile.RegisterDirective(shareDirective, parseShare)
	httpcaddyfile.RegisterDirectiveOrder(shareDirective, httpcaddyfile.Before, "respond")
}

var errNoStorage = errors.New(shareDirective + " needs the global option " + storageUsage)

// parseShare gives the site through which edges reach each other its handler and its certificate.
func parseShare(h httpcaddyfile.Helper) ([]httpcaddyfile.ConfigValue, error) {
	h.Next()
	if h.NextArg() || h.NextBlock(0) {
		return nil, h.Errf("%s takes no arguments or options, but got %q", shareDirective, h.Val())
	}
	if _, ok := h.Option("storage").(*Storage); !ok {
		return nil, h.WrapErr(errNoStorage)
	}
	return append(h.NewRoute(nil, new(shareHandler)), httpcaddyfile.ConfigValue{Class: "tls.cert_loader", Value: shareLoader{{}}}), nil
}

func sharedStorageOf(ctx caddy.Context) (*sharedStorage, error) {
	storage, ok := ctx.Storage().(*sharedStorage)
	if !ok {
		return nil, errNoStorage
	}
	return storage, nil
}

// shareHandler gives certificates to the peers of `storage geoedge`.
type shareHandler struct{ storage *sharedStorage }

// CaddyModule returns the Caddy module information.
func (shareHandler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers." + shareDirective, New: func() caddy.Module { return new(shareHandler) }}
}

// Provision implements caddy.Provisioner.
func (h *shareHandler) Provision(ctx caddy.Context) (err error) {
	h.storage, err = sharedStorageOf(ctx)
	if err != nil || h.storage.Serving != nil { // A site that has several ports has a handler for each.
		return err
	}
	h.storage.Serving = make(chan struct{})
	events, err := ctx.App("events")
	if err != nil {
		return err
	}
	return events.(*caddyevents.App).Subscribe(&caddyevents.Subscription{Events: []string{"started", "cert_failed"}, Handlers: []caddyevents.Handler{h}})
}

// Handle implements caddyevents.Handler.
func (h *shareHandler) Handle(_ context.Context, event caddy.Event) error {
	if event.Name() == "started" {
		close(h.storage.Serving)
	} else if name, ok := event.Data["identifier"].(string); ok {
		h.storage.GiveWay(name)
	}
	return nil
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (h *shareHandler) ServeHTTP(w http.ResponseWriter, r *http.Request, _ caddyhttp.Handler) error {
	h.storage.ServeHTTP(w, r)
	return nil
}

// shareLoader loads the certificate with which an edge proves that it knows the secret of `storage geoedge`.
// It is a list, `[{}]` in JSON, because the Caddyfile's adapter passes on no other kind of loader.
type shareLoader []struct{ certificate tls.Certificate }

// CaddyModule returns the Caddy module information.
func (shareLoader) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "tls.certificates." + shareDirective, New: func() caddy.Module { return new(shareLoader) }}
}

// Provision implements caddy.Provisioner.
func (l *shareLoader) Provision(ctx caddy.Context) error {
	storage, err := sharedStorageOf(ctx)
	if err != nil {
		return err
	}
	storage.hasSite = true
	*l = shareLoader{{storage.Identity.Certificate}}
	return nil
}

// LoadCertificates implements caddytls.CertificateLoader.
func (l shareLoader) LoadCertificates() ([]caddytls.Certificate, error) {
	return []caddytls.Certificate{{Certificate: l[0].certificate}}, nil
}

var (
	_ caddyhttp.MiddlewareHandler = (*shareHandler)(nil)
	_ caddytls.CertificateLoader  = (*shareLoader)(nil)
)
