package diagnose

import (
	"testing"
	"time"

	"github.com/geoedge/geoedge/internal/report"
)

func TestAMonthIsProjected(t *testing.T) {
	start := time.Date(2026, 4, 1, 0, 0, 0, 0, time.UTC)
	firstDay := func(n int, bytes int64) []report.Period {
		return []report.Period{{Start: start.AddDate(0, 0, n-1), Counts: report.Counts{ViewerBytes: bytes}}}
	}
	for name, c := range map[string]struct {
		elapsed       time.Duration
		sent          int64
		days          []report.Period
		month, advice string
	}{
		"within the limit": {10 * day, 600e9, nil, "600 GB sent, on course for 1.8 TB of 2.0 TB", ""},
		"past it": {
			10 * day, 1e12, firstDay(-40, 5e12), "1.0 TB sent, on course for 3.0 TB of 2.0 TB",
			"fra has used 50% of its traffic limit of 2.0 TB, and at this rate will pass it around 21 April",
		},
		"a busy first hour": {time.Hour, 10e9, nil, "10 GB sent, on course for 310 GB of 2.0 TB", ""},
		"a new server": {
			12 * day, 400e9, firstDay(11, 400e9), "400 GB sent, on course for 4.0 TB of 2.0 TB",
			"fra has used 20% of its traffic limit of 2.0 TB, and at this rate will pass it around 21 April",
		},
		"a new site on an old server": {12 * day, 400e9, firstDay(11, 1e9), "400 GB sent, on course for 1.0 TB of 2.0 TB", ""},
		"a month that has ended":      {31 * day, 1e12, nil, "1.0 TB sent, on course for 1.0 TB of 2.0 TB", ""},
	} {
		r := &report.Report{Days: c.days, Traffic: report.Traffic{Since: start, Until: start.AddDate(0, 1, 0), SentBytes: c.sent, LimitBytes: 2e12}}
		at, advice := start.Add(c.elapsed), ""
		for _, f := range Fleet([]Edge{{ID: "fra", Report: r, Fetched: at}}) {
			advice += f.Problem
		}
		if month := Project(r, at).String(); month != c.month || advice != c.advice {
			t.Errorf("%s: got %q and %q", name, month, advice)
		}
	}
}
