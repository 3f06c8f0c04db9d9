package policy_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// chain declares v0 as first, and each further variable as next, where @ is the one before.
func chain(first, next string, length int) string {
	text := "let v0 = " + first + ";"
	for i := range length {
		text += fmt.Sprintf("let v%d = %s;", i+1, strings.ReplaceAll(next, "@", fmt.Sprint("v", i)))
	}
	return text + fmt.Sprintf("let v = v%d;", length)
}

// nest puts an expression inside itself, at its @.
func nest(expression string, depth int) string {
	before, after, _ := strings.Cut(expression, "@")
	return strings.Repeat(before, depth) + "client.located" + strings.Repeat(after, depth)
}

// Each input stops growing by itself within a few hundred MB, so that a failure harms no machine.
func TestGrowthIsRefusedBeforeItTakesMemory(t *testing.T) {
	const text, list = `let s = repeat("a", 10000);`, `let r = 1..50000;`
	for _, expression := range []string{
		chain(`"ab"`, `@ + @`, 26) + `len(v)`,
		chain(`reduce([1], "ab", 0)`, `@ + @`, 26) + `len(v)`,
		chain(`"ab"`, `join([@, @])`, 26) + `len(v)`,
		chain(`"ab"`, `toBase64(@)`, 50) + `len(v)`,
		chain(`"ab"`, `toJSON(@)`, 22) + `len(v)`,
		chain(`"ab"`, `string([@, @])`, 22) + `len(v)`,
		chain(`"aa"`, `replace(@, "a", "aa")`, 26) + `len(v)`,
		chain(`[1]`, `concat(@, @)`, 22) + `len(v)`,
		chain(`[1]`, `[@, @]`, 20) + `len(flatten(v))`,
		chain(`[1]`, `[@, @]`, 22) + `v == v ? 1 : 0`,
		chain(`[1]`, `{a: @, b: @}`, 20) + `len(string(v))`,
		chain(`[1]`, `map(1..2, @)`, 17) + `len(toJSON(v))`,
		text + `len(repeat(s, 10000))`,
		text + `len(::repeat(s, 10000))`,
		text + `len(replace(s, "", s))`,
		text + `len(join(split(s, ""), s))`,
		text + `len(map(1..10000, upper(s)))`,
		text + `len(map(1..10000, s + "b"))`,
		text + `count(1..1000, split(s, "")[0] == "")`,
		list + `len(concat(r` + strings.Repeat(", r", 100) + `))`,
		list + `median(r` + strings.Repeat(", r", 200) + `)`,
		list + `count(1..100, groupBy(r, true) == nil)`,
		`len(toJSON(fromJSON(repeat("[", 4000) + repeat("]", 4000))))`,
		`len(toJSON(map(1..400000, answer)))`,
		`len(reduce(1..26, #acc + #acc, "a"))`,
		`len(reduce(1..22, concat(#acc, #acc), [1]))`,
		`len(reduce(1..900000, [#acc], []))`,
		`count(1..9999999, true)`,
		`len(1..client.asn * 500)`,
		`len(repeat("abcdefghijklmnopqrstuvwxyz", client.asn))`,
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := run("{ttl: (" + expression + ")}")
		runtime.ReadMemStats(&after)
		megabytes := (after.TotalAlloc - before.TotalAlloc) >> 20
		// On a slow machine the deadline may come first.
		if !strings.HasPrefix(got, "failed: p.expr:1:") || !strings.Contains(got, "too large: one run") || megabytes > 80 {
			t.Errorf("%.90s: got %.200s after %d MB", expression, got, megabytes)
		}
	}
}

func TestSlowPoliciesEnd(t *testing.T) {
	const slow, deep = "too large: one run takes over 1s", "refused: p.expr: the policy is too large: its conditions are nested"
	for expression, want := range map[string]string{
		`let r = 1..999; count(r, any(r, any(r, any(r, # < 0))))`: slow,
		`let r = 1..9000; count(r, any(r, -# in r))`:              slow,
		`let r = 1..90000; len(filter(r, # in r))`:                slow,
		`len(uniq(1..900000))`:                                    "too large",
		`len(uniq(1..5001))`:                                      "too large: uniq takes at most 5000",
		`len(uniq(map(1..3000, [1, 2, 3, 4, 5, #])))`:             "too large: uniq takes at most 5000",
		nest(`(@ ?: false)`, 18):                                  deep,
		nest(`(0 < (@ ? 1 : 2) < 3)`, 18):                         deep,
		nest(`({id: string(@)}.id == "A")`, 16):                   deep,
	} {
		if got := run("{ttl: (" + expression + ")}"); !strings.Contains(got, want) {
			t.Errorf("%.90s: got %.200s, want %s", expression, got, want)
		}
	}
}

func TestLongListsAreSearchedOrRefused(t *testing.T) {
	for _, list := range []string{
		`split(repeat("a,", 2000), ",")`,
		`split(replace(repeat("a", 50), "a", repeat("b", 50)), "")`,
		`split(toJSON(edges), "")`,
		`split(join(map(1..900, "abc")), "")`,
		`fromJSON("[" + repeat("1,", 2000) + "1]")`,
		`flatten(map(edges, edges))`,
		`flatten(map(1..50, 1..50))`,
		`let a = concat(edges, edges, edges, edges); concat(a, a, a)`,
		`reduce(1..12, concat(#acc, #acc), [1])`,
		`!client.located ? {a: [concat(1..900, 1..900)]}.a[0][1:] : []`,
	} {
		got := run("let list = (" + list + "); {ttl: count(list, any(list, # == nil))}")
		if got != "[] 0" && !strings.Contains(got, "too large: one run takes over 1s") {
			t.Errorf("%s: got %s", list, got)
		}
	}
}
