package authority

import (
	"context"
	"net"
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// query is one request and its reply. It has room for the parts of a usual reply, so that
// answering takes one allocation.
type query struct {
	authority *Authority
	backend   Backend
	ctx       context.Context
	writer    dns.ResponseWriter
	request   *dns.Msg
	qtype     uint16
	signed    bool // the dnssec plugin will sign the reply

	subnet *dns.EDNS0_SUBNET // as asked; nil if it was not
	client steer.Client
	scope  int
	// mappedBits are those before the IPv4 address in a subnet such as ::ffff:192.0.2.0/120.
	mappedBits int

	reply  dns.Msg
	inline struct {
		question [1]dns.Question
		answer   [2]dns.RR
		extra    [1]dns.RR
		a        [2]dns.A
		ips      [2][net.IPv4len]byte
		used     int // of a and ips
		opt      dns.OPT
		options  [1]dns.EDNS0
	}
}

// newQuery reports false if the request's client subnet is malformed.
func newQuery(ctx context.Context, a *Authority, backend Backend, w dns.ResponseWriter, r *dns.Msg) (*query, bool) {
	q := &query{authority: a, backend: backend, ctx: ctx, writer: w, request: r, qtype: r.Question[0].Qtype}
	q.reply.MsgHdr = dns.MsgHdr{
		Id: r.Id, Response: true, Authoritative: true,
		RecursionDesired: r.RecursionDesired, CheckingDisabled: r.CheckingDisabled,
	}
	q.inline.question[0] = r.Question[0]
	q.reply.Question, q.reply.Answer, q.reply.Extra = q.inline.question[:], q.inline.answer[:0], q.inline.extra[:0]
	q.client.Resolver = addressOf(w.RemoteAddr())

	opt := r.IsEdns0()
	if opt == nil {
		return q, true
	}
	q.signed = a.neighbours.Sign != nil && opt.Do()
	for _, option := range opt.Option {
		if subnet, ok := option.(*dns.EDNS0_SUBNET); ok && (q.subnet != nil || !q.readSubnet(subnet)) {
			q.subnet = nil
			q.reply.SetEdns0(opt.UDPSize(), false) // or CoreDNS would echo the bad option
			return q, false
		}
	}
	return q, true
}

// readSubnet reports false if the address has bits set past the source length (RFC 7871, 6).
func (q *query) readSubnet(subnet *dns.EDNS0_SUBNET) bool {
	addr, _ := netip.AddrFromSlice(subnet.Address)
	const ipv6 = 2
	if subnet.Family != ipv6 {
		addr = addr.Unmap()
	}
	prefix, err := addr.Prefix(int(subnet.SourceNetmask))
	if err != nil || prefix.Addr() != addr {
		return false
	}
	q.subnet = subnet
	if addr.Is4In6() {
		q.mappedBits = addr.BitLen() - addr.Unmap().BitLen()
	}
	if subnet.SourceNetmask > 0 {
		q.client.Subnet, q.client.SubnetBits = addr.Unmap(), prefix.Bits()-q.mappedBits
	}
	return true
}

func addressOf(remote net.Addr) netip.Addr {
	var ip net.IP
	switch a := remote.(type) {
	case *net.UDPAddr:
		ip = a.IP
	case *net.TCPAddr:
		ip = a.IP
	case nil:
	default:
		address, _ := netip.ParseAddrPort(a.String())
		return address.Addr().Unmap().WithZone("")
	}
	addr, _ := netip.AddrFromSlice(ip)
	return addr.Unmap()
}

// write sends the reply, with the client subnet if the request had one.
func (q *query) write() (int, error) {
	if q.subnet != nil {
		q.echoSubnet()
	}
	if q.scope > 0 {
		q.passScopeOn()
	}
	return dns.RcodeSuccess, q.writer.WriteMsg(&q.reply)
}

// echoSubnet sets the scope in the request's own option. If a plugin such as minimal drops the
// reply's OPT record, CoreDNS sends the request's, and scope 0 there would share the answer with everyone.
func (q *query) echoSubnet() {
	if opt := q.reply.IsEdns0(); opt != nil { // the backend's
		if theirs := subnetOf(opt); theirs != nil && theirs != q.subnet {
			q.scope = max(q.scope, int(theirs.SourceScope))
		}
		isSubnet := func(o dns.EDNS0) bool { return o.Option() == dns.EDNS0SUBNET }
		opt.Option = append(slices.DeleteFunc(opt.Option, isSubnet), q.subnet)
	} else {
		q.inline.options[0] = q.subnet
		q.inline.opt = dns.OPT{Hdr: dns.RR_Header{Name: ".", Rrtype: dns.TypeOPT}, Option: q.inline.options[:]}
		q.reply.Extra = append(q.reply.Extra, &q.inline.opt)
	}
	q.subnet.SourceScope = uint8(q.scope)
}

func subnetOf(opt *dns.OPT) *dns.EDNS0_SUBNET {
	if opt != nil {
		for _, option := range opt.Option {
			if subnet, ok := option.(*dns.EDNS0_SUBNET); ok {
				return subnet
			}
		}
	}
	return nil
}

func (q *query) addressRecord(owner string, addr netip.Addr, ttl uint32) dns.RR {
	if addr.Is6() {
		return &dns.AAAA{Hdr: header(owner, dns.TypeAAAA, ttl), AAAA: addr.AsSlice()}
	}
	i := q.inline.used
	if i == len(q.inline.a) {
		return &dns.A{Hdr: header(owner, dns.TypeA, ttl), A: addr.AsSlice()}
	}
	q.inline.used++
	q.inline.ips[i] = addr.As4()
	q.inline.a[i] = dns.A{Hdr: header(owner, dns.TypeA, ttl), A: q.inline.ips[i][:]}
	return &q.inline.a[i]
}
