// Package status_test uses the status page as an operator would, in headless Chromium.
package status_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/device"
	"github.com/chromedp/chromedp/kb"
	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

const (
	name     = "media.example.org"
	columbia = "128.59.0.0/24" // a university in New York
	markup   = "<img/src=x>"
)

var (
	desktop = chromedp.EmulateViewport(1440, 960)
	phone   = chromedp.Emulate(device.IPhoneSE)
)

func TestPointSwitchOffAndLookUp(t *testing.T) {
	s := deploy(t)
	page := s.open(t, desktop)
	page.expect("#summary", "7 of 7 edges up")
	page.expect("footer", "Database builtin, built 20", "Configuration", "IP Geolocation by DB-IP", "GeoNames")
	page.expectElement(`[data-country=US] [data-answer=ash]`)
	page.expectElement(`[data-country=IN] [data-answer=nue] [fill="url(#routed)"]`)

	page.pointAt(41.88, -87.63)
	page.expect("#place", "Chicago, United States", "ash TTL 30 s", "Chosen by distance", "too far (spread)")
	page.pointAt(21, 78)
	page.expect("#place", "India", "route country IN to nue", "not in the route")

	page.click(`[aria-label="Use ash"]`)
	page.expect("#scenario", "What if: ash off")
	page.expect("tr[data-edge=ash]", "% → 0%")
	page.expect("#figures", "up from", "(estimate)")
	if n := page.count(`[data-answer~=ash]`); n != 0 {
		t.Errorf("the map still has %d regions that get ash", n)
	}
	page.pointAt(41.88, -87.63)
	page.expect("#place", "Chicago", "sjc TTL 30 s")

	page.lookUp(columbia)
	page.expect("#place", columbia, "New York", "sjc par TTL 30 s", "Scope /")
	if got := rig.Addresses(s.Ask(name, dns.TypeA, columbia)); !slices.Equal(got, []string{"127.0.0.13"}) {
		t.Errorf("the what-if changed the real answer to %v", got)
	}
	page.expect("tr[data-edge=ash]", "subnet 1")
	page.click("#reset")
	page.expect("#answer", "ash TTL 30 s")

	page.click("#suggest")
	page.expect("#suggestions", "China")
	page.click("#suggestions button")
	page.expect(`tr[data-edge="trial 1"]`, "0% →")
	page.expect("#figures", "down from")
	page.expectElement(`[data-country=CN] [data-answer="trial 1"]`)

	page.choose("#name", "1")
	page.expect("#edges", "hel", "Helsinki", "not probed", "100%")
	page.expectElement(`[data-country=CN] [data-answer=hel]`)

	foreign := evaluate[[]string](page, `performance.getEntriesByType('resource').map(r => r.name).filter(url => !url.startsWith(%q))`, s.url)
	if len(foreign) > 0 {
		t.Errorf("the page loaded %v", foreign)
	}
}

func TestThePageFollowsHealthAndKeepsTextAsText(t *testing.T) {
	s := deploy(t)
	page := s.open(t, desktop)
	s.onProbe("ash", func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, markup+"\r\n\r\n")
			conn.Close()
		}
	})
	page.expect("#summary", "6 of 7 edges up")
	page.expect("tr[data-edge=ash]", "down", markup)
	page.expect("#labels", "ash ✕ down")
	page.expectElement(`[data-country=US] [data-answer="sjc par"]`)

	page.lookUp(markup + refusedOnPurpose)
	page.expect("#place", markup, "is not a known place")
	if n := page.count("main img"); n != 0 {
		t.Errorf("text became %d images", n)
	}
}

func TestKeyboardAlone(t *testing.T) {
	page := deploy(t).open(t, desktop)
	press := func(keys string) { page.Do(chromedp.KeyEvent(keys)) }
	tabTo := func(selector string) {
		for tabs := 0; page.count(selector+":focus") == 0; tabs++ {
			if tabs == 50 {
				t.Fatalf("Tab never reaches %s", selector)
			}
			press(kb.Tab)
		}
	}
	tabTo("#map")
	press(kb.ArrowUp)
	page.expect("#place", "AF") // The middle of the map is in Africa.
	tabTo(`[aria-label="Use nue"]`)
	press(" ")
	page.expect("#scenario", "nue off")
	tabTo("#place-trial")
	press(kb.Enter + kb.ArrowDown + kb.Enter)
	page.expect("#scenario", "nue off, 1 trial edge")
	page.expect("#answer", "trial 1")
}

func TestPhone(t *testing.T) {
	page := deploy(t).open(t, phone)
	page.Do(chromedp.TapXY(page.pixelOf(-12, -50)))
	page.expect("#place", "Brazil", "gru TTL 30 s")
	const longest = "2a02:8108:1234:5678:9abc:def0:1234:5678"
	page.lookUp(longest)
	page.expect("#place", "/128")
	evaluate[string](page, `document.getElementById('facts').textContent += ' ' + '/databases'.repeat(9)`)
	page.expectToFitAPhone()
}
