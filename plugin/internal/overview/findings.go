package overview

import (
	"slices"

	"github.com/geoedge/geoedge/internal/diagnose"
	"github.com/geoedge/geoedge/internal/report"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// The kinds of finding that only a name server has.
const (
	kindReport     diagnose.Kind = "report"
	kindReload     diagnose.Kind = "reload"
	kindNameserver diagnose.Kind = "nameserver"
	kindNotify     diagnose.Kind = "notify"
	kindPolicy     diagnose.Kind = "policy"
)

// Findings returns what is wrong, faults first. It is never nil.
func (f Fleet) Findings() diagnose.Findings {
	var found diagnose.Findings
	reported := make([]diagnose.Edge, len(f.Edges))
	for i, e := range f.Edges {
		reported[i] = e.reported()
	}
	noneUp(&found, reported)
	for i, e := range f.Edges {
		e.probeFindings(&found, reported[i].Report)
		e.reportFindings(&found)
	}
	found = append(found, diagnose.Fleet(reported)...)
	if f.PolicyErr != nil {
		found.Fault(kindPolicy, "", "Correct the policy and reload; until then they get the standard answer",
			"The policy fails for some clients: %v", f.PolicyErr)
	}
	return found.FaultsFirst()
}

// noneUp leaves it to package diagnose if an edge is draining, since that is the one to bring back.
func noneUp(found *diagnose.Findings, edges []diagnose.Edge) {
	some := func(probe diagnose.Probe) bool {
		return slices.ContainsFunc(edges, func(e diagnose.Edge) bool { return e.Probe == probe })
	}
	if some(diagnose.Serving) || some(diagnose.Draining) {
		return
	}
	remedy := "If the other name servers see them up, suspect this one's network"
	if some(diagnose.Failing) {
		remedy = "Some edges reply, so put right the faults that they name, or end a drain"
	}
	found.Fault(diagnose.Health, "", remedy, "No edge is up, so DNS answers with the least bad")
}

// Faults counts the faults by kind, but for those of drained edges. The kinds that alerts watch are there even at 0.
func (f Fleet) Faults() map[diagnose.Kind]int {
	counts := map[diagnose.Kind]int{diagnose.Health: 0, diagnose.Peers: 0, diagnose.Secret: 0, diagnose.Options: 0}
	for _, finding := range f.Findings() {
		drained := slices.ContainsFunc(f.Edges, func(e Edge) bool { return e.ID == finding.Server && e.Drained() })
		if finding.Severity == diagnose.Fault && !drained {
			counts[finding.Kind]++
		}
	}
	return counts
}

// reported leaves out an old report, which no longer says how things are.
func (e Edge) reported() diagnose.Edge {
	edge := diagnose.Edge{ID: e.ID, Probe: e.probe()}
	for _, a := range e.Addresses {
		edge.Addresses = append(edge.Addresses, a.Addr)
	}
	if e.Report != nil {
		edge.Report, edge.Fetched = e.Report.Current(), e.Report.At
	}
	return edge
}

func (e Edge) probe() diagnose.Probe {
	switch {
	case e.State == Up, e.State == Degraded:
		return diagnose.Serving
	case !slices.ContainsFunc(e.Addresses, func(a Address) bool { return a.State > steer.Down }):
		return diagnose.Dead
	case e.Cause() == string(report.Draining):
		return diagnose.Draining
	default:
		return diagnose.Failing
	}
}

func (e Edge) probeFindings(found *diagnose.Findings, current *report.Report) {
	const lookThere = "Look at that server and its log: `journalctl -u geoedge-caddy`"
	failing := slices.IndexFunc(e.Addresses, func(a Address) bool { return a.State != steer.Up })
	switch {
	case e.State == Up, e.State == Drained:
	case failing < 0:
		found.Fault(diagnose.Health, e.ID, "Check its edge line and the resolver; this name server's log has the cause",
			"A host name of %s gives no address", e.ID)
	case e.State == Degraded:
		a := e.Addresses[failing]
		found.Fault(diagnose.Health, e.ID, "See that the server has that address, and that its firewall opens it",
			"%s is down at %s: %s", e.ID, a.Addr, a.Probe.LastError)
	case current != nil && current.State != report.OK && current.State != "": // Its report says why.
	case e.probe() == diagnose.Draining:
	default:
		// An address that cannot be probed has no cause of its own.
		probed := max(0, slices.IndexFunc(e.Addresses, func(a Address) bool { return !a.Probe.NoRoute }))
		found.Fault(diagnose.Health, e.ID, lookThere, "%s is down: %s", e.ID, e.Addresses[probed].Probe.LastError)
	}
}

func (e Edge) reportFindings(found *diagnose.Findings) {
	switch state := e.ReportState(); {
	case state == ReportUnproven:
		found.Advise(kindReport, e.ID, "If it is your own server, give it the same report_secret; behind NAT or a proxy, also write its address in its edge line",
			"%s is not known to be ours, so it is not sent the report secret, and its traffic and peers cannot be seen", e.ID)
	case state == ReportNone:
		found.Advise(kindReport, e.ID, "If it runs media_cache, see that "+report.Path+" reaches it",
			"%s has no report, so its traffic and peers cannot be seen", e.ID)
	case state == ReportRefused:
		found.Fault(diagnose.Secret, e.ID, "Give it a report_secret that matches this name server's reports file, and reload both",
			"%s refuses the report secret, so its traffic and peers cannot be seen", e.ID)
	case state == ReportFailed && (e.State == Up || e.State == Degraded): // A dead edge is one finding.
		found.Fault(kindReport, e.ID, "See that "+report.Path+" reaches media_cache there, and read its log",
			"%s's report cannot be used: %v", e.ID, e.Report.Err)
	}
}
