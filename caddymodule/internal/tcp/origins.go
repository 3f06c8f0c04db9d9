package tcp

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
)

const (
	fewToOrigin  = 2  // a video's start and its index
	manyToOrigin = 24 // a timeline
)

// Origins is a transport with a Pool for each of a site's origins.
type Origins struct {
	host  http.RoundTripper
	pools map[server]*Pool
}

type server struct{ scheme, host string }

// ForOrigins wraps host, which dials through settings. It opens nothing until Run, and
// nothing at all if settings forbid idle connections or limit their total.
func ForOrigins(host http.RoundTripper, settings *http.Transport, origins []string) *Origins {
	o := &Origins{host, map[server]*Pool{}}
	if settings.DisableKeepAlives || settings.MaxConnsPerHost > 0 || settings.IdleConnTimeout <= 0 {
		return o
	}
	limit := min(settings.MaxIdleConnsPerHost, cmp.Or(settings.MaxIdleConns, manyToOrigin), manyToOrigin)
	for _, origin := range origins {
		u, err := url.Parse(origin)
		if err != nil {
			continue // it gets no requests either
		}
		o.pools[server{u.Scheme, strings.ToLower(u.Host)}] = &Pool{
			Dial:     func(ctx context.Context) (*http.ClientConn, error) { return dial(ctx, settings, u) },
			Overflow: host, Few: min(fewToOrigin, limit), Many: limit, MaxIdle: settings.IdleConnTimeout,
		}
	}
	return o
}

var errProxied = errors.New("the origin may be behind a proxy")

func dial(ctx context.Context, t *http.Transport, u *url.URL) (*http.ClientConn, error) {
	// NewClientConn chooses a proxy without the port, and so would miss an exception that has one.
	if t.Proxy != nil {
		portless := &http.Request{URL: &url.URL{Scheme: u.Scheme, Host: u.Hostname()}}
		if proxy, err := t.Proxy(portless.WithContext(ctx)); proxy != nil || err != nil {
			return nil, errProxied
		}
	}
	return t.NewClientConn(ctx, u.Scheme, net.JoinHostPort(u.Hostname(), u.Port()))
}

// Run keeps the connections open until ctx ends.
func (o *Origins) Run(ctx context.Context) {
	var pools sync.WaitGroup
	for _, p := range o.pools {
		pools.Go(func() { p.Run(ctx) })
	}
	pools.Wait()
}

// RoundTrip implements http.RoundTripper.
func (o *Origins) RoundTrip(req *http.Request) (*http.Response, error) {
	if p := o.pools[server{req.URL.Scheme, req.URL.Host}]; p != nil {
		return p.RoundTrip(req)
	}
	return sendWithWindow(o.host, req)
}
