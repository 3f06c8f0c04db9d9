package steer_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/geo/geotest"
	"github.com/geoedge/geoedge/plugin/internal/policy"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// A universe is a prefix cut into slots, few enough to check them all. Nothing outside it is located.
type universe struct{ netip.Prefix }

const (
	slotBits = 6
	slots    = 1 << slotBits
)

var universes = []universe{
	{netip.MustParsePrefix("0.0.0.0/0")},
	{netip.MustParsePrefix("198.18.0.0/20")},
	{netip.MustParsePrefix("255.255.255.192/26")},
	{netip.MustParsePrefix("2001:db8::/61")}, // its slots straddle the halves of an address
	{netip.MustParsePrefix("ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffc0/122")},
}

func (u universe) addr(slot int) netip.Addr {
	bytes := u.Addr().AsSlice()
	for i := range slotBits {
		if bit := u.Bits() + i; slot>>(slotBits-1-i)&1 == 1 {
			bytes[bit/8] |= 0x80 >> (bit % 8)
		}
	}
	addr, _ := netip.AddrFromSlice(bytes)
	return addr
}

func (u universe) randomPrefix(random *rand.Rand) netip.Prefix {
	prefix, _ := u.addr(random.IntN(slots)).Prefix(u.Bits() + 1 + random.IntN(slotBits))
	return prefix
}

// scope returns the widest prefix around a slot in which all addresses are told the same.
func (u universe) scope(told []string, slot int, located bool) int {
	for bits := range slotBits + 1 {
		size := slots >> bits
		if !slices.ContainsFunc(told[slot/size*size:][:size], func(other string) bool { return other != told[slot] }) {
			if bits == 0 && !located {
				return 0
			}
			return u.Bits() + bits
		}
	}
	panic("a slot differs from itself")
}

func oneOf[T any](random *rand.Rand, items ...T) T { return items[random.IntN(len(items))] }

func randomFiles(random *rand.Rand, u universe) [][]geotest.Entry {
	files := make([][]geotest.Entry, 1+random.IntN(2))
	for i := range files {
		for range random.IntN(14) {
			e := oneOf(random,
				geotest.Entry{Country: "DE"},
				geotest.Entry{Country: "DE", Lat: 52.52, Lon: 13.4},
				geotest.Entry{Country: "GB", Regions: []string{"ENG", "WBK"}, Lat: 51.4, Lon: -1.3},
				geotest.Entry{Country: "US", Regions: []string{oneOf(random, "TX", "OK")}, Lat: 33.9, Lon: -97.1},
				geotest.Entry{Country: "JP", Lat: 35.68, Lon: 139.69},
				geotest.Entry{Lat: 1 + random.Float64()*80, Lon: random.Float64()*360 - 180},
				geotest.Entry{})
			e.Network, e.ASN = u.randomPrefix(random).String(), uint32(random.IntN(3))
			files[i] = append(files[i], e)
		}
	}
	// A database must place someone: let that be in the other family.
	other := geotest.Entry{Network: "192.0.2.0/24", Country: "JP"}
	if u.Addr().Is4() {
		other.Network = "2001:db8::/32"
	}
	files[0] = append(files[0], other)
	return files
}

func randomConfig(random *rand.Rand, u universe) steer.Config {
	config := steer.Config{
		Nearest: 1 + random.IntN(3), LongTTL: 3600, ShortTTL: oneOf[uint32](random, 120, 120, 3600), HTTPS: true,
		Spread: oneOf(random, steer.NoSpread, defaultSpread, steer.Spread{Ratio: 1.5, Km: 3000, MaxKm: math.Inf(1)}),
	}
	for i := range 1 + random.IntN(6) {
		edge := steer.Edge{ID: fmt.Sprint("e", i), Lat: random.Float64()*120 - 60, Lon: random.Float64()*360 - 180}
		if i > 0 && random.IntN(5) == 0 { // a tie
			edge.Lat, edge.Lon = config.Edges[0].Lat, config.Edges[0].Lon
		}
		edge.BiasKm, edge.Drained = oneOf(random, 0.0, 0, 0, 2500, -4100), i > 0 && random.IntN(8) == 0
		config.Edges = append(config.Edges, edge)
	}
	routed := map[steer.Match]bool{}
	for range random.IntN(7) {
		match := oneOf(random,
			steer.Match{Kind: steer.Network, Network: u.randomPrefix(random)},
			steer.Match{Kind: steer.Network, Network: u.randomPrefix(random)},
			steer.Match{Kind: steer.ASN, ASN: 1},
			steer.Match{Kind: steer.Region, Code: geo.CodeOf("US"), Region: geo.CodeOf("TX")},
			steer.Match{Kind: steer.Region, Code: geo.CodeOf("GB"), Region: geo.CodeOf(oneOf(random, "ENG", "WBK"))},
			steer.Match{Kind: steer.Country, Code: geo.CodeOf(oneOf(random, "DE", "US"))},
			steer.Match{Kind: steer.Continent, Code: geo.CodeOf(oneOf(random, "EU", "AS"))},
			steer.Match{Kind: oneOf(random, steer.Rest, steer.Unknown)})
		if edges := random.Perm(len(config.Edges)); !routed[match] {
			routed[match] = true
			config.Routes = append(config.Routes, steer.Route{Match: match, Edges: edges[:1+random.IntN(len(edges))]})
		}
	}
	return config
}

func randomHealth(random *rand.Rand, edges int) steer.Health {
	states := oneOf(random,
		[]steer.State{steer.Up},
		[]steer.State{steer.Up, steer.Up, steer.Up, steer.Down, steer.Absent},
		[]steer.State{steer.Down, steer.Replying},
		[]steer.State{steer.Absent, steer.Unresolved, steer.Down, steer.Replying, steer.Partial, steer.Up})
	health := make(steer.Health, edges)
	for i := range health {
		health[i] = [2]steer.State{oneOf(random, states...), oneOf(random, states...)}
	}
	return health
}

func loadFiles(t testing.TB, files ...[]geotest.Entry) *geo.Database {
	t.Helper()
	var names []string
	for _, entries := range files {
		names = append(names, filepath.Join(t.TempDir(), "test.mmdb"))
		if err := os.WriteFile(names[len(names)-1], geotest.File(geotest.Nested, entries...), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	database, err := geotest.Load(names...)
	if err != nil {
		t.Fatal(err)
	}
	return database
}

func compile(t testing.TB, expression string) *policy.Policy {
	t.Helper()
	p, err := policy.Compile("test.expr", []byte(expression))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// TestTablesAgreeWithTheModel checks every address of random worlds: its answer, its reason, and
// that its scope is sound and could not be one bit wider.
func TestTablesAgreeWithTheModel(t *testing.T) {
	for seed := range uint64(100) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			u := oneOf(random, universes...)
			m := &model{files: randomFiles(random, u), config: randomConfig(random, u)}
			if random.IntN(2) == 0 {
				p := oneOf(random, policies...)
				m.config.Policy, m.policy = compile(t, p.expression), p.model
			}
			m.health = randomHealth(random, len(m.config.Edges))
			table := steer.NewRules(m.config).Plan(loadFiles(t, m.files...)).Table(m.health)
			for range 3 {
				for _, qtype := range []steer.Qtype{steer.A, steer.AAAA, steer.HTTPS} {
					compare(t, m, table, u, qtype, random.IntN(slots))
				}
				// Often one family stays as it was, so that its answer map is reused.
				before := m.health
				m.health = randomHealth(random, len(before))
				if family := random.IntN(3); family < 2 {
					for edge := range before {
						m.health[edge][family] = before[edge][family]
					}
				}
				table = table.With(m.health)
			}
		})
	}
}

func compare(t *testing.T, m *model, table *steer.Table, u universe, qtype steer.Qtype, resolver int) {
	t.Helper()
	var answers []modelAnswer
	var told []string
	for slot := range slots {
		answers = append(answers, m.answer(u.addr(slot), qtype))
		told = append(told, answers[slot].told())
	}
	if answerable := table.Best(qtype) >= steer.Down; answerable != (answers[0].edges != nil) {
		t.Fatalf("%s is answerable: %t, but the model gives %v", qtype, answerable, answers[0])
	} else if !answerable {
		return
	}
	chooser := table.Rules.Chooser(m.health)
	for slot, want := range answers {
		addr, wantScope := u.addr(slot), u.scope(told, slot, want.located)
		e := chooser.ExplainAddress(table.Database, addr, qtype)
		got := modelAnswer{e.Edges, e.TTL, e.Reason.String(), e.Located, e.PolicyErr != nil}
		if fmt.Sprint(got) != fmt.Sprint(want) || e.Scope != wantScope {
			t.Fatalf("%s %s is explained as %+v /%d, want %+v /%d", addr, qtype, got, e.Scope, want, wantScope)
		}

		if !want.located {
			if want = answers[resolver]; want.reason == "subnet" {
				want.reason = "resolver"
			}
		}
		c := table.Choose(steer.Client{Subnet: addr, Resolver: u.addr(resolver)}, qtype)
		got = modelAnswer{c.Edges, c.TTL, c.Reason.String(), want.located, c.PolicyFailed}
		if fmt.Sprint(got) != fmt.Sprint(want) || c.Scope != wantScope {
			t.Fatalf("%s %s gets %+v /%d, want %+v /%d", addr, qtype, got, c.Scope, want, wantScope)
		}
	}
}
