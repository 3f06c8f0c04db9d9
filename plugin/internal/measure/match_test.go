package measure

import (
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/geoedge/geoedge/plugin/internal/steer"
)

func TestWhichConnectionsAreSamples(t *testing.T) {
	for name, c := range map[string]struct {
		happens func(b *bench) // just after an answer for Berlin
		want    string
	}{
		"a lone one":                      {func(b *bench) { b.connect(fra, 60*ms, 20*ms, 1) }, "fra:20ms×1"},
		"at the window's end":             {func(b *bench) { b.connect(par, 500*ms, 20*ms, 1) }, "par:20ms×1"},
		"too late":                        {func(b *bench) { b.connect(fra, 501*ms, 20*ms, 1) }, ""},
		"before the answer":               {func(b *bench) { b.connect(fra, -20*ms, 20*ms, 1) }, ""},
		"at another edge":                 {func(b *bench) { b.connect(sin, 60*ms, 20*ms, 1) }, ""},
		"without a round trip":            {func(b *bench) { b.connect(fra, 60*ms, 0, 1) }, ""},
		"an absurd round trip":            {func(b *bench) { b.connect(fra, 60*ms, time.Hour, 1) }, ""},
		"two of one tag":                  {func(b *bench) { b.connect(fra, 60*ms, 30*ms, 1); b.connect(fra, 90*ms, 20*ms, 1) }, "fra:20ms×1"},
		"two tags":                        {func(b *bench) { b.connect(fra, 60*ms, 20*ms, 1); b.connect(fra, 400*ms, 20*ms, 2) }, ""},
		"two tags, two edges":             {func(b *bench) { b.connect(fra, 60*ms, 20*ms, 1); b.connect(par, 70*ms, 20*ms, 2) }, ""},
		"another key's too":               {func(b *bench) { b.ask(subnet("10.2.0.0/24")); b.connect(fra, 60*ms, 20*ms, 1) }, ""},
		"a wide subnet's too":             {func(b *bench) { b.ask(subnet("10.1.0.0/16")); b.connect(fra, 60*ms, 20*ms, 1) }, ""},
		"another key, elsewhere":          {func(b *bench) { b.ask(newYork); b.connect(fra, 60*ms, 20*ms, 1) }, "fra:20ms×1"},
		"the same key again":              {func(b *bench) { b.askType(subnet("10.1.31.0/24"), steer.AAAA); b.connect(fra, 60*ms, 20*ms, 1) }, "fra:20ms×1"},
		"an edge of the answer is silent": {func(b *bench) { b.silent = []int{par}; b.connect(fra, 60*ms, 20*ms, 1) }, ""},
		"a report was lost":               {func(b *bench) { b.connect(fra, 60*ms, 20*ms, 1); b.Miss(par) }, ""},
		"answers were lost": {func(b *bench) {
			for range queueSize {
				b.ask(newYork)
			}
			b.connect(fra, 60*ms, 20*ms, 1)
		}, ""},
		"many come without an answer": {func(b *bench) {
			for i := range maxStrangers + 1 {
				b.connect(fra, -time.Duration(i+1)*time.Second, 5*ms, uint64(100+i))
			}
			b.connect(fra, 60*ms, 20*ms, 1)
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.ask(berlin)
			c.happens(b)
			b.pass(3 * time.Second)
			b.wantEstimates(berlin, c.want)
			b.pass(time.Minute)
			b.wantEstimates(berlin, c.want)
			if b.Waiting() {
				t.Error("an answer still waits")
			}
		})
	}
}

func TestAnAnswerWaitsForALateReport(t *testing.T) {
	for rival, want := range map[bool]string{false: "fra:20ms×1", true: ""} {
		b := newBench(t)
		b.ask(berlin)
		b.connect(fra, 60*ms, 20*ms, 1)
		if rival {
			b.connect(par, 80*ms, 20*ms, 2)
		}
		b.silent = []int{par}
		b.pass(10 * time.Second)
		b.silent = nil
		b.pass(10 * time.Second)
		b.wantEstimates(berlin, want)
	}
}

func TestOnlyTheFirstEdgeOfAnHTTPSAnswerCounts(t *testing.T) {
	b := newBench(t)
	second := b.askType(newYork, steer.HTTPS).Edges[1]
	b.connect(second, 60*ms, 5*ms, 1)
	b.pass(5 * time.Second)
	b.wantEstimates(newYork, "")
}

func TestAgesCountFromWhenTheReportWasMade(t *testing.T) {
	b := newBench(t)
	b.ask(newYork)
	b.now += 4 * time.Second
	b.Hear(ash, time.Second, []Connection{{Age: 2900 * ms, RTT: 20 * ms, Tag: 1}})
	b.Learn(b.table.Plan)
	b.wantEstimates(newYork, "ash:20ms×1")
}

func TestKeys(t *testing.T) {
	for _, c := range []struct {
		client steer.Client
		want   string
	}{
		{subnet("10.1.31.0/24"), "10.1.16.0/20"},
		{subnet("10.1.16.0/20"), "10.1.16.0/20"},
		{subnet("2001:db8:12ff:ab00::/56"), "2001:db8:1200::/40"},
		{subnet("192.168.1.0/24"), "20.9.9.0/24"}, // nothing places it
		{resolver("10.1.31.7"), "10.1.31.0/24"},
		{resolver("2001:db8:12ff:ab00::53"), "2001:db8:12ff::/48"},
	} {
		b := newBench(t)
		choice := b.ask(c.client)
		b.visit(c.client, choice.Edges[0], 20)
		if n, _ := b.Describe(&c.client, &choice); n.Prefix != netip.MustParsePrefix(c.want) {
			t.Errorf("%v has the key %v, want %s", c.client, n.Prefix, c.want)
		}
	}
}

func TestTheEstimateIsTheLowerQuartileOfTheNewestTags(t *testing.T) {
	b := newBench(t)
	b.visit(newYork, ash, 5, 6, 40, 30, 35, 45, 50)
	b.wantEstimates(newYork, "ash:6ms×7")
	b.visit(newYork, ash, 55, 60)
	b.wantEstimates(newYork, "ash:35ms×7")
	for range 10 {
		b.visitAs(b.tags, newYork, ash, 1*ms)
	}
	b.wantEstimates(newYork, "ash:30ms×7")

	b.pass(29 * day)
	b.visit(newYork, ash, 25)
	b.pass(2 * day)
	b.wantEstimates(newYork, "ash:25ms×1")
	b.pass(30 * day)
	if len(b.networks) != 0 || len(b.witnesses) != 0 {
		t.Errorf("%d networks and %d tags outlive their samples", len(b.networks), len(b.witnesses))
	}
}

func TestMemoryIsBounded(t *testing.T) {
	b := newBench(t)
	b.misplaced(newYork)
	for i := range MaxNetworks - 1 {
		b.network(keyOf(netip.AddrFrom4([4]byte{10, byte(i >> 8), byte(i), 0}), false)).add(fra, sample{1, b.now, ms})
	}
	b.visit(berlin, fra, 20)
	b.wantEstimates(berlin, "fra:20ms×1")
	b.wantAnswer(newYork, "ash 120 subnet") // it had the oldest samples
	if len(b.networks) != MaxNetworks {
		t.Errorf("there are %d networks", len(b.networks))
	}

	b.Hear(fra, 0, make([]Connection, 3*maxConnections))
	if n := len(b.recent.edges[fra].connections); n != maxConnections {
		t.Errorf("an edge has %d connections", n)
	}
	for tag := range uint64(maxWitnesses + 10) {
		b.believe(witness{sin, tag}, 1, b.now)
	}
	if len(b.witnesses) != maxWitnesses {
		t.Errorf("there are %d tags", len(b.witnesses))
	}
}

func TestTheQueueLosesNothingUnnoticed(t *testing.T) {
	const writers, each = 4, queueSize / 4
	q := queue{answers: make(chan answer, queueSize)}
	var wg sync.WaitGroup
	for writer := range writers {
		wg.Go(func() {
			for i := range each {
				q.put(answer{key: key(writer*each + i)})
			}
		})
	}
	answers, _ := q.drain(nil) // while they write
	wg.Wait()
	answers, lost := q.drain(answers)
	seen := map[key]bool{}
	for _, a := range answers {
		seen[a.key] = true
	}
	if lost || len(answers) != queueSize || len(seen) != queueSize {
		t.Errorf("got %d answers, %d of them different; lost is %v", len(answers), len(seen), lost)
	}
}
