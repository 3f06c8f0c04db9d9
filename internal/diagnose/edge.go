package diagnose

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/geoedge/geoedge/internal/report"
)

const (
	// CertificateMargin is the least that a certificate should have left. Caddy renews with a third
	// of its life to go, which is 15 days of a 45-day one.
	CertificateMargin = 10 * 24 * time.Hour

	// clockMargin is far more than a slow reply explains, and far less than the 5 minutes of TSIG.
	clockMargin = 30 * time.Second

	// manyMisses is more than an operator makes by trying the bare name and a few wrong paths.
	manyMisses = 20
)

// Probe is how an edge answered at its health path.
type Probe int

// The outcomes of a probe. The caller names the fault of one that is Failing or Dead.
const (
	Serving  Probe = iota // or not probed
	Draining              // by its own command
	Failing               // it replies, but is not to get viewers
	Dead                  // no address replies
)

// Edge is what is known of one edge.
type Edge struct {
	ID        string
	Addresses []netip.Addr
	Probe     Probe
	// Report is nil if the edge gave none. Only the caller knows why, so that is no finding here.
	Report *report.Report
	// Fetched is when the report arrived, by the caller's clock.
	Fetched time.Time
}

func (e Edge) says(state report.State) bool { return e.Report != nil && e.Report.State == state }

func (e Edge) serving() bool {
	return e.Probe == Serving && (e.Report == nil || e.says(report.OK) || e.says(""))
}

// Fleet returns what the probes and reports of one name's edges show, faults first. It is never nil.
func Fleet(edges []Edge) Findings {
	var found Findings
	found.draining(edges)
	for _, e := range edges {
		if e.Report == nil {
			continue
		}
		if !e.says(report.Draining) {
			found.State(e.ID, e.Report.State, e.Report.Cause)
		}
		found.traffic(e)
		found.tcp(e)
		if !e.Report.CertificateEnd.IsZero() {
			found.CertificateEnd(e.ID, e.Report.CertificateEnd, e.Fetched)
		}
		if !e.Report.Time.IsZero() {
			found.ClockLead(e.ID, e.Report.Time.Sub(e.Fetched))
		}
	}
	found.emptyOrigin(edges)
	found.peers(edges)
	found.options(edges)
	return found.FaultsFirst()
}

// draining knows that DNS answers with draining edges when it has no others.
func (f *Findings) draining(edges []Edge) {
	var ids []string
	for _, e := range edges {
		if e.Probe == Draining || e.says(report.Draining) {
			ids = append(ids, e.ID)
		}
	}
	const undrain = "Undrain one: run `geoedge-caddy media-cache undrain` there"
	switch {
	case len(ids) == 0 || slices.ContainsFunc(edges, Edge.serving):
		for _, id := range ids {
			f.State(id, report.Draining, "")
		}
	case len(ids) == 1:
		f.Fault(Health, "", undrain, "No edge is up, so %s still gets viewers although it is draining", ids[0])
	default:
		f.Fault(Health, "", undrain, "No edge is up, so %s still get viewers although they are draining", List(ids))
	}
}

// emptyOrigin spares an edge that only scanners have found, if another gets objects with the same options.
func (f *Findings) emptyOrigin(edges []Edge) {
	var ids []string
	var misses int64
	for _, e := range edges {
		if e.Report == nil || e.Report.OnlyNotFound < manyMisses {
			continue
		}
		if !slices.ContainsFunc(edges, func(other Edge) bool { return other.servesWith(e.Report.Options) }) {
			ids, misses = append(ids, e.ID), misses+e.Report.OnlyNotFound
		}
	}
	if len(ids) > 0 {
		f.Fault(Origin, "", "See that the origin's URL has the right bucket and prefix, and that its files are public",
			"The origin has never given %s a file: %d requests got 404", List(ids), misses)
	}
}

func (e Edge) servesWith(options string) bool {
	return e.Report != nil && e.Report.Options == options && e.Report.HasServed
}

// State adds what an edge's own verdict on its health means.
func (f *Findings) State(id string, state report.State, cause string) {
	cause = excerpt(cmp.Or(cause, string(state)))
	switch state {
	case report.OK, "":
	case report.Draining:
		f.Advise(Health, id, "When its maintenance is over, run `geoedge-caddy media-cache undrain` there",
			"%s is draining, so it gets no viewers", id)
	case report.OriginFailing:
		f.Fault(Health, id, "Try the origin's URL with curl on that server; the edge's log has the cause",
			"%s cannot use the origin: %s", id, cause)
	case report.NoHealthObject:
		f.Fault(HealthObject, id, "See that the origin's URL names the bucket, and that this object is in it and public",
			"%s cannot get health_object: %s", id, cause)
	case report.NoFiles:
		f.Fault(Health, id, "Run `geoedge publish`, and see that the folder has the site's health_object if it names one",
			"%s lacks this site's files: %s", id, cause)
	case report.DiskFailing:
		f.Fault(Health, id, "Look at that server's disk and its kernel log", "%s's disk is failing: %s", id, cause)
	case report.OverTrafficLimit:
		f.Fault(Traffic, id, "Raise its traffic_limit, or wait for its next month",
			"%s is over its traffic limit, so its viewers go to other edges", id)
	default:
		f.Fault(Health, id, "Read its log: `journalctl -u geoedge-caddy`", "%s is not healthy: %s", id, cause)
	}
}

func (f *Findings) tcp(e Edge) {
	name := e.Report.TCP.Congestion
	if name == "" || strings.HasPrefix(name, "bbr") {
		return
	}
	harm := "a few lost packets slow"
	if e.Report.TCP.SlowStartAfterIdle {
		harm = "pauses and a few lost packets slow"
	}
	f.Advise(TCP, e.ID, "Run `sysctl -p /etc/sysctl.d/60-geoedge.conf` there; render writes that file, and docs/by-hand.md has the steps",
		"%s sends with %s, not BBR: %s its downloads", e.ID, excerpt(name), harm)
}

// CertificateEnd adds a fault if a certificate should have been renewed by now.
func (f *Findings) CertificateEnd(id string, end, now time.Time) {
	if end.Sub(now) >= CertificateMargin {
		return
	}
	ends := "ends"
	if end.Before(now) {
		ends = "ended"
	}
	f.Fault(Certificate, id, "Its log says why it was not renewed: `journalctl -u geoedge-caddy`",
		"%s's certificate %s on %s", id, ends, end.UTC().Format("2 January 2006 at 15:04 UTC"))
}

// ClockLead adds a fault if a server's clock is far from the caller's.
func (f *Findings) ClockLead(id string, lead time.Duration) {
	if lead.Abs() <= clockMargin {
		return
	}
	side := "ahead of"
	if lead < 0 {
		side = "behind"
	}
	f.Fault(Clock, id, "Run `timedatectl set-ntp true` where the time is wrong; at 5 minutes, certificates cannot be renewed",
		"%s's clock is %v %s this machine's", id, lead.Abs().Round(time.Second), side)
}

// options blames the edges outside the largest group that agrees.
func (f *Findings) options(edges []Edge) {
	groups, usual := map[string][]string{}, ""
	for _, e := range edges {
		if e.Report == nil || e.Report.Options == "" {
			continue
		}
		digest := e.Report.Options
		groups[digest] = append(groups[digest], e.ID)
		if len(groups[digest]) > len(groups[usual]) {
			usual = digest
		}
	}
	for _, e := range edges {
		if e.Report != nil && e.Report.Options != "" && e.Report.Options != usual {
			f.Fault(Options, e.ID, "Give every edge the same origin and media_cache options, and reload them",
				"%s's options differ from those of %s", e.ID, List(groups[usual]))
		}
	}
}
