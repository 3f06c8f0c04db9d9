// Package status serves the read-only page and its JSON. Every answer that it
// shows comes from package steer, asked about the same rules and health as DNS is.
package status

import (
	"time"

	"github.com/geoedge/geoedge/internal/diagnose"
	edgereport "github.com/geoedge/geoedge/internal/report"
	"github.com/geoedge/geoedge/plugin/internal/authority"
	"github.com/geoedge/geoedge/plugin/internal/monitor"
	"github.com/geoedge/geoedge/plugin/internal/overview"
	"github.com/geoedge/geoedge/plugin/internal/planner"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// Block is one geoedge block of a Corefile.
type Block struct {
	Names []string // in lower case, without the final dot
	// Exists reports whether geoedge has a name, in the same form, in the server block. No wildcard covers it then.
	Exists     func(name string) bool
	ConfigHash string
	// Hosts are further names under which the page may be asked for, in the same form.
	Hosts    []string
	Snapshot func() *monitor.Snapshot // what DNS answers from at this moment
	Counts   []*authority.Counts
	Process  func() overview.Process // the same for all blocks
}

// report is the reply to /api/v1/status. Its fields are a promise; docs/api.md lists them.
type report struct {
	Time         time.Time          `json:"time"`
	Started      time.Time          `json:"started"`
	ReloadFailed bool               `json:"reload_failed"`
	Findings     []overview.Finding `json:"findings"`
	Blocks       []blockReport      `json:"blocks"`
	Credits      []credit           `json:"credits"`
}

type blockReport struct {
	Names      []string          `json:"names"`
	Types      []string          `json:"types"`
	ConfigHash string            `json:"config_hash"`
	Databases  []databaseReport  `json:"databases"`
	Edges      []edgeReport      `json:"edges"`
	Findings   diagnose.Findings `json:"findings"`
	Usage      *overview.Usage   `json:"usage,omitzero"`
}

type databaseReport struct {
	Name  string    `json:"name"`
	Built time.Time `json:"built"`
}

type edgeReport struct {
	planner.Location
	State     overview.State    `json:"state"`
	Cause     string            `json:"cause,omitzero"`
	Addresses []addressReport   `json:"addresses"`
	Answers   map[string]uint64 `json:"answers"`
	Report    *ownReport        `json:"report,omitzero"`
}

// ownReport is what an edge says of itself.
type ownReport struct {
	State overview.ReportState `json:"state"`
	Error string               `json:"error,omitzero"`
	// The rest is from the last report that arrived, if any has.
	Fetched        time.Time          `json:"fetched,omitzero"`
	Version        string             `json:"version,omitzero"`
	CertificateEnd time.Time          `json:"certificate_end,omitzero"`
	Disk           edgereport.Disk    `json:"disk,omitzero"`
	Traffic        edgereport.Traffic `json:"traffic,omitzero"`
	ProjectedBytes int64              `json:"projected_bytes,omitzero"`
	HotSince       time.Time          `json:"hot_since,omitzero"`
	Month          *edgereport.Counts `json:"month,omitzero"`
}

type addressReport struct {
	Address string `json:"address"`
	State   string `json:"state"`
	// The rest is left out for an address that is not probed.
	Since     time.Time `json:"since,omitzero"`
	ProbeMs   float64   `json:"probe_ms,omitzero"`
	LastError string    `json:"last_error,omitzero"`
}

var addressStates = map[steer.State]string{steer.Up: "up", steer.Replying: "replying", steer.Down: "down"}

type credit struct {
	Text string `json:"text"`
	URL  string `json:"url"`
}

var started = time.Now()

var credits = []credit{
	{"IP Geolocation by DB-IP (CC BY 4.0)", "https://db-ip.com"},
	{"Cities by GeoNames (CC BY 4.0)", "https://www.geonames.org"},
	{"Outlines by Natural Earth", "https://www.naturalearthdata.com"},
}

func reportOn(blocks []Block) report {
	process := blocks[0].Process()
	r := report{Time: time.Now().UTC(), Started: started.UTC(), ReloadFailed: process.ReloadFailed, Credits: credits}
	var sites []overview.Site
	for _, b := range blocks {
		snapshot := b.Snapshot()
		fleet := overview.Of(snapshot)
		r.Blocks = append(r.Blocks, b.report(snapshot.Table, fleet, r.Time))
		sites = append(sites, overview.Site{Name: b.Names[0], Fleet: fleet})
	}
	r.Findings = overview.Merge(overview.Gather(sites, process))
	return r
}

func (b Block) report(table *steer.Table, fleet overview.Fleet, now time.Time) blockReport {
	r := blockReport{Names: b.Names, ConfigHash: b.ConfigHash, Types: []string{}, Findings: fleet.Findings(), Usage: fleet.Usage(now)}
	for _, qtype := range qtypes {
		if table.Best(qtype) >= steer.Down && (qtype != steer.HTTPS || table.Rules.HTTPS) {
			r.Types = append(r.Types, qtype.String())
		}
	}
	for _, file := range table.Database.Files {
		r.Databases = append(r.Databases, databaseReport{file.Name, file.Built})
	}
	for i, e := range fleet.Edges {
		edge := reportOnEdge(e, planner.LocationOf(table.Rules.Edges[i]), now)
		for _, counts := range b.Counts {
			for reason := range steer.Reasons {
				edge.Answers[reason.String()] += counts.ByEdge[i][reason].Load()
			}
		}
		r.Edges = append(r.Edges, edge)
	}
	return r
}

func reportOnEdge(e overview.Edge, location planner.Location, now time.Time) edgeReport {
	r := edgeReport{Location: location, State: e.State, Cause: e.Cause(), Addresses: []addressReport{}, Answers: map[string]uint64{}}
	for _, a := range e.Addresses {
		ms := float64(a.Probe.ProbeTime) / float64(time.Millisecond)
		r.Addresses = append(r.Addresses, addressReport{a.Addr.String(), addressStates[a.State], a.Probe.Since.UTC(), ms, a.Probe.LastError})
	}
	if e.Report == nil {
		return r
	}
	r.Report = &ownReport{State: e.ReportState()}
	if err := e.Report.Err; err != nil {
		r.Report.Error = err.Error()
	}
	if last := e.Report.Report; last != nil {
		r.Report.Fetched, r.Report.Month = e.Report.At.UTC(), new(e.Month(now))
		r.Report.HotSince, r.Report.ProjectedBytes = last.HotSince, diagnose.Project(last, e.Report.At).ProjectedBytes
		r.Report.Version, r.Report.CertificateEnd, r.Report.Disk, r.Report.Traffic = last.Version, last.CertificateEnd, last.Disk, last.Traffic
	}
	return r
}
