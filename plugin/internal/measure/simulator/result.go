package main

import (
	"fmt"
	"slices"
)

// noticeableMs is how much slower than its best edge a visit must be to count as misrouted.
const noticeableMs = 20

// result compares the visits of a run with what distance alone would have given them.
type result struct {
	visits, trials, madeWorse int
	byDistance, measured      outcome
	answers, found            int // on the last day
}

type outcome struct {
	misrouted int
	excessMs  float64
}

func excess(ms []float64, edge int) float64 { return ms[edge] - slices.Min(ms) }

func (o *outcome) count(excessMs float64) {
	o.excessMs += excessMs
	if excessMs > noticeableMs {
		o.misrouted++
	}
}

func (r *result) count(ms []float64, edge, byDistance int, isTrial bool) {
	r.visits++
	r.measured.count(excess(ms, edge))
	r.byDistance.count(excess(ms, byDistance))
	if isTrial {
		r.trials++
	}
	if ms[edge] > ms[byDistance]+noticeableMs {
		r.madeWorse++
	}
}

func percent(part, whole int) float64 { return 100 * float64(part) / float64(max(whole, 1)) }

// String returns a row of tab-separated cells.
func (r result) String() string {
	visits := float64(max(r.visits, 1))
	return fmt.Sprintf("%d\t%.2f%% → %.2f%%\t%.2f → %.2f ms\t%.2f%%\t%.2f%%\t%.0f%%", r.visits,
		percent(r.byDistance.misrouted, r.visits), percent(r.measured.misrouted, r.visits),
		r.byDistance.excessMs/visits, r.measured.excessMs/visits,
		percent(r.trials, r.visits), percent(r.madeWorse, r.visits), percent(r.found, r.answers))
}
