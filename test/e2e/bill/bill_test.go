// Package bill_test checks the ceilings on an edge's bill.
package bill_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/storm"
)

const (
	kib = 1 << 10

	purgeSecret, reportSecret = "a-secret-for-purges", "a-secret-for-reports"
)

type site struct {
	*rig.Edge
	t      *testing.T
	bucket *rig.Bucket
	config string
}

// startSite first lets the hour turn, if that is near, since counts start again then.
func startSite(t *testing.T, global, options string) *site {
	t.Parallel()
	if left := time.Until(time.Now().Truncate(time.Hour).Add(time.Hour)); left < 30*time.Second {
		<-time.After(left)
	}
	s := &site{Edge: rig.NewEdge(t, "127.0.0.1", rig.Port(t)), t: t, bucket: rig.StartBucket(t)}
	s.config = fmt.Sprintf("http://:{$PORT} {\nmedia_cache %s {\nmin_free 0\npurge_secret %s\nreport_secret %s\n%s\n}\n}",
		s.bucket.URL, purgeSecret, reportSecret, options)
	s.Global = global
	s.Start(s.config)
	return s
}

func (s *site) want(status int, from, path string, headers ...string) rig.Response {
	s.t.Helper()
	got := rig.Get(s.t, storm.ClientFrom(from), s.URL(path), headers...)
	if got.Status != status {
		s.t.Fatalf("%s from %s gave %d %.80q, want %d", path, from, got.Status, got.Body, status)
	}
	return got
}

func (s *site) wantRefusal(status int, from, path string, until time.Time) {
	s.t.Helper()
	longest := time.Until(until).Seconds() + 1
	got := s.want(status, from, path)
	seconds, err := strconv.ParseFloat(got.Header.Get("Retry-After"), 64)
	if err != nil || seconds > longest || seconds < time.Until(until).Seconds() || got.Header.Get("Cache-Control") != "no-store" {
		s.t.Errorf("a refusal until %v has %v", until, got.Header)
	}
}

func (s *site) wantPurgesAndPeers(from string) {
	s.t.Helper()
	s.want(200, from, "/nothing", "Authorization", purgeSecret)
	s.want(200, from, "/_media_cache/v1/hello", "Authorization", purgeSecret)
}

type traffic struct {
	Until   time.Time `json:"until"`
	Stops   bool      `json:"stops"`
	Limit   int64     `json:"origin_limit_bytes"`
	Charged int64     `json:"origin_charged_bytes"`
}

func (s *site) traffic() traffic {
	var report struct{ Traffic traffic }
	rig.Check(s.t, json.Unmarshal(s.want(200, viewer, "/_media_cache/v1/report", "Authorization", reportSecret).Body, &report))
	return report.Traffic
}

func (s *site) restart() {
	s.Stop()
	s.Start(s.config)
}

const viewer, health = "127.0.0.1", "/_media_cache/health"

func TestAnEdgeLeavesDNSAndThenStops(t *testing.T) {
	s := startSite(t, "", "traffic_limit 1MB stop")
	s.bucket.Put("a", "image/png", rig.Bytes(1, 480_000))
	s.want(200, viewer, "/a")
	s.want(200, viewer, health)
	s.want(200, viewer, "/a")
	rig.Eventually(t, "health fails", func() bool { return rig.Get(t, storm.ClientFrom(viewer), s.URL(health)).Status == 503 })
	s.want(200, viewer, "/a")

	now := time.Now().UTC()
	nextMonth := time.Date(now.Year(), now.Month()+1, 1, 0, 0, 0, 0, time.UTC)
	for range 2 {
		s.wantRefusal(503, viewer, "/a", nextMonth)
		s.wantPurgesAndPeers(viewer)
		s.restart()
	}
	if got := s.traffic(); !got.Stops || !got.Until.Equal(nextMonth) {
		t.Errorf("the report says %+v", got)
	}
	s.Reload(strings.Replace(s.config, "1MB", "1GB", 1))
	s.want(200, viewer, "/a")
}

func TestPastOriginLimitOnlyMissesAreRefused(t *testing.T) {
	s := startSite(t, "", "origin_limit 512KiB")
	s.bucket.Put("large", "image/png", rig.Bytes(1, 320*kib))
	s.bucket.Put("small", "image/png", rig.Bytes(2, 10))
	s.bucket.Put("cold", "image/png", rig.Bytes(3, 10))
	s.want(200, viewer, "/large")
	s.want(200, viewer, "/small")
	s.want(404, viewer, "/missing")
	s.want(404, viewer, "/missing-too")

	for range 2 {
		s.wantRefusal(503, viewer, "/cold", time.Now().Truncate(24*time.Hour).Add(24*time.Hour))
		s.want(200, viewer, "/large")
		s.want(200, viewer, health)
		s.wantPurgesAndPeers(viewer)
		if got := s.traffic(); got.Limit != 512*kib || got.Charged != 512*kib {
			t.Errorf("the report says %+v", got)
		}
		s.WaitLog("reached its origin_limit")
		s.restart()
	}
	s.Reload(strings.Replace(s.config, "origin_limit", "max_ttl 0\norigin_limit", 1))
	if got := s.want(200, viewer, "/small"); got.CacheStatus() != "STALE" {
		t.Errorf("an expired copy is %s", got.CacheStatus())
	}
	if cold, small := s.bucket.Requests("cold"), s.bucket.Requests("small"); cold != 0 || small != 1 {
		t.Errorf("the bucket got %d requests for the cold file, and %d for the small one", cold, small)
	}
}

func TestPastClientLimitOnlyThatNetworkIsRefused(t *testing.T) {
	const proxy = "127.9.9.9"
	s := startSite(t, "debug\nservers {\ntrusted_proxies static "+proxy+"\n}", "client_limit 256KiB")
	s.bucket.Put("a", "image/png", rig.Bytes(1, 192*kib))
	s.want(200, "127.7.1.1", "/a")
	s.want(404, "127.7.1.2", "/missing")

	s.Reload(s.config)
	s.wantRefusal(429, "127.7.1.3", "/a", time.Now().Truncate(time.Hour).Add(time.Hour))
	s.want(429, "127.7.1.3", "/a", "X-Forwarded-For", "192.0.2.1")
	s.want(429, proxy, "/a", "X-Forwarded-For", "127.7.1.4")
	s.want(200, proxy, "/a", "X-Forwarded-For", "192.0.2.1")
	s.want(200, "127.7.2.1", "/a")
	s.want(200, "127.7.1.1", health)
	s.wantPurgesAndPeers("127.7.1.1")

	s.Stop()
	kept := s.Log()
	rig.Check(t, filepath.WalkDir(s.Dir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			kept += rig.ReadFile(t, path)
		}
		return err
	}))
	if strings.Contains(kept, "127.7.") {
		t.Error("a client's address was logged or stored")
	}
}

func TestACrawlerStaysWithinTheLimits(t *testing.T) {
	t.Parallel()
	got := storm.Crawler{Networks: 200, URLsEach: 25, OriginLimit: 300 * 64 * kib, ClientLimit: 10 * 64 * kib}.Run(t)
	for _, status := range []int{http.StatusNotFound, http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		if got.Statuses[status] == 0 || len(got.Statuses) != 3 {
			t.Errorf("the crawler got %v", got.Statuses)
		}
	}
}
