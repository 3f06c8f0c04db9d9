package atlas

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

const (
	maxSuggestions = 5
	maxSlips       = 2
	// A place that takes one more slip to reach must be slipWeight times as large to be as likely.
	slipWeight = 30
)

// similarTo returns what a text that names no place may have meant, the likeliest first.
func similarTo(text string, widest Kind) []match {
	all := readings(text)
	if strings.Contains(text, ",") {
		all = all[:1]
	}
	for _, r := range all {
		if similar := r.similar(widest); len(similar) > 0 {
			return similar
		}
	}
	if len(all) == 0 || len(all[0].area) == 0 {
		return nil
	}
	return reading{key: all[0].key}.similar(widest) // The area is what is wrong.
}

func (r reading) similar(widest Kind) []match {
	typed := []rune(r.key)
	allowed := min(len(typed)/3, maxSlips)
	likelihood := map[*Place]float64{}
	for key, matches := range index() {
		if max(len(key)-len(r.key), len(r.key)-len(key)) > 2*allowed {
			continue
		}
		n := slips(typed, []rune(key))
		if n > allowed {
			continue
		}
		for _, m := range filter(matches, func(m match) bool { return r.fits(m, widest) }) {
			likelihood[m.Place] = max(likelihood[m.Place], m.likelihood(n))
		}
	}
	var similar []match
	for p := range likelihood {
		similar = append(similar, match{Place: p})
	}
	slices.SortFunc(similar, func(a, b match) int {
		return cmp.Or(cmp.Compare(likelihood[b.Place], likelihood[a.Place]), cmp.Compare(a.Lat, b.Lat), cmp.Compare(a.Kind, b.Kind))
	})
	similar = filter(similar, func(m match) bool { return likelihood[m.Place]*slipWeight*leadInWorld >= likelihood[similar[0].Place] })
	similar = withoutCitiesRegions(similar)
	return similar[:min(len(similar), maxSuggestions)]
}

func (m match) likelihood(slips int) float64 {
	if !m.ownName {
		slips++
	}
	return float64(m.Population) / math.Pow(slipWeight, float64(slips))
}

// slips counts the letters that must be added, dropped, changed or swapped to turn a into b.
func slips(a, b []rune) int {
	width := len(b) + 1
	d := make([]int, (len(a)+1)*width)
	for i := range len(a) + 1 {
		for j := range width {
			at := i*width + j
			switch {
			case i == 0 || j == 0:
				d[at] = i + j
			case a[i-1] == b[j-1]:
				d[at] = d[at-width-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[at] = 1 + min(d[at-1], d[at-width], d[at-2*width-2])
			default:
				d[at] = 1 + min(d[at-1], d[at-width], d[at-width-1])
			}
		}
	}
	return d[len(d)-1]
}
