package check

import (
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
		fmt.Fprintf(&text, "%s: %s.\n\nNext step for %s: %s.\n\n", diagnose.Fault, printable(s.problem), s.Zone, printable(s.Todo))
		for _, record := range s.Records {
			fmt.Fprintf(&text, "    %s\n", printable(record))
		}
		if len(s.Records) > 0 {
			text.WriteString("\n")
		}
	}
	verdict := "no faults"
	if faults := r.Findings.Faults(); faults == 1 {
		verdict = "1 fault"
	} else if faults > 1 {
		verdict = fmt.Sprint(faults, " faults")
	}
	fmt.Fprintf(&text, "%s: %s. Name servers: %s. Edges: %s.\n", listed(r.Sites), verdict, listed(r.Nameservers), listed(r.Edges))
	return text.String()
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
