package overview

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"

	"github.com/geoedge/geoedge/internal/diagnose"
)

// Site is one geoedge block.
type Site struct {
	Name string
	Fleet
}

// Process is what a name server knows apart from its sites.
type Process struct {
	ReloadFailed bool
	Silent       []Nameserver // others, which do not answer
	HookErr      error        // why the last message was not posted
}

// Nameserver is one of a zone's name servers.
type Nameserver struct {
	Name  string
	Addrs []netip.Addr
	Err   error // why it does not answer
}

// Finding is a finding of the whole name server.
type Finding struct {
	diagnose.Finding
	Names []string `json:"names,omitempty"` // of the sites that have it; none if it is about name servers
	// Drained says that its server has been taken out on purpose.
	Drained bool `json:"-"`
}

// Gather returns the findings of a process and of each of its sites.
func Gather(sites []Site, process Process) []Finding {
	var own diagnose.Findings
	if process.ReloadFailed {
		own.Fault(kindReload, "", "Its log names the line: `journalctl -u geoedge-coredns`",
			"The last reload failed, so this name server runs its earlier Corefile")
	}
	if process.HookErr != nil {
		own.Fault(kindNotify, "", "Check the URL in the notify file, and reload", "The last message could not be posted: %v", process.HookErr)
	}
	for _, ns := range process.Silent {
		// A dead machine that is an edge too is one fault, the edge's.
		if !slices.ContainsFunc(sites, func(s Site) bool { return slices.ContainsFunc(s.Edges, ns.diedWith) }) {
			own.Fault(kindNameserver, ns.Name, "See that it is running and open to DNS over TCP, and read its log: `journalctl -u geoedge-coredns`",
				"The name server %s does not answer: %v", ns.Name, ns.Err)
		}
	}
	var all []Finding
	for _, finding := range own {
		all = append(all, Finding{Finding: finding})
	}
	for _, site := range sites {
		for _, finding := range site.Findings() {
			all = append(all, site.place(finding, process.Silent))
		}
	}
	return all
}

func (ns Nameserver) diedWith(e Edge) bool {
	return e.State == Down && e.probe() == diagnose.Dead &&
		slices.ContainsFunc(e.Addresses, func(a Address) bool { return slices.Contains(ns.Addrs, a.Addr) })
}

func (s Site) place(finding diagnose.Finding, silent []Nameserver) Finding {
	placed := Finding{Finding: finding, Names: []string{s.Name}}
	i := slices.IndexFunc(s.Edges, func(e Edge) bool { return e.ID == finding.Server })
	if i < 0 {
		return placed
	}
	edge := s.Edges[i]
	placed.Drained = edge.Drained()
	if j := slices.IndexFunc(silent, func(ns Nameserver) bool { return ns.diedWith(edge) }); j >= 0 && finding.Kind == diagnose.Health {
		placed.Problem += fmt.Sprintf(". Its name server, %s, does not answer either", silent[j].Name)
	}
	return placed
}

// numbers are ports, seconds and the like, by which two sites' accounts of one trouble may differ.
var numbers = regexp.MustCompile(`\b\d+`)

// Merge makes one finding of those that several sites have, and puts faults first. It is never nil.
func Merge(findings []Finding) []Finding {
	merged, places := []Finding{}, map[diagnose.Finding]int{}
	for _, f := range findings {
		key := f.Finding
		key.Problem = numbers.ReplaceAllString(key.Problem, "")
		i, known := places[key]
		if !known {
			places[key], merged = len(merged), append(merged, f)
		} else if len(f.Names) > 0 && !slices.Contains(merged[i].Names, f.Names[0]) {
			merged[i].Names = slices.Concat(merged[i].Names, f.Names)
		}
	}
	// "fault" sorts after "advice".
	slices.SortStableFunc(merged, func(a, b Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	return merged
}
