package machines

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

// subnets lie near Frankfurt, Ashburn and Singapore.
var subnets = []string{"129.187.0.0/24", "128.135.0.0/24", "137.132.0.0/24"}

// audience is viewers who follow DNS through the validating resolver, open a new connection
// for each request, and never try a second address.
type audience struct {
	*world
	urls    []string
	stop    context.CancelFunc
	viewers sync.WaitGroup

	mu       sync.Mutex
	requests int
	slowest  time.Duration
	failures []string
}

// watch starts viewers, who may fail in none of their requests until the test ends.
func (w *world) watch(t *testing.T, urls ...string) {
	ctx, stop := context.WithCancel(context.Background())
	a := &audience{world: w, urls: urls, stop: stop}
	for _, subnet := range subnets {
		a.viewers.Go(func() { a.view(ctx, subnet) })
	}
	t.Cleanup(func() {
		a.stop()
		a.viewers.Wait()
		t.Logf("viewers: %d of %d requests failed, and the slowest took %.1f s", len(a.failures), a.requests, a.slowest.Seconds())
		if len(a.failures) > 0 || a.requests == 0 {
			t.Errorf("the viewers met: %q", a.failures[:min(len(a.failures), 10)])
		}
	})
}

func (a *audience) view(ctx context.Context, subnet string) {
	pace := time.NewTicker(time.Second) // Any more would leave an emulated processor no time for the change.
	defer pace.Stop()
	for turn := 0; ctx.Err() == nil; turn++ {
		began := time.Now()
		err := a.visit(subnet, a.urls[turn%len(a.urls)], turn%4 < 2)
		a.mu.Lock()
		a.requests, a.slowest = a.requests+1, max(a.slowest, time.Since(began))
		if err != nil {
			a.failures = append(a.failures, fmt.Sprint(began.Format(time.TimeOnly), " ", err))
		}
		a.mu.Unlock()
		<-pace.C
	}
}

func (a *audience) visit(subnet, url string, http2 bool) error {
	client := a.client(func(host string) (string, error) { return resolve(host, subnet) }, http2)
	response, err := rig.Fetch(client, http.MethodGet, "https://"+url)
	if err == nil && response.Status != http.StatusOK {
		return fmt.Errorf("%s: status %d", url, response.Status)
	}
	return err
}

func (w *world) client(find func(host string) (string, error), http2 bool) *http.Client {
	return &http.Client{Timeout: 2 * time.Minute, Transport: &http.Transport{
		DisableKeepAlives: true, ForceAttemptHTTP2: http2, TLSClientConfig: &tls.Config{RootCAs: w.roots},
		DialContext: func(ctx context.Context, network, target string) (net.Conn, error) {
			host, port, _ := net.SplitHostPort(target)
			address, err := find(host)
			if err != nil {
				return nil, err
			}
			return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(address, port))
		},
	}}
}

// resolve asks again only if the resolver is silent, as a stub resolver does.
func resolve(host, subnet string) (address string, err error) {
	query := rig.Question(host, dns.TypeA, subnet)
	query.RecursionDesired, query.AuthenticatedData = true, true
	var reply *dns.Msg
	for range 12 {
		if reply, _, err = (&dns.Client{Timeout: 5 * time.Second}).Exchange(query, resolverIP+":53"); err == nil {
			break
		}
	}
	if err != nil {
		return "", err
	}
	if !reply.AuthenticatedData || len(rig.Addresses(reply)) == 0 {
		return "", fmt.Errorf("the resolver has no signed address for %s: %s", host, dns.RcodeToString[reply.Rcode])
	}
	return rig.Addresses(reply)[0], nil
}

// direct is a client of this server alone.
func (s *server) direct() *http.Client {
	return s.world.client(func(string) (string, error) { return s.address, nil }, true)
}

func (s *server) get(t *testing.T, url string) rig.Response {
	t.Helper()
	return rig.Get(t, s.direct(), "https://"+url)
}
