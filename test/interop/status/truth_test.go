package status_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/geoedge/geoedge/test/rig"
)

func TestWhoGoesWhereFollowsTheMap(t *testing.T) {
	s := deploy(t)
	page := s.open(t, desktop)
	page.pointAt(41.88, -87.63)
	page.expect("#place", "Chicago", "ash TTL")
	page.Do(chromedp.MouseEvent(chromedp.MouseMoved, 1, 1))
	page.click(`[aria-label="Use ash"]`)
	page.expect("#answer", "sjc TTL")
	page.click(`[aria-label="Use ash"]`)
	page.expect("#answer", "ash TTL")
	s.onProbe("ash", saying(http.StatusBadGateway, ""))
	page.expect("#answer", "sjc TTL")
	page.choose("#name", "1")
	page.expect("#answer", "hel TTL")
}

func TestAnEdgeIsShownWithItsOwnCause(t *testing.T) {
	s := newDeployment(t)
	edge := rig.NewEdge(t, "127.0.0.20", s.probed)
	edge.Start(fmt.Sprintf("http://:{$PORT} {\nmedia_cache %s\n}", rig.StartBucket(t).URL))
	s.on("ash/_media_cache/health", saying(http.StatusServiceUnavailable, "over traffic limit "+markup))
	s.Start(strings.Replace(s.corefile(s.media("edge jnb -26.2 28.04 127.0.0.20")), "/\nhealth_interval", "/_media_cache/health\nhealth_interval", 1))
	page := s.open(t, desktop)
	rig.MustRun(t, edge.Command("media-cache", "drain"))
	page.expect("#edges [data-edge=jnb]", "draining")
	page.expect("#labels", "jnb ✕ draining")
	page.expect("#edges [data-edge=ash]", "down", "over traffic limit "+markup)
	page.expect("#findings", "ash is down: status 503: over traffic limit "+markup, "jnb is draining")
	page.expect("#summary", "6 of 8 edges up, 1 draining · 1 fault")
	if text := page.text("#edges [data-edge=jnb]"); strings.Contains(text, "down") || page.count("main img") > 0 {
		t.Errorf("jnb is shown as %q, or text became an image", text)
	}
}

func TestLookUpWhatPeopleType(t *testing.T) {
	page := deploy(t).open(t, desktop)
	for _, c := range [][2]string{
		{"Chicago", "Chicago, United States"}, {"Japan", "Japan"}, {"41.88° N, 87.63° W", "Chicago, United States"},
		{"203.0.113.9:443", "203.0.113.9/32"}, {"New York", "New York"}, {"[2001:4ca0::1]:443", "Germany"},
	} {
		page.lookUp(c[0])
		page.expect("#place", c[1], "TTL")
	}
}

func TestAPrivateAddressHasNoDistances(t *testing.T) {
	page := deploy(t).open(t, desktop)
	page.lookUp("192.168.1.10")
	page.expect("#place", "par TTL")
	if text := page.text("#place"); !strings.HasPrefix(text, "Not located") || strings.Contains(text, " km") {
		t.Errorf("the page says %q", text)
	}
}

func TestASilentNameServerIsPlainEverywhere(t *testing.T) {
	s := deploy(t)
	page := s.open(t, desktop)
	page.outage.Store(true)
	page.lookUp(columbia)
	page.expect("#answer", "ash")
	expectSilence := func(cause string) {
		t.Helper()
		page.expect("#summary.down", "does not answer")
		page.expect("#problem", cause, "is old")
		page.expect("#edges [data-edge=par]", "unknown")
		page.expect("#map-note", "Old")
		page.expect("#place", "does not answer")
		page.expectTrue(`document.title.includes('does not answer')`)
	}

	// A tab in the background shows only its title.
	evaluate[bool](page, `Boolean(Object.defineProperty(document, 'hidden', {value: true}))`)
	s.Freeze()
	t.Cleanup(func() {
		if s.Running() {
			s.Signal(syscall.SIGCONT)
		}
	})
	expectSilence("no reply within 5 s")
	s.Signal(syscall.SIGCONT)
	page.expect("#summary.up", "7 of 7 edges up")
	page.expect("#answer", "ash")
	page.expectTrue(`['problem', 'map-note'].every(id => document.getElementById(id).hidden)`)

	s.Stop()
	expectSilence("no connection")
}

func TestBackToLiveNeedsNoNameServer(t *testing.T) {
	s := deploy(t)
	page := s.open(t, desktop)
	page.outage.Store(true)
	page.click(`[aria-label="Use ash"]`)
	page.expect("#labels", "ash off (what-if)")
	s.Stop()
	page.expect("#problem", "does not answer")
	page.click("#reset")
	page.expectElement(`[data-country=US] [data-answer=ash]`)
	page.expect("#map-note", "Old: this is the last live map")
	page.click(`[aria-label="Use sjc"]`)
	page.expect("#map-note", "The what-if is not drawn")
	if text := page.text("#labels") + page.text("#figures"); strings.Contains(text, "off") || strings.Contains(text, "from") {
		t.Errorf("a what-if still shows: %s", text)
	}
}

func TestSuggestionsGoWhenTheyNoLongerHold(t *testing.T) {
	s := deploy(t)
	page := s.open(t, desktop)
	for _, change := range []func(){
		func() { page.click(`[aria-label="Use gru"]`) },
		func() { s.onProbe("sin", saying(http.StatusBadGateway, "")) },
	} {
		page.click("#suggest")
		page.expect("#suggestions", "China")
		change()
		page.expectElement("#suggestions:empty")
	}
}

func TestTheSummarySpeaksForAllEdgesAndNames(t *testing.T) {
	s := newDeployment(t)
	degraded := name + " {\nedge par 48.88 2.22 127.0.0.11 127.0.0.31\nedge ash 39.02 -77.47 127.0.0.13 127.0.0.32\n" + s.health()
	s.Start(s.corefile(degraded))
	page := s.open(t, desktop)
	page.expect("#summary.degraded", "2 of 2 edges up, 2 degraded")
	page.expect("#findings", "par is down at 127.0.0.31")

	s.Reload(s.corefile(s.media(""), s.video(s.health())))
	page.expect("#summary.down", "7 of 7 edges up · video.example.org: 0 of 1 edge up")
	page.expect("#findings", "video.example.org No edge is up")
	page.expectTrue(`document.title.startsWith('✕')`)

	s.Reload(s.corefile(s.media("nonsense")))
	page.expect("#findings", "The last reload failed")
	s.Reload(s.corefile(s.media("")))
	page.expect("#summary.up", "7 of 7 edges up")
}

func TestADoubleClickRemovesOneTrial(t *testing.T) {
	page := deploy(t).open(t, desktop)
	for i, lon := range []float64{20, 110, -100} {
		page.click("#place-trial")
		page.Do(chromedp.MouseClickXY(page.pixelOf(30, lon)))
		page.expectElement(fmt.Sprintf(`[aria-label="Remove trial %d"]`, i+1))
	}
	click := func(count int) {
		evaluate[bool](page, `document.querySelector('[aria-label="Remove trial 1"]').dispatchEvent(new MouseEvent('click', {detail: %d}))`, count)
	}
	// The second click may come after the rows have moved up, or before.
	click(1)
	page.expectTrue(`!document.querySelector('[aria-label="Remove trial 3"]')`)
	click(2)
	if text := page.text("#scenario"); !strings.Contains(text, "2 trial edges") {
		t.Fatalf("after a slow double click: %q", text)
	}
	evaluate[bool](page, `(button => (button.click(), button.click(), true))(document.querySelector('[aria-label="Remove trial 1"]'))`)
	if text := page.text("#scenario"); !strings.Contains(text, "1 trial edge") {
		t.Errorf("after two quick clicks: %q", text)
	}
}

func TestAReloadKeepsTheOrderAndTheChoiceOfNames(t *testing.T) {
	s := deploy(t)
	page := s.open(t, desktop)
	page.choose("#name", "1")
	page.expect("#edges", "hel")
	s.Reload(s.corefile(s.video("edge osl 59.91 10.75 127.0.0.31"), s.media("")))
	page.expect("#edges", "osl")
	if got := page.text("#name"); got != name+" video.example.org" {
		t.Errorf("the names are %s", got)
	}
}

func TestFocusOutlastsARefresh(t *testing.T) {
	s := deploy(t)
	page := s.open(t, desktop)
	for i, selector := range []string{`[aria-label="Use ash"]`, `a[href="api/v1/status"]`} {
		page.Do(chromedp.Focus(chromedp.CSS(selector)))
		s.Reload(s.corefile(s.media(fmt.Sprintf("edge new%d 0 0 127.0.0.11", i))))
		page.expect("#edges", fmt.Sprint("new", i))
		if !evaluate[bool](page, `document.activeElement.matches(%q)`, selector) {
			t.Errorf("%s lost the focus", selector)
		}
	}
	// Each of these buttons goes when it is pressed.
	page.click("#suggest")
	for _, selector := range []string{"#suggestions button", `[aria-label="Remove trial 1"]`, "#reset"} {
		if selector == "#reset" {
			page.click(`[aria-label="Use ash"]`)
		}
		page.expectElement(selector)
		page.Do(chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent("\r"))
		page.expectTrue(`!document.querySelector(%q)?.offsetParent && Boolean(document.activeElement.offsetParent)`, selector)
	}
}

func TestNeighboursDifferInColour(t *testing.T) {
	s := newDeployment(t)
	// Edges i, i+10 and i+20 are neighbours, in a row across Africa and Asia.
	block := name + " {"
	for i := range 30 {
		block += fmt.Sprintf("\nedge e%d %d %d 127.0.1.%d", i, 20+i/10*2, i%10*12-10, i+1)
	}
	s.Start(s.corefile(block))
	page := s.open(t, desktop)
	colours := evaluate[[]string](page, `[...document.querySelectorAll('#edges .edge')].map(edge => getComputedStyle(edge, '::before').backgroundColor)`)
	if len(colours) != 30 {
		t.Fatalf("got %q", colours)
	}
	for i, colour := range colours {
		for _, step := range []int{1, 9, 10, 11, 20} {
			if i+step < len(colours) && colours[i+step] == colour && (step == 1 || max(i%10, (i+step)%10)-min(i%10, (i+step)%10) <= 1) {
				t.Errorf("e%d and e%d are both %s", i, i+step, colour)
			}
		}
	}
}
