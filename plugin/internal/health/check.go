// Package health probes edge addresses and keeps their state.
package health

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	userAgent      = "geoedge-health"
	maxHeaderBytes = 64 << 10
	maxCauseBytes  = 200
)

// Check says how addresses are probed.
type Check struct {
	URL               string // accepted by ParseURL
	CA                string // PEM certificates; "" for the system's
	Interval, Timeout time.Duration
	Fails, Passes     int // results in a row that change the state
}

// shownURL returns the URL without any password.
func (c Check) shownURL() string {
	u, _ := url.Parse(c.URL) // a Check's URL is valid
	return u.Redacted()
}

// TLS returns a configuration with the check's trust.
func (c Check) TLS() *tls.Config {
	config := &tls.Config{}
	if c.CA != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(c.CA))
	}
	return config
}

// ParseURL parses the URL of a check, and returns the port to dial.
func ParseURL(text string) (*url.URL, uint16, error) {
	u, err := url.Parse(text)
	if err != nil {
		return nil, 0, errors.New("is not a URL")
	}
	defaultPort, known := map[string]string{"http": "80", "https": "443", "tcp": ""}[u.Scheme]
	switch {
	case !known:
		return nil, 0, errors.New("must begin with http://, https:// or tcp://")
	case u.Scheme != "tcp" && u.Hostname() == "":
		return nil, 0, errors.New("needs the host name that the edges serve")
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), defaultPort), 10, 16)
	if err != nil || port == 0 {
		return nil, 0, errors.New("needs a port from 1 to 65535, as in tcp://:443")
	}
	return u, uint16(port), nil
}

// result is the outcome of one probe.
type result struct {
	err      error
	replied  bool
	noRoute  bool
	duration time.Duration
}

// prober probes one address.
type prober struct {
	url     *url.URL
	address netip.AddrPort
	timeout time.Duration
	tls     *tls.Config
}

func newProber(check Check, addr netip.Addr) *prober {
	u, port, _ := ParseURL(check.URL) // a Check's URL is valid
	return &prober{url: u, address: netip.AddrPortFrom(addr, port), timeout: check.Timeout, tls: check.TLS()}
}

func (p *prober) probe(ctx context.Context) result {
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	start := time.Now()
	var r result
	if p.url.Scheme == "tcp" {
		var conn net.Conn
		conn, r.err = p.dial(ctx)
		if r.err == nil {
			conn.Close()
		}
	} else {
		r.replied, r.err = p.get(ctx)
	}
	r.duration = time.Since(start)
	if r.err != nil && !r.replied {
		if r.duration >= p.timeout || errors.Is(r.err, context.DeadlineExceeded) {
			r.err = fmt.Errorf("no reply within %v", p.timeout)
		}
		r.noRoute = p.address.Addr().Is6() && !routable(p.address)
	}
	return r
}

func (p *prober) dial(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", p.address.String())
}

// get uses a new connection each time, as a new client would, and follows no redirect.
func (p *prober) get(ctx context.Context) (replied bool, err error) {
	transport := &http.Transport{
		// The transport's own context outlives the request, and would leave a hung handshake open.
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			conn, err := p.dial(ctx)
			if err == nil {
				context.AfterFunc(ctx, func() { conn.Close() })
			}
			return conn, err
		},
		TLSClientConfig:        p.tls,
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url.String(), nil)
	if err != nil {
		return false, err
	}
	request.Header.Set("User-Agent", userAgent)
	if user := p.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return true, refusal{response.StatusCode, causeIn(response)}
	}
	return true, nil
}

// refusal is a reply that fails a probe.
type refusal struct {
	code  int
	cause string // in the edge's words, if it gave any
}

func (r refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("status %d: %s", r.code, r.cause), ": ")
}

// causeIn returns the first line of a reply in plain text.
func causeIn(response *http.Response) string {
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
		return ""
	}
	line, _ := bufio.NewReader(io.LimitReader(response.Body, maxCauseBytes)).ReadString('\n') // Any part of it will do.
	return strings.TrimSpace(strings.ToValidUTF8(line, ""))
}

// routable asks this machine's routing table: connecting a UDP socket sends nothing.
func routable(address netip.AddrPort) bool {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(address))
	if err == nil {
		conn.Close()
	}
	return err == nil
}
