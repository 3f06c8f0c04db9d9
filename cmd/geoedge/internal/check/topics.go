package check

import (
	"net/netip"
	"slices"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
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
	text := t.name + " " + dns.Type(t.qtype).String()
	if t.subnet.IsValid() {
		text += " from " + t.subnet.String()
	}
	return text
}

// usualTypes are asked at every name, to find a record that the zone's file lacks.
var usualTypes = []uint16{dns.TypeA, dns.TypeAAAA, dns.TypeCNAME, dns.TypeMX, dns.TypeTXT, dns.TypeCAA, dns.TypeSRV, dns.TypeNS, dns.TypeHTTPS}

// recordTopics are the operator's own records: those in the zone's file, and those that a zone is likely to have.
func (z *zoneCheck) recordTopics() (topics []topic) {
	owners := append([]string{z.Name, "www." + z.Name, "mail." + z.Name, "_dmarc." + z.Name, "*." + z.Name}, z.Steered...)
	for _, r := range z.Records {
		owners = append(owners, r.Name())
		if !slices.Contains(usualTypes, r.Type()) {
			topics = append(topics, topic{name: r.Name(), qtype: r.Type()})
		}
	}
	if z.Fleet != nil {
		owners = append(owners, z.Fleet.Upstreams()...)
		for _, r := range z.Records {
			owners = append(owners, r.Target())
		}
		owners = slices.DeleteFunc(owners, func(name string) bool { return z.Fleet.ZoneOf(name).Name != z.Name })
	}
	slices.Sort(owners)
	for _, name := range slices.Compact(owners) {
		for _, qtype := range usualTypes {
			if t := (topic{name: name, qtype: qtype}); !z.supplies(t) {
				topics = append(topics, t)
			}
		}
	}
	return slices.Compact(topics)
}

// supplies reports whether a topic's answer is the fleet's own, whatever the zone's file says.
func (z *zoneCheck) supplies(t topic) bool {
	return t.name == z.Name && t.qtype == dns.TypeNS ||
		slices.Contains(fleetfile.SteeredTypes, t.qtype) && (slices.Contains(z.Steered, t.name) || slices.Contains(names(z.nameservers), t.name))
}

// fleetTopics are what the fleet supplies.
func (z *zoneCheck) fleetTopics() []topic {
	topics := []topic{{name: z.Name, qtype: dns.TypeNS}, {name: z.Name, qtype: dns.TypeDNSKEY}}
	for _, s := range z.nameservers {
		if z.Holds(s.name) {
			topics = append(topics, topic{name: s.name, qtype: dns.TypeA}, topic{name: s.name, qtype: dns.TypeAAAA})
		}
	}
	var subnets []netip.Prefix
	if z.Fleet != nil {
		topics = append(topics, topic{name: z.ACMEZone(), qtype: dns.TypeDNSKEY}, topic{name: z.ACMEZone(), qtype: dns.TypeDS})
		for _, edge := range z.Fleet.Edges() {
			subnets = append(subnets, network(edge.Addresses[0]))
		}
	}
	for _, sample := range samples {
		subnets = append(subnets, netip.MustParsePrefix(sample))
	}
	for _, name := range z.Steered {
		topics = append(topics, topic{name: fleetfile.ChallengePrefix + name, qtype: dns.TypeCNAME}, topic{name, dns.TypeHTTPS, subnets[0]})
		for _, subnet := range subnets {
			topics = append(topics, topic{name, dns.TypeA, subnet}, topic{name, dns.TypeAAAA, subnet})
		}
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
