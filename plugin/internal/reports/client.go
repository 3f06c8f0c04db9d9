package reports

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/geoedge/geoedge/internal/report"
	"github.com/geoedge/geoedge/plugin/internal/health"
)

const (
	userAgent      = "geoedge-reports"
	maxHeaderBytes = 64 << 10
	maxRefusal     = 1 << 10 // bytes that are read of a reply that is no report
	// minTimeout allows for a report being far larger than a probe's reply.
	minTimeout = 5 * time.Second
)

// Why an edge that replies gives no report.
var (
	ErrNone     = errors.New("it has none")
	ErrRefused  = errors.New("it refuses the secret")
	ErrUnproven = errors.New("its host name leads to a server that does not take the pass for that address")
)

// client asks one address. It dials nothing else, through no proxy, and follows no redirect, so the
// secret reaches only the edge. Unlike a probe, it keeps its connection.
type client struct {
	url           url.URL
	query         url.Values
	last          *report.Report // whose earlier days the next may leave out, or nil
	authorization string
	refused       error
	timeout       time.Duration
	transport     *http.Transport
}

func newClient(source Source, addr netip.Addr) *client {
	u, port, _ := health.ParseURL(source.Check.URL) // a Check's URL is valid
	timeout := max(source.Check.Timeout, minTimeout)
	query := url.Values{}
	if source.Connections {
		query.Set("since", "")
	}
	authorization, refused := source.Secret, ErrRefused
	if source.ByHostName {
		authorization, refused = report.Pass(source.Secret, addr), ErrUnproven
	}
	return &client{
		url:           url.URL{Scheme: u.Scheme, Host: u.Host, Path: report.Path},
		query:         query,
		authorization: authorization,
		refused:       refused,
		timeout:       timeout,
		transport: &http.Transport{
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				return (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", netip.AddrPortFrom(addr, port).String())
			},
			TLSClientConfig:        source.Check.TLS(),
			TLSHandshakeTimeout:    timeout,
			MaxResponseHeaderBytes: maxHeaderBytes,
		},
	}
}

func (c *client) fetch(ctx context.Context) (Fetched, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	fetched, err := c.get(ctx)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("it did not arrive within %v", c.timeout)
	}
	return fetched, err
}

func (c *client) get(ctx context.Context) (Fetched, error) {
	var asked time.Time // after any handshake
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { asked = time.Now() }})
	c.url.RawQuery = c.query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.url.String(), nil)
	if err != nil {
		return Fetched{}, err
	}
	request.Header.Set("User-Agent", userAgent)
	request.Header.Set("Authorization", c.authorization)
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return Fetched{}, fmt.Errorf("%.200s", err.Error()) // It may quote a reply that is not HTTP.
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return Fetched{}, c.refusal(response)
	}
	fetched := Fetched{Asked: asked, At: time.Now()}
	fetched.Report, err = read(response.Body)
	if err != nil {
		return fetched, err
	}
	connections, cursor := takeConnections(fetched.Report)
	if c.query.Has("since") {
		fetched.Connections = connections
		c.query.Set("since", cursor)
	}
	c.keepDays(fetched.Report)
	return fetched, nil
}

// keepDays spares an edge the sending of 13 months every few seconds. It completes a report from
// the last one, and asks for a whole one after a restart or the turn of a day.
func (c *client) keepDays(r *report.Report) {
	wantWhole := len(r.Days) == 0
	if c.last != nil && !r.DaysFrom.IsZero() {
		wantWhole = r.ID != c.last.ID || len(r.Days) != 1
		r.Days = newest(slices.Concat(c.last.Days[:len(c.last.Days)-1], r.Days), maxDays)
	}
	r.DaysFrom = time.Time{}
	if wantWhole {
		c.last = nil
		c.query.Del("days_from")
		return
	}
	c.last = r
	c.query.Set("days_from", r.Days[len(r.Days)-1].Start.Format(time.DateOnly))
}

func (c *client) refusal(response *http.Response) error {
	_, _ = io.CopyN(io.Discard, response.Body, maxRefusal) // so that the connection is kept
	switch code := response.StatusCode; code {
	case http.StatusNotFound:
		return ErrNone
	case http.StatusForbidden, http.StatusUnauthorized:
		return c.refused
	default:
		return fmt.Errorf("status %d", code)
	}
}
