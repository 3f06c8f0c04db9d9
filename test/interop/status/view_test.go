package status_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/geoedge/geoedge/test/rig"
)

func TestTheURLHoldsTheView(t *testing.T) {
	s := newDeployment(t)
	s.Start(s.corefile(s.video(""), s.media("")))
	page := s.open(t, desktop)
	page.expect("#edges", "hel")
	page.choose("#name", "1")
	page.lookUp("Chicago")
	page.expect("#answer", "ash")
	page.click(`[aria-label="Use ash"]`)
	page.click("#place-trial")
	page.Do(chromedp.MouseClickXY(page.pixelOf(30, 110)))
	page.expect("#answer", "trial 1")
	page.lookUp("Chicago")

	evaluate[bool](page, `(document.body.dataset.old = true, location.reload(), true)`)
	page.expectTrue(`!document.body.dataset.old && Boolean(document.querySelector('#answer'))`)
	page.expect("#scenario", "ash off, 1 trial edge")
	page.expect("#place", "Chicago", "sjc TTL")
	page.expectTrue(`document.querySelector('#query').value === 'Chicago' && !document.querySelector('[aria-label="Use ash"]').checked`)

	for _, back := range [][2]string{
		{"#place", "China"}, {"#place", "Chicago"}, {"#answer", "ash TTL"}, {"#place", "Point at the map"}, {"#edges", "hel"},
	} {
		evaluate[bool](page, `(history.back(), true)`)
		page.expect(back[0], back[1])
	}

	// A link may outlive what it names.
	page.Do(chromedp.Navigate(s.url + "?name=" + name + "&type=MX&range=x&down=gone,sin&trial=91,0&trial=x"))
	page.expect("#scenario", "What if: sin off Back")
}

func TestAWhatIfIsNoFault(t *testing.T) {
	s := deploy(t)
	s.onProbe("par", saying(http.StatusBadGateway, ""))
	page := s.open(t, desktop)
	page.lookUp("Chicago")
	page.click(`[aria-label="Use ash"]`)
	page.expect("#place", "ash 915 km off in this what-if", "par 6,641 km down")
	page.expect("#labels .tag.imagined", "ash off (what-if)")
	page.expect("#labels .tag.out", "par ✕ down")
	page.expect("#edges [data-edge=ash]", "up")
	page.expect("#summary", "6 of 7 edges up · 1 fault")
	page.screenshot("what-if.png")
}

func TestAPhoneHasHealthFirstAndSwitchesBesideTheMap(t *testing.T) {
	page := deployWithReports(t, busy).open(t, phone)
	page.expect("#reports", "1.1.0")
	page.expectTrue(`document.querySelector('#edges [data-edge=syd]').getBoundingClientRect().bottom + scrollY < 667`)
	page.click(`[aria-label="Use ash"]`)
	page.expect("#switches [data-edge=ash]", "% → 0%")
	page.expectTrue(`document.querySelector('#switches').getBoundingClientRect().bottom - document.querySelector('#map').getBoundingClientRect().top < 568`)
	page.screenshot("phone.png")
	page.expectToFitAPhone()
}

func TestHotFilesAreShownAsText(t *testing.T) {
	page := deployWithReports(t, func(int) report {
		r := healthy()
		r.Hot = []hotFile{{"/%E6%97%A5%E6%9C%AC%20a.png", 3}, {"/%E2%80%AEgnp%0A.exe", 2}, {"/caf%E9.png", 1}}
		return r
	}).open(t, desktop)
	page.expect("#hot", "/日本 a.png 21", "/%E2%80%AEgnp%0A.exe", "/caf%E9.png")
	if text := page.text("#hot-title"); strings.Contains(text, "day") {
		t.Errorf("no edge has named its span, but the page says %q", text)
	}
}

func TestAnUnclearPlaceOffersChoices(t *testing.T) {
	page := deploy(t).open(t, phone)
	page.outage.Store(true) // The browser logs each 400.
	page.lookUp("Chicgo")
	page.expect("#place", "id you mean")
	page.click("#choices button")
	page.expect("#place", "Chicago, United States", "ash TTL")

	page.lookUp("Saint Louis")
	page.expect("#choices", "Missouri", "Senegal")
	page.screenshot("choices.png")
	page.expectToFitAPhone()
	evaluate[bool](page, `([...document.querySelectorAll('#choices button')].find(b => b.textContent.includes('Senegal')).click(), true)`)
	page.expect("#place h3", "Senegal")
	page.expectTrue(`new URLSearchParams(location.search).get('q') === document.querySelector('#query').value`)
}

func TestEverySiteIsListedAndADeadServerIsOneFault(t *testing.T) {
	s := newDeployment(t)
	rig.WriteFile(t, filepath.Join(s.Dir, "secret"), "a-secret-of-enough-length")
	for i, edge := range sevenEdges {
		s.onReport(edge.id, reporting(busy(i)))
	}
	site := func(names string) string { return strings.Replace(s.media("reports secret"), name, names, 1) }
	s.onProbe("sin", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	s.onReport("sin", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	s.Start(s.corefile(site(name), site("example.org www.example.org"), site("social.example.org")))
	page := s.open(t, desktop)
	page.expect("#summary", "6 of 7 edges up · 1 fault")
	page.expect("#findings", "All sites sin is down")
	page.expect(`#sites [data-site="example.org"]`, "www.example.org", "6 of 7 edges up · 1 fault", "B")
	page.click(`#sites [data-site="social.example.org"] button`)
	page.expect("#edges-title", "of social.example.org")
	page.expectTrue(`location.search === '?name=social.example.org' && document.querySelectorAll('#findings .fault').length === 1`)
	page.screenshot("sites.png")
	page.Do(phone)
	page.screenshot("sites-phone.png")
	page.expectToFitAPhone()
}

func TestALimitIsForeseen(t *testing.T) {
	now := time.Now().UTC()
	page := deployWithReports(t, func(edge int) report {
		r := healthy()
		r.Traffic = traffic{Since: now.AddDate(0, 0, -10), Until: now.AddDate(0, 0, 20), SentBytes: 100e9, LimitBytes: 2e12}
		if sevenEdges[edge].id == "sin" {
			r.Traffic.SentBytes = 1e12
		}
		return r
	}).open(t, desktop)
	page.expect("#findings", "sin has used 50% of its traffic limit of 2.0 TB, and at this rate will pass it around")
	page.expect("#reports [data-edge=sin] .error", "3 TB")
	page.expect("#reports [data-edge=par]", "300 GB")
	page.expectTrue(`document.querySelectorAll('#findings li, #reports .error').length === 2`)
}
