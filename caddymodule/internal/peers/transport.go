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

	primeRoute = RoutePrefix + "prime"
	// sparePingAfter is longer than for one connection, to keep the idle traffic small.
	sparePingAfter = 15 * time.Second
)

var errNoConnection = errors.New("no connection")

// dialer connects to one peer, whatever host a request names.
type dialer struct {
	address   string
	roots     *x509.CertPool
	protocols []string
}

func newTransport(peer Address, roots *x509.CertPool) *http.Transport {
	return transportFor(peer, roots, "h2", "http/1.1")
}

// newObjectTransport speaks HTTP/1.1, where what a slow viewer has yet to take lies in the kernel.
func newObjectTransport(peer Address, roots *x509.CertPool) *http.Transport {
	return transportFor(peer, roots, "http/1.1")
}

func transportFor(peer Address, roots *x509.CertPool, protocols ...string) *http.Transport {
	_, host, port := peer.parts()
	d := dialer{net.JoinHostPort(host, port), roots, protocols}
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
	conn := tls.Client(plain, &tls.Config{ServerName: name, RootCAs: roots, NextProtos: d.protocols})
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = plain.Close()
		return nil, fmt.Errorf("TLS as %s: %w", name, err)
	}
	return conn, nil
}

// newShieldPool opens nothing until it is run.
func (c *client) newShieldPool(config Config) *tcp.Pool {
	transport := newTransport(c.peer, config.Roots)
	transport.IdleConnTimeout, transport.HTTP2.SendPingTimeout = 0, sparePingAfter
	dial := func(ctx context.Context) (*http.ClientConn, error) {
		if err := c.awaitOther(ctx); err != nil {
			return nil, err
		}
		scheme, _, port := c.peer.parts()
		return transport.NewClientConn(ctx, scheme, net.JoinHostPort(c.currentName(), port))
	}
	return tcp.Primer{Dial: dial, Send: c.send, HelloRoute: HelloRoute, FillerRoute: primeRoute, Budget: c.primeBudget}.Pool(c.objects)
}

// awaitOther waits until the peer answers, and not as this edge.
func (l *link) awaitOther(ctx context.Context) error {
	for state := l.now(); !state.other || state.err != nil; state = l.now() {
		select {
		case <-state.outdated:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
