package measure

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"
	"time"

	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/policy"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

func TestASlowEdgeLeavesTheAnswer(t *testing.T) {
	b := newBench(t)
	b.visit(berlin, par, 15, 15)
	b.visit(berlin, fra, 35, 35)
	b.wantAnswer(berlin, "fra,par 3600 subnet")
	b.visit(berlin, par, 14, 14)
	b.wantAnswer(berlin, "par 120 measured")
	b.wantAnswer(subnet("10.1.32.0/24"), "fra,par 3600 subnet")
	b.wantAnswer(resolver("10.1.16.1"), "fra,par 3600 resolver")

	b.visit(berlin, par, 24, 24, 24, 24, 24, 24, 24)
	b.wantAnswer(berlin, "par 120 measured")
	b.visit(berlin, par, 25, 25, 25, 25, 25, 25)
	b.wantAnswer(berlin, "fra,par 3600 subnet")
}

func TestUnknownEdgesStayBesideAKnownOne(t *testing.T) {
	b := newBench(t, func(c *steer.Config) { c.Nearest, c.Spread = 3, steer.NoSpread })
	b.visit(berlin, par, 15, 15)
	b.visit(berlin, fra, 60, 60)
	b.wantAnswer(berlin, "par,ash 3600 measured")
}

func TestObservingChangesNothing(t *testing.T) {
	b := newBench(t)
	b.config.Steer = false
	b.visit(berlin, par, 15, 15)
	b.visit(berlin, fra, 90, 90)
	b.visit(newYork, ash, 200, 200)
	b.wantEstimates(berlin, "par:15ms×2 fra:90ms×2")
	for _, client := range []steer.Client{berlin, newYork} {
		if got, want := fmt.Sprint(b.ask(client)), fmt.Sprint(b.table.Choose(client, steer.A)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestATrialFindsAMisplacedNetwork(t *testing.T) {
	b := newBench(t)
	b.visit(newYork, ash, 110)
	b.wantAnswer(newYork, "ash 120 subnet")
	b.visit(newYork, ash, 112)
	b.wantAnswer(newYork, "par 120 trial")
	b.visit(newYork, par, 15)
	b.wantAnswer(newYork, "par 120 trial")
	b.visit(newYork, par, 16)
	b.wantAnswer(newYork, "par 120 measured")

	b.pass(31 * day)
	b.wantAnswer(newYork, "ash 120 subnet")
}

func TestATrialGoesOnUntilTwoTagsAgree(t *testing.T) {
	b := newBench(t)
	b.visit(newYork, ash, 110, 112)
	b.visit(newYork, par, 15, 140)
	b.wantAnswer(newYork, "par 120 trial")
	b.visit(newYork, par, 17)
	b.wantAnswer(newYork, "par 120 measured")
}

func TestAUsualRoundTripStartsNoTrial(t *testing.T) {
	b := newBench(t)
	b.visit(newYork, ash, 75, 75) // it is 340 km away
	b.wantAnswer(newYork, "ash 120 subnet")
}

func TestLosersAreTriedAgainAfterARest(t *testing.T) {
	b := newBench(t)
	b.visit(newYork, ash, 110, 112)
	b.visit(newYork, par, 190)
	b.visit(newYork, fra, 195)
	b.wantAnswer(newYork, "ash 120 subnet") // sin is too far to be better
	b.pass(20 * day)
	b.wantAnswer(newYork, "ash 120 subnet")
	b.pass(2 * day)
	b.wantAnswer(newYork, "par 120 trial")
}

func TestTrialsAreFew(t *testing.T) {
	b := newBench(t)
	b.visit(newYork, ash, 110, 112)
	visitsTried := func() (n int) {
		for range 30 {
			if b.ask(newYork).Reason == steer.Trial {
				n++
			}
			b.askType(newYork, steer.AAAA)
			b.askType(newYork, steer.HTTPS)
		}
		b.pass(sweepInterval)
		return n
	}
	for i, want := range []int{12, 0, 12} {
		if got := visitsTried(); got != want {
			t.Errorf("day %d had %d trials, want %d", 11*i, got, want)
		}
		b.pass(11 * day)
	}
}

func TestOnlyEdgesThatCanAnswerAreTried(t *testing.T) {
	b := newBench(t)
	b.visit(newYork, ash, 110, 112)
	b.table = b.table.With(b.table.Health.Without(par))
	b.wantAnswer(newYork, "fra 120 trial")
	b.silent = []int{fra}
	b.pass(2 * time.Minute)
	b.wantAnswer(newYork, "ash 120 subnet")
}

func TestTheOperatorAndHealthOutrankMeasurements(t *testing.T) {
	learned := newBench(t)
	learned.misplaced(newYork)
	keep, err := policy.Compile("keep", []byte("answer"))
	if err != nil {
		t.Fatal(err)
	}
	for want, change := range map[string]func(*steer.Config){
		"par 120 measured": func(*steer.Config) {},
		"ash 120 subnet":   func(c *steer.Config) { c.Edges[par].Drained, c.Edges[fra].Drained = true, true },
		"ash 120 policy":   func(c *steer.Config) { c.Policy = keep },
		"ash 120 route": func(c *steer.Config) {
			c.Routes = []steer.Route{{Match: steer.Match{Kind: steer.Country, Code: geo.CodeOf("US")}, Edges: []int{ash}}}
		},
	} {
		learned.table = newBench(t, change).table
		learned.wantAnswer(newYork, want)
	}

	well := newBench(t).table
	learned.table = well.With(well.Health.Without(par))
	learned.wantAnswer(newYork, "ash 120 subnet")
	learned.table = well.With(well.Health.Without(fra, par, ash, sin))
	learned.wantAnswer(newYork, "ash 120 all_down")

	learned.table = well.With(steer.Health{{steer.Up, steer.Up}, {steer.Up, steer.Absent}, {steer.Up, steer.Up}, {steer.Up, steer.Up}})
	if got := learned.text(learned.askType(newYork, steer.AAAA)); got != "ash 120 subnet" {
		t.Errorf("without IPv6 at par, AAAA gets %q", got)
	}
}

func TestNoScopeCoversAnotherAnswer(t *testing.T) {
	b := newBench(t)
	var corrected []netip.Prefix
	for _, text := range []string{"20.1.16.0/20", "20.1.32.0/20", "20.200.0.0/20", "3fff:0:100::/40"} {
		b.misplaced(subnet(text))
		corrected = append(corrected, netip.MustParsePrefix(text))
	}
	for text, want := range map[string]int{
		"20.1.17.0/24": 20, "20.1.0.0/24": 20, "20.1.64.0/24": 18, "20.64.0.0/24": 10, "20.200.0.0/16": 20, "10.0.0.0/24": 8,
		"3fff:0:1ff::/48": 40, "3fff:0:200::/56": 39, "2001:db8::/56": 32,
	} {
		if got := b.preview(subnet(text)).Scope; got != want {
			t.Errorf("%s has the scope %d, want %d", text, got, want)
		}
	}

	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		addr := netip.AddrFrom4([4]byte{20, []byte{0, 1, 200}[random.IntN(3)], byte(random.IntN(256)), 0})
		choice := b.preview(subnet(addr.String() + "/24"))
		scope, _ := addr.Prefix(choice.Scope)
		for _, key := range corrected {
			if inside := key.Contains(addr); inside && (scope != key || choice.Reason != steer.Measured) || !inside && scope.Overlaps(key) {
				t.Fatalf("%v gets %s with the scope %v, beside the corrected %v", addr, b.text(choice), scope, key)
			}
		}
	}
}

func TestOneTagMovesNobody(t *testing.T) {
	const hostile = 666
	for _, honest := range [][]int{{30}, {30, 31}, {30, 31, 32, 33, 34, 35, 36}} {
		b := newBench(t)
		b.visit(berlin, fra, honest...)
		b.visit(berlin, par, honest...)
		for range 10 {
			b.visitAs(hostile, berlin, fra, 900*ms)
			b.visitAs(hostile, berlin, par, 1*ms)
		}
		b.wantAnswer(berlin, "fra,par 3600 subnet")
	}
}

func TestTagsThatSpeakForManyKeysAreDisbelieved(t *testing.T) {
	b := newBench(t)
	victim := func(i int) steer.Client { return subnet(fmt.Sprintf("20.%d.0.0/24", i)) }
	for i := range 2 * maxClaims {
		b.visitAs(666, victim(i), ash, 300*ms)
		b.visitAs(667, victim(i), ash, 300*ms)
		if i == maxClaims-1 {
			b.wantEstimates(victim(0), "ash:300ms×2")
		}
	}
	for i := range 2 * maxClaims {
		b.wantEstimates(victim(i), "")
		b.wantAnswer(victim(i), "ash 120 subnet")
	}
}

func TestSummary(t *testing.T) {
	b := newBench(t)
	b.misplaced(newYork)
	b.visit(resolver("10.1.1.1"), fra, 40, 50, 60)
	b.ask(berlin)
	b.pass(5 * time.Second)

	s := b.Summarize(b.table)
	if s.Answers != 8 || s.Found != 7 || s.Networks != 2 {
		t.Errorf("%d of %d answers found their connection, in %d networks", s.Found, s.Answers, s.Networks)
	}
	if got, want := fmt.Sprint(s.Countries), "[{DE 3 [{0 50ms 3}] {0 50ms 3}} {US 4 [{1 15ms 2} {2 110ms 2}] {1 15ms 2}}]"; got != want {
		t.Errorf("the countries are %s, want %s", got, want)
	}
	var worst []string
	for _, n := range s.Worst {
		worst = append(worst, fmt.Sprint(n.Prefix, n.IsResolver, n.Served))
	}
	if got, want := fmt.Sprint(worst), "[10.1.1.0/24 true {0 40ms 3} 20.1.16.0/20 false {1 15ms 2}]"; got != want {
		t.Errorf("the worst are %s, want %s", got, want)
	}
	if b.pass(day); b.Summarize(b.table).Answers != 0 {
		t.Error("yesterday's answers still count")
	}
}

func TestAnsweringAllocatesNothing(t *testing.T) {
	b := newBench(t)
	b.misplaced(newYork)
	if n := testing.AllocsPerRun(100, func() { b.ask(newYork); b.ask(berlin) }); n != 0 {
		t.Errorf("two answers take %v allocations", n)
	}
}
