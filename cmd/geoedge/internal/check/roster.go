package check

import (
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/internal/atlas"
)

// edges returns those of the fleet's file or of a rendered zone, and then any other address that viewers are given.
func (r *run) edges(zones []*zoneCheck) []server {
	var edges []server
	if r.Fleet != nil {
		for _, e := range r.Fleet.Edges() {
			edges = append(edges, server{e.ID, e.Addresses, e.At})
		}
	} else if z := zones[0]; len(z.views) > 0 {
		edges = listedEdges(z.views[0].records("_edges."+z.Name, dns.TypeTXT))
	}
	var others []netip.Addr
	for _, z := range zones {
		others = append(others, z.steeredAddresses()...)
	}
	for _, e := range edges {
		others = without(others, e.addrs)
	}
	others = sorted(others)
	if r.Fleet != nil && len(others) > 0 {
		r.Advise(kindAnswers, "", "If that is no `edge` line of your own, copy the name servers' files and reload them",
			"viewers are also sent to %s, which is not among the servers and was not checked", addressList(others))
		return edges
	}
	for _, addr := range others {
		edges = append(edges, server{name: addr.String(), addrs: []netip.Addr{addr}})
	}
	return edges
}

// steeredAddresses returns all that the name servers gave to any sample of viewers.
func (z *zoneCheck) steeredAddresses() (addrs []netip.Addr) {
	for _, v := range z.views {
		for t, a := range v.answers {
			if t.subnet.IsValid() && a.err == nil {
				addrs = append(addrs, addresses(a.Answer)...)
			}
		}
	}
	return addrs
}

// listedEdges reads the records that render writes: "ID" "LAT LON" "ADDRESS"... It skips any other.
func listedEdges(records []dns.RR) []server {
	var edges []server
	for _, record := range ofType[*dns.TXT](records) {
		if len(record.Txt) < 3 {
			continue
		}
		place, err := atlas.Find(record.Txt[1])
		edge := server{name: record.Txt[0], place: &place}
		for _, text := range record.Txt[2:] {
			if addr, err := netip.ParseAddr(text); err == nil && addr.Zone() == "" {
				edge.addrs = append(edge.addrs, addr)
			}
		}
		if err == nil && len(edge.addrs) > 0 && !slices.Contains(names(edges), edge.name) {
			edges = append(edges, edge)
		}
	}
	return edges
}
