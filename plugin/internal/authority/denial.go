package authority

import (
	"maps"
	"slices"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/plugin/internal/config"
)

// deny makes the reply say that a name lacks the asked type, or, if the reply's code is
// NXDOMAIN, that it does not exist. n and soa may be nil.
//
// In a signed zone it proves that with a compact denial (RFC 9824). The dnssec plugin's own
// would list a fixed set of types, and resolvers would then deny HTTPS, CAA or MX records that exist.
func (q *query) deny(name string, n *node, z *zone, soa *dns.SOA) {
	m := &q.reply
	m.Ns = nil
	if soa == nil {
		return
	}
	m.Ns = []dns.RR{soa}
	if !q.signed {
		return
	}
	nsec := &dns.NSEC{
		Hdr:        header(name, dns.TypeNSEC, soa.Hdr.Ttl),
		NextDomain: successor(name),
		TypeBitMap: q.typesAt(name, n, z, soa),
	}
	proof := q.authority.neighbours.Sign(q.ctx, q.writer, soa, nsec)
	if len(proof) == 2 { // dnssec is not signing this zone
		return
	}
	m.Rcode = dns.RcodeSuccess
	// The dnssec plugin signs all sections of a reply that has an answer, and leaves alone a
	// denial that is more than a SOA.
	switch {
	case q.qtype == dns.TypeNSEC:
		m.Answer, m.Ns = append(m.Answer, nsec), nil
	case q.qtype == dns.TypeRRSIG: // the bitmap has this type, so it cannot be denied
		m.Answer, m.Ns = append(m.Answer, q.authority.neighbours.Sign(q.ctx, q.writer, nsec)[1:]...), nil
	case len(m.Answer) > 0:
		m.Ns = []dns.RR{soa, nsec}
	default:
		m.Ns = proof
	}
}

// typesAt returns the bitmap of a name's NSEC record.
func (q *query) typesAt(name string, n *node, z *zone, soa *dns.SOA) []uint16 {
	types := []uint16{dns.TypeRRSIG, dns.TypeNSEC}
	if n != nil {
		types = append(types, n.types()...)
	}
	atApex := name == dns.CanonicalName(soa.Hdr.Name)
	if atApex {
		types = append(types, dns.TypeSOA, dns.TypeNS, dns.TypeDNSKEY)
	}
	if z.standalone() && !q.authority.neighbours.Preempts {
		if n == nil {
			types = append(types, dns.TypeNXNAME)
		}
	} else {
		// Another plugin cannot list its types, and may gain one at any moment: claim all that it could have.
		for _, rrtype := range dataTypes {
			if n == nil || !n.owns(rrtype) || q.authority.neighbours.Preempts {
				types = append(types, rrtype)
			}
		}
	}
	if q.qtype == dns.TypeDS && !atApex && !z.standalone() && q.isDelegation(name) {
		types = []uint16{dns.TypeNS, dns.TypeRRSIG, dns.TypeNSEC}
	}
	if q.qtype != dns.TypeNSEC && q.qtype != dns.TypeRRSIG {
		types = slices.DeleteFunc(types, func(rrtype uint16) bool { return rrtype == q.qtype })
	}
	slices.Sort(types)
	return slices.Compact(types)
}

// isDelegation reports whether the backend delegates a name. Only then may its bitmap have NS,
// which proves the child zone unsigned.
func (q *query) isDelegation(name string) bool {
	reply := q.lookUp(name, dns.TypeNS)
	return reply.Msg != nil && slices.ContainsFunc(reply.Msg.Ns, func(record dns.RR) bool {
		return record.Header().Rrtype == dns.TypeNS && dns.CanonicalName(record.Header().Name) == name
	})
}

// dataTypes are the assigned types that a name may hold without changing how it is resolved.
var dataTypes = slices.DeleteFunc(slices.Sorted(maps.Keys(dns.TypeToString)), func(rrtype uint16) bool {
	structural := []uint16{
		dns.TypeNone, dns.TypeNS, dns.TypeCNAME, dns.TypeSOA, dns.TypeDNAME, dns.TypeOPT, dns.TypeDS, dns.TypeRRSIG,
		dns.TypeNSEC, dns.TypeDNSKEY, dns.TypeNSEC3, dns.TypeNSEC3PARAM, dns.TypeTA, dns.TypeDLV, dns.TypeReserved,
	}
	return slices.Contains(structural, rrtype) || rrtype >= 128 && rrtype <= 255 // query and meta types
})

// successor returns the next possible name in canonical order (RFC 4471).
func successor(name string) string {
	const maxLabel = 63
	var wire [config.MaxNameLength + 2]byte
	length, err := dns.PackDomainName(name, wire[:], 0, nil, false)
	if name == "." {
		return `\000.`
	}
	if err != nil || length+2 <= config.MaxNameLength+1 {
		return `\000.` + name
	}
	// Nothing fits below the name, so its first label grows instead.
	label := slices.Clone(wire[1 : 1+wire[0]])
	if length <= config.MaxNameLength && len(label) < maxLabel {
		label = append(label, 0)
	} else {
		for len(label) > 0 && label[len(label)-1] == 0xff {
			label = label[:len(label)-1]
		}
		if len(label) == 0 {
			return name
		}
		last := &label[len(label)-1]
		*last++
		if *last == 'A' { // upper case sorts as lower case
			*last = 'Z' + 1
		}
	}
	next, _, _ := dns.UnpackDomainName(slices.Concat([]byte{byte(len(label))}, label, wire[1+wire[0]:length]), 0)
	return next
}
