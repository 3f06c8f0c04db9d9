package status

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/geoedge/geoedge/plugin/internal/planner"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

const (
	maxTrials     = 4 // the page has colours for this many
	maxNameLength = 254
)

var qtypes = []steer.Qtype{steer.A, steer.AAAA, steer.HTTPS}

// badRequest is an error in a request's parameters.
type badRequest struct{ error }

func (b badRequest) Unwrap() error { return b.error }

func badRequestf(format string, args ...any) error { return badRequest{fmt.Errorf(format, args...)} }

// parseQuery refuses unknown and repeated parameters, since a misspelt `down` would otherwise look like an answer.
func parseQuery(raw string, known []string) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, badRequestf("the query is malformed: %w", err)
	}
	for _, key := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(known, key) {
			return nil, badRequestf("unknown parameter %q; known are %s", key, strings.Join(known, ", "))
		}
		if len(query[key]) > 1 && key != "down" && key != "trial" {
			return nil, badRequestf("%s is given more than once", key)
		}
	}
	return query, nil
}

var scenarioParameters = []string{"name", "block", "type", "down", "trial"}

// parseScenario reads which block is meant, and what is to be imagined about it.
func parseScenario(query url.Values, blocks []Block) (planner.Scenario, error) {
	block, err := findBlock(query, blocks)
	if err != nil {
		return planner.Scenario{}, err
	}
	table := block.Snapshot().Table
	qtype, err := parseType(query.Get("type"), table.Rules)
	if err != nil {
		return planner.Scenario{}, err
	}
	down, err := parseDown(query["down"], table.Rules.Edges)
	if err != nil {
		return planner.Scenario{}, err
	}
	if len(query["trial"]) > maxTrials {
		return planner.Scenario{}, badRequestf("trial is given %d times; the most is %d", len(query["trial"]), maxTrials)
	}
	s := planner.Live(table, qtype).Without(down)
	for _, trial := range query["trial"] {
		latText, lonText, _ := strings.Cut(trial, ",")
		lat, lon, err := parsePosition(latText, lonText)
		if err != nil {
			return planner.Scenario{}, badRequestf("trial %q is not LAT,LON: %w", trial, err)
		}
		s = s.WithTrial(lat, lon)
	}
	return s, nil
}

func findBlock(query url.Values, blocks []Block) (Block, error) {
	if text := query.Get("block"); text != "" {
		i, err := strconv.Atoi(text)
		if err != nil || i < 0 || i >= len(blocks) {
			return Block{}, badRequestf("block %q is not a number from 0 to %d", text, len(blocks)-1)
		}
		blocks = blocks[i : i+1]
	}
	name := query.Get("name")
	if name == "" && len(blocks) == 1 {
		return blocks[0], nil
	}
	if len(name) > maxNameLength {
		return Block{}, badRequestf("name is longer than %d characters", maxNameLength)
	}
	byName := map[string]Block{}
	for _, b := range slices.Backward(blocks) {
		for _, served := range b.Names {
			byName[served] = b
		}
	}
	if b, ok := match(byName, blocks, strings.TrimSuffix(strings.ToLower(strings.TrimSpace(name)), ".")); ok {
		return b, nil
	}
	return Block{}, badRequestf("name %q is not one of %s", name, strings.Join(slices.Sorted(maps.Keys(byName)), ", "))
}

// match finds a name or its wildcard. As in DNS, a wildcard covers no name that exists, and nothing below one.
func match(byName map[string]Block, blocks []Block, name string) (Block, bool) {
	if b, ok := byName[name]; ok {
		return b, true
	}
	for more := true; more; {
		if _, served := byName[name]; served || slices.ContainsFunc(blocks, func(b Block) bool { return b.Exists(name) }) {
			break
		}
		_, name, more = strings.Cut(name, ".")
		if b, ok := byName["*."+name]; ok {
			return b, true
		}
	}
	return Block{}, false
}

func parseType(text string, rules *steer.Rules) (steer.Qtype, error) {
	if text == "" {
		return steer.A, nil
	}
	i := slices.IndexFunc(qtypes, func(q steer.Qtype) bool { return strings.EqualFold(q.String(), text) })
	if i < 0 {
		return 0, badRequestf("type %q is not A, AAAA or HTTPS", text)
	}
	if qtypes[i] == steer.HTTPS && !rules.HTTPS {
		return 0, badRequestf("type %q is not served: the block has no https option", text)
	}
	return qtypes[i], nil
}

func parseDown(lists []string, edges []steer.Edge) ([]int, error) {
	var down []int
	for _, id := range strings.FieldsFunc(strings.Join(lists, ","), func(r rune) bool { return r == ',' || r == ' ' }) {
		i := slices.IndexFunc(edges, func(e steer.Edge) bool { return strings.EqualFold(e.ID, id) })
		if i < 0 {
			var ids []string
			for _, e := range edges {
				ids = append(ids, e.ID)
			}
			return nil, badRequestf("down: %q is not one of the edges %s", id, strings.Join(ids, ", "))
		}
		down = append(down, i)
	}
	return down, nil
}

func parsePosition(latText, lonText string) (lat, lon float64, err error) {
	lat, latErr := parseDegrees("lat", latText, 90)
	lon, lonErr := parseDegrees("lon", lonText, 180)
	return lat, lon, cmp.Or(latErr, lonErr)
}

func parseDegrees(what, text string, limit float64) (float64, error) {
	degrees, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(degrees) || math.Abs(degrees) > limit {
		return 0, badRequestf("%s %q is not a number from %v to %v", what, text, -limit, limit)
	}
	return degrees, nil
}

// parseSubnet accepts an address too, and clears the bits past a subnet's length as a resolver would.
func parseSubnet(text string) (netip.Prefix, error) {
	text = strings.TrimSpace(text)
	if addr, err := netip.ParseAddr(text); err == nil && addr.Zone() == "" {
		return netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()), nil
	}
	subnet, err := netip.ParsePrefix(text)
	if err != nil {
		return netip.Prefix{}, badRequestf("ip %q is not an address or subnet, such as 192.0.2.1 or 2001:db8::/56", text)
	}
	return subnet.Masked(), nil
}
