package policy_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/plugin/internal/policy"
)

func BenchmarkExamples(b *testing.B) {
	in := &policy.Input{Qtype: "A", Client: policy.Client{Country: "DE"}}
	for i := range 7 {
		in.Edges = append(in.Edges, edge(fmt.Sprint("e", i), float64(500*i), true))
	}
	in.Answer = &policy.Answer{Edges: in.Edges[:2]}
	// This does in each run what caseFolder does once, and so shows its worth.
	foldInEachRun := strings.NewReplacer("in euCountries", "in map(euCountries, upper(#))", "in euEdges", "in map(euEdges, lower(#))")
	for _, name := range []string{"spread.expr", "eu.expr", "eu.expr/folded_in_each_run"} {
		file, _, fold := strings.Cut(name, "/")
		text, err := os.ReadFile("../../policies/" + file)
		if err != nil {
			b.Fatal(err)
		}
		if fold {
			text = []byte(foldInEachRun.Replace(string(text)))
		}
		p, err := policy.Compile(name, text)
		if err != nil {
			b.Fatal(err)
		}
		b.Run(name, func(b *testing.B) {
			runner := p.Runner()
			b.ReportAllocs()
			for b.Loop() {
				if _, err := runner.Run(in); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
