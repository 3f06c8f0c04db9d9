package status_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// report is as much of an edge's report as the page shows.
type report struct {
	Version        string    `json:"version"`
	State          string    `json:"state"`
	Cause          string    `json:"cause"`
	Options        string    `json:"options"`
	Peers          []peer    `json:"peers"`
	CertificateEnd time.Time `json:"certificate_end,omitzero"`
	Disk           disk      `json:"disk"`
	Traffic        traffic   `json:"traffic"`
	Hours          []period  `json:"hours"`
	Days           []period  `json:"days"`
	HotSince       time.Time `json:"hot_since,omitzero"`
	Hot            []hotFile `json:"hot"`
}

type peer struct {
	URL string `json:"url"`
	Up  bool   `json:"up"`
}

type disk struct {
	Bytes    int64 `json:"bytes"`
	MaxBytes int64 `json:"max_bytes"`
}

type traffic struct {
	Since      time.Time `json:"since"`
	Until      time.Time `json:"until,omitzero"`
	SentBytes  int64     `json:"sent_bytes"`
	LimitBytes int64     `json:"limit_bytes"`
}

type period struct {
	Start time.Time `json:"start"`
	counts
}

type counts struct {
	Requests    int64 `json:"requests"`
	Hits        int64 `json:"hits"`
	Errors      int64 `json:"errors"`
	ViewerBytes int64 `json:"viewer_bytes"`
	PeerBytes   int64 `json:"peer_bytes"`
	OriginBytes int64 `json:"origin_bytes"`
}

type hotFile struct {
	Path     string `json:"path"`
	Requests int64  `json:"requests"`
}

// healthy is the report of an edge that lists all the others.
func healthy() report {
	r := report{Version: "1.1.0", State: "ok", Options: "same"}
	for i := range sevenEdges {
		r.Peers = append(r.Peers, peer{URL: fmt.Sprint("https://127.0.0.", 11+i), Up: true})
	}
	return r
}

func reporting(r report) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(r) }
}
