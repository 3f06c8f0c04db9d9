// Package authority answers DNS queries for a server block: its names, records and denials, alone or
// in front of a backend. It sees CoreDNS only through Backend and Neighbours.
//
// Serve finds the node of the asked name. If the asked type is geoedge's there, or the whole zone is,
// the reply is made from the block's current snapshot. Otherwise the backend replies, and relay
// corrects that reply where it touches geoedge's names.
package authority

import (
	"context"
	"strings"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/plugin/internal/config"
	"github.com/geoedge/geoedge/plugin/internal/monitor"
	"github.com/geoedge/geoedge/plugin/internal/pool"
)

// Authority is the zones and names of one server block. Once it serves, queries only read it.
type Authority struct {
	Blocks []*Block

	zones      []*zone // longest first
	nodes      map[string]*node
	hasRoot    bool // the server block is for "."
	rateLimits []*rateLimit
	neighbours Neighbours
	log        pool.Logger
}

// Block is a geoedge directive at run time.
type Block struct {
	Config  *config.Block
	Counts  []*Counts        // by name
	Monitor *monitor.Monitor // must be set before the first query
}

// Serve answers a query, or leaves it to the backend. Its results are those of a CoreDNS plugin.
func (a *Authority) Serve(ctx context.Context, backend Backend, w dns.ResponseWriter, r *dns.Msg) (int, error) {
	if len(a.Blocks) == 0 && a.neighbours.Sign == nil { // A rate limit alone corrects only signed denials.
		return backend.Pass(ctx, w, r)
	}
	question := &r.Question[0]
	name := strings.ToLower(question.Name)
	n := a.nodes[name]
	var z *zone
	if n != nil {
		z = n.zone
	} else {
		z = a.zoneOf(name)
	}
	transfer := question.Qtype == dns.TypeAXFR || question.Qtype == dns.TypeIXFR
	if z == nil || transfer || r.Opcode != dns.OpcodeQuery || question.Qclass != dns.ClassINET || !z.steered && backend.Absent() {
		if backend.Absent() {
			return dns.RcodeRefused, nil
		}
		return backend.Pass(ctx, w, r)
	}

	q, wellFormed := newQuery(ctx, a, backend, w, r)
	if !wellFormed {
		q.reply.Rcode, q.reply.Authoritative = dns.RcodeFormatError, false
		return q.write()
	}
	if n == nil {
		n = q.matchWildcard(name, z)
	}
	if n != nil && q.owns(n) || z.standalone() {
		return q.answer(name, n, z)
	}
	return q.relay(name, n)
}

// answer replies without the backend's records. A nil node means that the name does not exist.
func (q *query) answer(name string, n *node, z *zone) (int, error) {
	// The dnssec plugin signs each spelling of a name anew.
	owner := q.request.Question[0].Name
	if q.signed {
		owner = name
	}
	if err := q.addRecords(name, owner, n, z); err != nil {
		return dns.RcodeServerFailure, err
	}
	return q.write()
}

// addRecords adds what geoedge itself has for a name, or else its denial.
func (q *query) addRecords(name, owner string, n *node, z *zone) error {
	before := len(q.reply.Answer)
	if n != nil {
		if err := q.addNode(n, owner); err != nil {
			return err
		}
	}
	if name == z.apex && z.standalone() {
		q.addApex(z, owner)
	}
	if len(q.reply.Answer) > before {
		return nil
	}
	if n == nil {
		q.reply.Rcode = dns.RcodeNameError
	}
	q.deny(name, n, z, q.denialSOA(name, z))
	return nil
}
