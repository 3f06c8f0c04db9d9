package reports

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math"
	"slices"
	"time"

	"github.com/geoedge/geoedge/internal/report"
	"github.com/geoedge/geoedge/plugin/internal/measure"
)

// The most that is kept of a report. A name server holds one for each edge, and adds them up.
const (
	maxHours = 49
	maxDays  = 400
	maxHot   = 100
	maxPeers = 1000
	maxText  = 1024    // characters
	maxCount = 1 << 48 // of one period: a month of 500 edges still fits an int64
	maxBytes = 1 << 53 // what JavaScript holds exactly
)

// read parses a report, and brings its lists, texts, numbers and times within bounds.
func read(body io.Reader) (*report.Report, error) {
	content, err := io.ReadAll(io.LimitReader(body, report.MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(content) > report.MaxSize {
		return nil, fmt.Errorf("it is larger than the limit of %d KiB", report.MaxSize>>10)
	}
	var r *report.Report
	if err := json.Unmarshal(content, &r); err != nil {
		return nil, fmt.Errorf("it is malformed: %.200s", err.Error())
	}
	if r == nil {
		return nil, errors.New("it is malformed: null")
	}
	bound(r)
	return r, nil
}

func bound(r *report.Report) {
	r.Hours, r.Days = newest(r.Hours, maxHours), newest(r.Days, maxDays)
	r.Hot, r.Peers, r.Unlisted = first(r.Hot, maxHot), first(r.Peers, maxPeers), first(r.Unlisted, maxPeers)
	clip(&r.Version, &r.ID, &r.Cause, &r.Options, (*string)(&r.State))
	inUTC(&r.Time, &r.CertificateEnd, &r.Traffic.Since, &r.Traffic.Until, &r.HotSince)
	clamp(maxCount, &r.OnlyNotFound)
	clamp(maxBytes, &r.Traffic.OriginLimitBytes, &r.Traffic.OriginChargedBytes)
	clamp(maxBytes, &r.Traffic.SentBytes, &r.Traffic.LimitBytes, &r.Disk.Objects, &r.Disk.Bytes, &r.Disk.MaxBytes, &r.Disk.FreeBytes)
	for i := range r.Hot {
		clip(&r.Hot[i].Path)
		clamp(maxCount, &r.Hot[i].Requests)
	}
	for i := range r.Peers {
		clip(&r.Peers[i].URL, &r.Peers[i].ID, &r.Peers[i].Error)
	}
}

// takeConnections moves them out of a report, which is kept and shown. It returns nil if the
// report does not tell of them, which is not the same as telling of none.
func takeConnections(r *report.Report) (connections []measure.Connection, cursor string) {
	if r.Cursor != "" || r.Connections != nil {
		connections = make([]measure.Connection, 0, len(r.Connections))
	}
	for _, c := range r.Connections {
		if c.AgeMs < 0 {
			continue
		}
		clamp(math.MaxInt32, &c.AgeMs, &c.RTTUs)
		tag := fnv.New64a()
		_, _ = io.WriteString(tag, c.Tag) // A hash takes anything.
		connections = append(connections, measure.Connection{
			Age: time.Duration(c.AgeMs) * time.Millisecond, RTT: time.Duration(c.RTTUs) * time.Microsecond, Tag: tag.Sum64(),
		})
	}
	cursor, r.Cursor, r.Connections = r.Cursor, "", nil
	clip(&cursor)
	return connections, cursor
}

// first and newest copy, so that a long list's memory is let go.
func first[T any](list []T, n int) []T { return slices.Clone(list[:min(n, len(list))]) }

func newest(periods []report.Period, n int) []report.Period {
	periods = slices.Clone(periods[max(0, len(periods)-n):])
	for i := range periods {
		p := &periods[i]
		inUTC(&p.Start)
		clamp(maxCount, &p.Requests, &p.Hits, &p.Errors, &p.ViewerBytes, &p.PeerBytes, &p.OriginBytes)
		p.Hits = min(p.Hits, p.Requests)
	}
	return periods
}

func clip(texts ...*string) {
	for _, text := range texts {
		*text = fmt.Sprintf("%.*s", maxText, *text)
	}
}

func clamp(limit int64, numbers ...*int64) {
	for _, n := range numbers {
		*n = max(0, min(*n, limit))
	}
}

// inUTC drops a time that JSON could not give back.
func inUTC(times ...*time.Time) {
	for _, t := range times {
		*t = t.UTC()
		if t.Year() < 1 || t.Year() > 9999 {
			*t = time.Time{}
		}
	}
}
