package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/geoedge/geoedge/internal/diagnose"
)

// Result is the command's JSON. Releases only add fields.
type Result struct {
	Name        string            `json:"name"`
	OK          bool              `json:"ok"`
	Sites       []string          `json:"sites"`
	Nameservers []string          `json:"nameservers"`
	Edges       []string          `json:"edges"`
	Findings    diagnose.Findings `json:"findings"`
	Steps       []Step            `json:"steps"`
	Months      []Month           `json:"months,omitempty"`
}

// Month is the traffic of one edge.
type Month struct {
	Server string `json:"server"`
	diagnose.Month
}

// Step is what a person must do next for a zone, at a DNS host or a registrar. It is also among the faults.
type Step struct {
	Zone    string   `json:"zone"`
	Todo    string   `json:"todo"`
	Records []string `json:"records,omitempty"` // to be added, as lines of a zone file

	kind    diagnose.Kind
	problem string
}

func (s Step) finding() diagnose.Finding {
	return diagnose.Finding{Severity: diagnose.Fault, Kind: s.kind, Problem: s.problem, Remedy: s.Todo}
}

// Broken reports whether there is a fault other than a step that is still to be taken.
func (r Result) Broken() bool { return r.Findings.Faults() > len(r.Steps) }

// String gives the traffic and the findings, then the steps, and then the verdict.
func (r Result) String() string {
	var text strings.Builder
	for _, m := range r.Months {
		if m.SentBytes > 0 {
			fmt.Fprintf(&text, "%s this month: %v.\n", m.Server, m.Month)
		}
	}
	for _, f := range r.Findings {
		if !slices.ContainsFunc(r.Steps, func(s Step) bool { return s.finding() == f }) {
			fmt.Fprintf(&text, "%s: %s. %s.\n", f.Severity, printable(f.Problem), printable(f.Remedy))
		}
	}
	for _, s := range r.Steps {
		fmt.Fprintf(&text, "unfinished: %s.\n\nNext step for %s: %s.\n\n", printable(s.problem), s.Zone, printable(s.Todo))
		for _, record := range s.Records {
			fmt.Fprintf(&text, "    %s\n", printable(record))
		}
		if len(s.Records) > 0 {
			text.WriteString("\n")
		}
	}
	fmt.Fprintf(&text, "%s: %s. Name servers: %s. Edges: %s.\n", listed(r.Sites), r.verdict(), listed(r.Nameservers), listed(r.Edges))
	return text.String()
}

// verdict counts steps apart from faults, since a first deployment that went well ends with one.
func (r Result) verdict() string {
	var parts []string
	if r.Broken() {
		parts = append(parts, counted(r.Findings.Faults()-len(r.Steps), "fault"))
	}
	if len(r.Steps) > 0 {
		parts = append(parts, counted(len(r.Steps), "step")+" to take")
	}
	return cmp.Or(strings.Join(parts, " and "), "no faults")
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func listed(names []string) string {
	if len(names) == 0 {
		return "none found"
	}
	return printable(diagnose.List(names))
}

// printable keeps what a server sent on one line, and from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
