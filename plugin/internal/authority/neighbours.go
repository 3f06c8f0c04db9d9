package authority

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/plugin/internal/config"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// Neighbours are the other plugins of a server block.
type Neighbours struct {
	Later    []Plugin // those after geoedge that answer queries
	Preempts bool     // one between dnssec and geoedge, such as template, gives answers of its own
	Shuffles bool     // loadbalance is among them

	// FollowsCNAME reports whether a query was made by a plugin of this process, for the target of a CNAME.
	FollowsCNAME func(context.Context) bool
	// Sign returns the records, followed by their signatures. It is nil without dnssec.
	Sign func(context.Context, dns.ResponseWriter, ...dns.RR) []dns.RR
	// Label tells the metadata plugin of a choice. It is nil without that plugin.
	Label func(ctx context.Context, edge string, reason steer.Reason)
}

// Plugin is a plugin after geoedge.
type Plugin struct {
	Name  string
	Zones config.Zones // nil unless it is known to serve whole zones
}

// SetNeighbours fits the authority to the other plugins of its server block, or says why it cannot.
func (a *Authority) SetNeighbours(n Neighbours) error {
	for _, h := range n.Later {
		for _, apex := range h.Zones {
			if err := a.addBackendZone(h, apex); err != nil {
				return err
			}
		}
	}
	for _, b := range a.Blocks {
		if err := a.checkSOA(b, n); err != nil {
			return err
		}
	}
	if len(a.Blocks) > 0 && !a.hasRoot && !slices.ContainsFunc(a.zones, func(z *zone) bool { return !z.standalone() }) {
		for _, h := range n.Later {
			a.log.Warningf(`%s: nameserver makes geoedge answer every query of the server block, so the %s plugin gets none; remove it, or put the zone in "file" and remove the "nameserver" lines`,
				a.zones[0].at, h.Name)
		}
	}
	if n.Shuffles && len(a.Blocks) > 0 {
		a.log.Warningf(`loadbalance shuffles the answers for %s, which geoedge gives nearest first; remove it from the server block`, a.Blocks[0].Config.Name)
	}
	a.neighbours = n
	return nil
}

// addBackendZone refuses a backend's zone that geoedge would hide, in whole or in part. It adds
// any other, which may hold CNAMEs that lead to its names.
func (a *Authority) addBackendZone(backend Plugin, apex string) error {
	for _, z := range a.zones {
		var clash string
		switch {
		case !z.standalone(), apex == "." && backend.Name == "auto": // which says nothing of its files
			continue
		case apex == z.apex:
			clash = "so does the " + backend.Name + " plugin"
		case dns.IsSubDomain(apex, z.apex):
			clash = "the " + backend.Name + " plugin serves it as part of " + apex
		case a.zoneOf(apex) == z:
			clash = "the " + backend.Name + " plugin serves a part of it, " + apex
		default:
			continue
		}
		return z.at.Wrap(fmt.Errorf(`nameserver makes geoedge serve the SOA and NS of %s, but %s; remove the "nameserver" lines or %q, or give %[3]q other zones only`,
			z.apex, clash, backend.Name))
	}
	if a.hasRoot && a.zoneOf(apex) == nil {
		a.limitZone(a.zone(apex))
		a.sortZones()
	}
	return nil
}

// checkSOA refuses a block with a name for which nothing else answers, and warns of one that may lack a SOA.
func (a *Authority) checkSOA(b *Block, n Neighbours) error {
	for _, name := range b.Config.Names {
		z, support := a.nodes[name].zone, n.soaSupportFor(name)
		if z.standalone() || support == likelySOA {
			continue
		}
		apex := z.apex
		if apex == "." {
			apex = strings.TrimPrefix(name, "*.")
		}
		const cure = `add "nameserver HOST" to the geoedge block, or a plugin such as "file" for that zone to the server block`
		if support == noAnswer {
			return b.Config.At.Wrap(fmt.Errorf("nothing serves the SOA and NS of %s; %s", apex, cure))
		}
		if !z.warnedOfSOA.Swap(true) {
			a.log.Warningf("%s: no plugin after geoedge is known to serve the SOA and NS of %s, which resolvers need; %s", b.Config.At, apex, cure)
		}
	}
	return nil
}

// soaless plugins answer some queries, but never with a SOA.
var soaless = []string{"hosts", "whoami", "erratic"}

// soaSupport is what can be told, without a query, of whether later plugins give the SOA above a name.
type soaSupport uint8

const (
	noAnswer  soaSupport = iota // there are none, or only backends of other zones
	noSOA                       // they answer, but never with a SOA
	inCatalog                   // only if a catalog gives secondary the zone, and its options are private
	likelySOA
)

// soaSupportFor returns the best support among the later plugins.
func (n Neighbours) soaSupportFor(name string) soaSupport {
	best := noAnswer
	for _, h := range n.Later {
		switch {
		case slices.Contains(soaless, h.Name):
			best = max(best, noSOA)
		case h.Zones == nil || h.Zones.Matches(name) != "":
			return likelySOA
		case h.Name == "secondary":
			best = max(best, inCatalog)
		}
	}
	return best
}
