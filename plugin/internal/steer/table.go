package steer

import (
	"net/netip"

	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/ipmap"
)

// Table holds the answer of every address under one state of health. It is immutable.
type Table struct {
	*Plan
	Health Health
	// PolicyErr is the first error of the policy, if it failed for any class.
	PolicyErr error

	best   [qtypes]State
	byType [qtypes]*answerMap // types that always get the same answers share one
}

// answerMap holds the answers to one query type.
type answerMap struct {
	view      view
	policyErr error

	// ranges maps addresses to indexes of answers. Neighbours with the same answer are one span,
	// which is what makes scopes wide. Index 0 is kept for addresses that nothing locates.
	ranges  [2]*ipmap.Map
	answers []Answer
	causes  []cause // by class
}

type cause struct {
	reason       Reason
	policyFailed bool
}

// Client is who a query comes from.
type Client struct {
	Subnet     netip.Addr // the first address of its subnet, if it gave one that is longer than /0
	SubnetBits int
	Resolver   netip.Addr
}

// Choice is the answer to one query.
type Choice struct {
	Answer
	Reason       Reason
	PolicyFailed bool
	SubnetPlaced bool // it is the subnet's answer, not the resolver's
	Scope        int  // of the subnet; 0 without one
}

// Best returns the state of the best undrained edge for a query type. There is an answer, for
// every client, if that is at least Down.
func (t *Table) Best(qtype Qtype) State { return t.best[qtype] }

// Leeway is what a correction of an answer must keep to.
type Leeway struct {
	Usable   []bool // by edge: health and drain allow it
	ShortTTL uint32 // of an answer with one edge
}

// Leeway returns that of a query type.
func (t *Table) Leeway(qtype Qtype) Leeway {
	return Leeway{t.byType[qtype].view.usable, t.Rules.ShortTTL}
}

// Leeway returns that of a query type.
func (c *Chooser) Leeway(qtype Qtype) Leeway { return Leeway{c.views[qtype].usable, c.rules.ShortTTL} }

// Choose looks up a client's answer, without allocating or locking. HTTPS needs Config.HTTPS.
func (t *Table) Choose(client Client, qtype Qtype) Choice {
	s := t.byType[qtype]
	scope := 0
	if client.Subnet.IsValid() {
		family, key := geo.FamilyOf(client.Subnet), ipmap.KeyOf(client.Subnet)
		span := s.ranges[family].Find(key)
		scope = span.Scope(key)
		if span.Value != 0 {
			choice := t.choice(s, span.Value, client.Subnet, scope)
			choice.SubnetPlaced = true
			return choice
		}
	}
	var index uint32
	if client.Resolver.IsValid() {
		index = s.ranges[geo.FamilyOf(client.Resolver)].Find(ipmap.KeyOf(client.Resolver)).Value
	}
	choice := t.choice(s, index, client.Resolver, scope)
	if choice.Reason == BySubnet {
		choice.Reason = ByResolver
	}
	return choice
}

func (t *Table) choice(s *answerMap, index uint32, addr netip.Addr, scope int) Choice {
	why := s.causes[unknownClass]
	if index != 0 {
		why = s.causes[t.classAt(geo.FamilyOf(addr), ipmap.KeyOf(addr)).Value]
	}
	return Choice{Answer: s.answers[index], Reason: why.reason, PolicyFailed: why.policyFailed, Scope: scope}
}
