package deploy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/check"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
)

const (
	probeTimeout = 10 * time.Second
	healthTime   = 90 * time.Second // for a service to come back, with a new certificate if need be
	originTime   = 20 * time.Second // for an edge's own probes to give up on an origin
)

// level is how far an edge gets in serving a site.
type level int

const (
	silent level = iota
	listening
	certified
	healthy
)

var errUnhealthy = errors.New("the edge is unhealthy")

type standing struct {
	level   level
	trusted bool   // browsers take its certificate
	why     string // it gets no further
}

type internet struct{ fleet *fleetfile.Fleet }

// edge takes any certificate, since it sends no secret, and one from a staging CA is no reason to go back.
func (internet) edge(addr netip.Addr, site string) standing {
	client := http.Client{Timeout: probeTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	client.Transport = &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, netip.AddrPortFrom(addr, 443).String())
		},
	}
	response, err := client.Get("https://" + site + "/_media_cache/health")
	if refusal, ok := errors.AsType[*net.OpError](err); ok && refusal.Op == "remote error" {
		return standing{level: listening, why: "has no certificate for " + site}
	} else if err != nil {
		return standing{why: fmt.Sprintf("does not answer at %s; is TCP port 443 open? (%v)", addr, errors.Unwrap(err))}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 200))
	said := strings.TrimSpace(string(body))
	s := standing{certified, trusted(response.TLS.PeerCertificates, site), fmt.Sprintf("for %s: %d %q", site, response.StatusCode, said)}
	if response.StatusCode == http.StatusOK || said == "draining" || strings.HasPrefix(said, "over ") { // The last two are the operator's will.
		s.level = healthy
	}
	return s
}

func trusted(chain []*x509.Certificate, site string) bool {
	options := x509.VerifyOptions{DNSName: site, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(options)
	return err == nil
}

func (internet) nameserver(addr netip.Addr, zone string) error {
	for _, protocol := range []string{"udp", "tcp"} {
		client := dns.Client{Net: protocol, Timeout: probeTimeout / 2}
		reply, _, err := client.Exchange(new(dns.Msg).SetQuestion(dns.Fqdn(zone), dns.TypeSOA), netip.AddrPortFrom(addr, 53).String())
		if err != nil {
			return fmt.Errorf("does not answer at %s; is port 53 open for UDP and TCP? (%w)", addr, err)
		} else if !reply.Authoritative || reply.Rcode != dns.RcodeSuccess {
			return fmt.Errorf("does not serve %s: it says %s", zone, dns.RcodeToString[reply.Rcode])
		}
	}
	return nil
}

func (i internet) challenged(host string) bool { return check.Challenged(i.fleet, host) }

func (internet) delegated(zones []fleetfile.Zone) ([]netip.Addr, time.Duration, error) {
	return check.Delegated(&fleetfile.Fleet{Zones: zones})
}

// ask returns an edge's standing for each of the names.
func (r *run) ask(m *machine, names []string) map[string]standing {
	standings := map[string]standing{}
	var mu sync.Mutex
	var group sync.WaitGroup
	for _, name := range names {
		group.Go(func() {
			s := r.outside.edge(m.address(), name)
			mu.Lock()
			defer mu.Unlock()
			standings[name] = s
		})
	}
	group.Wait()
	return standings
}

func (r *run) siteNames() (names []string) {
	for _, site := range r.fleet.Sites {
		names = append(names, site.Name)
	}
	return names
}

// standings returns what an edge must reach after its change: what it has now, or if it is new, what another has.
// So a fleet that has no certificate yet, or whose origin is down, can still be changed.
func (r *run) standings(c *change) map[string]standing {
	best := map[string]standing{}
	if c.service != caddy || c.action == stop {
		return best
	}
	for _, m := range r.where(func(m *machine) bool { return m.runs(caddy) && (m == c.machine || c.action == start) }) {
		for site, s := range r.ask(m, r.siteNames()) {
			if s.level > best[site].level {
				best[site] = s
			}
		}
	}
	return best
}

func (r *run) awaitHealth(c *change, before map[string]standing) (fault error) {
	look := func() bool {
		fault = r.fault(c, before)
		return fault == nil
	}
	// A new origin looks healthy at first, so one edge tries it for a while before the others get it.
	if !r.watched && c.action != start && c.altersLines(originLine) {
		r.watched = true
		r.say("    It tries the origins for %v, before the other edges get them.", originTime)
		if within(originTime, time.Second, func() bool { return !look() && errors.Is(fault, errUnhealthy) }) {
			return fault
		}
	}
	within(healthTime, time.Second, look)
	return fault
}

func (r *run) fault(c *change, before map[string]standing) error {
	if c.service == coredns {
		for _, zone := range r.fleet.SignedZones() {
			if key := keysFolder + zone + ".key"; !c.machine.live.has(key) && !c.alters(key) {
				continue // A later change brings it.
			}
			if err := r.outside.nameserver(c.machine.address(), zone); err != nil {
				return fmt.Errorf("the name server %w", err)
			}
		}
		return nil
	}
	now := r.ask(c.machine, r.siteNames())
	for _, site := range r.siteNames() {
		switch s := now[site]; {
		case s.level >= max(before[site].level, listening):
		case s.level == certified:
			return fmt.Errorf("%w %s", errUnhealthy, s.why)
		default:
			return errors.New("the edge " + s.why)
		}
	}
	return nil
}

// spareNameserver refuses to take a name server down while another is. A reload loses no query.
func (r *run) spareNameserver(c *change) error {
	if c.action != restart {
		return nil
	}
	for _, m := range r.where(func(m *machine) bool { return m != c.machine && coredns.on(m.Server) }) {
		var err error
		if !m.chosen && r.record.knows(placeOf(m.Server, coredns)) || m.runs(coredns) {
			within(probeTimeout, time.Second, func() bool {
				err = r.outside.nameserver(m.address(), r.servedZone(m))
				return err == nil
			})
		}
		if err != nil {
			return fmt.Errorf("its name server must restart, but would be the second that is down: %s %w. Bring that back, or take it out of %s", m.ID, err, r.File)
		}
	}
	return nil
}

// servedZone returns a zone of the fleet that a name server has already.
func (r *run) servedZone(m *machine) string {
	zones := r.fleet.SignedZones()
	for _, zone := range zones {
		if m.live != nil && m.live.has(keysFolder+zone+".key") {
			return zone
		}
	}
	return zones[0]
}
