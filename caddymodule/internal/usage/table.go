package usage

import (
	"slices"
	"time"

	"github.com/geoedge/geoedge/internal/report"
)

const day = 24 * time.Hour

// table is two rings. A period's place follows from its start, so a clock that is wrong for
// a while costs only the places that it writes to.
type table struct {
	site  siteHash
	hours [48]report.Period
	days  [400]report.Period // 13 months and a little
}

func (t *table) add(now time.Time, gained report.Counts) {
	addToRing(t.hours[:], now, time.Hour, gained)
	addToRing(t.days[:], now, day, gained)
}

func (t *table) addTo(r *report.Report, now time.Time) {
	r.Hours = mergePeriods(r.Hours, t.hours[:], now, time.Hour)
	r.Days = mergePeriods(r.Days, t.days[:], now, day)
}

func addToRing(ring []report.Period, now time.Time, length time.Duration, gained report.Counts) {
	start := now.UTC().Truncate(length)
	p := &ring[place(start, length, len(ring))]
	if !p.Start.Equal(start) {
		*p = report.Period{Start: start}
	}
	p.Counts = combine(p.Counts, gained, 1)
}

func place(t time.Time, length time.Duration, places int) int {
	return int(uint64(t.Unix()) / uint64(length.Seconds()) % uint64(places))
}

// fields lists the counts of 8 bytes in the order of the file.
func fields(c *report.Counts) [6]*int64 {
	return [...]*int64{&c.Requests, &c.Hits, &c.Errors, &c.ViewerBytes, &c.PeerBytes, &c.OriginBytes}
}

// combine returns a + sign*b.
func combine(a, b report.Counts, sign int64) report.Counts {
	for i, field := range fields(&a) {
		*field += sign * *fields(&b)[i]
	}
	a.OriginCharged += sign * b.OriginCharged
	return a
}

// mergePeriods adds a ring's periods of its last turn to a list, which it keeps oldest first.
func mergePeriods(list, ring []report.Period, now time.Time, length time.Duration) []report.Period {
	for _, p := range ring {
		if p.Start.After(now) || now.Sub(p.Start) >= length*time.Duration(len(ring)) {
			continue
		}
		i, found := slices.BinarySearchFunc(list, p.Start, func(q report.Period, start time.Time) int { return q.Start.Compare(start) })
		if found {
			list[i].Counts = combine(list[i].Counts, p.Counts, 1)
		} else {
			list = slices.Insert(list, i, p)
		}
	}
	return list
}
