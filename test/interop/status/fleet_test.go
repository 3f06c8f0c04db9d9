package status_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

// fleet is a name server with three real edges.
type fleet struct {
	*deployment
	t      *testing.T
	bucket *rig.Bucket
	edges  []*rig.Edge // fra, ash and sin
}

func startFleet(t *testing.T) *fleet {
	f := &fleet{deployment: newDeployment(t), t: t, bucket: rig.StartBucket(t)}
	f.bucket.Put("media/a.png", "image/png", rig.Bytes(1, 5000))
	port, block := rig.Port(t), name+" {\n"
	for i, edge := range []string{"fra 50.11 8.68", "ash 39.02 -77.47", "sin 1.35 103.82"} {
		e := rig.NewEdge(t, fmt.Sprint("127.0.0.", 21+i), port)
		e.Start(f.site("/media"))
		f.edges, block = append(f.edges, e), block+fmt.Sprintf("edge %s %s\n", edge, e.IP)
	}
	rig.WriteFile(t, filepath.Join(f.Dir, "secret"), "a-report-secret-of-enough-length")
	f.Start(f.corefile(fmt.Sprintf("%sreports secret\nmeasure observe\nhealth http://%s:%d/_media_cache/health\n"+
		"health_interval 300ms\nhealth_timeout 20s", block, name, port)))
	return f
}

func (f *fleet) site(prefix string) string {
	return fmt.Sprintf(`http://:{$PORT} {
	media_cache %s {
		min_free 0
		report_secret a-report-secret-of-enough-length
		purge_secret a-purge-secret-of-enough-length
		peers http://127.0.0.21:{$PORT} http://127.0.0.22:{$PORT} http://127.0.0.23:{$PORT}
	}
}`, f.bucket.URL+prefix)
}

func (f *fleet) get(edge, times int, path string) {
	for range times {
		rig.Get(f.t, http.DefaultClient, f.edges[edge].URL(path))
	}
}

func TestOneCauseIsOneFault(t *testing.T) {
	f := startFleet(t)
	page := f.open(t, desktop)
	for _, e := range f.edges {
		rig.MustRun(t, e.Command("media-cache", "drain"))
	}
	page.expect("#summary.down", "0 of 3 edges up, 3 draining · 1 fault")
	page.expect("#findings", "fra, ash and sin still get viewers", "Undrain one: run geoedge-caddy media-cache undrain there")
	page.expect("#findings code", "geoedge-caddy media-cache undrain")
	if text := page.text("#findings"); strings.Contains(text, "no viewers") || strings.Contains(text, "network") {
		t.Errorf("the page says %q", text)
	}

	rig.MustRun(t, f.edges[0].Command("media-cache", "undrain"))
	f.edges[2].Stop()
	_, err := rig.Fetch(http.DefaultClient, "PURGE", f.edges[0].URL("/a.png"), "Authorization", "a-purge-secret-of-enough-length")
	rig.Check(t, err)
	f.get(0, 7, "/a.png")
	page.expect("#requests .value", "7") // so fra's report is of after the purge
	page.expect("#summary", "1 of 3 edges up, 1 draining · 1 fault")
	page.expect("#findings .fault", "sin is down")
	page.expect("#findings", "ash is draining, so it gets no viewers")
	if text := page.text("#findings") + page.text("#edges [data-edge=sin]"); strings.Contains(text, "peers") || strings.Contains(text, "probe") {
		t.Errorf("the page says %q", text)
	}
	page.screenshot("one-fault.png")
}

func TestFiguresStayTrueThroughRestartsAndANewOrigin(t *testing.T) {
	f := startFleet(t)
	page := f.open(t, desktop)
	f.get(0, 2, "/a.png")
	page.expect("#hits .value", "50.0%")
	f.get(0, 8, "/missing.png")
	page.expect("#hits .value", "1 of 10")
	page.expect("#sent .value", "10 kB")

	f.Ask(name, dns.TypeA, columbia)
	page.expect("#found", "of 1 answer in the last", "too few answers to judge by")

	f.edges[0].Stop()
	page.expect("#edges [data-edge=fra]", "down")
	f.edges[0].Start(f.site("/wrong"))
	page.expect("#hot-title", "on fra, only since a restart")
	f.get(0, 20, "/a.png")
	page.expect("#findings", "The origin has never given fra a file: 20 requests got 404")
	page.expect("#requests .value", "30")
	page.expect("#sent .value", "10 kB")
	if text := page.text("#hot-title"); strings.Contains(text, "day") {
		t.Errorf("the page says %q", text)
	}

	// The right origin has given a file before, so a scanner's 404s are no fault.
	f.edges[0].Stop()
	f.edges[0].Start(f.site("/media"))
	f.get(0, 25, "/wp-login.php")
	page.expect("#requests .value", "55")
	page.expect("#summary.up", "3 of 3 edges up")
}
