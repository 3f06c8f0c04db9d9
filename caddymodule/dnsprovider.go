package caddymodule

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddytls"
	"github.com/libdns/libdns"

	"github.com/geoedge/geoedge/caddymodule/internal/dnsupdate"
	"github.com/geoedge/geoedge/caddymodule/internal/host"
)

func init() {
	caddy.RegisterModule(DNSProvider{})
}

// A name server that is silent for this long counts as down.
const nameServerTimeout = 10 * time.Second

// DNSProvider answers ACME DNS challenges by signed updates (RFC 2136) to every one of a zone's name
// servers. It follows a CNAME at the challenge's name, and touches no TXT value but its own.
type DNSProvider struct {
	// Every name server of the zone that holds the challenges: an IP address
	// or a host name, with port 53 unless one is given. Placeholders are replaced.
	Servers []string `json:"servers,omitempty"`

	// The key that signs the updates.
	Key *TSIGKey `json:"key,omitempty"`

	challenges host.Challenges
}

// TSIGKey is a secret shared with the name servers (RFC 8945). Placeholders are replaced in every field.
type TSIGKey struct {
	// The name that the servers know the key by.
	Name string `json:"name,omitempty"`

	// The secret in base64, best given as `{env.NAME}` or `{file.PATH}`.
	Secret string `json:"secret,omitempty"`

	// `hmac-sha1`, `hmac-sha224`, `hmac-sha256` (the default), `hmac-sha384` or `hmac-sha512`.
	Algorithm string `json:"algorithm,omitempty"`
}

// CaddyModule returns the Caddy module information.
func (DNSProvider) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "dns.providers.geoedge", New: func() caddy.Module { return new(DNSProvider) }}
}

// Provision checks the settings. It contacts no server.
func (p *DNSProvider) Provision(ctx caddy.Context) error {
	if err := p.checkComplete(); err != nil {
		return err
	}
	servers, err := dialAddresses(p.Servers)
	if err != nil {
		return fmt.Errorf("servers: %w", err)
	}
	key, err := p.Key.load()
	if err != nil {
		return fmt.Errorf("key: %w", err)
	}
	resolvers, err := dialAddresses(challengeResolvers(ctx))
	if err != nil {
		return fmt.Errorf("resolvers: %w", err)
	}
	p.challenges.Client = &dnsupdate.Client{Servers: servers, Key: key, Resolvers: resolvers, Timeout: nameServerTimeout}
	p.challenges.Log = ctx.Logger()
	return nil
}

func (p *DNSProvider) checkComplete() error {
	if len(p.Servers) == 0 {
		return errors.New("`servers` is missing; list every name server, as in: " + serversUsage)
	}
	if p.Key == nil {
		return errors.New("`key` is missing; write: " + keyUsage)
	}
	return nil
}

func dialAddresses(written []string) ([]string, error) {
	var addresses []string
	for _, text := range written {
		text, err := expand(text)
		if err != nil {
			return nil, err
		}
		address, err := dnsupdate.ParseServer(text)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses, nil
}

func (k TSIGKey) load() (dnsupdate.Key, error) {
	for _, field := range []*string{&k.Name, &k.Secret, &k.Algorithm} {
		value, err := expand(*field)
		if err != nil {
			return dnsupdate.Key{}, err
		}
		*field = value
	}
	return dnsupdate.NewKey(k.Name, k.Secret, k.Algorithm)
}

// challengeResolvers returns the `resolvers` of the issuer that is loading the provider, so that
// Caddy and the provider see the same DNS.
func challengeResolvers(ctx caddy.Context) []string {
	for _, module := range slices.Backward(ctx.Modules()) {
		if issuer, ok := module.(*caddytls.ACMEIssuer); ok && issuer.Challenges != nil && issuer.Challenges.DNS != nil {
			return issuer.Challenges.DNS.Resolvers
		}
	}
	return nil
}

// AppendRecords adds TXT records, and returns those that it added.
func (p *DNSProvider) AppendRecords(ctx context.Context, zone string, records []libdns.Record) ([]libdns.Record, error) {
	return p.challenges.AppendRecords(ctx, zone, records)
}

// DeleteRecords removes TXT records by their exact value, and returns those that are now gone.
func (p *DNSProvider) DeleteRecords(ctx context.Context, zone string, records []libdns.Record) ([]libdns.Record, error) {
	return p.challenges.DeleteRecords(ctx, zone, records)
}

var (
	_ caddy.Provisioner     = (*DNSProvider)(nil)
	_ libdns.RecordAppender = (*DNSProvider)(nil)
	_ libdns.RecordDeleter  = (*DNSProvider)(nil)
)
