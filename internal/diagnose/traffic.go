package diagnose

import (
	"time"

	"github.com/dustin/go-humanize"

	"github.com/geoedge/geoedge/internal/report"
)

const (
	day = 24 * time.Hour

	nearlyUsed = 0.8 // of a traffic limit
)

// Month is a server's traffic, over all its sites, in the month of its limit.
type Month struct {
	SentBytes      int64 `json:"sent_bytes"`
	ProjectedBytes int64 `json:"projected_bytes"` // by the month's end, at its average so far
	LimitBytes     int64 `json:"limit_bytes,omitempty"`

	perDay float64
}

// Project takes a report that arrived at a time.
func Project(r *report.Report, now time.Time) Month {
	t := r.Traffic
	m := Month{SentBytes: t.SentBytes, ProjectedBytes: t.SentBytes, LimitBytes: t.LimitBytes}
	if t.Until.After(now) {
		// A busy first hour says little of a month.
		m.perDay = float64(t.SentBytes) / days(max(now.Sub(countedSince(r)), day))
		m.ProjectedBytes += int64(m.perDay * days(t.Until.Sub(now)))
	}
	return m
}

func days(d time.Duration) float64 { return float64(d) / float64(day) }

// countedSince is the month's start, or the first day of a server that began later. A report has
// only one site's days, so they are believed only if they make up most of the server's traffic.
func countedSince(r *report.Report) time.Time {
	var sent int64
	for _, p := range r.Days {
		sent += p.ViewerBytes + p.PeerBytes
	}
	if len(r.Days) > 0 && r.Days[0].Start.After(r.Traffic.Since) && sent >= r.Traffic.SentBytes/10*9 {
		return r.Days[0].Start
	}
	return r.Traffic.Since
}

func (f *Findings) traffic(e Edge) {
	if t := e.Report.Traffic; t.OriginLimitBytes > 0 && t.OriginChargedBytes >= t.OriginLimitBytes {
		f.Fault(Traffic, e.ID, "Raise its origin_limit, or set a client_limit if crawlers are the cause",
			"%s has used up its origin limit of %s, so files that it lacks get 503 until midnight UTC", e.ID, size(t.OriginLimitBytes))
	}
	const remedy = "Raise its traffic_limit, or see that the other edges can take its viewers"
	m := Project(e.Report, e.Fetched)
	share := float64(m.SentBytes) / float64(m.LimitBytes)
	switch {
	case m.LimitBytes == 0 || share >= 1 || e.says(report.OverTrafficLimit):
	case m.ProjectedBytes > m.LimitBytes:
		passes := e.Fetched.Add(time.Duration(float64(m.LimitBytes-m.SentBytes) / m.perDay * float64(day)))
		f.Advise(Traffic, e.ID, remedy, "%s has used %d%% of its traffic limit of %s, and at this rate will pass it around %s",
			e.ID, int(share*100), size(m.LimitBytes), passes.UTC().Format("2 January"))
	case share >= nearlyUsed:
		f.Advise(Traffic, e.ID, remedy, "%s has used %d%% of its traffic limit of %s", e.ID, int(share*100), size(m.LimitBytes))
	}
}

// String is for a line of the command's output.
func (m Month) String() string {
	text := size(m.SentBytes) + " sent, on course for " + size(m.ProjectedBytes)
	if m.LimitBytes > 0 {
		text += " of " + size(m.LimitBytes)
	}
	return text
}

func size(bytes int64) string { return humanize.Bytes(uint64(max(0, bytes))) }
