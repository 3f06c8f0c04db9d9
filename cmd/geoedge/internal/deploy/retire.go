package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
)

const (
	longestWait = 6 * time.Minute // It holds the default TTL.
	defaultTTL  = 5 * time.Minute
	formerTTL   = time.Hour // the default of programs that deploy did not install
	ownNSTTL    = time.Hour // of the NS records in our zones
)

// assignLeavers gives each place of the record that the file no longer has to its machine.
func (r *run) assignLeavers(reach func(*place) *machine) {
	wanted := record{Places: placesOf(r.fleet.Servers)}
	for _, p := range r.record.Places {
		if wanted.knows(p) {
			continue
		}
		i := slices.IndexFunc(r.machines, func(m *machine) bool { return m.hosts(p) })
		if i < 0 {
			i, r.machines = len(r.machines), append(r.machines, reach(p))
		}
		r.machines[i].leaving = append(r.machines[i].leaving, p)
	}
}

// hosts reports whether a place is on this machine, whose addresses or ID may have changed since.
func (m *machine) hosts(p *place) bool {
	return overlap(m.Addresses, p.Addresses) || m.ID == p.ID && m.live != nil && m.live.has(p.Service.configuration()) &&
		(overlap(m.live.addresses, p.Bind) || m.live.has(recordPath) && m.SSH != "" && m.SSH == p.SSH)
}

func overlap(a, b []netip.Addr) bool {
	return slices.ContainsFunc(a, func(addr netip.Addr) bool { return slices.Contains(b, addr) })
}

// reachFormer tolerates any fault, since a server is often removed because it is dead.
func (r *run) reachFormer(p *place) *machine {
	m := &machine{Server: p.server()}
	if slices.ContainsFunc(r.machines, func(other *machine) bool { return other.ID == p.ID }) {
		m.ID += "-former"
	}
	r.say("  %s: %s, which has left %s", m.ID, m.Destination(), r.File)
	if err := r.enter(m); err != nil || !overlap(m.live.addresses, p.Bind) {
		r.say("    It cannot be reached, so it stays as it is.")
		m.live = nil
	}
	m.chosen = m.live != nil && len(r.Only) == 0
	return m
}

// guardZones refuses to drop a zone for which the parent still sends resolvers here. Its mail would stop too.
func (r *run) guardZones() error {
	var zones []string
	var ours []netip.Addr
	for _, m := range r.where(func(m *machine) bool { return m.runs(coredns) }) {
		zones, ours = slices.AppendSeq(zones, maps.Values(m.live.signedZones())), append(ours, m.Addresses...)
	}
	var faults []error
	for _, zone := range slices.Compact(slices.Sorted(slices.Values(zones))) {
		if outer, isACME := strings.CutPrefix(zone, "acme."); isACME && slices.Contains(zones, outer) || r.fleet.ZoneOf(zone).Name != "" {
			continue
		}
		addrs, _, err := r.outside.delegated([]fleetfile.Zone{{Name: zone}})
		if overlap(addrs, ours) {
			err = fmt.Errorf("%s has left %s, but is still delegated to your name servers; put it back, or first change its NS records and wait for their TTL", zone, r.File)
		}
		faults = append(faults, err)
	}
	return errors.Join(faults...)
}

// setting returns the largest first value of one of the live Corefile's options. A bare number counts as seconds.
func (l *live) setting(option string, standard time.Duration) time.Duration {
	lines := regexp.MustCompile(`(?im)^\s*`+option+`\s+"?([\w.]+)`).FindAllStringSubmatch(l.text(coredns.configuration()), -1)
	if len(lines) == 0 {
		return standard
	}
	var longest time.Duration
	for _, line := range lines {
		value, _ := time.ParseDuration(line[1])
		longest = max(longest, value, time.Duration(number(line[1]))*time.Second)
	}
	return longest
}

// longestTTL is that of the answers which a name server gives now.
func (l *live) longestTTL() time.Duration {
	if l.programs[coredns] == "" {
		return l.setting("ttl", formerTTL)
	}
	return l.setting("ttl", defaultTTL)
}

// probesNotice is how long the name servers take to see that an edge has gone, or is back.
func (r *run) probesNotice() (longest time.Duration) {
	for _, m := range r.where(func(m *machine) bool { return m.runs(coredns) }) {
		probes := max(m.live.setting("health_fails", 2*time.Second), m.live.setting("health_passes", 3*time.Second)).Seconds()
		longest = max(longest, time.Duration(probes*float64(m.live.setting("health_interval", 5*time.Second)))+m.live.setting("health_timeout", 2*time.Second))
	}
	return longest
}

// awaitProbes returns once the name servers give out the edge that was last brought up.
func (r *run) awaitProbes() {
	time.Sleep(time.Until(r.edgeCame.Add(min(r.probesNotice(), longestWait))))
}

// answersLast is how long from now a resolver may hold an answer that it has been given.
func (r *run) answersLast() time.Duration {
	longest := time.Until(r.record.AnswersEnd)
	for _, m := range r.where(func(m *machine) bool { return m.runs(coredns) }) {
		longest = max(longest, m.live.longestTTL())
	}
	return max(longest, 0)
}

// outlast notes that answers with this TTL were given until now.
func (r *run) outlast(ttl time.Duration) error {
	if end := time.Now().Add(ttl + time.Second).Truncate(time.Second).UTC(); end.After(r.record.AnswersEnd) {
		r.record.AnswersEnd = end
	}
	return r.saveRecord()
}

// hindrance says what still sends resolvers to a place. If nothing does, it returns how long they may remember it.
func (r *run) hindrance(p *place) (string, time.Duration) {
	if p.Service == coredns {
		addrs, ttl, err := r.outside.delegated(r.fleet.Zones)
		switch {
		case err != nil:
			return fmt.Sprintf("the parent zone can be asked whether it still names it (%v)", err), 0
		case overlap(addrs, r.dropped(p)):
			return fmt.Sprintf("the parent zone no longer leads to it as %s", p.Nameserver), 0
		}
		return "", max(ttl, ownNSTTL)
	}
	for _, m := range r.where(func(m *machine) bool { return !m.chosen && coredns.on(m.Server) }) {
		if m.live == nil || r.plan(m, coredns) != nil {
			return fmt.Sprintf("the name server %s has been deployed too", m.ID), 0
		}
	}
	return "", r.answersLast()
}

// dropped returns the addresses of a place that the file no longer has for its service.
func (r *run) dropped(p *place) []netip.Addr {
	wanted := record{Places: placesOf(r.fleet.Servers)}
	return slices.DeleteFunc(slices.Clone(p.Addresses), func(addr netip.Addr) bool {
		return wanted.knows(&place{Service: p.Service, Addresses: []netip.Addr{addr}})
	})
}

// planRetirements comes after the name servers' change, from which the TTLs count.
func (r *run) planRetirements() (steps []step) {
	var last time.Time
	var due []*place
	for _, m := range r.machines {
		for _, p := range m.leaving {
			who := fmt.Sprintf("%s: the %s at %s", m.ID, p.Service.role(), strings.Trim(fmt.Sprint(r.dropped(p)), "[]"))
			if later := r.schedule(m, p); later != "" {
				steps = append(steps, step{what: who + " serves on until " + later, do: r.saveRecord})
				r.todo = append(r.todo, fmt.Sprintf("%s serves on until %s. Run `geoedge deploy` again then.", who, later))
				continue
			}
			steps = append(steps, step{what: who + " stops when resolvers have forgotten it, at " + clockTime(p.Until), do: r.saveRecord})
			if due = append(due, p); p.Until.After(last) {
				last = p.Until
			}
		}
	}
	if len(due) > 0 {
		steps[len(steps)-1].do = func() error { return r.retire(due, last) }
	}
	return steps
}

// schedule sets the end of a place. Unless this run can wait for that, it says when it is.
func (r *run) schedule(m *machine, p *place) (later string) {
	if m.live != nil && !m.live.has(p.Service.configuration()) { // It never ran.
		p.Until = time.Now()
	} else if hindrance, ttl := r.hindrance(p); hindrance != "" {
		p.Until = time.Time{}
		return hindrance
	} else if p.Until.IsZero() {
		p.Until = time.Now().Add(ttl + time.Second).Truncate(time.Second).UTC()
	}
	if m.live != nil && !m.chosen {
		return "a run that includes it"
	}
	if time.Until(p.Until) > longestWait {
		return clockTime(p.Until) + ", when resolvers have forgotten it"
	}
	return ""
}

// retire stops what has left first, so that it gets purges for as long as it serves.
func (r *run) retire(due []*place, when time.Time) error {
	if err := r.saveRecord(); err != nil {
		return err
	}
	time.Sleep(time.Until(when))
	var left []*machine
	for _, m := range r.where(func(m *machine) bool { return len(m.leaving) > 0 }) {
		if m.leaving = slices.DeleteFunc(m.leaving, func(p *place) bool { return slices.Contains(due, p) }); m.retired() {
			left = append(left, m)
		}
	}
	for _, stops := range []bool{true, false} {
		for _, c := range r.changes() {
			if (c.action == stop) != stops {
				continue
			}
			r.say("  %s", c)
			if err := r.apply(c); err != nil {
				return err
			}
		}
	}
	return cmp.Or(r.saveRecord(), r.dismiss(left))
}

func (r *run) dismiss(machines []*machine) error {
	var errs []error
	for _, m := range machines {
		if m.live == nil {
			r.todo = append(r.todo, fmt.Sprintf("%s gets no more viewers or purges, but could not be reached. Shut it down: it still has the fleet's secrets.", m.ID))
			continue
		}
		_, err := m.call("forget", "", nil)
		errs = append(errs, m.blame(err))
		r.todo = append(r.todo, fmt.Sprintf("%s is retired, and can be shut down. Its cache and certificates are still in /var/lib/%s.", m.ID, caddy))
	}
	return errors.Join(errs...)
}
