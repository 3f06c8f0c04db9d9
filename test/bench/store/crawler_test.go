package store_test

import (
	"net/http"
	"testing"

	"github.com/geoedge/geoedge/test/rig/storm"
)

// BenchmarkCrawler asks for a million URLs from a thousand networks.
func BenchmarkCrawler(b *testing.B) {
	for b.Loop() {
		got := storm.Crawler{Networks: 1000, URLsEach: 1000, OriginLimit: 1 << 30, ClientLimit: 10 << 20}.Run(b)
		b.ReportMetric(float64(got.OriginRequests), "origin-requests")
		b.ReportMetric(float64(got.Statuses[http.StatusTooManyRequests]), "got-429")
		b.ReportMetric(float64(got.Statuses[http.StatusServiceUnavailable]), "got-503")
		b.ReportMetric(float64(got.PopularHits), "popular-hits")
		b.ReportMetric(float64(got.AddedMemory)/megabyte, "MB-added")
	}
}
