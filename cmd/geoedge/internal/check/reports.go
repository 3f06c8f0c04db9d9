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
func (r *run) checkReports(edges []server, reached []probe) map[string]*report.Report {
	if r.Secrets == nil {
		return nil
	}
	reached = slices.CompactFunc(slices.Clone(reached), func(a, b probe) bool { return a.name == b.name })
	reports, fleet := map[string]*report.Report{}, make([]diagnose.Edge, len(edges))
	for i, e := range edges {
		fleet[i] = diagnose.Edge{ID: e.name, Addresses: e.addrs}
	}
	for _, in := range each(reached, func(p probe) insight {
		return insight{p.name, r.get(p.addr, helloPath, r.Secrets.Purge[0]), r.get(p.addr, report.Path, r.Secrets.Report)}
	}) {
		if in.hello.err == nil && in.hello.StatusCode == http.StatusForbidden {
			r.Fault(diagnose.Secret, in.name, restart, "%s refuses the purge secret in %s", in.name, r.Secrets.Path(secrets.PurgeFile))
		}
		edge := &fleet[slices.Index(names(edges), in.name)]
		edge.Report, edge.Fetched = r.readReport(in), in.report.at
		reports[in.name] = edge.Report
	}
	r.Findings = append(r.Findings, diagnose.Fleet(fleet)...)
	return reports
}

const restart = "Run `geoedge render`, copy that server's files and restart geoedge-caddy"

func (r *run) readReport(in insight) *report.Report {
	const log = "Read its log: journalctl -u geoedge-caddy"
	var parsed report.Report
	switch got := in.report; {
	case got.err != nil:
		r.Fault(kindReport, in.name, log, "%s's report did not arrive: %s", in.name, cause(got.err))
	case got.StatusCode == http.StatusForbidden && got.Header.Get("WWW-Authenticate") != "":
		r.Fault(diagnose.Secret, in.name, restart,
			"%s refuses the report secret in %s, so its peers and queues cannot be seen", in.name, r.Secrets.Path(secrets.ReportFile))
	case got.StatusCode != http.StatusOK || json.Unmarshal(got.body, &parsed) != nil || parsed.State == "":
		r.Fault(kindReport, in.name, "See that /_media_cache/* reaches media_cache there. "+log, "%s gives no report, but status %d with %.60q", in.name, got.StatusCode, got.body)
	default:
		return &parsed
	}
	return nil
}
