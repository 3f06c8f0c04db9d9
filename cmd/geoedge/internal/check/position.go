package check

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/internal/atlas"
)

// farKm is more than a database's usual error for a data centre, and less than that of swapped coordinates.
const farKm = 1500

// checkPositions has a name server's whoami say where its database puts each edge.
func (r *run) checkPositions(zones []*zoneCheck, edges []server) {
	i := slices.IndexFunc(zones, func(z *zoneCheck) bool { return len(z.views) > 0 && len(z.Steered) > 0 })
	if i < 0 {
		return
	}
	const remedy = "Correct its `at`: the latitude comes first, and south and west are negative. " +
		"If it is the database that errs, add `route network %s to %s` under `geoedge:`"
	for i, at := range each(edges, zones[i].misplaced) {
		if e := edges[i]; at != nil {
			r.Fault(kindPosition, e.name, fmt.Sprintf(remedy, network(at.addr), e.name),
				"%s's position (%v) is %.0f km from where the database puts %s (%v)", e.name, e.place, e.place.Km(at.position), at.addr, at.position)
		}
	}
}

type placing struct {
	addr     netip.Addr
	position atlas.Position
}

// misplaced is nil if any of an edge's addresses bears out its position, or none is in the database.
func (z *zoneCheck) misplaced(edge server) *placing {
	if edge.place == nil {
		return nil
	}
	var far *placing
	for _, addr := range edge.addrs {
		facts := z.whoami(addr)
		position, err := atlas.Find(strings.Replace(facts["position"], ",", " ", 1))
		switch {
		case strings.HasPrefix(facts["route"], "network"): // The operator has overruled the database.
			return nil
		case facts["located_by"] != "subnet" || err != nil:
		case edge.place.Km(position) <= farKm:
			return nil
		case far == nil:
			far = &placing{addr, position}
		}
	}
	return far
}

func (z *zoneCheck) whoami(addr netip.Addr) map[string]string {
	facts := map[string]string{}
	reply, err := z.views[0].ask(question("whoami."+z.Steered[0], dns.TypeTXT, network(addr)))
	if err != nil {
		return facts
	}
	for _, txt := range ofType[*dns.TXT](reply.Answer) {
		for _, fact := range txt.Txt {
			key, value, _ := strings.Cut(fact, "=")
			facts[key] = value
		}
	}
	return facts
}
