package caddymodule

import (
	"errors"
	"fmt"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/certmagic"

	"github.com/geoedge/geoedge/caddymodule/internal/certshare"
	"github.com/geoedge/geoedge/caddymodule/internal/host"
)

func init() {
	caddy.RegisterModule(Storage{})
	httpcaddyfile.RegisterDirective(host.ShareDirective, parseShare)
	httpcaddyfile.RegisterDirectiveOrder(host.ShareDirective, httpcaddyfile.Before, "respond")
}

const storageUsage = "storage geoedge { peers URL...; secret SECRET }, on separate lines"

var claims = certshare.NewClaims()

// Storage is Caddy's usual files, but takes a certificate from another edge rather than order it again.
// It needs the share_certificates handler and certificate loader, in a site of their own.
type Storage struct {
	// Every edge, as an IP address or https://HOST[:PORT]. The list may hold this one.
	Peers []string `json:"peers,omitempty"`

	// What only the edges know: 32 characters or more, best given as `{env.NAME}` or `{file.PATH}`.
	Secret string `json:"secret,omitempty"`

	shared *host.SharedStorage
}

// CaddyModule returns the Caddy module information.
func (Storage) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "caddy.storage.geoedge", New: func() caddy.Module { return new(Storage) }}
}

// UnmarshalCaddyfile reads:
//
//	storage geoedge {
//		peers URL...
//		secret SECRET
//	}
func (s *Storage) UnmarshalCaddyfile(d *caddyfile.Dispenser) error {
	d.Next()
	if d.NextArg() {
		return d.Errf("storage geoedge takes no argument, but got %q; write: %s", d.Val(), storageUsage)
	}
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		switch option, args := d.Val(), d.RemainingArgs(); {
		case option == "peers" && len(args) > 0:
			s.Peers = append(s.Peers, args...)
			if _, err := parseEach(args, certshare.ParsePeer); err != nil {
				return d.Errf("peers: %w", err)
			}
		case option == "secret" && len(args) == 1 && s.Secret == "":
			s.Secret = args[0]
		default:
			return d.Errf("storage geoedge cannot take this %.12q line; write: %s", option, storageUsage)
		}
	}
	if err := s.checkComplete(); err != nil {
		return d.WrapErr(err)
	}
	return nil
}

func (s *Storage) checkComplete() error {
	if len(s.Peers) == 0 || s.Secret == "" {
		return errors.New("storage geoedge needs both `peers` and `secret`; write: " + storageUsage)
	}
	return nil
}

// Provision checks the settings. It contacts no peer.
func (s *Storage) Provision(ctx caddy.Context) error {
	if err := s.checkComplete(); err != nil {
		return err
	}
	peers, err := parseEach(s.Peers, certshare.ParsePeer)
	if err != nil {
		return fmt.Errorf("peers: %w", err)
	}
	secret, err := expand(s.Secret)
	if err != nil {
		return fmt.Errorf("secret: %w", err)
	}
	identity, err := certshare.NewIdentity(secret)
	if err != nil {
		return fmt.Errorf("secret: %w", err)
	}
	s.shared = &host.SharedStorage{Storage: &certshare.Storage{
		Storage: caddy.DefaultStorage, Identity: identity, Peers: peers, Claims: claims, Log: ctx.Logger(),
	}}
	return nil
}

// CertMagicStorage implements caddy.StorageConverter.
func (s *Storage) CertMagicStorage() (certmagic.Storage, error) { return s.shared, nil }

// parseShare gives the site through which edges reach each other its handler and its certificate.
func parseShare(h httpcaddyfile.Helper) ([]httpcaddyfile.ConfigValue, error) {
	h.Next()
	if h.NextArg() || h.NextBlock(0) {
		return nil, h.Errf("%s takes no arguments or options, but got %q", host.ShareDirective, h.Val())
	}
	if _, ok := h.Option("storage").(*Storage); !ok {
		return nil, h.Errf("%s needs the global option %s", host.ShareDirective, storageUsage)
	}
	return append(h.NewRoute(nil, new(host.ShareHandler)), httpcaddyfile.ConfigValue{Class: "tls.cert_loader", Value: host.ShareLoader{{}}}), nil
}

// Validate refuses a shared storage that peers cannot reach, or that a secret of others than edges would open.
func (h *Handler) Validate() error {
	storage, shared := certmagic.Default.Storage.(*host.SharedStorage) // Caddy sets it before it loads any handler.
	if !shared {
		return nil
	}
	if !storage.HasSite {
		return fmt.Errorf("storage geoedge needs this site, through which edges reach each other: %s { share_certificates }", certshare.Site)
	}
	for _, written := range []string{h.PurgeSecret, h.OldPurgeSecret, h.ReportSecret} {
		secret, _ := expand(written) // Provision has checked it.
		if storage.Identity.IsFrom(secret) {
			return errors.New("storage geoedge has the same secret as another option, whose holders could then take private keys; make a new one with: openssl rand -hex 32")
		}
	}
	return nil
}

var (
	_ caddy.Validator            = (*Handler)(nil)
	_ caddy.Provisioner          = (*Storage)(nil)
	_ caddy.StorageConverter     = (*Storage)(nil)
	_ caddyfile.Unmarshaler      = (*Storage)(nil)
	_ certmagic.LockLeaseRenewer = (*host.SharedStorage)(nil)
)
