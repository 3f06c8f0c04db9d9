package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/geoedge/geoedge/plugin/internal/policy"
)

func edge(id string, km float64, up bool) policy.Edge {
	return policy.Edge{EdgeFields: &policy.EdgeFields{ID: id, Km: km, Up: up}}
}

// run returns a policy's result, or its error.
func run(text string) string {
	p, err := policy.Compile("p.expr", []byte(text))
	if err != nil {
		return "refused: " + err.Error()
	}
	fra, ash := edge("fra", 100, true), edge("ash", 6000, false)
	result, err := p.Runner().Run(&policy.Input{
		Qtype: "A", Client: policy.Client{Country: "DE", Lon: 8, ASN: 64512},
		Edges: []policy.Edge{fra, ash}, Answer: &policy.Answer{Edges: []policy.Edge{fra}, TTL: 120},
	})
	if err != nil {
		return "failed: " + err.Error()
	}
	return fmt.Sprint(result.IDs, result.TTL)
}

func TestResultsAndErrors(t *testing.T) {
	for text, want := range map[string]string{
		`answer`:                                                    "[fra] 120",
		`{edges: edges, ttl: 5}`:                                    "[fra ash] 5",
		`{edges: ["ash", edges[0]]}`:                                "[ash fra] 120",
		`{edges: map(edges, .id), ttl: 0}`:                          "[fra ash] 0",
		`{edges: sortBy(edges, -.km), ttl: answer.ttl / 7}`:         "[ash fra] 17",
		`{edges: [find(edges, .km > 9000), "fra"]}`:                 "[fra] 120",
		`client.asn in 64512..4200000000 ? {edges: "ash"} : answer`: "[ash] 120",

		`{edges: edges, TTL: 5}`:    `failed: p.expr: the result has the key "TTL"`,
		`{edges: edges, ttl: "5m"}`: `failed: p.expr: the result's ttl is "5m", not a number of seconds`,
		`{edges: edges, ttl: -1}`:   "failed: p.expr: the result's ttl is -1",
		`{edges: [1]}`:              "failed: p.expr: the result's edges hold 1",
		"\n{edges: [edges[5]]}":     "failed: p.expr:2:15: index out of range",

		" \n":                      "refused: p.expr is empty",
		"\n{edges: [client.city]}": "refused: p.expr:2:17: type policy.Client has no field city",
		"{edges: ":                 "refused: p.expr:1:",
		"# a comment\nanswer":      "refused: p.expr:1:1: comments begin with //",
		`filter(edges, .up)`:       "refused: p.expr: the result is a list; a policy returns {edges: [...], ttl: seconds}",
		`{ttl: len(repeat(1, 2))}`: "refused: p.expr:1:18: cannot use int as argument (type string) to call repeat",
		`client.located`:           "refused: p.expr: the result is of type bool",
		`{ttl: now().Second()}`:    "refused: p.expr: now() is not available",
	} {
		if got := run(text); !strings.HasPrefix(got, want) {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestLimitsLeaveOrdinaryLoopsAlone(t *testing.T) {
	for expression, want := range map[string]int{
		`len(reduce(edges, concat(#acc, [#.id]), []))`:                         2,
		`reduce(edges, #acc + #.km, 0)`:                                        6100,
		`reduce(1..9000, #acc + #)`:                                            40504500,
		`len(groupBy(edges, .up)[true])`:                                       1,
		`len(uniq(flatten(map(edges, [.id, .id]))))`:                           2,
		`sum(edges, .km)`:                                                      6100,
		`map(filter(edges, .up), .km)[0]`:                                      100,
		`len(fromJSON('{"DE": ["fra"]}')[client.country])`:                     1,
		`len(split("` + strings.Repeat("a-long-identifier,", 200) + `", ","))`: 201,
		`len(replace(join(map(edges, .id + "-"), repeat("x", 2)), "x", "yy"))`: 12,
		`len(concat(edges, concat(answer.edges, uniq([]))))`:                   3,
		`max(1, edges[0].km, min(map(edges, .km)))`:                            100,
		`count(1..90, any(1..90, # == 90))`:                                    90,
	} {
		if got := run("{ttl: " + expression + "}"); got != fmt.Sprint("[] ", want) {
			t.Errorf("%s: got %s, want %d", expression, got, want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "// Germany\nclient.country == \"DE\" && client.lon > -10 ?\n  {edges: ['ash'], ttl: 9} : answer\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean":                clean,
		"CRLF":                 strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                   strings.ReplaceAll(clean, "\n", "\r"),
		"byte-order mark":      "\ufeff" + clean,
		"UTF-16":               utf16,
		"tabs":                 strings.ReplaceAll(clean, " ", "\t"),
		"no-break spaces":      strings.ReplaceAll(clean, " ", "\u00a0"),
		"Unicode minus":        strings.ReplaceAll(clean, "-", "\u2212"),
		"typographic quotes":   strings.NewReplacer(`"DE"`, "\u201cDE\u201d", "'ash'", "\u2018ash\u2019").Replace(clean),
		"lower-case code":      strings.ReplaceAll(clean, "DE", "de"),
		"lower-case code list": strings.ReplaceAll(clean, `== "DE"`, `in ["fr", "de"]`),
		"list in a variable":   "let codes = ['de'];" + strings.ReplaceAll(clean, `== "DE"`, `in codes`),
		"upper-case ID":        strings.ReplaceAll(clean, `['ash']`, `filter(edges, "ASH" == .id)`),
	} {
		if got := run(text); got != "[ash] 9" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestReads(t *testing.T) {
	for expression, want := range map[string]policy.Reads{
		`client.country`:   {},
		`qtype == "HTTPS"`: {},
		`qtype == "A"`:     {Family: true},
		`client["asn"]`:    {ASN: true},
		`client?.region`:   {Region: true},
		`toJSON(client)`:   {ASN: true, Region: true},
		`$env.client.asn`:  {Family: true, ASN: true, Region: true},
	} {
		p, err := policy.Compile("p.expr", []byte("{ttl: "+expression+"}"))
		if err != nil || p.Reads != want {
			t.Errorf("%s: got %+v, %v, want %+v", expression, p, err, want)
		}
	}
}

func TestEdgesCanBeCompared(t *testing.T) {
	for edges, want := range map[string]string{
		`filter(edges, # not in answer.edges)`:                   "[ash] 120",
		`filter(edges, # in answer.edges)`:                       "[fra] 120",
		`filter(edges, # in [edges[1], "other"])`:                "[ash] 120",
		`filter(concat(edges, []), # not in filter(edges, .up))`: "[ash] 120",
		`filter(edges, # != answer.edges[0])`:                    "[ash] 120",
		`filter(edges, # == find(edges, !.up))`:                  "[ash] 120",
		`uniq(concat(answer.edges, edges))`:                      "[fra ash] 120",
		`find(edges, .km > 9000)?.id ?? last(edges)`:             "[ash] 120",
		`find(edges, .km > 9000) == nil ? first(edges) : nil`:    "[fra] 120",
	} {
		if got := run("{edges: " + edges + "}"); got != want {
			t.Errorf("%s: got %s, want %s", edges, got, want)
		}
	}
}

func TestOnlyInputsIgnoreCase(t *testing.T) {
	const servers = `let servers = [{id: "ASH", region: "apac", country: "de"}, {id: "fra", region: "APAC", country: "DE"}];`
	for text, want := range map[string]string{
		`{edges: map(filter(servers, .region == "apac"), .id)}`:                      "[ASH] 120",
		`{edges: map(filter(servers, .region in ["APAC"]), .id)}`:                    "[fra] 120",
		`{edges: map(filter(servers, .id startsWith "A"), .id)}`:                     "[ASH] 120",
		`{edges: servers[0]?.country == "de" ? "ash" : "fra"}`:                       "[ash] 120",
		`{edges: filter(concat(edges, []), .id == "ASH")}`:                           "[ash] 120",
		`{edges: map(filter(concat(edges, servers), .id == "ASH"), .id)}`:            "[ash ASH] 120",
		`{edges: map(filter(client.lon < 0 ? edges : servers, .id == "ASH"), .id)}`:  "[ASH] 120",
		`{edges: find(edges, .up)?.id == "FRA" ? "ash" : "fra"}`:                     "[ash] 120",
		`let c = client; {edges: c.country == "de" && qtype == "a" ? "ash" : "fra"}`: "[ash] 120",

		// A variable keeps its own case in its other uses.
		`let c = "de"; {edges: map(filter(servers, client.country == c && .country == c), .id)}`: "[ASH] 120",
		`let a = "ASH"; let ids = [a]; {edges: [filter(edges, .id in ids), ids]}`:                "[ash ASH] 120",
		`let x = "De"; {edges: client.country == x && none(edges, .id == x) ? x : "fra"}`:        "[De] 120",
	} {
		if got := run(servers + text); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
