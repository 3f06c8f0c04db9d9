package admin

import (
	"net/http"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/cache"
	"github.com/geoedge/geoedge/caddymodule/internal/instance"
	"github.com/geoedge/geoedge/caddymodule/internal/limits"
	"github.com/geoedge/geoedge/caddymodule/internal/peers"
	"github.com/geoedge/geoedge/internal/report"
)

// StatsReport answers stats.
type StatsReport struct {
	Draining  bool          `json:"draining"`
	Responses int           `json:"responses"` // under way
	Caches    []CacheReport `json:"caches"`
}

// CacheReport describes one namespace.
type CacheReport struct {
	Namespace string `json:"namespace"`
	Path      string `json:"path"`
	Health    string `json:"health"`

	// Of the whole folder.
	Objects     int   `json:"objects"`
	Bytes       int64 `json:"bytes"`
	MaxBytes    int64 `json:"max_bytes"`
	MemoryBytes int64 `json:"memory_bytes"`
	Evictions   int64 `json:"evictions"`
	Indexed     bool  `json:"indexed"`

	Requests  map[string]int64 `json:"requests"` // by cache status
	SentBytes int64            `json:"sent_bytes"`
	PeerBytes int64            `json:"peer_sent_bytes"`
	Traffic   report.Traffic   `json:"traffic"`
	Origin    UpstreamReport   `json:"origin"`
	Shield    UpstreamReport   `json:"shield"`
	Purges    PurgeReport      `json:"purges"`
	Peers     []PeerReport     `json:"peers"`
	Unlisted  []string         `json:"unlisted,omitempty"` // by IP address
}

// UpstreamReport counts the requests to origins or to the shield.
type UpstreamReport struct {
	Requests int64 `json:"requests"`
	Failures int64 `json:"failures"`
	Bytes    int64 `json:"bytes"`
}

// PurgeReport counts purges.
type PurgeReport struct {
	Purged           int64 `json:"purged"`
	Queued           int64 `json:"queued"`
	Failed           int64 `json:"failed"`
	Received         int64 `json:"received"`
	WrongSecrets     int64 `json:"wrong_secrets"`
	PeerWrongSecrets int64 `json:"peer_wrong_secrets"`
}

// PeerReport describes one peer.
type PeerReport struct {
	Peer           peers.Address `json:"peer"`
	Self           bool          `json:"self"`
	Shield         bool          `json:"shield"`
	Up             bool          `json:"up"`
	Error          string        `json:"error,omitempty"`
	QueuedPurges   int           `json:"queued_purges"`
	QueueOverflows int64         `json:"queue_overflows"`
	Replicated     int64         `json:"replicated"`
}

func (a API) stats(*http.Request) (StatsReport, error) {
	answer := StatsReport{Draining: instance.Draining(), Responses: limits.Process().Responses()}
	for _, in := range a.Group.PerNamespace() {
		answer.Caches = append(answer.Caches, reportCache(in))
	}
	return answer, nil
}

func reportCache(in *instance.Instance) CacheReport {
	own, cluster := in.Cache.Stats(), in.Member.Stats()
	answer := CacheReport{
		Namespace: in.Config.Namespace, Path: in.Config.Dir,
		Objects: own.Store.Objects, Bytes: own.Store.Bytes, MaxBytes: own.Store.MaxBytes,
		MemoryBytes: own.Store.MemoryBytes, Evictions: own.Store.Evictions, Indexed: own.Store.Indexed,
		Requests: map[string]int64{}, Origin: reportUpstream(own.Origins), Shield: reportUpstream(own.Shield),
		Purges: PurgeReport{cluster.Confirmed, cluster.Queued, cluster.Failed, cluster.Received, cluster.WrongSecrets, cluster.PeerWrongSecrets},
		Peers:  []PeerReport{}, PeerBytes: in.Cache.Namespace.Totals().PeerBytes, Traffic: in.Traffic(),
	}
	_, answer.Health = in.Health()
	for status, served := range own.Served {
		answer.Requests[status.String()] = served.Requests
		answer.SentBytes += served.Bytes
	}
	for _, p := range cluster.Peers {
		answer.Peers = append(answer.Peers, reportPeer(p))
	}
	for _, edge := range cluster.Unlisted {
		answer.Unlisted = append(answer.Unlisted, edge.Address)
	}
	return answer
}

func reportUpstream(f cache.Fetched) UpstreamReport {
	return UpstreamReport{f.Requests, f.Failures, f.Bytes}
}

func reportPeer(p peers.PeerStats) PeerReport {
	return PeerReport{
		Peer: p.Peer, Self: p.Self, Shield: p.Shield, Up: p.Up, Error: p.Error,
		QueuedPurges: p.Queued, QueueOverflows: p.Overflows, Replicated: p.Replicated,
	}
}

// InspectReport answers inspect.
type InspectReport struct {
	Namespace string       `json:"namespace"`
	Key       string       `json:"key"`
	Missing   bool         `json:"missing"` // remembered as not found
	Copies    []CopyReport `json:"copies"`
}

// CopyReport describes one stored copy.
type CopyReport struct {
	Key         string      `json:"key"`
	Variant     string      `json:"variant,omitempty"`
	Size        int64       `json:"size"` // negative while unknown
	StoredBytes int64       `json:"stored_bytes"`
	InMemory    bool        `json:"in_memory"`
	Source      string      `json:"source"`
	Checked     time.Time   `json:"checked"`
	Expires     time.Time   `json:"expires"`
	Header      http.Header `json:"header"`
}

func (a API) inspect(r *http.Request) (InspectReport, error) {
	in, key, err := a.Locator.Key(r.URL.Query().Get("url"))
	if err != nil {
		return InspectReport{}, BadRequestError{err}
	}
	copies, missing := in.Cache.Inspect(key)
	answer := InspectReport{Namespace: in.Config.Namespace, Key: key.String(), Missing: missing, Copies: []CopyReport{}}
	for _, c := range copies {
		answer.Copies = append(answer.Copies, CopyReport{
			Key: c.Key.String(), Variant: c.Variant, Size: c.Size, StoredBytes: c.Stored, InMemory: c.InMemory,
			Source: c.Source, Checked: c.Checked.UTC(), Expires: c.Expires.UTC(), Header: c.Header.Header(),
		})
	}
	return answer, nil
}
