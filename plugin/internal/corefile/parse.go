// Package corefile turns a server block's geoedge directives into a checked config.Config.
//
// An option is a row of the options table, and a function that fills its field of config.Block.
// One that shapes answers also belongs in the hash.
package corefile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/coredns/caddy"
	"github.com/coredns/coredns/plugin"
	clog "github.com/coredns/coredns/plugin/pkg/log"

	"github.com/geoedge/geoedge/plugin/internal/config"
	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/health"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

var log = clog.NewWithPlugin("geoedge")

// line is a directive or an option, and its arguments.
type line struct {
	at   config.Position
	name string
	args []string
}

// option says how to parse one kind of line.
type option struct {
	syntax           string
	minArgs, maxArgs int
	repeatable       bool
	parse            func(*blockParser, []string) error
}

const many = 1 << 30

var options = map[string]option{
	"edge":            {"ID LAT LON TARGET...", 2, many, true, (*blockParser).edge},
	"database":        {"FILE...", 1, many, true, (*blockParser).database},
	"geofeed":         {"FILE...", 1, many, true, (*blockParser).geofeed},
	"nearest":         {"N", 1, 1, false, (*blockParser).nearest},
	"spread":          {`RATIO DISTANCE [MAX]" or "spread off`, 1, 5, false, (*blockParser).spread},
	"ttl":             {"LONG [SHORT]", 1, 2, false, (*blockParser).ttl},
	"route":           {"KIND [VALUE...] to ID...", 1, many, true, (*blockParser).route},
	"bias":            {"ID DISTANCE", 2, 3, true, (*blockParser).bias},
	"drain":           {"ID...", 1, many, true, (*blockParser).drain},
	"policy":          {"FILE", 1, 1, false, (*blockParser).policy},
	"health":          {"URL", 1, 1, false, (*blockParser).health},
	"health_interval": {"DURATION", 1, 1, false, set(parseProbeDuration, func(p *blockParser) *time.Duration { return &p.check.Interval })},
	"health_timeout":  {"DURATION", 1, 1, false, set(parseProbeDuration, func(p *blockParser) *time.Duration { return &p.check.Timeout })},
	"health_fails":    {"N", 1, 1, false, set(parseStreak, func(p *blockParser) *int { return &p.check.Fails })},
	"health_passes":   {"N", 1, 1, false, set(parseStreak, func(p *blockParser) *int { return &p.check.Passes })},
	"health_ca":       {"FILE", 1, 1, false, (*blockParser).healthCA},
	"reports":         {"FILE", 1, 1, false, (*blockParser).reports},
	"measure":         {"observe|steer [FILE]", 1, 2, false, (*blockParser).measure},
	"notify":          {"FILE [DELAY]", 1, 2, false, (*blockParser).notify},
	"https":           {"[ALPN...]", 0, many, false, (*blockParser).https},
	"resolver":        {"ADDRESS...", 1, many, true, (*blockParser).resolver},
	"nameserver":      {"HOST [ADDRESS...]", 1, many, true, (*blockParser).nameserver},
	"rate_limit":      {"N", 1, 1, false, (*blockParser).rateLimit},
	"whoami":          {"[off]", 0, 1, false, (*blockParser).whoami},
	"status":          {"ADDRESS [HOST...]", 1, many, false, (*blockParser).status},
}

// set is the parser of an option whose one argument goes into one field.
func set[T any](parse func(string) (T, error), field func(*blockParser) *T) func(*blockParser, []string) error {
	return func(p *blockParser, args []string) (err error) {
		*field(p), err = parse(args[0])
		return err
	}
}

// Parse reads all geoedge directives of a server block. Relative paths begin at root.
func Parse(c *caddy.Controller, root string) (*config.Config, error) {
	var zones []string // a zone has a key for each port and transport
	for _, zone := range plugin.OriginsFromArgsOrServerBlock(nil, c.ServerBlockKeys) {
		zones = appendNew(zones, zone)
	}
	parsed := &config.Config{Zones: zones}
	alone := &blockParser{block: new(config.Block), seen: map[string]config.Position{}} // of a rate limit without edges
	for c.Next() {
		directive, lines, err := readDirective(c)
		if err != nil {
			return nil, err
		}
		if len(directive.args) == 0 && len(lines) == 1 && lines[0].name == "rate_limit" {
			if err := alone.option(lines[0]); err != nil {
				return nil, lines[0].at.Wrap(err)
			}
			parsed.RateLimit = alone.block.RateLimit
			continue
		}
		b, err := parseBlock(directive, lines, zones, root)
		if err != nil {
			return nil, err
		}
		parsed.Blocks = append(parsed.Blocks, b)
	}
	return parsed, checkMeasureFiles(parsed.Blocks)
}

func readDirective(c *caddy.Controller) (directive line, lines []line, err error) {
	read := func() line {
		l := line{at: config.Position(fmt.Sprintf("%s:%d", c.File(), c.Line())), name: strings.ToLower(invisible.Replace(c.Val()))}
		for _, arg := range c.RemainingArgs() {
			l.args = append(l.args, invisible.Replace(arg))
		}
		return l
	}
	directive = read()
	routed := 0
	for c.NextBlock() {
		l := read()
		if l.name == "route" { // counted here, so that a huge block is neither kept nor parsed
			if routed += routedValues(l.args); routed > maxRoutes {
				return line{}, nil, l.at.Wrap(fmt.Errorf("route: %d values are past the limit of %d routed values in a block", routed, maxRoutes))
			}
		}
		if slices.Contains(l.args, "}") {
			return line{}, nil, l.at.Wrap(errors.New(`"}" must be on a line of its own`))
		}
		if c.NextArg() {
			return line{}, nil, l.at.Wrap(fmt.Errorf(`%s takes no "{" block`, l.name))
		}
		lines = append(lines, l)
	}
	return directive, lines, nil
}

// blockParser builds a block from its lines.
type blockParser struct {
	block *config.Block
	root  string
	at    config.Position // of the line at hand

	steering steer.Config
	check    health.Check

	seen   map[string]config.Position // options, and other things that may be given only once
	routed map[steer.Match]config.Position
}

func parseBlock(directive line, lines []line, zones []string, root string) (*config.Block, error) {
	p := &blockParser{
		block: &config.Block{At: directive.at},
		root:  root,
		steering: steer.Config{
			Nearest:  2,
			Spread:   steer.Spread{Ratio: 2, Km: 1000 * kmPerMile, MaxKm: 2000},
			LongTTL:  300,
			ShortTTL: 30,
		},
		check:  health.Check{Interval: 5 * time.Second, Timeout: 2 * time.Second, Fails: 2, Passes: 3},
		seen:   map[string]config.Position{},
		routed: map[steer.Match]config.Position{},
	}
	if err := p.names(directive.args, zones); err != nil {
		return nil, directive.at.Wrap(err)
	}
	// Edges come first, so that any line may name them.
	for _, edges := range []bool{true, false} {
		for _, l := range lines {
			if (l.name == "edge") != edges {
				continue
			}
			if err := p.option(l); err != nil {
				return nil, l.at.Wrap(err)
			}
		}
	}
	return p.finish()
}

func (p *blockParser) option(l line) error {
	p.at = l.at
	o, ok := options[l.name]
	if !ok {
		return fmt.Errorf("unknown option %q; the options are %s", l.name, strings.Join(slices.Sorted(maps.Keys(options)), ", "))
	}
	if len(l.args) < o.minArgs || len(l.args) > o.maxArgs {
		hint := ""
		if strings.HasSuffix(strings.TrimSuffix(o.syntax, "]"), "FILE") && len(l.args) > o.maxArgs {
			hint = ", with quotes around a path that has spaces"
		}
		return fmt.Errorf(`%q has the wrong number of arguments; write "%s"%s`,
			strings.Join(append([]string{l.name}, l.args...), " "), strings.TrimSpace(l.name+" "+o.syntax), hint)
	}
	if !o.repeatable {
		if err := p.once(l.name); err != nil {
			return err
		}
	}
	if err := o.parse(p, l.args); err != nil {
		return fmt.Errorf("%s: %w", l.name, err)
	}
	return nil
}

// once refuses the second use of something.
func (p *blockParser) once(what string) error {
	if first, ok := p.seen[what]; ok {
		return fmt.Errorf("%s is already given at %s", what, first)
	}
	p.seen[what] = p.at
	return nil
}

func (p *blockParser) names(args, zones []string) error {
	if len(args) == 0 {
		args = zones
	}
	if len(args) == 0 || slices.Contains(args, ".") {
		return errors.New(`geoedge needs the names to answer for, as in "geoedge media.example.org"`)
	}
	for _, arg := range splitCommas(args) {
		bare, wild := strings.CutPrefix(arg, "*.")
		name, err := parseHost(bare)
		if err != nil {
			return err
		}
		if config.Zones(zones).Matches(name) == "" {
			if i := slices.IndexFunc(zones, func(zone string) bool { return strings.HasPrefix(zone, "*.") }); i >= 0 {
				return fmt.Errorf(`the server block's zone %q cannot be a wildcard; make it %q, and write "geoedge %[1]s"`, zones[i], zones[i][len("*."):])
			}
			return fmt.Errorf("%q is outside the server block's zones (%s); write the whole name", arg, strings.Join(zones, " "))
		}
		if p.block.Name == "" {
			p.block.Name = name
		}
		if wild {
			name = "*." + name
		}
		p.block.Names = append(p.block.Names, name)
	}
	if p.block.Name == "" {
		return fmt.Errorf("%q is not a host name", strings.Join(args, " "))
	}
	return nil
}

func (p *blockParser) finish() (*config.Block, error) {
	b := p.block
	if len(p.steering.Edges) == 0 {
		return nil, b.At.Wrap(errors.New(`geoedge needs at least one "edge ID LAT LON TARGET..." line, and its "{" on the same line as its name`))
	}
	p.warnOfSharedTargets()
	if p.check.URL != "" {
		b.Health = &p.check
	}
	for _, name := range slices.Sorted(maps.Keys(p.seen)) {
		if strings.HasPrefix(name, "health_") && b.Health == nil {
			log.Warningf(`%s: %s does nothing without "health URL"`, p.seen[name], name)
		}
	}
	if err := p.finishReports(); err != nil {
		return nil, err
	}
	if err := p.finishMeasure(); err != nil {
		return nil, err
	}
	if len(b.Databases) == 0 {
		b.Databases, b.DatabasesAt = []string{geo.Builtin}, []config.Position{b.At}
	}
	b.Rules = steer.NewRules(p.steering)
	b.Hash = p.hash()
	return b, nil
}
