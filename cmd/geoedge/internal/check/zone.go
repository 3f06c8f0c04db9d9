package check

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
)

// zoneCheck is the check of one zone.
type zoneCheck struct {
	run
	fleetfile.Zone

	parent      parent
	nameservers []server
	topics      []topic
	views       []view // of the addresses that answer

	// moving is set while the parent leads to none of the fleet's name servers.
	moving   bool
	present  presentZone
	unproved []string // the names for which a CA cannot yet reach the edges' challenges
}

// zones returns those of the fleet's file, or the one that a name lies in.
func (r *run) zones(name string) []fleetfile.Zone {
	if r.Fleet != nil {
		return r.Fleet.Zones
	}
	z := fleetfile.Zone{Name: name, Steered: []string{name}}
	// A rendered zone lists its edges.
	rendered := func(zone string) bool { return len(listedEdges(r.resolver.records("_edges."+zone, dns.TypeTXT))) > 0 }
	if p := r.resolver.askParent(name); p.err == nil && len(p.hosts) == 0 && rendered(p.zone) {
		z.Name = p.zone
	}
	return []fleetfile.Zone{z}
}

func (r *run) checkZone(zone fleetfile.Zone) *zoneCheck {
	z := &zoneCheck{run: r.fork(), Zone: zone, parent: r.resolver.askParent(zone.Name)}
	z.checkDelegation()
	z.checkNameservers()
	if z.moving {
		z.compareWithPresentZone()
		z.unproved = slices.DeleteFunc(slices.Clone(z.Steered), func(name string) bool { return z.resolver.reachesChallenges(zone, name) })
	} else {
		z.checkNS()
		z.checkDS()
	}
	if z.Faults() == 0 && !z.moving { // Otherwise the cause has been named.
		z.checkResolution()
	}
	z.checkTSIG()
	z.checkCAA()
	return z
}

// checkResolution asks as a viewer and as the CA do, which also tries the signatures if the resolver validates.
func (z *zoneCheck) checkResolution() {
	const remedy = "After a change, wait until the resolver has forgotten the old records. `delv` shows a signature that fails"
	for _, name := range z.Steered {
		if addrs, err := z.resolver.addresses(name); err != nil {
			z.Fault(kindResolver, "", remedy, "this machine's resolver fails for %s: %v", name, err)
		} else if len(addrs) == 0 {
			z.Fault(kindResolver, "", remedy, "this machine's resolver gives no address for %s", name)
		} else if _, err := z.resolver.lookUp(fleetfile.ChallengePrefix+name, dns.TypeTXT); err != nil {
			z.Fault(kindResolver, "", remedy, "this machine's resolver fails for _acme-challenge.%s, so no certificate can be had: %v", name, err)
		}
	}
}

func (r resolver) reachesChallenges(z fleetfile.Zone, name string) bool {
	return slices.Equal(values(r.records(fleetfile.ChallengePrefix+name, dns.TypeCNAME)), []string{z.ChallengeName() + "."}) &&
		len(r.records(z.ACMEZone(), dns.TypeSOA)) > 0
}

// Challenged reports whether a CA would now reach the edges' challenges for one of a fleet's names, as this machine's resolver does.
func Challenged(fleet *fleetfile.Fleet, name string) bool {
	system, err := systemResolver()
	return err == nil && system.reachesChallenges(fleet.ZoneOf(name), name)
}

// Delegated returns the addresses to which the parents of a fleet's zones now send resolvers, and for how long those remember that.
func Delegated(fleet *fleetfile.Fleet) (addrs []netip.Addr, ttl time.Duration, err error) {
	system, err := systemResolver()
	if err != nil {
		return nil, 0, err
	}
	for _, z := range fleet.Zones {
		p := system.askParent(z.Name)
		if p.err != nil {
			return nil, 0, fmt.Errorf("the parent zone of %s could not be asked: %w", z.Name, p.err)
		}
		addrs, ttl = append(addrs, p.addresses()...), max(ttl, p.ttl)
	}
	return sorted(addrs), ttl, nil
}
