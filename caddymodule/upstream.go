package caddymodule

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"

	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/tcp"
)

const defaultOriginTimeout = 30 * time.Second

// defaultKeepAlive is longer than reverse_proxy's, since a small site's misses are far apart.
const defaultKeepAlive = 15 * time.Minute

// Transport is reverse_proxy's HTTP transport, in the same JSON.
type Transport struct {
	Protocol string `json:"protocol,omitempty"`
	reverseproxy.HTTPTransport

	spares *tcp.Origins
}

func (t *Transport) check(origins []string) error {
	inCleartext := func(origin string) bool { return strings.HasPrefix(strings.ToLower(origin), "http:") }
	switch {
	case t == nil:
	case t.Protocol != "" && t.Protocol != "http":
		return fmt.Errorf("transport: the protocol is %q, but must be http", t.Protocol)
	case t.ProxyProtocol != "":
		return errors.New("transport: proxy_protocol is refused, because a download has no one client")
	case reflect.DeepEqual(t.TLS, new(reverseproxy.TLSConfig)) && slices.ContainsFunc(origins, inCleartext):
		return errors.New("transport: tls does not encrypt an http:// origin; write the origin as https://")
	}
	return nil
}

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

// originClient makes no connection.
func (h *Handler) originClient(ctx caddy.Context) (origin.Client, error) {
	origins, err := parseOrigins(h.Origins)
	if err != nil {
		return origin.Client{}, err
	}
	signer, err := h.S3.signer()
	if err != nil {
		return origin.Client{}, err
	}
	h.Transport = cmp.Or(h.Transport, new(Transport))
	t := &h.Transport.HTTPTransport
	if len(t.Versions) == 0 {
		t.Versions = []string{"1.1"} // as fast with spare connections, and what an origin sends ahead lies in the kernel
	}
	client := origin.Client{
		Origins: origins, Host: h.OriginHost, Signer: signer, Multiplexed: !slices.Equal(t.Versions, []string{"1.1"}),
		HeaderTimeout: cmp.Or(time.Duration(t.ResponseHeaderTimeout), defaultOriginTimeout),
		StallTimeout:  cmp.Or(time.Duration(t.ReadTimeout), defaultOriginTimeout),
	}
	t.ReadTimeout = 0 // the transport's own would also count the wait for a slow client
	t.Compression = new(false)
	t.MaxResponseHeaderSize = cmp.Or(t.MaxResponseHeaderSize, origin.MaxHeaderSize)
	t.TLS = cmp.Or(t.TLS, new(reverseproxy.TLSConfig)) // used only for https:// origins
	t.TLS.ServerName = cmp.Or(t.TLS.ServerName, (&url.URL{Host: h.OriginHost}).Hostname())
	t.TLS.HandshakeTimeout = cmp.Or(t.TLS.HandshakeTimeout, caddy.Duration(client.HeaderTimeout))
	if client.Transport, err = h.Transport.provision(ctx, h.Origins); err != nil {
		return origin.Client{}, fmt.Errorf("transport: %w", err)
	}
	return client, nil
}

// S3Keys sign requests to a private bucket. Each field takes {env.X} and {file.X}.
type S3Keys struct {
	KeyID  string `json:"key_id,omitempty"`
	Secret string `json:"secret,omitempty"`
	Region string `json:"region,omitempty"` // Default: us-east-1.
}

var regionPattern = regexp.MustCompile(`^([\w-]*|\{.*\})$`)

func (k *S3Keys) check() error {
	switch {
	case k == nil:
	case k.KeyID == "" || k.Secret == "":
		return errors.New("s3: the key ID and the secret must not be empty")
	case !regionPattern.MatchString(k.Region):
		return errors.New("s3: the third value is not a region like eu-central-1")
	}
	return nil
}

func (k *S3Keys) signer() (*origin.Signer, error) {
	if k == nil {
		return nil, nil //nolint:nilnil // unsigned
	}
	keyID, keyErr := expand(k.KeyID)
	secret, secretErr := expand(k.Secret)
	region, regionErr := expand(cmp.Or(k.Region, "us-east-1"))
	if err := errors.Join(keyErr, secretErr, regionErr); err != nil {
		return nil, fmt.Errorf("s3: %w", err)
	}
	return origin.NewSigner(keyID, secret, region), nil
}
