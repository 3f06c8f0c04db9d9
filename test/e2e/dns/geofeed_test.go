package dns_test

import (
	"testing"
)

func TestGeofeedOutranksTheDatabaseAndIsFollowed(t *testing.T) {
	server := newServer(t)
	write(t, server, "feed.csv", "\ufeff# moved\r\n"+london+",JP,JP-13,Tokyo,\r\nnonsense\r\n"+sweden+",US,US-CA,,\r\n"+chicago+",US\r\n")
	server.Start(standalone(threeEdges + "geofeed feed.csv\nroute region US-CA to sin"))
	contains(t, server.Log(), "feed.csv: 3 prefixes; skipped 1 lines, first line 3")
	expect(t, server, london, sin+" 30")
	expect(t, server, sweden, sin+" 30")
	expect(t, server, chicago, ash+" 30")
	expect(t, server, "198.18.1.0/24", fra+" 30")

	write(t, server, "feed.csv", "<html>Not found</html>")
	server.WaitLog("feed.csv: has no usable line")
	expect(t, server, london, sin+" 30")

	write(t, server, "feed.csv", sweden+",US,US-CA,,\n")
	await(t, server, london, fra+" 30")
}

func TestMissingGeofeedStopsStartUp(t *testing.T) {
	contains(t, newServer(t).Refusal(standalone(threeEdges+"geofeed gone.csv")), "Corefile:10: geofeed ", "gone.csv: no such file")
}
