package notify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/plugin/internal/flatten"
	"github.com/geoedge/geoedge/plugin/internal/overview"
)

// A name server's state is one TXT record, at a label below its zone: its ID, busyWord or idleWord,
// and the keys of its posted faults. The label comes from the webhook's URL, so only those who
// share the webhook can ask.
const (
	labelPrefix = "_notify-"
	busyWord    = "busy"
	idleWord    = "idle"
	maxKeys     = 2000 // which fit a message over TCP

	queryTimeout = 3 * time.Second
	rosterLife   = time.Minute
)

// Roster says how to find the name servers: they are the NS records that this one gives for a name.
type Roster struct {
	Own       netip.AddrPort // where this one listens; the others have the same port
	Name      string
	Known     map[string][]netip.Addr // by host name, from the Corefile
	Resolvers []string                // for hosts that this one does not serve; none for the system's
}

func labelOf(url string) string {
	sum := sha256.Sum256([]byte("geoedge notify " + url))
	return fmt.Sprintf("%s%x.", labelPrefix, sum[:12])
}

// Answer replies to another name server's roll call. It returns nil for any other query.
func Answer(query *dns.Msg) *dns.Msg {
	question := &query.Question[0]
	if question.Qtype != dns.TypeTXT || !strings.HasPrefix(question.Name, labelPrefix) {
		return nil
	}
	for _, n := range notifiers.Workers() {
		if strings.HasPrefix(question.Name, n.label) {
			header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeTXT, Class: dns.ClassINET}
			reply := new(dns.Msg).SetReply(query)
			reply.Authoritative, reply.Answer = true, []dns.RR{&dns.TXT{Hdr: header, Txt: n.published.Load().words()}}
			return reply
		}
	}
	return nil
}

func (s *state) words() []string {
	words := []string{s.id, idleWord}
	if s.busy {
		words[1] = busyWord
	}
	return append(words, s.posted[:min(len(s.posted), maxKeys)]...)
}

// stateIn is zero for a name server that has no such webhook.
func stateIn(reply *dns.Msg) state {
	for _, record := range reply.Answer {
		if txt, ok := record.(*dns.TXT); ok && len(txt.Txt) >= 2 {
			return state{txt.Txt[0], txt.Txt[1] == busyWord, txt.Txt[2:]}
		}
	}
	return state{}
}

// answer is what one name server said, unless it has an Err.
type answer struct {
	overview.Nameserver
	state state
	self  bool
}

func senderIn(answers []answer) string {
	if i := slices.IndexFunc(answers, func(a answer) bool { return a.self }); i >= 0 {
		return answers[i].Name
	}
	name, _ := os.Hostname()
	return cmp.Or(name, "a name server")
}

// rollCall asks all name servers, this one included.
type rollCall struct {
	label, id string

	zone    string
	servers []overview.Nameserver
	foundBy *Config
	foundAt time.Time
	heard   map[string]bool // those that have ever answered
}

func (r *rollCall) ask(ctx context.Context, config *Config) []answer {
	if config != r.foundBy || time.Since(r.foundAt) > rosterLife {
		r.find(ctx, config)
	}
	answers := make([]answer, len(r.servers))
	var asking sync.WaitGroup
	for i, server := range r.servers {
		asking.Go(func() { answers[i] = r.askOne(ctx, server, config.Roster.Own.Port()) })
	}
	asking.Wait()
	r.findSelf(answers)
	return answers
}

func (r *rollCall) askOne(ctx context.Context, server overview.Nameserver, port uint16) answer {
	var errs []error
	for _, addr := range server.Addrs {
		reply, err := exchange(ctx, netip.AddrPortFrom(addr, port), r.label+r.zone, dns.TypeTXT)
		if err == nil {
			s := stateIn(reply)
			return answer{server, s, s.id == r.id}
		}
		errs = append(errs, err)
	}
	server.Err = cmp.Or(append(errs, errors.New("its name gives no address"))...)
	return answer{Nameserver: server}
}

// findSelf is for a server behind NAT, which may not reach its own address. If none has answered
// with our ID, the only one that has never answered is taken to be us.
func (r *rollCall) findSelf(answers []answer) {
	if r.heard == nil {
		r.heard = map[string]bool{}
	}
	var unheard []int
	for i, a := range answers {
		r.heard[a.Name] = r.heard[a.Name] || a.Err == nil
		if !r.heard[a.Name] {
			unheard = append(unheard, i)
		}
	}
	if len(unheard) == 1 && !slices.ContainsFunc(answers, func(a answer) bool { return a.self }) {
		answers[unheard[0]].self = true
	}
}

// find keeps the last roster if this server does not answer yet.
func (r *rollCall) find(ctx context.Context, config *Config) {
	zone, hosts, err := config.Roster.hosts(ctx)
	if err != nil {
		return
	}
	var servers []overview.Nameserver
	for _, host := range hosts {
		server := overview.Nameserver{Name: strings.TrimSuffix(host, "."), Addrs: config.Roster.addresses(ctx, host)}
		before := slices.IndexFunc(r.servers, func(s overview.Nameserver) bool { return s.Name == server.Name })
		if len(server.Addrs) == 0 && before >= 0 {
			server = r.servers[before]
		}
		servers = append(servers, server)
	}
	r.zone, r.servers, r.foundBy, r.foundAt = zone, servers, config, time.Now()
}

// hosts climbs from the name to the apex of its zone.
func (r Roster) hosts(ctx context.Context) (zone string, hosts []string, err error) {
	for _, start := range dns.Split(r.Name) {
		zone = r.Name[start:]
		reply, err := exchange(ctx, r.Own, zone, dns.TypeNS)
		if err != nil {
			return "", nil, err
		}
		for _, record := range reply.Answer {
			if ns, ok := record.(*dns.NS); ok && reply.Authoritative {
				hosts = append(hosts, strings.ToLower(ns.Ns))
			}
		}
		if len(hosts) > 0 {
			break
		}
	}
	return zone, hosts, nil
}

func (r Roster) addresses(ctx context.Context, host string) []netip.Addr {
	if addrs := r.Known[host]; len(addrs) > 0 {
		return addrs
	}
	if addrs := flatten.Lookup(ctx, []string{r.Own.String()}, host); len(addrs) > 0 {
		return addrs
	}
	return flatten.Lookup(ctx, r.Resolvers, host)
}

// exchange uses TCP, whose replies are hard to forge and meet no rate limit.
func exchange(ctx context.Context, server netip.AddrPort, name string, qtype uint16) (*dns.Msg, error) {
	query := new(dns.Msg).SetQuestion(name, qtype)
	query.RecursionDesired = false
	reply, _, err := (&dns.Client{Net: "tcp", Timeout: queryTimeout}).ExchangeContext(ctx, query, server.String())
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return nil, fmt.Errorf("no reply within %v", queryTimeout)
	}
	if err == nil && reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError {
		return nil, fmt.Errorf("it says %s", dns.RcodeToString[reply.Rcode])
	}
	return reply, err
}
