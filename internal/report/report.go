// Package report holds the JSON that an edge gives to name servers and to the geoedge command.
//
// Releases only add fields, and a reader takes each of them as optional.
package report

import "time"

const (
	// Path is where an edge serves its report, to a GET with the secret in Authorization.
	Path = "/_media_cache/v1/report"

	// MaxSize is the most that a reader takes of a report, in bytes.
	MaxSize = 1 << 20
)

// Report is what one edge says of itself, for one site.
type Report struct {
	Version string    `json:"version,omitempty"`
	ID      string    `json:"id,omitempty"`  // the random ID by which its peers know it
	Time    time.Time `json:"time,omitzero"` // by the edge's clock

	State State  `json:"state,omitempty"`
	Cause string `json:"cause,omitempty"` // what health says when it is not ok

	// Options is a digest of the options that all edges of a name should share.
	Options string `json:"options,omitempty"`

	Peers []Peer `json:"peers,omitempty"`
	// Unlisted holds the IDs of edges that say hello with the right secret, but are not among Peers.
	Unlisted []string `json:"unlisted,omitempty"`

	CertificateEnd time.Time `json:"certificate_end,omitzero"`
	Disk           Disk      `json:"disk,omitzero"`
	Traffic        Traffic   `json:"traffic,omitzero"`
	TCP            TCP       `json:"tcp,omitzero"`

	Hours []Period  `json:"hours,omitempty"` // two days, oldest first
	Days  []Period  `json:"days,omitempty"`  // 13 months, oldest first
	Hot   []HotFile `json:"hot,omitempty"`   // the most requested first
	// HotSince is when the counts of Hot began: a day ago, or at the edge's start.
	HotSince time.Time `json:"hot_since,omitzero"`

	// HasServed says that the origin has given this edge an object. OnlyNotFound counts the 404s
	// of one that never has.
	HasServed    bool  `json:"has_served,omitempty"`
	OnlyNotFound int64 `json:"only_not_found,omitempty"`

	// DaysFrom answers ?days_from=2026-03-01, which leaves out the days that the reader has.
	DaysFrom time.Time `json:"days_from,omitzero"`

	// A request with ?since=CURSOR also gets the viewers' connections after that cursor, oldest
	// first, and the cursor to ask with next. Any other value gets all of the last minute.
	Cursor      string       `json:"cursor,omitempty"`
	Connections []Connection `json:"connections,omitzero"`
}

// Connection is a viewer's connection to an edge.
type Connection struct {
	AgeMs int64 `json:"age_ms"` // since it began, so that clocks need not agree
	RTTUs int64 `json:"rtt_us"` // its least round trip
	// Tag is the same for connections from one /24 or /48 in one month, and says nothing else of it.
	Tag string `json:"tag"`
}

// State is the verdict of an edge's health route.
type State string

// The states. Readers treat one that they do not know as a fault.
const (
	OK               State = "ok"
	Draining         State = "draining"
	OriginFailing    State = "origin_failing"
	NoHealthObject   State = "no_health_object"
	DiskFailing      State = "disk_failing"
	OverTrafficLimit State = "over_traffic_limit"
)

// Peer is an entry of an edge's peers, or its shield.
type Peer struct {
	URL    string `json:"url"`
	ID     string `json:"id,omitempty"` // from its last reply
	Self   bool   `json:"self,omitempty"`
	Shield bool   `json:"shield,omitempty"`

	Up          bool   `json:"up"`
	Error       string `json:"error,omitempty"`
	WrongSecret bool   `json:"wrong_secret,omitempty"` // it refuses this edge's purge_secret

	QueuedPurges int `json:"queued_purges"`
	// QueuedSeconds is how long the queue has not been empty, at most since the edge started.
	QueuedSeconds int64 `json:"queued_seconds,omitempty"`
}

// Disk is the state of the cache's folder.
type Disk struct {
	Objects   int64 `json:"objects"`
	Bytes     int64 `json:"bytes"`
	MaxBytes  int64 `json:"max_bytes"`
	FreeBytes int64 `json:"free_bytes"` // of its file system
}

// TCP is how an edge's kernel sends on its connections. Only an edge on Linux tells.
type TCP struct {
	Congestion         string `json:"congestion"`            // such as "bbr" or "cubic"
	SlowStartAfterIdle bool   `json:"slow_start_after_idle"` // BBR ignores it
}

// Traffic is what an edge has sent to viewers and peers in its current month.
type Traffic struct {
	Since      time.Time `json:"since"`
	Until      time.Time `json:"until,omitzero"`
	SentBytes  int64     `json:"sent_bytes"`
	LimitBytes int64     `json:"limit_bytes,omitempty"`
	Stops      bool      `json:"stops,omitempty"` // at the limit, viewers get 503

	// The site's origin_limit, and what counts toward it today, in UTC.
	OriginLimitBytes   int64 `json:"origin_limit_bytes,omitempty"`
	OriginChargedBytes int64 `json:"origin_charged_bytes,omitempty"`
}

// Period is the counts of one hour or one day, in UTC.
type Period struct {
	Start time.Time `json:"start"`
	Counts
}

// Counts is an edge's work over some time.
type Counts struct {
	Requests    int64 `json:"requests,omitempty"` // of viewers
	Hits        int64 `json:"hits,omitempty"`
	Errors      int64 `json:"errors,omitempty"` // 5xx to viewers
	ViewerBytes int64 `json:"viewer_bytes,omitempty"`
	PeerBytes   int64 `json:"peer_bytes,omitempty"` // sent to other edges, as their shield
	OriginBytes int64 `json:"origin_bytes,omitempty"`

	OriginCharged int64 `json:"-"` // toward origin_limit; a report has only today's, in Traffic
}

// HotFile is one of the most requested files. Its count is an estimate.
type HotFile struct {
	Path     string `json:"path"`
	Requests int64  `json:"requests"`
}
