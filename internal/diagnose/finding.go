// Package diagnose says in plain words what is wrong with a fleet. It is pure, and both the status
// page and `geoedge check` use it, so that they agree.
package diagnose

import (
	"fmt"
	"slices"
	"strings"
)

// Severity tells what must be put right from what is only worth knowing.
type Severity string

// The severities.
const (
	Fault  Severity = "fault"
	Advice Severity = "advice"
)

// Kind names a class of findings, for programs. Releases only add kinds.
type Kind string

// The kinds that reports show.
const (
	Health       Kind = "health"
	HealthObject Kind = "health_object"
	Origin       Kind = "origin"
	Traffic      Kind = "traffic"
	Certificate  Kind = "certificate"
	Clock        Kind = "clock"
	Peers        Kind = "peers"
	Secret       Kind = "secret"
	Options      Kind = "options"
	Purges       Kind = "purges"
	TCP          Kind = "tcp"
)

// Finding is one thing to put right or to know. Its texts may quote what a server sent, so
// whoever shows them must escape them.
type Finding struct {
	Severity Severity `json:"severity"`
	Kind     Kind     `json:"kind"`
	Server   string   `json:"server,omitempty"` // the one to look at, if there is one
	Problem  string   `json:"problem"`
	Remedy   string   `json:"remedy"` // with commands in backticks; it quotes no server
}

// Findings is a list that is being gathered.
type Findings []Finding

// Fault adds a fault. The problem is a format for args.
func (f *Findings) Fault(kind Kind, server, remedy, problem string, args ...any) {
	*f = append(*f, Finding{Fault, kind, server, fmt.Sprintf(problem, args...), remedy})
}

// Advise adds a finding that is no fault.
func (f *Findings) Advise(kind Kind, server, remedy, problem string, args ...any) {
	*f = append(*f, Finding{Advice, kind, server, fmt.Sprintf(problem, args...), remedy})
}

// Faults counts the faults.
func (f Findings) Faults() int { return len(f.of(Fault)) }

// FaultsFirst returns the faults and then the advice, each in their order. It is never nil.
func (f Findings) FaultsFirst() Findings { return append(f.of(Fault), f.of(Advice)...) }

func (f Findings) of(severity Severity) Findings {
	return slices.DeleteFunc(append(Findings{}, f...), func(one Finding) bool { return one.Severity != severity })
}

// List joins names as a sentence does, and counts those past the first few.
func List(names []string) string {
	const most = 6
	if len(names) > most {
		names = append(names[:most-1:most-1], fmt.Sprint(len(names)-most+1, " more"))
	}
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
}

// excerpt bounds a text that a server sent.
func excerpt(text string) string { return fmt.Sprintf("%.200s", strings.TrimSpace(text)) }
