package host

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddytls"

	"github.com/geoedge/geoedge/caddymodule/internal/certshare"
)

// ShareDirective names the site through which edges reach each other's certificates, and its two modules.
const ShareDirective = "share_certificates"

func init() {
	caddy.RegisterModule(ShareHandler{})
	caddy.RegisterModule(ShareLoader{})
}

var errNoStorage = errors.New(ShareDirective + " needs the storage module geoedge")

// SharedStorage is the storage of one configuration.
type SharedStorage struct {
	*certshare.Storage
	HasSite bool // known before any handler is loaded, since the TLS app comes first
}

func sharedStorageOf(ctx caddy.Context) (*SharedStorage, error) {
	storage, ok := ctx.Storage().(*SharedStorage)
	if !ok {
		return nil, errNoStorage
	}
	return storage, nil
}

// ShareHandler gives certificates to the peers of `storage geoedge`.
type ShareHandler struct{ storage *SharedStorage }

// CaddyModule returns the Caddy module information.
func (ShareHandler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers." + ShareDirective, New: func() caddy.Module { return new(ShareHandler) }}
}

// Provision implements caddy.Provisioner.
func (h *ShareHandler) Provision(ctx caddy.Context) (err error) {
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
func (h *ShareHandler) Handle(_ context.Context, event caddy.Event) error {
	if event.Name() == "started" {
		close(h.storage.Serving)
	} else if name, ok := event.Data["identifier"].(string); ok {
		h.storage.GiveWay(name)
	}
	return nil
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (h *ShareHandler) ServeHTTP(w http.ResponseWriter, r *http.Request, _ caddyhttp.Handler) error {
	h.storage.ServeHTTP(w, r)
	return nil
}

// ShareLoader loads the certificate with which an edge proves that it knows the secret of `storage geoedge`.
// It is a list, `[{}]` in JSON, because the Caddyfile's adapter passes on no other kind of loader.
type ShareLoader []struct{ certificate tls.Certificate }

// CaddyModule returns the Caddy module information.
func (ShareLoader) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "tls.certificates." + ShareDirective, New: func() caddy.Module { return new(ShareLoader) }}
}

// Provision implements caddy.Provisioner.
func (l *ShareLoader) Provision(ctx caddy.Context) error {
	storage, err := sharedStorageOf(ctx)
	if err != nil {
		return err
	}
	storage.HasSite = true
	*l = ShareLoader{{storage.Identity.Certificate}}
	return nil
}

// LoadCertificates implements caddytls.CertificateLoader.
func (l ShareLoader) LoadCertificates() ([]caddytls.Certificate, error) {
	return []caddytls.Certificate{{Certificate: l[0].certificate}}, nil
}

var (
	_ caddyhttp.MiddlewareHandler = (*ShareHandler)(nil)
	_ caddytls.CertificateLoader  = (*ShareLoader)(nil)
)
