package authority

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/plugin/internal/config"
	"github.com/geoedge/geoedge/plugin/internal/pool"
)

// role is what geoedge serves at a name.
type role uint8

const (
	parentRole  role = iota // nothing: the name exists because names below it do
	steeredRole             // the nearest edges
	edgeRole                // one edge
	whoamiRole
	glueRole // a name server's addresses
)

// node is a name that geoedge knows.
type node struct {
	name string
	zone *zone
	role role
	at   config.Position

	block   *Block
	edge    int          // for edgeRole
	glue    []netip.Addr // for glueRole
	answers *Counts      // for steeredRole

	wildcard *node // the node "*" below this one
}

func (n *node) isWildcard() bool { return strings.HasPrefix(n.name, "*.") }

// edgeName returns the name that always resolves to one edge.
func (b *Block) edgeName(edge int) string {
	return b.Config.Rules.Edges[edge].ID + ".edge." + b.Config.Name
}

// New lays out the names of all blocks.
func New(c *config.Config, log pool.Logger) (*Authority, error) {
	a := &Authority{nodes: map[string]*node{}, hasRoot: slices.Contains(c.Zones, "."), log: log}
	for _, block := range c.Blocks {
		a.Blocks = append(a.Blocks, &Block{Config: block})
	}
	for _, b := range a.Blocks {
		a.addZones(b, c.Zones)
	}
	// A zone without geoedge's names may still hold CNAMEs that lead to them. A root zone around
	// standalone ones is left alone, so that it can be forwarded and cached.
	for _, apex := range c.Zones {
		if apex != "." || !slices.ContainsFunc(a.zones, (*zone).standalone) {
			a.zone(apex)
		}
	}
	a.sortZones()
	for _, b := range a.Blocks {
		if err := a.addNames(b); err != nil {
			return nil, err
		}
	}
	for _, b := range a.Blocks {
		for _, ns := range b.Config.Nameservers {
			if err := a.addGlue(ns); err != nil {
				return nil, err
			}
		}
	}
	a.addRateLimits(c)
	a.warnOfMissingGlue()
	a.warnOfIdleApexes()
	return a, nil
}

// Apexes returns those of the zones that the authority answers in.
func (a *Authority) Apexes() (apexes []string) {
	for _, z := range a.zones {
		apexes = append(apexes, z.apex)
	}
	return apexes
}

// Has reports whether a canonical name is one of geoedge's, a parent of one, or an apex.
func (a *Authority) Has(name string) bool {
	return a.nodes[name] != nil || slices.Contains(a.Apexes(), name)
}

// addZones adds the zones of a block's names, and gives them its name servers.
func (a *Authority) addZones(b *Block, serverZones config.Zones) {
	for _, name := range b.Config.Names {
		name = strings.TrimPrefix(name, "*.")
		apex := serverZones.Matches(name)
		if highest := a.highestName(name); apex == "." && a.hasNameservers(highest, serverZones) {
			apex = highest // nobody means to be the root
		}
		z := a.zone(apex)
		if !z.steered {
			z.steered, z.at = true, b.Config.At
		}
		for _, ns := range b.Config.Nameservers {
			z.at = ns.At
			if !slices.Contains(z.nameservers, ns.Host) {
				z.nameservers = append(z.nameservers, ns.Host)
			}
		}
	}
}

// highestName returns the highest of all blocks' names at or above name.
func (a *Authority) highestName(name string) string {
	for _, b := range a.Blocks {
		for _, other := range b.Config.Names {
			other = strings.TrimPrefix(other, "*.")
			if dns.IsSubDomain(other, name) {
				name = other
			}
		}
	}
	return name
}

// hasNameservers reports whether a block with name servers has a name at or below apex, and in no
// zone of the server block but the root.
func (a *Authority) hasNameservers(apex string, serverZones config.Zones) bool {
	within := func(name string) bool {
		return dns.IsSubDomain(apex, name) && serverZones.Matches(name) == "."
	}
	return slices.ContainsFunc(a.Blocks, func(b *Block) bool {
		return len(b.Config.Nameservers) > 0 && slices.ContainsFunc(b.Config.Names, within)
	})
}

func (a *Authority) sortZones() {
	slices.SortStableFunc(a.zones, func(x, y *zone) int { return cmp.Compare(len(y.apex), len(x.apex)) })
}

// zone returns the zone with an apex, and adds it if need be.
func (a *Authority) zone(apex string) *zone {
	for _, z := range a.zones {
		if z.apex == apex {
			return z
		}
	}
	a.zones = append(a.zones, &zone{apex: apex})
	return a.zones[len(a.zones)-1]
}

func (a *Authority) addNames(b *Block) error {
	var nodes []node
	for _, name := range b.Config.Names {
		counts := countsFor(name, b.Config.Rules.Edges)
		b.Counts, nodes = append(b.Counts, counts), append(nodes, node{name: name, role: steeredRole, answers: counts})
	}
	if b.Config.Whoami {
		nodes = append(nodes, node{name: "whoami." + b.Config.Name, role: whoamiRole})
	}
	if b.Config.Rules.HTTPS {
		for edge := range b.Config.Rules.Edges {
			nodes = append(nodes, node{name: b.edgeName(edge), role: edgeRole, edge: edge})
		}
	}
	for _, n := range nodes {
		n.block, n.at = b, b.Config.At
		if err := a.claim(n); err != nil {
			return err
		}
	}
	return nil
}

func (a *Authority) addGlue(ns config.Nameserver) error {
	if len(ns.Addrs) == 0 {
		return nil
	}
	if z := a.zoneOf(ns.Host); z == nil || !z.standalone() {
		a.log.Warningf("%s: nameserver %s is outside the zone, so its addresses are not served", ns.At, ns.Host)
		return nil
	}
	if n := a.nodes[ns.Host]; n != nil && n.role == glueRole {
		for _, addr := range ns.Addrs {
			if !slices.Contains(n.glue, addr) {
				n.glue = append(n.glue, addr)
			}
		}
		return nil
	}
	return a.claim(node{name: ns.Host, role: glueRole, glue: slices.Clone(ns.Addrs), at: ns.At})
}

func (a *Authority) warnOfMissingGlue() {
	for _, z := range a.zones {
		for _, host := range z.nameservers {
			if n := a.nodes[host]; a.zoneOf(host) == z && (n == nil || n.role != glueRole) {
				a.log.Warningf(`%s: nameserver %s is inside %s, so resolvers cannot reach it; write "nameserver %[2]s ADDRESS..."`, z.at, host, z.apex)
			}
		}
	}
}

// warnOfIdleApexes reports a standalone zone that may be wider than was meant. A NAME at its apex,
// or a name server inside it, shows that it is not.
func (a *Authority) warnOfIdleApexes() {
	for _, z := range a.zones {
		if apex := a.nodes[z.apex]; z.standalone() && apex != nil && apex.role == parentRole && apex.wildcard == nil && !slices.ContainsFunc(z.nameservers, z.holds) {
			a.log.Warningf(`%s: nameserver makes geoedge the whole of %s, and deny every name in it but its own; if only a name below is delegated here, make that name the server block's zone`,
				z.at, z.apex)
		}
	}
}

// claim gives a name its role.
func (a *Authority) claim(claimed node) error {
	if len(claimed.name) > config.MaxNameLength {
		return claimed.at.Wrap(fmt.Errorf("%s is longer than the %d characters that a name may have", claimed.name, config.MaxNameLength-1))
	}
	n := a.node(claimed.name)
	if n.role != parentRole {
		return claimed.at.Wrap(fmt.Errorf("%s is already answered for by the lines at %s", n.name, n.at))
	}
	claimed.zone, claimed.wildcard = n.zone, n.wildcard
	*n = claimed
	return nil
}

// node returns the node of a name in one of the zones, and adds it and its parents if need be.
func (a *Authority) node(name string) *node {
	if n := a.nodes[name]; n != nil {
		return n
	}
	n := &node{name: name, zone: a.zoneOf(name)}
	a.nodes[name] = n
	if name != n.zone.apex {
		if parent := a.node(parentOf(name)); n.isWildcard() {
			parent.wildcard = n
		}
	}
	return n
}

func (a *Authority) zoneOf(name string) *zone {
	for _, z := range a.zones {
		if z.holds(name) {
			return z
		}
	}
	return nil
}

// wildcardFor returns the wildcard that covers a name without a node (RFC 4592), and the
// name's ancestor that stands where the "*" does.
func (a *Authority) wildcardFor(name string, z *zone) (wildcard *node, covered string) {
	for name != z.apex {
		parent := parentOf(name)
		if encloser := a.nodes[parent]; encloser != nil {
			return encloser.wildcard, name
		}
		name = parent
	}
	return nil, ""
}

func parentOf(name string) string {
	if next, end := dns.NextLabel(name, 0); !end {
		return name[next:]
	}
	return "."
}
