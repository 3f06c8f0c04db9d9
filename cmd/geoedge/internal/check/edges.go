package check

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/geoedge/geoedge/internal/diagnose"
	"github.com/geoedge/geoedge/internal/report"
)

const healthPath = "/_media_cache/health"

// response is an edge's answer to a GET.
type response struct {
	*http.Response
	body []byte
	at   time.Time
	err  error
}

// get asks one address for a path of the fleet's name. A secret goes only to a server with a
// certificate for that name, never through a proxy or after a redirect.
func (r *run) get(addr netip.Addr, path, secret string) response {
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, netip.AddrPortFrom(addr, 443).String())
	}}
	ctx, cancel := context.WithTimeout(context.Background(), 2*timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+r.Name+path, nil)
	if err != nil {
		return response{err: err}
	}
	if secret != "" {
		request.Header.Set("Authorization", "Bearer "+secret)
	}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return response{err: err}
	}
	defer reply.Body.Close()
	at := time.Now()
	body, err := io.ReadAll(io.LimitReader(reply.Body, report.MaxSize))
	return response{reply, body, at, err}
}

// probe is a response to the health path.
type probe struct {
	endpoint
	response
}

func (r *run) checkEdges(edges []server) {
	var reached []probe
	for _, p := range each(endpoints(edges), func(e endpoint) probe { return probe{e, r.get(e.addr, healthPath, "")} }) {
		if p.err == nil {
			reached = append(reached, p)
		} else if !r.skips(p.addr, p.err) {
			r.unreached(p)
		}
	}
	reported := r.checkReports(edges, reached)
	judged := map[string]bool{}
	for _, p := range reached {
		// A report says more exactly what is wrong with an edge, but not with each of its addresses.
		known := reported[p.name]
		if p.StatusCode != http.StatusOK && (known == nil || known.State == report.OK) {
			r.unhealthy(p)
		}
		if judged[p.name] {
			continue
		}
		judged[p.name] = true
		if known == nil || known.CertificateEnd.IsZero() {
			r.CertificateEnd(p.name, p.TLS.PeerCertificates[0].NotAfter, p.at)
		}
		if date, err := http.ParseTime(p.Header.Get("Date")); err == nil && known == nil {
			r.ClockLead(p.name, date.Sub(p.at))
		}
	}
}

func (r *run) unreached(p probe) {
	const log = "Its log says why: journalctl -u geoedge-caddy"
	alert, _ := errors.AsType[*net.OpError](p.err)
	if wrong, ok := errors.AsType[*tls.CertificateVerificationError](p.err); ok {
		r.Fault(diagnose.Certificate, p.name, "See that this address is the edge's, and that acme_ca is not a staging service. "+log,
			"%v has a wrong certificate: %s", p.endpoint, strings.TrimPrefix(cause(wrong.Err), "x509: "))
	} else if alert != nil && alert.Op == "remote error" {
		r.Fault(diagnose.Certificate, p.name, "A new edge needs a minute. "+log, "%v has no certificate for %s", p.endpoint, r.Name)
	} else {
		r.Fault(kindEdge, p.name, "Start geoedge-caddy there, and open port 443", "%v is down: %s", p.endpoint, cause(p.err))
	}
}

func (r *run) unhealthy(p probe) {
	said, _, _ := strings.Cut(strings.TrimSpace(string(p.body)), "\n")
	switch {
	case p.StatusCode != http.StatusServiceUnavailable:
		r.Fault(kindEdge, p.name, "See that this address is the edge's, and that /_media_cache/* reaches media_cache",
			"%v answers %d at %s", p.endpoint, p.StatusCode, healthPath)
	case said == string(report.Draining):
		r.State(p.name, report.Draining, said)
	default:
		r.Fault(diagnose.Health, p.name, "Read its log: journalctl -u geoedge-caddy", "%v is not healthy: %.200s", p.endpoint, said)
	}
}
