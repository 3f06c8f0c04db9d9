package authority

import (
	"context"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

// Backend is the plugins after geoedge.
type Backend interface {
	// Absent reports that there are none.
	Absent() bool
	// Pass lets them reply to the client.
	Pass(context.Context, dns.ResponseWriter, *dns.Msg) (int, error)
	// Ask returns their reply instead of sending it.
	Ask(context.Context, dns.ResponseWriter, *dns.Msg) BackendReply
	// Inspect is Ask that also fills in Wildcard, at some cost.
	Inspect(context.Context, dns.ResponseWriter, *dns.Msg) BackendReply
}

// BackendReply is what the backend made of a request.
type BackendReply struct {
	Msg      *dns.Msg // nil if it wrote nothing, and then Rcode and Err say why
	Rcode    int
	Err      error
	Wildcard string // the backend's wildcard that the reply was made from, if any
}

// relayKey finds, in a context, the query that is waiting for its backend. The file plugin
// follows a CNAME by sending the server a new query, whose addresses it copies and whose scope
// it drops.
type relayKey struct{}

func (q *query) waiting() *query {
	outer, _ := q.ctx.Value(relayKey{}).(*query)
	return outer
}

// fromOwnBackend reports whether the query comes from this authority's own backend, so that its answer
// will be replaced.
func (q *query) fromOwnBackend() bool {
	outer := q.waiting()
	return outer != nil && outer.authority == q.authority
}

// passScopeOn narrows the scope of a reply that will hold this query's answer. A server block
// without geoedge would send that reply with scope 0, for everyone. It is refused the addresses, and
// so sends its CNAME alone, which the resolver follows.
func (q *query) passScopeOn() {
	followsCNAME := q.authority.neighbours.FollowsCNAME
	switch outer := q.waiting(); {
	case outer == nil && followsCNAME != nil && followsCNAME(q.ctx):
		q.reply.Rcode, q.reply.Answer = dns.RcodeRefused, nil
	case outer != nil && outer.authority != q.authority:
		outer.scope = max(outer.scope, q.scope)
	}
}

// relayContext lets a query that the backend makes in turn find this one.
func (q *query) relayContext() context.Context { return context.WithValue(q.ctx, relayKey{}, q) }

func (q *query) lookUp(name string, qtype uint16) BackendReply {
	return q.backend.Inspect(q.relayContext(), q.writer, new(dns.Msg).SetQuestion(name, qtype))
}

// matchWildcard returns the wildcard that answers for a name, unless the backend has the name
// or one between it and the wildcard.
func (q *query) matchWildcard(name string, z *zone) *node {
	wildcard, covered := q.authority.wildcardFor(name, z)
	if wildcard == nil || z.standalone() {
		return wildcard
	}
	reply := q.lookUp(covered, dns.TypeCNAME) // the one type for which no CNAME is followed
	if reply.Msg != nil && reply.Msg.Rcode == dns.RcodeSuccess && reply.Wildcard == "" {
		return nil
	}
	return wildcard
}

// denialSOA returns the SOA for denials of a name, or nil if the backend has none.
func (q *query) denialSOA(name string, z *zone) *dns.SOA {
	if z.standalone() {
		return z.soa(negativeTTL)
	}
	for above := name; ; above = parentOf(above) {
		if soa := soaIn(q.lookUp(above, dns.TypeSOA).Msg, name); soa != nil {
			return soa
		}
		if above == z.apex {
			break
		}
	}
	if !z.warnedOfSOA.Swap(true) {
		q.authority.log.Warningf(`%s: no plugin after geoedge gave the SOA for %s, so resolvers cannot cache its denials; check that the zone has loaded, or add "nameserver HOST"`,
			z.at, name)
	}
	return nil
}

// soaIn returns a copy of the SOA above name in a message, with the TTL of a denial (RFC 2308).
func soaIn(m *dns.Msg, name string) *dns.SOA {
	if m == nil {
		return nil
	}
	for _, record := range slices.Concat(m.Answer, m.Ns) {
		if found, ok := record.(*dns.SOA); ok && dns.IsSubDomain(found.Hdr.Name, name) {
			soa := *found
			soa.Hdr.Ttl = min(soa.Hdr.Ttl, soa.Minttl)
			return &soa
		}
	}
	return nil
}

// relay passes the query to the backend, and corrects the reply where it touches geoedge's
// names. n is the node of the asked name, if it has one.
func (q *query) relay(name string, n *node) (int, error) {
	var reply BackendReply
	if n == nil {
		reply = q.backend.Ask(q.relayContext(), q.writer, q.request)
	} else {
		reply = q.backend.Inspect(q.relayContext(), q.writer, q.request)
	}
	if n != nil && q.overlooks(reply, n) {
		return q.answer(name, n, n.zone)
	}
	if reply.Msg == nil {
		return reply.Rcode, reply.Err
	}
	// The sections may be the backend's own storage.
	q.reply = *reply.Msg
	q.reply.Answer, q.reply.Ns, q.reply.Extra = slices.Clone(q.reply.Answer), slices.Clone(q.reply.Ns), slices.Clone(q.reply.Extra)
	q.reply.Extra = slices.DeleteFunc(q.reply.Extra, q.displaces)
	if err := q.complete(name, n); err != nil {
		return dns.RcodeServerFailure, err
	}
	return q.write()
}

// displaces reports whether a backend's record, or the one that it signs, is of a name and type that are geoedge's.
func (q *query) displaces(record dns.RR) bool {
	rrtype := record.Header().Rrtype
	if signature, ok := record.(*dns.RRSIG); ok {
		rrtype = signature.TypeCovered
	}
	if rrtype == dns.TypeOPT || rrtype == dns.TypeTSIG { // their owners are no names in a zone
		return false
	}
	n := q.find(strings.ToLower(record.Header().Name))
	return n != nil && n.owns(rrtype)
}

// overlooks reports whether the backend answered as if one of geoedge's names did not exist, or as
// if it were an alias.
func (q *query) overlooks(r BackendReply, n *node) bool {
	if r.Msg == nil {
		// A backend that fails for its own zone is not covered up, but hosts fails for every name that it lacks.
		return r.Rcode == dns.RcodeRefused && n.role != parentRole || q.authority.neighbours.soaSupportFor(n.name) == noSOA
	}
	if len(r.Msg.Answer) == 0 {
		return r.Msg.Rcode == dns.RcodeNameError
	}
	alias := r.Msg.Answer[0].Header().Rrtype == dns.TypeCNAME
	if n.role == parentRole && alias {
		// Metadata would also report a wildcard that the alias leads to.
		return q.lookUp(n.name, dns.TypeCNAME).Wildcard != ""
	}
	return alias || r.Wildcard != "" && r.Wildcard != n.name
}

// complete follows the reply's CNAMEs. Where they reach one of geoedge's names, its records
// replace whatever the backend found.
func (q *query) complete(name string, n *node) error {
	m := &q.reply
	for i := 0; i < len(m.Answer) && q.qtype != dns.TypeCNAME; i++ {
		cname, ok := m.Answer[i].(*dns.CNAME)
		if !ok || !strings.EqualFold(cname.Hdr.Name, name) {
			continue
		}
		name = strings.ToLower(cname.Target)
		n = q.find(name)
		if n != nil && q.owns(n) {
			m.Answer = slices.Concat(m.Answer[:i+1], signaturesOf(cname, m.Answer[i+1:]))
			m.Rcode, m.Ns, m.Extra = dns.RcodeSuccess, nil, nil
			return q.addRecords(name, name, n, n.zone)
		}
	}
	q.correctDenial(name, n)
	return nil
}

// find returns the node that answers for a name, or nil.
func (q *query) find(name string) *node {
	if n := q.authority.nodes[name]; n != nil {
		return n
	}
	if z := q.authority.zoneOf(name); z != nil {
		return q.matchWildcard(name, z)
	}
	return nil
}

func signaturesOf(cname *dns.CNAME, records []dns.RR) []dns.RR {
	return slices.DeleteFunc(records, func(record dns.RR) bool {
		signature, ok := record.(*dns.RRSIG)
		return !ok || signature.TypeCovered != dns.TypeCNAME || !strings.EqualFold(signature.Hdr.Name, cname.Hdr.Name)
	})
}

// correctDenial redoes the reply's denial of a name, if it is one and needs it.
func (q *query) correctDenial(name string, n *node) {
	m, z := &q.reply, q.authority.zoneOf(name)
	answered := slices.ContainsFunc(m.Answer, func(record dns.RR) bool {
		return strings.EqualFold(record.Header().Name, name)
	})
	if z == nil || answered || !m.Authoritative || m.Rcode != dns.RcodeSuccess && m.Rcode != dns.RcodeNameError {
		return
	}
	if n != nil {
		m.Rcode = dns.RcodeSuccess
	}
	soa := soaIn(m, name)
	if soa == nil && n != nil && len(m.Answer) > 0 { // file leaves it out after a CNAME
		soa = q.denialSOA(name, z)
	}
	presigned := slices.ContainsFunc(m.Ns, func(record dns.RR) bool { return record.Header().Rrtype == dns.TypeRRSIG })
	if soa != nil && !presigned {
		q.deny(name, n, z, soa)
	}
}
