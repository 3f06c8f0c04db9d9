package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/internal/diagnose"
)

// nextSteps gives each zone that is not yet delegated and signed the one thing that is safe to do now.
func (r *run) nextSteps(zones []*zoneCheck, sites []*siteCheck) ([]Step, error) {
	waits, err := r.loadWaits()
	if err != nil {
		return nil, err
	}
	steps := []Step{}
	for _, z := range zones {
		if z.parent.err != nil {
			continue
		}
		m := z.moveOf(sites, waits, time.Now())
		step := m.next()
		if m.hasFormerDS && z.moving && step.kind != kindDS {
			r.Advise(kindDS, "", "Remove it when that is the next step, and change no NS record before",
				"%s has a DS record of the present DNS host for %s, with which validating resolvers would refuse your name servers", z.parent.zone, z.Name)
		}
		if step.Todo != "" {
			step.Zone = z.Name
			steps, r.Findings = append(steps, step), append(r.Findings, step.finding())
		}
	}
	if err := waits.save(); err != nil {
		r.Advise(kindUnchecked, "", "Count the TTLs yourself", "the times of this move could not be noted: %v", err)
	}
	return steps, nil
}

// move is how far a zone has come on its way to the fleet.
type move struct {
	*zoneCheck
	uncertified []string
	siteFaults  bool
	hasFormerDS bool
	ds, ns      expiry // of the former DNS host's records in the parent
	now         time.Time
}

func (z *zoneCheck) moveOf(sites []*siteCheck, waits *waits, now time.Time) move {
	m := move{zoneCheck: z, now: now}
	for _, s := range sites {
		if slices.ContainsFunc(s.Names(), func(name string) bool { return slices.Contains(z.Steered, name) }) {
			m.siteFaults = m.siteFaults || s.Faults() > 0
			m.uncertified = append(m.uncertified, slices.DeleteFunc(slices.Clone(z.Steered), func(name string) bool { return !slices.Contains(s.uncertified, name) })...)
		}
	}
	m.hasFormerDS = len(z.formerDS(z.parent.ds)) > 0
	var dsTTL, nsTTL time.Duration
	if z.moving && m.hasFormerDS {
		dsTTL = max(time.Second, longestTTL(z.parent.ds))
	}
	if len(z.parent.hosts) > 0 && (z.moving || len(without(z.parent.hosts, names(z.nameservers))) > 0) {
		// A resolver may ask the former host in the last second of its NS records, and then keeps that answer.
		nsTTL = max(time.Second, z.parent.ttl, z.present.nsTTL) + z.present.answerTTL
	}
	m.ds, m.ns = waits.observe(z.Name+" DS", dsTTL, now), waits.observe(z.Name+" NS", nsTTL, now)
	return m
}

func (z *zoneCheck) formerDS(records []*dns.DS) []*dns.DS {
	return slices.DeleteFunc(slices.Clone(records), func(ds *dns.DS) bool { return matches([]*dns.DS{ds}, z.keys()) })
}

// next is the zero value if nothing is left to do.
func (m move) next() Step {
	p := m.parent
	missing := slices.DeleteFunc(slices.Clone(m.nameservers), func(s server) bool { return slices.Contains(p.hosts, s.name) })
	switch {
	case !m.moving && m.Fleet != nil && len(missing) > 0:
		return Step{kind: kindDelegation, problem: m.lacks(missing), Records: m.nameserverLines(m.Name, missing),
			Todo: fmt.Sprintf("Add these records to %s, which for a whole domain is done at the registrar. %s", p.zone, thenCheck)}
	case !m.moving && (!p.signed || len(p.hosts) == 0 || len(p.ds) > 0 || m.dsData() == ""):
		return Step{}
	case !m.moving:
		return m.addDS()
	case m.present.hasViewers && len(m.uncertified) > 0:
		return m.getCertificates()
	case m.Faults() > 0 || m.present.hasViewers && m.siteFaults:
		return Step{kind: kindDelegation, problem: m.Name + " is not ready to be delegated to your name servers",
			Todo: "Put the other faults right first, and leave the records in " + p.zone + " as they are"}
	case m.hasFormerDS:
		return Step{kind: kindDS,
			problem: fmt.Sprintf("%s has a DS record of the present DNS host for %s, with which validating resolvers would refuse your name servers", p.zone, m.Name),
			Todo: fmt.Sprintf("Remove that DS record from %s, which for a whole domain is done at the registrar, and let the present host go on signing. "+
				"Then check again: resolvers keep the record for its TTL of %v", p.zone, m.ds.ttl())}
	}
	cached := m.formerDS(ofType[*dns.DS](m.resolver.records(m.Name, dns.TypeDS)))
	if wait := max(m.left(m.ds), longestTTL(cached)); wait > 0 {
		return Step{kind: kindDS, problem: "resolvers may still know the former DS record of " + m.Name, Todo: m.waitFor(wait, "before you change the NS records")}
	}
	return m.delegate()
}

// left allows for resolvers that count whole seconds, and so keep each record of a chain a little longer.
func (m move) left(e expiry) time.Duration {
	const slack = 3 * time.Second
	return e.left(m.now.Add(-slack))
}

func (m move) waitFor(wait time.Duration, purpose string) string {
	wait = (wait + time.Second - 1).Truncate(time.Second)
	return fmt.Sprintf("Wait %v for the TTL, until %s, and check again %s", wait, m.now.Add(wait).Format("2 January 15:04:05 MST"), purpose)
}

func recordLine(name string, rrtype uint16, value string) string {
	return fmt.Sprintf("%s. IN %s %s", name, dns.Type(rrtype), value)
}

// nameserverLines returns the NS records of a zone, and the addresses that those lead to if they are not in DNS yet.
// The addresses within a delegated zone are glue, which is always needed.
func (m move) nameserverLines(zone string, servers []server) (lines []string) {
	for _, s := range servers {
		lines = append(lines, recordLine(zone, dns.TypeNS, s.name+"."))
	}
	for _, s := range servers {
		comment := ""
		if fleetfile.Within(s.name, zone) {
			comment = " ; glue"
		} else if published, _ := m.resolver.addresses(s.name); slices.Equal(published, s.addrs) {
			continue
		}
		for _, addr := range s.addrs {
			rrtype := dns.TypeA
			if addr.Is6() {
				rrtype = dns.TypeAAAA
			}
			lines = append(lines, recordLine(s.name, rrtype, addr.String()+comment))
		}
	}
	return lines
}

func (m move) getCertificates() Step {
	records := append(slices.Clone(m.present.wildcarded), m.nameserverLines(m.ACMEZone(), m.nameservers)...)
	for _, name := range m.Steered {
		records = append(records, recordLine(fleetfile.ChallengePrefix+name, dns.TypeCNAME, m.ChallengeName()+"."))
	}
	return Step{kind: diagnose.Certificate,
		problem: fmt.Sprintf("the edges have no certificate for %s yet, so the viewers must stay where they are", diagnose.List(m.uncertified)),
		Todo:    "Add these records at your present DNS host, so that the edges can get their certificates first. " + thenDeploy,
		Records: records,
	}
}

const (
	thenDeploy = "Then run `geoedge deploy` again"
	thenCheck  = "Then run `geoedge check`"
)

func (m move) lacks(servers []server) string {
	return fmt.Sprintf("the delegation in %s lacks the NS record of %s for %s", m.parent.zone, diagnose.List(names(servers)), m.Name)
}

func (m move) delegate() Step {
	p := m.parent
	step := Step{kind: kindDelegation, problem: m.lacks(m.nameservers), Records: m.nameserverLines(m.Name, m.nameservers),
		Todo: fmt.Sprintf("Put these records in %s, in place of any others for %s", p.zone, m.Name),
	}
	switch {
	case len(p.hosts) > 0:
		step.Todo += ". For a whole domain, the registrar calls them name servers and glue records. Keep the zone at your present DNS host for now"
	case p.signed && len(p.ds) == 0: // No resolver knows other name servers, so the DS record need not wait.
		step.Records = append(step.Records, recordLine(m.Name, dns.TypeDS, m.dsData()))
	}
	if m.present.signed && len(p.ds) == 0 && m.ds == (expiry{}) {
		step.Todo += ". If it had a DS record until lately, first wait for that record's TTL, which can be two days"
	}
	step.Todo += ". " + thenDeploy
	return step
}

func (m move) addDS() Step {
	step := Step{kind: kindDS, problem: fmt.Sprintf("%s has no DS record for %s, so nobody checks its signatures", m.parent.zone, m.Name)}
	wait := m.left(m.ns)
	if known := m.resolver.records(m.Name, dns.TypeNS); len(without(hosts(known), m.parent.hosts)) > 0 {
		wait = max(wait, longestTTL(known))
	}
	switch {
	case m.Faults() > 0:
		step.Todo = "Put the other faults right first"
	case wait > 0:
		step.Todo = "Resolvers may still use the former name servers and their answers, so keep the zone and your former web server running. " + m.waitFor(wait, "before you add the DS record")
	default:
		step.Todo = fmt.Sprintf("Add this record to %s. A registrar calls its values key tag, algorithm, digest type and digest", m.parent.zone)
		step.Records = []string{recordLine(m.Name, dns.TypeDS, m.dsData())}
		if m.ns == (expiry{}) {
			step.Todo += ". If the name had other name servers until lately, first wait for the TTL of their NS records, which can be two days"
		} else {
			step.Todo += ". Nobody asks your former DNS host any more, so you can close the zone there"
		}
		step.Todo += ". " + thenCheck
	}
	return step
}
