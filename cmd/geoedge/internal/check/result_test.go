package check

import (
	"strings"
	"testing"

	"github.com/geoedge/geoedge/internal/diagnose"
)

func TestAStepIsNotPrintedAsAFault(t *testing.T) {
	step := Step{Zone: "media.example.org", Todo: "Add the records", problem: "it is not delegated"}
	down := diagnose.Finding{Severity: diagnose.Fault, Problem: "fra is down"}
	for verdict, r := range map[string]Result{
		"no faults":                   {},
		"2 faults":                    {Findings: diagnose.Findings{down, down}},
		"1 step to take":              {Findings: diagnose.Findings{step.finding()}, Steps: []Step{step}},
		"1 fault and 2 steps to take": {Findings: diagnose.Findings{down, step.finding(), step.finding()}, Steps: []Step{step, step}},
	} {
		if got := r.String(); !strings.Contains(got, ": "+verdict+". ") || strings.Contains(got, "fault: "+step.problem) {
			t.Errorf("want %q, and no step as a fault, in:\n%s", verdict, got)
		}
	}
}
