package deploy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/render"
)

// planChallenges gives running name servers only what the edges need to get certificates: a new
// TSIG secret, and the way to the challenge of a name whose viewers must stay where they are for now.
func (r *run) planChallenges() (steps []step) {
	for _, m := range r.where(func(m *machine) bool { return m.chosen && m.runs(coredns) && coredns.on(m.Server) }) {
		c := &change{machine: m, service: coredns, action: reload}
		if m.live.has(tsigFile) && !strings.Contains(m.live.text(tsigFile), r.secrets.TSIG) {
			c.files = slices.DeleteFunc(r.files(m, coredns), func(file render.File) bool { return file.Path != tsigFile })
		}
		for _, zone := range r.fleet.Zones {
			if text := m.live.zone(zone).withChallenges(); text != m.live.text(zonePath(zone)) {
				c.files = append(c.files, publicFile(zonePath(zone), text))
			}
		}
		if len(c.files) > 0 {
			steps = append(steps, step{c.String(), c.difference(), func() error { return r.apply(c) }})
		}
	}
	return steps
}

// namesInUse returns the sites' names that a live zone still leads elsewhere.
func (r *run) namesInUse() (names []string) {
	for _, m := range r.where(func(m *machine) bool { return m.runs(coredns) }) {
		for _, zone := range r.fleet.Zones {
			z := m.live.zone(zone)
			names = append(names, slices.DeleteFunc(slices.Clone(zone.Steered), func(name string) bool { return len(z.answers(name)) == 0 })...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// delegatedHere asks the parent, since a resolver may remember that a name's challenge was missing.
func (r *run) delegatedHere(name string) bool {
	addrs, _, err := r.outside.delegated([]fleetfile.Zone{r.fleet.ZoneOf(name)})
	return err != nil || slices.ContainsFunc(r.machines, func(m *machine) bool { return overlap(m.Addresses, addrs) })
}

func zonePath(zone fleetfile.Zone) string { return "etc/geoedge/" + zone.Name + ".zone" }

// liveZone is a zone of the file, with the records that a name server has for it now.
type liveZone struct {
	fleetfile.Zone
	text    string
	records map[string][]dns.RR // by owner
}

func (l *live) zone(zone fleetfile.Zone) liveZone {
	z := liveZone{zone, l.text(zonePath(zone)), map[string][]dns.RR{}}
	parser := dns.NewZoneParser(strings.NewReader(z.text), zone.Name, "")
	for rr, ok := parser.Next(); ok; rr, ok = parser.Next() {
		owner := strings.TrimSuffix(dns.CanonicalName(rr.Header().Name), ".")
		z.records[owner] = append(z.records[owner], rr)
	}
	return z
}

func (z liveZone) has(name string) bool { return len(z.records[name]) > 0 }

// answers returns a name's records, or its wildcard's, if they give it an address.
func (z liveZone) answers(name string) []dns.RR {
	owner := name
	if !z.has(name) && !z.has(fleetfile.ChallengePrefix+name) {
		for above := name; !z.has(owner) && above != z.Name; {
			_, above, _ = strings.Cut(above, ".")
			owner = "*." + above
		}
	}
	if !slices.ContainsFunc(z.records[owner], func(rr dns.RR) bool { return slices.Contains(fleetfile.SteeredTypes, rr.Header().Rrtype) }) {
		return nil
	}
	return z.records[owner]
}

// withChallenges returns the zone's text, with the challenge of each name in use leading to the edges'.
func (z liveZone) withChallenges() string {
	lines := slices.Collect(strings.Lines(z.text))
	for _, name := range z.Steered {
		answers, owner := z.answers(name), fleetfile.ChallengePrefix+name+"."
		alias := fmt.Sprintf("%s CNAME %s.\n", owner, z.ChallengeName())
		if len(answers) == 0 || slices.Contains(lines, alias) {
			continue
		}
		lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(strings.ToLower(line), owner+"\t") })
		lines = append(lines, alias)
		if z.has(name) {
			continue
		}
		for _, rr := range answers { // A wildcard stops covering a name once there is one below it.
			rr = dns.Copy(rr)
			rr.Header().Name = name + "."
			lines = append(lines, fmt.Sprintln(rr))
		}
	}
	return strings.Join(lines, "")
}
