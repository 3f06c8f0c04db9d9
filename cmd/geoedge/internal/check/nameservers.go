package check

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/internal/diagnose"
)

// samples are networks of universities around the world, which databases agree on. They are only
// named in queries, to see each region's answer; nothing is sent to them.
var samples = []string{
	"129.187.0.0/24", "131.111.0.0/24", "130.233.0.0/24", "138.100.0.0/24", "129.104.0.0/24", "145.18.0.0/24", // Munich, Cambridge, Helsinki, Madrid, Paris, Amsterdam
	"128.59.0.0/24", "128.135.0.0/24", "128.83.0.0/24", "171.64.0.0/24", "128.95.0.0/24", "132.248.0.0/24", // New York, Chicago, Austin, Stanford, Seattle, Mexico City
	"143.107.0.0/24", "146.83.0.0/24", "137.158.0.0/24", "132.66.0.0/24", "103.21.124.0/24", // São Paulo, Santiago, Cape Town, Tel Aviv, Mumbai
	"137.132.0.0/24", "147.8.0.0/24", "133.11.0.0/24", "129.78.0.0/24", "130.216.0.0/24", // Singapore, Hong Kong, Tokyo, Sydney, Auckland
}

// topic is a question that all name servers should answer alike.
type topic struct {
	name   string
	qtype  uint16
	subnet netip.Prefix
}

func (t topic) String() string {
	text := t.name + " " + dns.TypeToString[t.qtype]
	if t.subnet.IsValid() {
		text += " from " + t.subnet.String()
	}
	return text
}

func (r *run) topics() []topic {
	topics := []topic{{name: r.Name, qtype: dns.TypeNS}, {name: r.Name, qtype: dns.TypeDNSKEY}, {name: "_acme-challenge." + r.Name, qtype: dns.TypeCNAME}}
	var subnets []netip.Prefix
	if r.Fleet != nil {
		topics = append(topics, topic{name: r.Fleet.Zones[0].ACMEZone(), qtype: dns.TypeDNSKEY})
		for _, edge := range r.Fleet.Edges() {
			subnets = append(subnets, network(edge.Addresses[0]))
		}
	}
	for _, sample := range samples {
		subnets = append(subnets, netip.MustParsePrefix(sample))
	}
	for _, subnet := range subnets {
		topics = append(topics, topic{r.Name, dns.TypeA, subnet}, topic{r.Name, dns.TypeAAAA, subnet})
	}
	return topics
}

// network is what a resolver would tell of an address.
func network(addr netip.Addr) netip.Prefix {
	if addr.Is4() {
		return netip.PrefixFrom(addr, 24).Masked()
	}
	return netip.PrefixFrom(addr, 56).Masked()
}

// view is what one address of a name server says.
type view struct {
	endpoint
	udpErr, tcpErr error
	answers        []answer // by topic
	keys           []*dns.DNSKEY
	digest         string
}

func (v view) ask(query *dns.Msg) (*dns.Msg, error) {
	if v.udpErr != nil {
		return ask("tcp", port53(v.addr), query)
	}
	return ask("udp", port53(v.addr), query)
}

func (v view) records(name string, qtype uint16) []dns.RR {
	reply, err := v.ask(plainQuestion(name, qtype))
	if err != nil {
		return nil
	}
	return owned(reply.Answer, name)
}

// lameError is a reply from a server that does not have the zone.
type lameError struct{ rcode int }

func (e lameError) Error() string {
	return "it says " + dns.RcodeToString[e.rcode] + ", and not as the zone's server"
}

func (r *run) look(e endpoint, topics []topic) view {
	failures := each([]string{"udp", "tcp"}, func(network string) error {
		reply, err := exchange(network, port53(e.addr), plainQuestion(r.Name, dns.TypeSOA))
		if err == nil && !reply.Truncated && (!reply.Authoritative || reply.Rcode != dns.RcodeSuccess) {
			return lameError{reply.Rcode}
		}
		return err
	})
	v := view{endpoint: e, udpErr: failures[0], tcpErr: failures[1]}
	if v.udpErr != nil && v.tcpErr != nil {
		return v
	}
	v.answers = each(topics, func(t topic) answer {
		reply, err := v.ask(question(t.name, t.qtype, t.subnet))
		return answer{reply, err}
	})
	v.keys = ofType[*dns.DNSKEY](v.records(r.Name, dns.TypeDNSKEY))
	if r.Fleet != nil {
		for _, txt := range ofType[*dns.TXT](v.records("_fleet."+r.Name, dns.TypeTXT)) {
			v.digest = strings.Join(txt.Txt, "")
		}
	}
	return v
}

// checkNameservers returns the views of the addresses that answer.
func (r *run) checkNameservers(servers []server) []view {
	topics := r.topics()
	var live []view
	for _, v := range each(endpoints(servers), func(e endpoint) view { return r.look(e, topics) }) {
		const open = "Open port 53 for both UDP and TCP"
		switch {
		case r.skips(v.addr, v.udpErr):
		case v.udpErr != nil && v.tcpErr != nil:
			r.Fault(kindNameserver, v.name, "Start geoedge-coredns there and read its log. "+open,
				"%v does not answer for %s on UDP or TCP: %s", v.endpoint, r.Name, cause(v.udpErr))
		case v.udpErr != nil:
			r.Fault(kindNameserver, v.name, open, "%v is silent on UDP: %s", v.endpoint, cause(v.udpErr))
		case v.tcpErr != nil:
			r.Fault(kindNameserver, v.name, open, "%v is silent on TCP, which certificates and large answers need: %s", v.endpoint, cause(v.tcpErr))
		}
		if v.answers != nil {
			live = append(live, v)
		}
	}
	if len(live) == 0 && r.Faults() == 0 {
		r.Fault(kindNameserver, "", "Run the check on a machine that has IPv6", "no name server of %s can be reached from here", r.Name)
	}
	r.compareWithFile(live)
	r.compareViews(live, topics)
	return live
}

// perServer keeps one view of each server, for what does not depend on the address.
func perServer(views []view) []view {
	return slices.CompactFunc(slices.Clone(views), func(a, b view) bool { return a.name == b.name })
}

func (r *run) compareWithFile(views []view) {
	if r.Fleet == nil {
		return
	}
	ds := []*dns.DS{r.Secrets.Keys[r.Name].DS()}
	for _, v := range perServer(views) {
		// A hand-written zone has no digest.
		if v.digest != "" && v.digest != r.Fleet.Digest() {
			r.Fault(kindAnswers, v.name, redeploy+"; if the reload fails, its log says why", "%s runs files that differ from what the fleet's file says now", v.name)
		}
		if !matches(ds, v.keys) {
			r.Fault(kindDS, v.name, redeploy, "%s does not sign with the key in %s", v.name, r.Secrets.Folder)
		}
	}
}

// compareViews names, once, each server that departs from the commonest answer to some topic.
func (r *run) compareViews(views []view, topics []topic) {
	named := map[string]bool{}
	for i, t := range topics {
		sayers, usual := map[string][]string{}, ""
		for _, v := range views {
			if said := v.answers[i].String(); said != "" && !slices.Contains(sayers[said], v.name) {
				if sayers[said] = append(sayers[said], v.name); len(sayers[said]) > len(sayers[usual]) {
					usual = said
				}
			}
		}
		for _, v := range views {
			if said := v.answers[i].String(); said != "" && said != usual && !named[v.name] {
				named[v.name] = true
				r.Fault(kindAnswers, v.name, "Give them the same files and database, and see that each can reach every edge",
					"name servers answer differently: for %v, %v gives %.120s, against %.120s from %s", t, v.endpoint, said, usual, diagnose.List(sayers[usual]))
			}
		}
	}
}

// String is the same for two replies that mean the same, and empty if there was none.
func (a answer) String() string {
	if a.err != nil {
		return ""
	}
	var data []string
	for _, rr := range a.Answer {
		if key, ok := rr.(*dns.DNSKEY); ok {
			data = append(data, fmt.Sprint("key ", key.KeyTag()))
		} else {
			data = append(data, strings.ToLower(recordData(rr)))
		}
	}
	if slices.Sort(data); len(data) == 0 {
		return "no record (" + dns.RcodeToString[a.Rcode] + ")"
	}
	return strings.Join(data, " ")
}
