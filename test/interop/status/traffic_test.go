package status_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of the page; docs/status.png is its desktop.png")

func (p tab) screenshot(file string) {
	p.t.Helper()
	if *screenshots != "" {
		picture, err := chromedp.Run(p.Context(), chromedp.FullScreenshot(100))
		rig.Check(p.t, err)
		rig.WriteFile(p.t, filepath.Join(*screenshots, file), string(picture))
	}
}

func deployWithReports(t *testing.T, reportOf func(edge int) report) *deployment {
	s := newDeployment(t)
	for i, edge := range sevenEdges {
		s.onReport(edge.id, reporting(reportOf(i)))
	}
	rig.WriteFile(t, filepath.Join(s.Dir, "secret"), "a-secret-of-enough-length\n")
	s.Start(s.corefile(s.media("reports secret")))
	return s
}

func TestTheFleetAtAGlance(t *testing.T) {
	now := time.Now().UTC()
	month := counts{Requests: 1000, Hits: 950, Errors: 2, ViewerBytes: 200e9, PeerBytes: 1e9, OriginBytes: 10e9}
	s := deployWithReports(t, func(edge int) report {
		r := healthy()
		r.Hours = []period{{Start: now.Add(-5 * time.Hour), counts: counts{ViewerBytes: 1e9}}}
		r.Days = []period{{Start: now.AddDate(0, -3, 0), counts: counts{ViewerBytes: 400e9}}, {Start: now, counts: month}}
		r.Hot = []hotFile{{Path: fmt.Sprint("/only/", edge), Requests: 50}, {Path: "/everywhere.png", Requests: 30}}
		r.Traffic = traffic{Since: now, SentBytes: 201e9, LimitBytes: int64(edge) * 1e12}
		return r
	})
	page := s.open(t, desktop)
	page.expect("#summary.up", "7 of 7 edges up · all is well")
	page.expect("#sent .value", "1.4 TB", "7 GB between edges")
	page.expect("#hits .value", "95.0%")
	page.expect("#bucket .value", "70 GB", "5% of what viewers got")
	page.expect("#requests .value", "7,000", "14 errors")
	page.expect("#reports [data-edge=ash]", "1.1.0", "200 GB", "95.0%", "10 GB", "10% of 2 TB")
	page.expect("#hot li", "/everywhere.png 210")
	page.expect("#sent .scale", "8 GB 4 GB 0")

	page.choose("#range", "months")
	page.expect("#sent .scale", "3 TB")
	// The seven edges' 2.8 TB are stacked on an axis of 3 TB.
	page.expectTrue(`Math.round(Math.min(...[...document.querySelectorAll('#sent .columns')].map(path => path.getBBox().y))) === 7`)
	page.Do(chromedp.Focus(chromedp.CSS("#sent .plot")), chromedp.KeyEvent(kb.ArrowLeft))
	page.expect("#sent .reading", " 0 B")

	changed := healthy()
	changed.Days = []period{{Start: now, counts: counts{ViewerBytes: 900e9}}}
	s.onReport("par", reporting(changed))
	page.expect("#sent .value", "2.1 TB")
	if page.count("#sent .plot:focus") == 0 {
		t.Error("the plot lost the focus")
	}
}

func TestWhatIsWrongComesFirstAndAsText(t *testing.T) {
	s := deployWithReports(t, func(edge int) report {
		r := healthy()
		switch sevenEdges[edge].id {
		case "par":
			r.Peers = slices.Delete(r.Peers, 3, 4)
			r.Version, r.Hot = strings.Repeat(markup, 9), []hotFile{{Path: "/" + strings.Repeat(markup, 20), Requests: 1}}
		case "nue":
			r.State, r.Cause = "origin_failing", strings.Repeat(markup, 9)
		}
		return r
	})
	s.onReport("ash", saying(http.StatusNotFound, ""))
	s.onReport("sjc", saying(http.StatusForbidden, ""))
	s.onReport("gru", saying(http.StatusOK, markup))
	s.onReport("syd", saying(http.StatusOK, strings.Repeat(" ", 1<<20)+"{}"))
	page := s.open(t, phone)
	page.expect("#findings", "sin is not among par's peers: its copies are not purged", "nue cannot use the origin: "+markup,
		"ash has no report", "sjc refuses the report secret", "gru's report cannot be used: it is malformed", "larger than the limit")
	page.expect("#summary.degraded", "7 of 7 edges up · 5 faults")
	page.expect("#reports [data-edge=ash]", "no report")
	page.expect("#reports [data-edge=par]", markup)
	page.expect("#hot", markup)
	page.expectTrue(`document.querySelector('main > :not([hidden])').id === 'findings-card'`)
	page.screenshot("faults.png")
	page.expectToFitAPhone()
	if got := rig.Addresses(s.Ask(name, dns.TypeA, "143.107.0.0/24")); page.count("main img") > 0 || !slices.Equal(got, []string{"127.0.0.16"}) {
		t.Errorf("text became an image, or São Paulo gets %v", got)
	}
}

// busy makes up the report of an edge with a daily rhythm and a growing audience.
func busy(edge int) report {
	now, random := time.Now().UTC(), rand.New(rand.NewPCG(1, uint64(edge)))
	size, evening := []float64{9, 8, 10, 5, 4, 2.5, 1.2}[edge], []float64{19, 19, 1, 12, 4, 23, 9}[edge]
	work := func(start time.Time, scale float64) period {
		n := 4000 * size * scale * (0.85 + 0.3*random.Float64())
		hits := n * (0.9 + 0.004*size + 0.04*random.Float64())
		return period{Start: start, counts: counts{
			Requests: int64(n), Hits: int64(hits), Errors: int64(n / 9e4), ViewerBytes: int64(n * 90e3), OriginBytes: int64((n - hits) * 70e3),
		}}
	}
	r := healthy()
	for back := 47; back >= 0; back-- {
		start := now.Add(time.Duration(-back) * time.Hour)
		r.Hours = append(r.Hours, work(start, 1+0.8*math.Cos((float64(start.Hour())-evening)*math.Pi/12)))
	}
	for back := 395; back >= 0; back-- {
		r.Days = append(r.Days, work(now.AddDate(0, 0, -back), 24-float64(back)/25))
	}
	for i := range 20 {
		path := fmt.Sprintf("/%s/%x.%s", []string{"media", "avatars", "emoji"}[i%3], 0x9e3779b97f4a*(i+3), []string{"mp4", "jpg", "png"}[i%3])
		r.Hot = append(r.Hot, hotFile{Path: path, Requests: int64(900 * size / float64(i+2))})
	}
	r.CertificateEnd, r.Disk = now.AddDate(0, 0, 30+7*edge), disk{Bytes: int64(size * 4.7e9), MaxBytes: 50e9}
	r.Traffic.Since = time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, time.UTC)
	r.Traffic.Until, r.HotSince = r.Traffic.Since.AddDate(0, 1, 0), now.AddDate(0, 0, -1)
	for _, p := range r.Days[len(r.Days)-now.Day():] {
		r.Traffic.SentBytes += p.ViewerBytes
	}
	if edge == 3 {
		r.Traffic.LimitBytes = 2e12
	}
	return r
}

func TestAYearOfTrafficFitsEveryScreen(t *testing.T) {
	s := deployWithReports(t, func(edge int) report {
		r := busy(edge)
		if edge == 1 {
			r.Peers = slices.Delete(r.Peers, 3, 4)
		}
		return r
	})
	page := s.open(t, desktop)
	page.lookUp("Chicago")
	page.expect("#answer", "ash")
	page.expect("#reports [data-edge=sin]", fmt.Sprintf("%.0f%% of 2 TB", float64(busy(3).Traffic.SentBytes)/2e10))
	page.screenshot("desktop.png")
	for _, width := range []int64{1024, 768, 375} {
		page.Do(chromedp.EmulateViewport(width, 800))
		page.screenshot(fmt.Sprint(width, ".png"))
		overflowing := evaluate[[]string](page, `[...document.querySelectorAll('.card, #plots > div')].filter(c => c.id !== 'map-card' && c.scrollWidth > c.clientWidth).map(c => c.innerText)`)
		if len(overflowing) > 0 {
			t.Errorf("at %d pixels, these overflow: %q", width, overflowing)
		}
	}
	page.Do(phone)
	page.expectToFitAPhone()
}
