package sites

import (
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

func TestARenderedEdgeHasMetricsOnLoopback(t *testing.T) {
	bucket := rig.StartBucket(t)
	bucket.Put("a.png", "image/png", rig.Bytes(1, 5000))
	e := startEdge(t, rig.NewCA(t), "name: media.example.org\norigin: "+bucket.URL+"\n", "")
	e.get("media.example.org", "/a.png")
	if sent := rig.Scrape(t, e.metrics).Sum("caddy_media_cache_sent_bytes_total"); sent != 5000 {
		t.Errorf("the metrics count %v bytes", sent)
	}
}
