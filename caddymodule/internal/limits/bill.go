package limits

import (
	"net/http"
	"strconv"
	"time"
)

// MinCharge is what a request counts for at least, toward origin_limit and client_limit, since
// providers bill requests too.
const MinCharge = 64 << 10

// Meter follows one request, which has been charged MinCharge. The zero value is ready for use.
type Meter struct{ bytes int64 }

// Add returns what further bytes add to the charge.
func (m *Meter) Add(bytes int) (charge int64) {
	before := max(m.bytes, MinCharge)
	m.bytes += int64(bytes)
	return max(m.bytes, MinCharge) - before
}

// Exceeded refuses a request because of a ceiling on the bill. Transfers under way may finish.
type Exceeded struct {
	Status int
	Until  time.Time
	text   string
}

func (e *Exceeded) Error() string { return e.text }

// Is lets a cache treat it as any other refusal to ask an origin.
func (e *Exceeded) Is(target error) bool { return target == ErrBusy }

// RetryAfter is the value of that header.
func (e *Exceeded) RetryAfter(now time.Time) string {
	return strconv.FormatInt(int64(max(e.Until.Sub(now), 0)/time.Second)+1, 10)
}

// Traffic is an allowance for each month. Its zero value is none, by calendar months.
type Traffic struct {
	Bytes int64
	Day   int  // on which a month starts, or on the last of one that is too short
	Stop  bool // viewers are refused once it is used up
}

// Month returns the bounds of the month that holds now.
func (t Traffic) Month(now time.Time) (start, end time.Time) {
	year, month, _ := now.UTC().Date()
	startIn := func(month time.Month) time.Time {
		last := time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
		return time.Date(year, month, min(max(t.Day, 1), last), 0, 0, 0, 0, time.UTC)
	}
	if startIn(month).After(now) {
		month--
	}
	return startIn(month), startIn(month + 1)
}

// LeavesDNS reports whether health must fail. An edge that will stop keeps a twentieth for the
// viewers whose resolvers have yet to ask again.
func (t Traffic) LeavesDNS(sent int64) bool {
	if t.Stop {
		return sent >= t.Bytes-t.Bytes/20
	}
	return t.Bytes > 0 && sent > t.Bytes
}

// Admit returns nil unless viewers must be refused.
func (t Traffic) Admit(sent int64, now time.Time) *Exceeded {
	if !t.Stop || sent < t.Bytes {
		return nil
	}
	_, end := t.Month(now)
	return &Exceeded{http.StatusServiceUnavailable, end, "this server has used up its traffic for the month"}
}

// AdmitFetch returns nil unless the origins must not be asked again on this day, in UTC.
func AdmitFetch(limit, charged int64, now time.Time) *Exceeded {
	if charged < limit {
		return nil
	}
	const day = 24 * time.Hour
	return &Exceeded{http.StatusServiceUnavailable, now.Truncate(day).Add(day), "this server has fetched all that it may today"}
}
