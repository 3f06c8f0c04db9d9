package status_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/geoedge/geoedge/test/rig"
)

// learned returns a file of measurements, in which Columbia is quicker from Paris than from Ashburn.
func learned() string {
	tags := 0
	path := func(edge string, ms int) string {
		tags += 2
		return fmt.Sprintf(`{"edge":%q,"samples":[{"tag":"%d","at":%[4]d,"rtt_us":%[5]d},{"tag":"%[3]d","at":%[4]d,"rtt_us":%[5]d}]}`,
			edge, tags, tags+1, time.Now().Unix(), ms*1000)
	}
	networks := []string{
		`{"prefix":"128.59.0.0/20","paths":[` + path("ash", 110) + "," + path("par", 15) + `]}`,
		`{"prefix":"2001:200:100::/48","resolver":true,"trials":12,"tried_at":9999999999,"paths":[` + path("sin", 240) + `]}`,
	}
	for i := range 40 { // in many countries
		networks = append(networks, fmt.Sprintf(`{"prefix":"%d.16.0.0/20","paths":[%s]}`, 177+i, path("nue", 20+i)))
	}
	var edges []string
	for _, edge := range sevenEdges {
		lat, lon, _ := strings.Cut(edge.position, " ")
		edges = append(edges, fmt.Sprintf(`{"id":%q,"lat":%s,"lon":%s}`, edge.id, lat, lon))
	}
	return fmt.Sprintf(`{"version":1,"edges":[%s],"networks":[%s]}`, strings.Join(edges, ","), strings.Join(networks, ","))
}

func TestMeasuredRoundTrips(t *testing.T) {
	s := newDeployment(t)
	rig.WriteFile(t, filepath.Join(s.Dir, "secret"), "secret")
	rig.WriteFile(t, filepath.Join(s.Dir, "learned.json"), learned())
	s.Start(s.corefile(s.media("reports secret\nmeasure steer learned.json"), s.video("")))
	page := s.open(t, phone)
	page.expect("#found", "No answer has been counted in the last", "correct answers")
	if text := page.text("#found"); strings.Contains(text, "day") {
		t.Errorf("just after the start, the page says %q", text)
	}
	// Japan has the fewest samples.
	page.expect("#measured-countries tbody tr", "Japan sin 240 ms ×2")
	page.expect("#measured-networks tbody tr", "2001:200:100::/48 a resolver, Japan sin 240 ms")
	page.expectToFitAPhone()

	page.click("#all-countries")
	page.expectElement("#measured-countries tbody tr:nth-child(11)")
	page.expect("#measured-countries", "United States", "par 15 ms ×2")
	page.click("#measured-networks .network")
	page.expect("#place", "Japan", "240 ms", "resolvers in 2001:200:100::/48")
	page.lookUp(columbia)
	page.expect("#place", "par TTL 30 s", "Corrected by measured round trips", "110 ms", "slower, as measured", "Scope /20")
	page.expectToFitAPhone()

	page.choose("#name", "1")
	page.expect("#measured-card", "add measure observe and reports FILE")
}
