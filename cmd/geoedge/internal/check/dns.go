package check

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
)

// question asks a name server itself, on behalf of a subnet unless that is the zero value.
func question(name string, qtype uint16, subnet netip.Prefix) *dns.Msg {
	query := new(dns.Msg).SetQuestion(dns.Fqdn(name), qtype).SetEdns0(1232, false)
	query.RecursionDesired = false
	if subnet.IsValid() {
		option := &dns.EDNS0_SUBNET{Code: dns.EDNS0SUBNET, Family: 1, SourceNetmask: uint8(subnet.Bits()), Address: subnet.Masked().Addr().AsSlice()}
		if subnet.Addr().Is6() {
			option.Family = 2
		}
		query.IsEdns0().Option = append(query.IsEdns0().Option, option)
	}
	return query
}

func plainQuestion(name string, qtype uint16) *dns.Msg { return question(name, qtype, netip.Prefix{}) }

func port53(addr netip.Addr) string { return netip.AddrPortFrom(addr, 53).String() }

func onPort53(addrs []netip.Addr) (addresses []string) {
	for _, addr := range addrs {
		addresses = append(addresses, port53(addr))
	}
	return addresses
}

// exchange asks over "udp" or "tcp". One lost packet is no fault, so UDP gets three tries.
func exchange(network, address string, query *dns.Msg) (reply *dns.Msg, err error) {
	client, tries := dns.Client{Net: network, Timeout: timeout}, 1
	if network == "udp" {
		client.Timeout, tries = timeout/2, 3
	}
	for range tries {
		if reply, _, err = client.Exchange(query, address); err == nil {
			break
		}
	}
	return reply, err
}

// ask is exchange, but goes on over TCP if the reply is truncated.
func ask(network, address string, query *dns.Msg) (*dns.Msg, error) {
	reply, err := exchange(network, address, query)
	if err == nil && reply.Truncated {
		return exchange("tcp", address, query)
	}
	return reply, err
}

// askAny returns the first reply that is an answer or a denial.
func askAny(addresses []string, query *dns.Msg) (*dns.Msg, error) {
	failure := errors.New("there is no server to ask")
	for _, address := range addresses {
		reply, err := ask("udp", address, query)
		if err == nil && (reply.Rcode == dns.RcodeSuccess || reply.Rcode == dns.RcodeNameError) {
			return reply, nil
		} else if err == nil {
			failure = fmt.Errorf("%s says %s", address, dns.RcodeToString[reply.Rcode])
		} else {
			failure = fmt.Errorf("%s: %s", address, cause(err))
		}
	}
	return nil, failure
}

// resolver is the system's resolvers.
type resolver []string

func systemResolver() (r resolver, err error) {
	system, err := dns.ClientConfigFromFile("/etc/resolv.conf")
	if err != nil {
		return nil, fmt.Errorf("finding this machine's resolver: %w", err)
	}
	for _, host := range system.Servers {
		r = append(r, net.JoinHostPort(host, system.Port))
	}
	return r, nil
}

func (r resolver) lookUp(name string, qtype uint16) (*dns.Msg, error) {
	query := plainQuestion(name, qtype)
	query.RecursionDesired = true
	return askAny(r, query)
}

func (r resolver) addresses(host string) ([]netip.Addr, error) {
	var addrs []netip.Addr
	for _, qtype := range addressTypes {
		reply, err := r.lookUp(host, qtype)
		if err != nil {
			return addrs, err
		}
		addrs = append(addrs, addresses(reply.Answer)...)
	}
	return addrs, nil
}

// records returns those of a name and type, or none if the lookup fails.
func (r resolver) records(name string, qtype uint16) []dns.RR {
	reply, err := r.lookUp(name, qtype)
	return answer{reply, err}.records(name, qtype)
}

type answer struct {
	*dns.Msg
	err error
}

// records returns those of a name and type from every section, since a referral has no answer.
func (a answer) records(name string, qtype uint16) []dns.RR {
	if a.Msg == nil || a.err != nil {
		return nil
	}
	return slices.DeleteFunc(owned(slices.Concat(a.Answer, a.Ns, a.Extra), name), func(rr dns.RR) bool { return rr.Header().Rrtype != qtype })
}

// values returns the records' data, sorted, in a form that is the same for records that mean the same.
func values(records []dns.RR) []string {
	var data []string
	for _, rr := range records {
		switch rr := rr.(type) {
		case *dns.DNSKEY:
			data = append(data, fmt.Sprint("key ", rr.KeyTag()))
		case *dns.TXT: // Hosts cut a long text at different places.
			data = append(data, `"`+strings.Join(rr.Txt, "")+`"`)
		default:
			data = append(data, strings.ToLower(recordData(rr)))
		}
	}
	slices.Sort(data)
	return slices.Compact(data)
}

func longestTTL[Record dns.RR](records []Record) (longest time.Duration) {
	for _, rr := range records {
		longest = max(longest, time.Duration(rr.Header().Ttl)*time.Second)
	}
	return longest
}

var addressTypes = []uint16{dns.TypeA, dns.TypeAAAA}

// owned returns the records of one name.
func owned(section []dns.RR, name string) []dns.RR {
	return slices.DeleteFunc(slices.Clone(section), func(rr dns.RR) bool { return hostName(rr.Header().Name) != name })
}

func ofType[Record dns.RR](section []dns.RR) []Record {
	var records []Record
	for _, rr := range section {
		if record, ok := rr.(Record); ok {
			records = append(records, record)
		}
	}
	return records
}

func hostName(fqdn string) string { return strings.TrimSuffix(dns.CanonicalName(fqdn), ".") }

// hosts returns the names in NS records, sorted.
func hosts(section []dns.RR) []string {
	var names []string
	for _, ns := range ofType[*dns.NS](section) {
		names = append(names, hostName(ns.Ns))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// addresses returns those in A and AAAA records, sorted.
func addresses(section []dns.RR) []netip.Addr {
	var addrs []netip.Addr
	for _, rr := range section {
		if slices.Contains(addressTypes, rr.Header().Rrtype) {
			if addr, err := netip.ParseAddr(recordData(rr)); err == nil {
				addrs = append(addrs, addr)
			}
		}
	}
	return sorted(addrs)
}

func sorted(addrs []netip.Addr) []netip.Addr {
	return slices.Compact(slices.SortedFunc(slices.Values(addrs), netip.Addr.Compare))
}

func recordData(rr dns.RR) string { return strings.TrimPrefix(rr.String(), rr.Header().String()) }

// without returns the items that others lacks.
func without[T comparable](items, others []T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return slices.Contains(others, item) })
}

func addressList(addrs []netip.Addr) string {
	if len(addrs) == 0 {
		return "no address"
	}
	return strings.Trim(fmt.Sprint(addrs), "[]")
}
