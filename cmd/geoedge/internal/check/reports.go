package check

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/secrets"
	"github.com/geoedge/geoedge/internal/diagnose"
	"github.com/geoedge/geoedge/internal/report"
)

// helloPath answers 200 to the purge secret, and does nothing.
const helloPath = "/_media_cache/v1/hello"

// insight is what the two secrets open on an edge.
type insight struct {
	name          string
	hello, report response
}

// checkReports returns the reports that it got, by edge.
func (s *siteCheck) checkReports(edges []server, reached []probe) map[string]*report.Report {
	if s.Secrets == nil {
		return nil
	}
	reached = slices.CompactFunc(slices.Clone(reached), func(a, b probe) bool { return a.name == b.name })
	reports, fleet := map[string]*report.Report{}, make([]diagnose.Edge, len(edges))
	for i, e := range edges {
		fleet[i] = diagnose.Edge{ID: e.name, Addresses: e.addrs}
		if !slices.ContainsFunc(reached, func(p probe) bool { return p.name == e.name }) {
			fleet[i].Probe = diagnose.Dead
		}
	}
	for _, in := range each(reached, func(p probe) insight {
		return insight{p.name, get(p.addr, s.Name, helloPath, s.Secrets.Purge[0]), get(p.addr, s.Name, report.Path, s.Secrets.Report)}
	}) {
		if in.hello.err == nil && in.hello.StatusCode == http.StatusForbidden {
			s.Fault(diagnose.Secret, in.name, redeploy, "%s refuses the purge secret in %s", in.name, s.Secrets.Path(secrets.PurgeFile))
		}
		edge := &fleet[slices.Index(names(edges), in.name)]
		edge.Report, edge.Fetched = s.readReport(in), in.report.at
		reports[in.name] = edge.Report
	}
	s.Findings = append(s.Findings, diagnose.Fleet(fleet)...)
	return reports
}

func (s *siteCheck) readReport(in insight) *report.Report {
	const log = "Read its log: journalctl -u geoedge-caddy"
	var parsed report.Report
	switch got := in.report; {
	case got.err != nil:
		s.Fault(kindReport, in.name, log, "%s's report did not arrive: %s", in.name, cause(got.err))
	case got.StatusCode == http.StatusForbidden && got.Header.Get("WWW-Authenticate") != "":
		s.Fault(diagnose.Secret, in.name, redeploy,
			"%s refuses the report secret in %s, so its peers and queues cannot be seen", in.name, s.Secrets.Path(secrets.ReportFile))
	case got.StatusCode != http.StatusOK || json.Unmarshal(got.body, &parsed) != nil || parsed.State == "":
		s.Fault(kindReport, in.name, "See that /_media_cache/* reaches media_cache there. "+log, "%s gives no report, but status %d with %.60q", in.name, got.StatusCode, got.body)
	default:
		return &parsed
	}
	return nil
}
