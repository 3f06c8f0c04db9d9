package check

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/internal/diagnose"
)

// parent is what the zone above says of a name. Its own servers are asked, so no cache hides a change.
type parent struct {
	zone    string
	own     []string // its own name servers
	servers []string // some of their addresses
	err     error    // if it could not be asked
	signed  bool

	hosts     []string          // in the name's NS records
	published map[string]lookup // by host
	ttl       time.Duration     // of those records and their glue
	glue      []dns.RR
	ds        []*dns.DS
}

func (r resolver) askParent(name string) parent {
	p := r.findParent(name)
	if p.err != nil {
		return p
	}
	replies := each([]*dns.Msg{
		plainQuestion(name, dns.TypeNS), plainQuestion(name, dns.TypeDS), plainQuestion(p.zone, dns.TypeDNSKEY),
	}, func(query *dns.Msg) answer {
		reply, err := askAny(p.servers, query)
		return answer{reply, err}
	})
	if p.err = cmp.Or(replies[0].err, replies[1].err, replies[2].err); p.err != nil {
		return p
	}
	referral := replies[0].records(name, dns.TypeNS)
	p.hosts, p.glue, p.published = hosts(referral), replies[0].Extra, map[string]lookup{}
	for i, published := range each(p.hosts, func(host string) lookup { return r.published(name, p, host) }) {
		p.published[p.hosts[i]] = published
		referral = append(referral, owned(p.glue, p.hosts[i])...)
	}
	p.ttl = longestTTL(referral)
	p.ds = ofType[*dns.DS](owned(replies[1].Answer, name))
	p.signed = len(ofType[*dns.DNSKEY](replies[2].Answer)) > 0
	return p
}

// findParent returns the nearest zone above a name.
func (r resolver) findParent(name string) parent {
	const enough = 4
	for _, zone, more := strings.Cut(name, "."); more; _, zone, more = strings.Cut(zone, ".") {
		reply, err := r.lookUp(zone, dns.TypeNS)
		if err != nil {
			return parent{zone: zone, err: err}
		}
		p := parent{zone: zone, own: hosts(owned(reply.Answer, zone))}
		if len(p.own) == 0 {
			continue
		}
		p.servers = onPort53(sorted(slices.Concat(each(p.own[:min(len(p.own), enough)], func(host string) []netip.Addr {
			addrs, _ := r.addresses(host) // Another of them will do.
			return addrs
		})...)))
		return p
	}
	return parent{err: errors.New("no zone above it has NS records")}
}

// addresses returns those of the name servers that the name is delegated to.
func (p parent) addresses() (addrs []netip.Addr) {
	for _, published := range p.published {
		addrs = append(addrs, published.addrs...)
	}
	return sorted(addrs)
}

// leadsTo goes by addresses, since a new name server may have the name of a former one.
func (p parent) leadsTo(s server) bool {
	published, named := p.published[s.name]
	return named && len(published.addrs) == 0 || len(without(s.addrs, p.addresses())) < len(s.addrs)
}

// checkDelegation finds the name servers, and compares the parent's records with the fleet's file.
func (z *zoneCheck) checkDelegation() {
	p := z.parent
	if p.err != nil {
		z.Fault(kindDelegation, "", "Check the name's spelling, this machine's resolver, and that it may send DNS queries",
			"the parent zone of %s could not be asked: %v", z.Name, p.err)
	}
	if z.Fleet == nil {
		z.nameservers = z.publishedNameservers()
		return
	}
	for _, s := range z.Fleet.Nameservers() {
		z.nameservers = append(z.nameservers, server{name: s.Nameserver, addrs: sorted(s.Addresses)})
	}
	z.moving = p.err == nil && !slices.ContainsFunc(z.nameservers, p.leadsTo)
	if p.err != nil || z.moving {
		return
	}
	if extra := without(p.hosts, names(z.nameservers)); len(extra) > 0 {
		z.Fault(kindDelegation, "", "Remove each such NS record from that zone",
			"the delegation in %s also names %s for %s, which the fleet's file does not", p.zone, diagnose.List(extra), z.Name)
	}
	z.checkGlue()
}

func (z *zoneCheck) checkGlue() {
	p := z.parent
	for i, published := range each(names(z.nameservers), func(host string) lookup { return z.resolver.published(z.Name, p, host) }) {
		s, source := z.nameservers[i], "DNS"
		if z.Holds(s.name) {
			source = "the glue in " + p.zone
		}
		switch remedy := fmt.Sprintf("Give %s just %s there", s.name, addressList(s.addrs)); {
		case !slices.Contains(p.hosts, s.name) && published.err == nil && len(published.addrs) == 0: // The step that adds its NS record has them.
		case published.err != nil:
			z.Fault(kindGlue, s.name, remedy, "%s cannot be looked up in DNS: %v", s.name, published.err)
		case !slices.Equal(published.addrs, s.addrs):
			z.Fault(kindGlue, s.name, remedy, "%s gives %s for %s", source, addressList(published.addrs), s.name)
		}
	}
}

type lookup struct {
	addrs []netip.Addr
	err   error
}

// published returns the addresses at which a resolver looks for one of a zone's name servers.
func (r resolver) published(zone string, p parent, host string) lookup {
	if fleetfile.Within(host, zone) {
		return lookup{addrs: addresses(owned(p.glue, host))}
	}
	addrs, err := r.addresses(host)
	return lookup{addrs, err}
}

func (z *zoneCheck) publishedNameservers() []server {
	p := z.parent
	if p.err != nil {
		return nil
	}
	if len(p.hosts) == 0 {
		// A hand-written Corefile may steer a name inside an ordinary zone.
		if addrs, _ := z.resolver.addresses(z.Name); len(addrs) == 0 {
			z.Fault(kindDelegation, "", "Add its NS records to that zone", "%s has no delegation in %s, and no address", z.Name, p.zone)
			return nil
		}
		z.Advise(kindDelegation, "", "Unless those run geoedge, add its NS records to that zone",
			"%s has no delegation, so the name servers of %s are checked", z.Name, p.zone)
		p.hosts = p.own
	}
	var servers []server
	for i, published := range each(p.hosts, func(host string) lookup { return z.resolver.published(z.Name, p, host) }) {
		if host := p.hosts[i]; len(published.addrs) == 0 {
			z.Fault(kindGlue, host, "Give it an A record, or glue if it lies inside the zone", "the name server %s has no address", host)
		}
		servers = append(servers, server{name: p.hosts[i], addrs: published.addrs})
	}
	return servers
}

// checkNS compares the parent's records with the zone's own, when there is no file to compare both with.
func (z *zoneCheck) checkNS() {
	p, views := z.parent, z.views
	if z.Fleet != nil || len(views) == 0 || len(p.hosts) == 0 {
		return
	}
	v := views[0]
	if own := hosts(v.records(z.Name, dns.TypeNS)); len(own) > 0 && !slices.Equal(own, p.hosts) {
		z.Fault(kindDelegation, "", "Give the name the same NS records in both",
			"the delegation in %s names %s, but the zone itself names %s", p.zone, diagnose.List(p.hosts), diagnose.List(own))
	}
	for _, host := range p.hosts {
		if glue := addresses(owned(p.glue, host)); z.Holds(host) && len(glue) > 0 {
			if own := addresses(slices.Concat(v.records(host, dns.TypeA), v.records(host, dns.TypeAAAA))); !slices.Equal(own, glue) {
				z.Fault(kindGlue, host, "Give it the same addresses in both",
					"the glue in %s gives %s for %s, but the zone itself gives %s", p.zone, addressList(glue), host, addressList(own))
			}
		}
	}
}

// checkDS judges the DS records that there are. One that is missing is a step.
func (z *zoneCheck) checkDS() {
	p := z.parent
	if p.err != nil || len(p.hosts) == 0 || len(z.views) == 0 {
		return
	}
	switch keys := z.keys(); {
	case len(p.ds) == 0 && len(keys) > 0 && !p.signed:
		z.Advise(kindDS, "", "Turn on DNSSEC for it, and then add the DS record",
			"%s is not signed, so nobody checks the signatures of %s", p.zone, z.Name)
	case len(p.ds) > 0 && !matches(p.ds, keys):
		remedy := "Remove the DS record, or sign the zone with its key"
		if ds := z.dsData(); ds != "" {
			remedy = fmt.Sprintf("Publish `%s. DS %s` in its place", z.Name, ds)
		}
		z.Fault(kindDS, "", remedy, "the DS record in %s matches no key of %s, so validating resolvers refuse the name", p.zone, z.Name)
	}
}

func (z *zoneCheck) keys() []*dns.DNSKEY {
	switch {
	case z.Secrets != nil:
		return []*dns.DNSKEY{z.Secrets.Keys[z.Name].Record}
	case len(z.views) > 0:
		return z.views[0].keys
	}
	return nil
}

// dsData returns the values of the DS record that the parent should have, or "" for a zone without keys.
func (z *zoneCheck) dsData() string {
	keys := z.keys()
	if len(keys) == 0 {
		return ""
	}
	// With several keys, the one for the parent is marked as the entry point.
	key := keys[max(0, slices.IndexFunc(keys, func(k *dns.DNSKEY) bool { return k.Flags&dns.SEP != 0 }))]
	if ds := key.ToDS(dns.SHA256); ds != nil {
		return recordData(ds)
	}
	return ""
}

func matches(records []*dns.DS, keys []*dns.DNSKEY) bool {
	for _, ds := range records {
		for _, key := range keys {
			if own := key.ToDS(ds.DigestType); own != nil && own.KeyTag == ds.KeyTag && own.Algorithm == ds.Algorithm && strings.EqualFold(own.Digest, ds.Digest) {
				return true
			}
		}
	}
	return false
}
