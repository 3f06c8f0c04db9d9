package check

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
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

// get asks one address for a path of a name. A secret goes only to a server with a
// certificate for that name, never through a proxy or after a redirect.
func get(addr netip.Addr, name, path, secret string) response {
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, netip.AddrPortFrom(addr, 443).String())
	}}
	ctx, cancel := context.WithTimeout(context.Background(), 2*timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+name+path, nil)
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

// siteCheck is the check of one site, on every edge.
type siteCheck struct {
	run
	fleetfile.Site

	unproved    []string // names that cannot have a certificate before a step is taken
	uncertified []string // those of them that some edge has none for
	months      []Month
}

// checkSites names the site in a finding, unless all sites have that finding.
func (r *run) checkSites(name string, zones []*zoneCheck, edges []server) []*siteCheck {
	sites := []fleetfile.Site{{Name: name}}
	if r.Fleet != nil {
		sites = r.Fleet.Sites
	}
	var unproved []string
	for _, z := range zones {
		unproved = append(unproved, z.unproved...)
	}
	checked := each(sites, func(site fleetfile.Site) *siteCheck {
		s := &siteCheck{run: r.fork(), Site: site, unproved: unproved}
		s.checkEdges(edges)
		s.checkAliases(edges)
		if len(s.Origins) > 0 && s.HealthObject == "" {
			s.Advise(diagnose.HealthObject, "", "Set health_object to the path of a file that is always there",
				"there is no health_object, so a mistyped origin would look healthy")
		}
		return s
	})
	for _, s := range checked {
		part := run{Findings: slices.Clone(s.Findings), unrouted: s.unrouted}
		for i, f := range part.Findings {
			named := strings.HasSuffix(f.Problem, s.Name)
			if !named && slices.ContainsFunc(checked, func(other *siteCheck) bool { return !slices.Contains(other.Findings, f) }) {
				part.Findings[i].Problem += " (site " + s.Name + ")"
			}
		}
		r.take(part)
	}
	return checked
}

// reach returns the responses of the addresses that have a certificate for a name.
func (s *siteCheck) reach(name string, addresses []endpoint) (reached []probe) {
	for _, p := range each(addresses, func(e endpoint) probe { return probe{e, get(e.addr, name, healthPath, "")} }) {
		if p.err == nil {
			reached = append(reached, p)
		} else if !s.skips(p.addr, p.err) {
			s.unreached(name, p)
		}
	}
	return reached
}

// checkAliases looks only at certificates: an alias has no health of its own.
func (s *siteCheck) checkAliases(edges []server) {
	for _, alias := range s.Aliases {
		for _, p := range s.reach(alias, endpoints(edges)) {
			s.CertificateEnd(p.name, p.TLS.PeerCertificates[0].NotAfter, p.at)
		}
	}
}

func (s *siteCheck) checkEdges(edges []server) {
	reached := s.reach(s.Name, endpoints(edges))
	reported := s.checkReports(edges, reached)
	for _, e := range edges {
		if known := reported[e.name]; known != nil {
			s.months = append(s.months, Month{e.name, diagnose.Project(known, time.Now())})
		}
	}
	judged := map[string]bool{}
	for _, p := range reached {
		// A report says more exactly what is wrong with an edge, but not with each of its addresses.
		known := reported[p.name]
		if p.StatusCode != http.StatusOK && (known == nil || known.State == report.OK) {
			s.unhealthy(p)
		}
		if judged[p.name] {
			continue
		}
		judged[p.name] = true
		if known == nil || known.CertificateEnd.IsZero() {
			s.CertificateEnd(p.name, p.TLS.PeerCertificates[0].NotAfter, p.at)
		}
		if date, err := http.ParseTime(p.Header.Get("Date")); err == nil && known == nil {
			s.ClockLead(p.name, date.Sub(p.at))
		}
	}
}

func (s *siteCheck) unreached(name string, p probe) {
	const log = "Its log says why: journalctl -u geoedge-caddy"
	alert, _ := errors.AsType[*net.OpError](p.err)
	wrong, _ := errors.AsType[*tls.CertificateVerificationError](p.err)
	switch lacks := alert != nil && alert.Op == "remote error"; {
	case wrong != nil:
		s.Fault(diagnose.Certificate, p.name, "See that this address is the edge's, and that acme_ca is not a staging service. "+log,
			"%v has a wrong certificate: %s", p.endpoint, strings.TrimPrefix(cause(wrong.Err), "x509: "))
	case lacks && slices.Contains(s.unproved, name):
		s.uncertified = append(s.uncertified, name)
	case lacks:
		s.Fault(diagnose.Certificate, p.name, "A new edge needs a minute. "+log, "%v has no certificate for %s", p.endpoint, name)
	default:
		s.Fault(kindEdge, p.name, "Start geoedge-caddy there, and open port 443", "%v is down: %s", p.endpoint, cause(p.err))
	}
}

func (s *siteCheck) unhealthy(p probe) {
	said, _, _ := strings.Cut(strings.TrimSpace(string(p.body)), "\n")
	site, _ := p.Location()
	switch {
	case s.Fleet == nil && site != nil && site.Path == healthPath && site.Hostname() != s.Name:
		s.Advise(kindUnchecked, "", "Check that name too", "%s is an alias of %.200s, so only its certificates were checked", s.Name, site.Hostname())
	case p.StatusCode != http.StatusServiceUnavailable:
		s.Fault(kindEdge, p.name, "See that this address is the edge's, and that /_media_cache/* reaches media_cache",
			"%v answers %d at %s", p.endpoint, p.StatusCode, healthPath)
	case said == string(report.Draining):
		s.State(p.name, report.Draining, said)
	default:
		s.Fault(diagnose.Health, p.name, "Read its log: journalctl -u geoedge-caddy", "%v is not healthy: %.200s", p.endpoint, said)
	}
}
