package corefile

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coredns/caddy"

	"github.com/geoedge/geoedge/plugin/internal/authority"
	"github.com/geoedge/geoedge/plugin/internal/config"
	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/health"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

func parseText(text, root string) (*config.Config, error) {
	c := caddy.NewTestController("dns", text)
	c.ServerBlockKeys = []string{"dns://example.org.:53", "tls://example.org.:853"}
	parsed, err := Parse(c, root)
	if err == nil { // Names that clash are found when they are laid out.
		_, err = authority.New(parsed, log)
	}
	return parsed, err
}

func mustParse(t testing.TB, text, root string) *config.Config {
	t.Helper()
	s, err := parseText(text, root)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return s
}

// withEdge puts lines, from the third on, into a block that has one edge.
func withEdge(lines string) string {
	return "geoedge {\nedge fra 50.11 8.68 192.0.2.1\n" + lines + "\n}"
}

func writeFile(t testing.TB, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path, content, 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestDefaults(t *testing.T) {
	b := mustParse(t, withEdge("health tcp://:443"), "").Blocks[0]
	want := steer.Config{
		Edges:   []steer.Edge{{ID: "fra", Lat: 50.11, Lon: 8.68}},
		Nearest: 2, Spread: steer.Spread{Ratio: 2, Km: 1609.344, MaxKm: 2000}, LongTTL: 300, ShortTTL: 30,
	}
	if got := b.Rules.Config; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if got := *b.Health; got != (health.Check{URL: "tcp://:443", Interval: 5 * time.Second, Timeout: 2 * time.Second, Fails: 2, Passes: 3}) {
		t.Errorf("the check is %+v", got)
	}
	if got := fmt.Sprint(b.Names, b.Databases); got != "[example.org.] [builtin]" {
		t.Errorf("names and databases are %s", got)
	}
}

func TestValues(t *testing.T) {
	rules := func(b *config.Block) *steer.Rules { return b.Rules }
	for _, c := range []struct {
		lines string
		field func(*config.Block) any
		want  any
	}{
		{"spread 1.5 100mi", func(b *config.Block) any { return rules(b).Spread }, steer.Spread{Ratio: 1.5, Km: 160.9344, MaxKm: math.Inf(1)}},
		{"spread off", func(b *config.Block) any { return rules(b).Spread }, steer.NoSpread},
		{"ttl 20", func(b *config.Block) any { return rules(b).ShortTTL }, 20},
		{"ttl 1m 1h", func(b *config.Block) any { return rules(b).ShortTTL }, 60},
		{"bias FRA -500km", func(b *config.Block) any { return rules(b).Edges[0].BiasKm }, -500},
		{"route country to TO fra", func(b *config.Block) any { return rules(b).Routes }, "[country TO]"},
		{"route network 192.0.2.9 ::/0 to fra", func(b *config.Block) any { return rules(b).Routes }, "[network 192.0.2.9/32 network ::/0]"},
		{"drain late\nedge late 0 0 ::1", func(b *config.Block) any { return rules(b).Edges[1].Drained }, true},
		{"edge a 50,8 Bücher.example 192.0.2.2", func(b *config.Block) any { return b.Targets[1] }, "{[192.0.2.2] [xn--bcher-kva.example.]}"},
		{"edge a 0 0 LocalHost 1.example", func(b *config.Block) any { return b.Targets[1].Hosts }, "[localhost. 1.example.]"},
		{"resolver 192.0.2.53 ::1 [::1]:5353", func(b *config.Block) any { return b.Resolvers }, "[192.0.2.53:53 [::1]:53 [::1]:5353]"},
		{"database \"my city.mmdb\" /asn.mmdb Builtin", func(b *config.Block) any { return b.Databases }, "[/etc/coredns/my city.mmdb /asn.mmdb builtin]"},
		{"https off\nwhoami OFF\nstatus off", func(b *config.Block) any { return rules(b).HTTPS || b.Whoami || b.Status.IsValid() }, false},
		{"https", func(b *config.Block) any { return b.ALPN }, "[h3 h2]"},
	} {
		if got := c.field(mustParse(t, withEdge(c.lines), "/etc/coredns").Blocks[0]); fmt.Sprint(got) != fmt.Sprint(c.want) {
			t.Errorf("%s: got %v, want %v", c.lines, got, c.want)
		}
	}
}

const cleanBlock = `geoedge media.example.org *.img.example.org {
    edge fra 50.11 8.68 192.0.2.1 2001:db8::1
    edge ash 39.02 -77.47 cdn.example.net
    route country DE FR to fra
    route asn 3320 to fra ash
    route region US-TX to ash
    route continent EU to fra
    bias ash -300km
    spread 2 1000km
    ttl 1h 2m
    https h3 h2
    health https://media.example.org/health
    nameserver ns1.example.org 192.0.2.53
}`

func TestCorefilesAsPeopleSaveThem(t *testing.T) {
	want := mustParse(t, cleanBlock, "").Blocks[0].Hash
	for _, replacements := range [][]string{
		{"\n", "\r\n", " ", "\t"},
		{"geoedge", "\ufeffgeoedge"},
		{" ", "\u00a0"},
		{"-77", "\u221277", "-300", "\u2013300", "US-TX", "US\u2011TX"},
		{"50.11 8.68", "50.11,8.68", "39.02 -77.47", "39.02, -77.47"},
		{"50.11 8.68", "50.11 , 8.68", "39.02 -77.47", `"39.02, -77.47"`},
		{"50.11 8.68", "+50.110° 8.68°", "192.0.2.1 ", "192.0.2.1\u200b, "},
		{"50.11 8.68", "50.11°N 8.68°E", "39.02 -77.47", "39.02° N, 77.47° W"},
		{"country DE FR", "Country de, fr", "3320", "AS3320", "US-TX", "us-tx", "EU", "eu", " to ", " TO "},
		{"edge fra", "EDGE Fra", "to fra ash", "to FRA,ASH", "h3 h2", "H3,h2", "db8", "DB8"},
		{"media.example.org ", "Media.Example.Org. ", "cdn.example.net", "CDN.example.net.", "2001:db8::1", "[2001:db8::1]"},
		{"DE FR", "FR DE", "https://media.example", "HTTPS://Media.Example"},
		{"route country DE FR to fra", "route country FR to fra", "bias ash", "route country DE to fra\nbias ash"},
		{"bias ash", "database other.mmdb\nstatus off\nwhoami off\nbias ash"},
		{"1h 2m", "3600 120S", "1000km", "1000 KM", "-300km", "-300 km # closer"},
	} {
		text := strings.NewReplacer(replacements...).Replace(cleanBlock)
		if got := mustParse(t, text, "").Blocks[0].Hash; got != want {
			t.Errorf("%q changes the block's meaning", replacements)
		}
	}
	for _, change := range [][2]string{{"8.68", "8.69"}, {"DE", "DK"}, {"2m", "3m"}, {"h3 ", ""}, {"cdn.", "pop."}, {"/health", "/up"}, {"/health", "/Health"}, {"fra ash", "ash fra"}, {".53", ".54"}} {
		if mustParse(t, strings.Replace(cleanBlock, change[0], change[1], 1), "").Blocks[0].Hash == want {
			t.Errorf("the hash misses %q", change)
		}
	}
}

var badLines = map[string]string{
	"geofeed https://example.net/feed.csv": "is a URL; download it",
	"rate_limit 0":                         `"0" is not a whole number from 1 to 1000000`,
	"egde a 0 0 ::1":                       `unknown option "egde"; the options are bias, database,`,
	"nearest":                              `"nearest" has the wrong number of arguments; write "nearest N"`,
	"nearest 1 }":                          `"}" must be on a line of its own`,
	"health tcp://:1 {":                    `health takes no "{" block`,
	"nearest 0":                            `"0" is not a whole number from 1 to 500`,
	"edge FRA 0 0 ::1":                     "the ID fra is already given at Testfile:2",
	"edge to 0 0 ::1":                      `"to" cannot be an ID`,
	"edge a.b 0 0 ::1":                     `"a.b" cannot be an ID`,
	"edge a 50,11 8,68 ::1":                `"50,11" has a decimal comma`,
	"edge a 50,11 8.68 ::1":                `"50,11" has a decimal comma`,
	"edge a 50.11 −8,68 ::1":               `"−8,68" has a decimal comma`,
	"edge a 103.82 1.35 ::1":               `latitude "103.82" is not a number from -90 to 90`,
	"edge a 0 181 ::1":                     `longitude "181" is not a number from -180 to 180`,
	"edge a NaN 0 ::1":                     `latitude "NaN"`,
	"edge a 8.68E 50.11N ::1":              `latitude "8.68E"`,
	"edge a 39 -77W ::1":                   `longitude "-77W"`,
	"edge a 50.11 192.0.2.1":               `longitude "192.0.2.1"`,
	"edge a 0 0":                           "needs from 1 to 32 addresses or host names",
	"edge a 0 0 192.0.2.256":               `"192.0.2.256" is not a server's IP address`,
	"edge a 0 0 192.0.2.1:443":             `"192.0.2.1:443" is not a server's IP address without port`,
	"edge a 0 0 192.0.2.l":                 `"192.0.2.l" is not a server's IP address`,
	"edge a 0 0 https://a.net/":            `"https://a.net/" is not a host name`,
	"edge a 0 0 ::1 backup":                `"backup" is not a whole host name, such as backup.example.org; if it has only one label, write "backup."`,
	"edge a 0 0 127.O.1":                   `"127.O.1" is neither an IP address nor a host name`,
	"nameserver ns2":                       `"ns2" is not a whole host name`,
	"nameserver ns.example.53.":            `"ns.example.53." is neither an IP address nor a host name`,
	"spread 2":                             `"2" is neither "RATIO DISTANCE [MAX]" nor "off"`,
	"spread 0.5 1km":                       `ratio "0.5" is not a number of 1 or more`,
	"spread 2 1000":                        `"1000" is not a distance of up to 1000000km with its unit`,
	"spread 2 1,000km":                     `"1,000km" is not a distance`,
	"spread 2 -1km":                        `"-1km" is negative`,
	"ttl 1d":                               `"1d" is not a duration, such as`,
	"ttl 1.5":                              `"1.5" is not a whole number of seconds`,
	"bias ash 1km":                         `no edge has the ID "ash"; the edges are [fra]`,
	"drain fra":                            `"fra" drains every edge`,
	"route country DE fra":                 `lacks a kind or the word "to"`,
	"route country DE to":                  "needs an edge's ID",
	"route country to fra":                 `country needs a value`,
	"route city Bonn to fra":               `unknown kind "city"`,
	"route rest EU to fra":                 `rest takes no value such as "EU"`,
	"route country UK to fra":              "the United Kingdom is GB",
	"route country EU to fra":              `for the continent, write "route continent"`,
	"route country de DE to fra":           "country DE is already routed at Testfile:3",
	"route continent Asia to fra":          "the codes are AF, AN, AS, EU, NA, OC and SA",
	"route region Texas to fra":            `"Texas" is not an ISO 3166-2 region code`,
	"route region ZZ-1 to fra":             `"ZZ" is not a two-letter`,
	"route asn AS0 to fra":                 `"AS0" is not an AS number`,

	"route network 192.0.2.1/24 to fra": "write 192.0.2.0/24",
	"health media.example.org/up":       "must begin with http://, https:// or tcp://",
	"health https:///up":                "needs the host name",
	"health tcp://":                     "needs a port",
	"health_interval 0":                 `"0" is too short`,
	"health_ca my policy.expr":          "with quotes around a path that has spaces",
	`health_ca "my policy.expr"`:        "holds no certificate in PEM form",
	"database my policy.expr":           `the path "my policy.expr" has spaces`,
	"database 1 2 3 4 5 6 7 8 9":        "past the limit of 8",
	"policy gone.expr":                  "gone.expr: no such file",
	"policy huge.expr":                  "larger than the limit of 64 KiB",
	`policy "my policy.expr"`:           "my policy.expr:1:1: unknown name nonsense",
	"whoami on":                         `"on" is not "off"`,
	"https on":                          `"on" is not the ALPN ID`,
	"resolver dns.example.net":          `"dns.example.net" is not IP or IP:PORT`,
	"nameserver 192.0.2.53":             `"192.0.2.53" is not a host name`,
	"nameserver a.net b.net":            "each name server needs a line of its own",
	"nameserver example.org ::1":        "example.org. is already answered for",
}

func expectError(t *testing.T, text, root string, line int, want string) {
	t.Helper()
	_, err := parseText(text, root)
	if err == nil || !strings.HasPrefix(err.Error(), fmt.Sprintf("Testfile:%d: ", line)) || !strings.Contains(err.Error(), want) {
		t.Errorf("%.200s\n got %v\nwant line %d and %s", text, err, line, want)
	}
}

func TestErrorsNameTheLineTheValueAndTheFix(t *testing.T) {
	root := t.TempDir()
	writeFile(t, filepath.Join(root, "my policy.expr"), []byte("nonsense"))
	writeFile(t, filepath.Join(root, "huge.expr"), make([]byte, 65<<10))
	for line, want := range badLines {
		expectError(t, withEdge(line), root, 3, want)
	}
	named := func(name string) string { return strings.Replace(withEdge(""), "geoedge", "geoedge "+name, 1) }
	expectError(t, "geoedge", root, 1, `needs at least one "edge ID LAT LON TARGET..."`)
	expectError(t, "geoedge\n{\nedge a 0 0 ::1\n}", root, 1, `its "{" on the same line`)
	expectError(t, named("media"), root, 1, `"media" is outside the server block's zones (example.org.)`)
	expectError(t, named("a.*.example.org"), root, 1, `"a.*.example.org" is not a host name`)
	expectError(t, withEdge("")+"\n"+withEdge(""), root, 5, "example.org. is already answered for by the lines at Testfile:1")
	expectError(t, withEdge("ttl 1\nttl 2"), root, 4, "ttl is already given at Testfile:3")
}

func TestLimits(t *testing.T) {
	var edges, routes strings.Builder
	for i := range maxEdges - 1 {
		fmt.Fprintf(&edges, "edge e%d 0 0 ::1\n", i)
	}
	routes.WriteString("route asn")
	for i := range maxRoutes {
		fmt.Fprint(&routes, " ", i+1)
	}
	full := edges.String() + routes.String() + " to fra\n"
	mustParse(t, withEdge(full), "")
	expectError(t, withEdge(full+"edge more 0 0 ::1"), "", maxEdges+3, "past the limit of 500 edges")
	expectError(t, withEdge(full+"route rest to fra"), "", maxEdges+3, "past the limit of 100000 routed values")
}

// FuzzParse checks that any text is either refused with its line, or gives rules that can answer.
func FuzzParse(f *testing.F) {
	f.Add(cleanBlock)
	for line := range badLines {
		f.Add(withEdge(line))
	}
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if lower := strings.ToLower(invisible.Replace(text)); strings.Contains(lower, "policy") || strings.Contains(lower, "health_ca") || strings.Contains(lower, "reports") {
			return // they would read whatever file the fuzzer names
		}
		s, err := parseText(text, root)
		if err != nil {
			if !strings.HasPrefix(err.Error(), "Testfile:") {
				t.Fatalf("no line in %q", err)
			}
			return
		}
		for _, b := range s.Blocks {
			rules := b.Rules
			chooser := rules.Chooser(slices.Repeat(steer.Health{{steer.Up, steer.Up}}, len(rules.Edges)))
			for _, place := range []geo.Place{{}, geo.At(52, 13, "DE")} {
				if d := chooser.Choose(place, steer.A); len(d.Edges) == 0 || d.TTL > rules.LongTTL {
					t.Fatalf("%+v gets %+v", place, d)
				}
			}
		}
	})
}
