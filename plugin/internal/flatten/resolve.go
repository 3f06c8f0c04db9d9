package flatten

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
)

const (
	queryTimeout = 2 * time.Second
	udpSize      = 1232
	maxCNAMEs    = 16
	// maxAddresses bounds the probes that one name can cause, for each family.
	maxAddresses = 16
)

type answer struct {
	addrs []netip.Addr
	ttl   time.Duration // the least along the chain
	err   error
}

// Lookup returns a name's addresses once, or those that it could get.
func Lookup(ctx context.Context, resolvers []string, name string) []netip.Addr {
	return append(resolve(ctx, resolvers, name, dns.TypeA).addrs, resolve(ctx, resolvers, name, dns.TypeAAAA).addrs...)
}

// resolve follows CNAMEs, and asks again where a reply ends in one. The standard library's
// resolver would hide the TTL.
func resolve(ctx context.Context, resolvers []string, name string, qtype uint16) answer {
	result := answer{ttl: maxRefresh}
	var records []dns.RR
	asked := ""
	for hops := 0; hops <= maxCNAMEs; {
		target := result.collect(records, name, qtype)
		switch {
		case target != "":
			name = target
			hops++
		case len(result.addrs) > 0 || asked == name:
			slices.SortFunc(result.addrs, netip.Addr.Compare)
			result.addrs = result.addrs[:min(len(result.addrs), maxAddresses)]
			return result
		default:
			reply, err := ask(ctx, resolvers, name, qtype)
			if err != nil {
				return answer{err: err}
			}
			records, asked = reply.Answer, name
		}
	}
	return answer{err: fmt.Errorf("its CNAME chain loops or is longer than %d", maxCNAMEs)}
}

// collect adds the addresses of name, or returns the target of its CNAME.
func (a *answer) collect(records []dns.RR, name string, qtype uint16) (target string) {
	for _, record := range records {
		header := record.Header()
		if !strings.EqualFold(header.Name, name) || header.Rrtype != qtype && header.Rrtype != dns.TypeCNAME {
			continue
		}
		a.ttl = min(a.ttl, time.Duration(header.Ttl)*time.Second)
		var ip net.IP
		switch r := record.(type) {
		case *dns.CNAME:
			return r.Target
		case *dns.A:
			ip = r.A.To4()
		case *dns.AAAA:
			ip = r.AAAA
		}
		// Filtering resolvers answer 0.0.0.0 for a name that they block.
		if addr, ok := netip.AddrFromSlice(ip); ok && !addr.IsUnspecified() && !addr.Is4In6() {
			a.addrs = append(a.addrs, addr)
		}
	}
	return ""
}

// nameError is the error of a name for which every resolver says NXDOMAIN.
type nameError struct{ error }

// ask tries each resolver in turn.
func ask(ctx context.Context, resolvers []string, name string, qtype uint16) (*dns.Msg, error) {
	if len(resolvers) == 0 {
		var err error
		if resolvers, err = systemResolvers(); err != nil {
			return nil, err
		}
	}
	query := new(dns.Msg).SetQuestion(name, qtype).SetEdns0(udpSize, false)
	var failures []string
	missing := true
	for _, resolver := range resolvers {
		reply, err := exchange(ctx, "udp", query, resolver)
		if reply != nil && reply.Truncated {
			reply, err = exchange(ctx, "tcp", query, resolver)
		}
		missing = missing && err == nil && reply.Rcode == dns.RcodeNameError
		switch {
		case err != nil:
			failures = append(failures, err.Error())
		case reply.Rcode != dns.RcodeSuccess:
			failures = append(failures, fmt.Sprintf("%s says %s", resolver, dns.RcodeToString[reply.Rcode]))
		default:
			return reply, nil
		}
	}
	err := errors.New(strings.Join(failures, "; "))
	if missing {
		return nil, nameError{err}
	}
	return nil, err
}

func exchange(ctx context.Context, network string, query *dns.Msg, resolver string) (*dns.Msg, error) {
	client := dns.Client{Net: network, Timeout: queryTimeout}
	reply, _, err := client.ExchangeContext(ctx, query, resolver)
	return reply, err
}

func systemResolvers() ([]string, error) {
	const path = "/etc/resolv.conf"
	config, err := dns.ClientConfigFromFile(path)
	if err != nil || len(config.Servers) == 0 {
		return nil, errors.New(path + ` names no resolver; set "resolver"`)
	}
	var resolvers []string
	for _, server := range config.Servers {
		resolvers = append(resolvers, net.JoinHostPort(server, config.Port))
	}
	return resolvers, nil
}
