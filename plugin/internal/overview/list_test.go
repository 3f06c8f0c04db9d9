package overview

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/geoedge/geoedge/plugin/internal/health"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

func TestOneDeadServerIsOneFault(t *testing.T) {
	fra, sin, other := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2"), netip.MustParseAddr("192.0.2.3")
	site := func(name string, state steer.State, cause string) Site {
		return Site{name, Fleet{Edges: []Edge{
			{ID: "fra", State: Up, Addresses: []Address{{Addr: fra, State: steer.Up}}},
			{ID: "sin", State: Down, Addresses: []Address{{sin, state, health.Status{LastError: cause}}}},
		}}}
	}
	silent := func(addr netip.Addr) Process {
		return Process{Silent: []Nameserver{{"ns2", []netip.Addr{addr}, errors.New("refused")}}}
	}
	dead := []Site{site("media", steer.Down, "port 40001 reset"), site("blog", steer.Down, "port 40002 reset")}
	for _, c := range []struct {
		sites   []Site
		process Process
		want    []string
	}{
		{dead, Process{}, []string{"[media blog] sin is down: port 40001 reset"}},
		{dead, silent(sin), []string{"[media blog] sin is down: port 40001 reset. Its name server, ns2, does not answer either"}},
		{dead, silent(other), []string{"[] The name server ns2 does not answer: refused", "[media blog] sin is down: port 40001 reset"}},
		{
			[]Site{site("media", steer.Replying, "no origin"), site("blog", steer.Replying, "no files")}, silent(sin),
			[]string{"[] The name server ns2 does not answer: refused", "[media] sin is down: no origin", "[blog] sin is down: no files"},
		},
	} {
		var got []string
		for _, f := range Merge(Gather(c.sites, c.process)) {
			got = append(got, fmt.Sprint(f.Names, " ", f.Problem))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
