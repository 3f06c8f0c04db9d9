package store_test

import (
	"fmt"
	"testing"

	"github.com/geoedge/geoedge/test/rig/storm"
)

// BenchmarkStalled measures the memory that 10,000 stalled clients add. If the origin speaks
// HTTP/2, its windows lie in the edge's memory. One that does not has a link of 1 Gbit/s, since at
// loopback's speed its windows would use up the kernel's memory before any client counted as stalled.
func BenchmarkStalled(b *testing.B) {
	for _, client := range []struct {
		name  string
		stall storm.Stall
	}{{"h2", (*storm.Site).StallHTTP2}, {"h1", (*storm.Site).StallHTTP1}} {
		for _, c := range []struct {
			kind        storm.Kind
			http2Origin bool
			originRate  int64
		}{{storm.Public, true, 0}, {storm.Private, true, 0}, {storm.Private, false, 125e6}} {
			for _, batch := range []bool{true, false} {
				b.Run(fmt.Sprintf("%s/%s/http2origin=%v/batch=%v", client.name, c.kind, c.http2Origin, batch), func(b *testing.B) {
					for b.Loop() {
						cost := storm.Start(b, storm.Options{Batch: batch, HTTP2Origin: c.http2Origin, OriginRate: c.originRate}).StalledClients(client.stall, 10_000, c.kind)
						b.ReportMetric(float64(cost.Added)/megabyte, "MB-added")
						b.ReportMetric(float64(cost.Refused), "refused")
					}
				})
			}
		}
	}
}
