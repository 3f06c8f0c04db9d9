package store_test

import (
	"fmt"
	"testing"

	"github.com/geoedge/geoedge/test/rig/storm"
)

// BenchmarkStalled measures the memory that 10,000 stalled clients add. If the origin speaks
// HTTP/2, its windows lie in the edge's memory.
func BenchmarkStalled(b *testing.B) {
	for _, client := range []struct {
		name  string
		stall storm.Stall
	}{{"h2", (*storm.Site).StallHTTP2}, {"h1", (*storm.Site).StallHTTP1}} {
		for _, c := range []struct {
			kind        storm.Kind
			http2Origin bool
		}{{storm.Public, true}, {storm.Private, true}, {storm.Private, false}} {
			for _, batch := range []bool{true, false} {
				b.Run(fmt.Sprintf("%s/%s/http2origin=%v/batch=%v", client.name, c.kind, c.http2Origin, batch), func(b *testing.B) {
					for b.Loop() {
						cost := storm.Start(b, storm.Options{Batch: batch, HTTP2Origin: c.http2Origin}).StalledClients(client.stall, 10_000, c.kind)
						b.ReportMetric(float64(cost.Added)/megabyte, "MB-added")
						b.ReportMetric(float64(cost.Refused), "refused")
					}
				})
			}
		}
	}
}
