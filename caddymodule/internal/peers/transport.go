package peers

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/tcp"
)

const (
	connectTimeout = 5 * time.Second
	pingTimeout    = 5 * time.Second
	idleTimeout    = time.Minute
	maxIdle        = 64
)

var errNoConnection = errors.New("no connection")

// dialer connects to one peer, whatever host a request names.
type dialer struct {
	address string
	roots   *x509.CertPool
}

func newTransport(peer Address, roots *x509.CertPool) *http.Transport {
	_, host, port := peer.parts()
	d := dialer{net.JoinHostPort(host, port), roots}
	return &http.Transport{
		DialContext: d.dial, DialTLSContext: d.dialTLS,
		ForceAttemptHTTP2: true, DisableCompression: true,
		MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: idleTimeout, MaxResponseHeaderBytes: origin.MaxHeaderSize,
		HTTP2: &http.HTTP2Config{SendPingTimeout: pingTimeout, PingTimeout: pingTimeout},
	}
}

func (d dialer) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, d.address)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoConnection, err)
	}
	tcp.WidenWindow(conn)
	return conn, nil
}

// dialTLS tries the site's roots and the system's in turn, as pools cannot be joined.
func (d dialer) dialTLS(ctx context.Context, network, requested string) (net.Conn, error) {
	name, _, _ := net.SplitHostPort(requested)
	conn, err := d.handshake(ctx, network, name, d.roots)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted && d.roots != nil {
		return d.handshake(ctx, network, name, nil)
	}
	return conn, err
}

func (d dialer) handshake(ctx context.Context, network, name string, roots *x509.CertPool) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	plain, err := d.dial(ctx, network, "")
	if err != nil {
		return nil, err
	}
	conn := tls.Client(plain, &tls.Config{ServerName: name, RootCAs: roots, NextProtos: []string{"h2", "http/1.1"}})
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = plain.Close()
		return nil, fmt.Errorf("TLS as %s: %w", name, err)
	}
	return conn, nil
}
