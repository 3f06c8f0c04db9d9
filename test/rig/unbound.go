package rig

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/miekg/dns"
)

// Unbound is a real recursive resolver that knows only its stub zones and refuses every other name.
// It sends queries to IPv4 loopback addresses alone, whatever a referral says.
type Unbound struct {
	*Process
	IP   string
	Port int
	// TrustAnchors are DNSKEY or DS records as text. Zones under none of them are insecure.
	TrustAnchors []string
	// SubnetCache has a client's subnet passed on to the name servers, and answers cached by their scope.
	SubnetCache bool
	// Options are further lines of the server clause, such as "aggressive-nsec: yes".
	Options []string

	t     T
	stubs []string
}

// Unbound never asks an address in these ranges, which are all but 127.0.0.0/8.
var beyondLoopback = []string{
	"0.0.0.0/2", "64.0.0.0/3", "96.0.0.0/4", "112.0.0.0/5", "120.0.0.0/6", "124.0.0.0/7", "126.0.0.0/8",
	"128.0.0.0/1", "::/0",
}

// UnboundInForeground is the options that keep Unbound a plain child process, which logs why it fails a query.
const UnboundInForeground = `	do-daemonize: no
	username: ""
	chroot: ""
	directory: ""
	pidfile: ""
	use-syslog: no
	val-log-level: 2
	log-servfail: yes`

const unboundConfig = `server:
	interface: %s@%d
	outgoing-interface: 127.0.0.1
	do-ip6: no
	do-not-query-localhost: no
	so-reuseport: no
` + UnboundInForeground + `
	trust-anchor-signaling: no
	# A busy machine must not make a name server look dead.
	infra-cache-min-rtt: 2000
	unknown-server-time-limit: 2000
	local-zone: "." refuse
	%s
# This takes the place of the root hints. Nothing listens on a port that the rig holds.
stub-zone:
	name: "."
	stub-addr: 127.0.0.1@%d
%s`

// NewUnbound prepares a resolver on 127.0.0.1. Call Stub, and change its fields, before Start.
func NewUnbound(t T) *Unbound {
	t.Helper()
	return &Unbound{t: t, IP: "127.0.0.1", Port: Port(t)}
}

// Addr returns where the resolver listens.
func (u *Unbound) Addr() string { return Addr(u.IP, u.Port) }

// Stub sends the queries for a zone to name servers, each given as IP:PORT. A delegated zone needs
// a stub of its own, since glue cannot name a port.
func (u *Unbound) Stub(zone string, servers ...string) {
	u.t.Helper()
	zone = dns.Fqdn(zone)
	clause := fmt.Sprintf("server:\n\tlocal-zone: %[1]q transparent\nstub-zone:\n\tname: %[1]q\n", zone)
	for _, server := range servers {
		addr, err := netip.ParseAddrPort(server)
		if err != nil || !addr.Addr().Is4() || !addr.Addr().IsLoopback() {
			u.t.Fatalf("the name server %q of %s is not 127.x.x.x:PORT", server, zone)
		}
		clause += fmt.Sprintf("\tstub-addr: %s@%d\n", addr.Addr(), addr.Port())
	}
	u.stubs = append(u.stubs, clause)
}

// Start runs the resolver with an empty cache, again if it has stopped, and waits until it serves.
func (u *Unbound) Start() {
	u.t.Helper()
	config := fmt.Sprintf(unboundConfig, u.IP, u.Port, strings.Join(u.serverOptions(), "\n\t"), Port(u.t), strings.Join(u.stubs, ""))
	path := WriteFile(u.t, filepath.Join(u.t.TempDir(), "unbound.conf"), config)
	u.Process = Start(u.t, exec.Command(Program(u.t, "unbound", "apt-get install unbound"), "-d", "-c", path))
	u.WaitLog("start of service")
}

func (u *Unbound) serverOptions() []string {
	options := []string{`module-config: "validator iterator"`}
	if u.SubnetCache {
		options = []string{
			`module-config: "subnetcache validator iterator"`,
			"send-client-subnet: 127.0.0.0/8",
			"client-subnet-always-forward: yes",
		}
	}
	for _, network := range beyondLoopback {
		options = append(options, "do-not-query-address: "+network)
	}
	for _, anchor := range u.TrustAnchors {
		options = append(options, fmt.Sprintf("trust-anchor: %q", strings.Join(strings.Fields(anchor), " ")))
	}
	return append(options, u.Options...)
}

// Ask puts a question with the DO bit to the resolver, from a client in subnet unless that is empty.
func (u *Unbound) Ask(name string, qtype uint16, subnet string) *dns.Msg {
	u.t.Helper()
	query := Question(name, qtype, subnet)
	query.IsEdns0().SetDo()
	// Unbound drops a query that has waited about 2 s, so ask again as a stub resolver does.
	client := dns.Client{Timeout: 3 * time.Second}
	for deadline := time.Now().Add(Patience); ; {
		reply, _, err := client.Exchange(query, u.Addr())
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded) && time.Now().Before(deadline):
		case err == nil && reply.Truncated && client.Net == "":
			client.Net = "tcp"
		default:
			Check(u.t, err)
			return reply
		}
	}
}
