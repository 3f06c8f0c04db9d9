// Package check looks at a running fleet from outside, as resolvers, viewers and the CA do. It changes nothing.
package check

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/secrets"
	"github.com/geoedge/geoedge/internal/atlas"
	"github.com/geoedge/geoedge/internal/diagnose"
)

// The kinds of findings that only a look from outside shows.
const (
	kindDelegation diagnose.Kind = "delegation"
	kindGlue       diagnose.Kind = "glue"
	kindDS         diagnose.Kind = "ds"
	kindResolver   diagnose.Kind = "resolver"
	kindNameserver diagnose.Kind = "nameserver"
	kindAnswers    diagnose.Kind = "answers"
	kindTSIG       diagnose.Kind = "tsig"
	kindEdge       diagnose.Kind = "edge"
	kindReport     diagnose.Kind = "report"
	kindPosition   diagnose.Kind = "position"
	kindUnchecked  diagnose.Kind = "unchecked"
)

// timeout bounds each exchange with a server.
const timeout = 5 * time.Second

const redeploy = "Run `geoedge render`, copy that server's files and reload it"

// Target is what to check. Without Fleet and Secrets, the servers are found through DNS.
type Target struct {
	Name    string
	Fleet   *fleetfile.Fleet
	Secrets *secrets.Secrets
}

// Result is the command's JSON. Releases only add fields.
type Result struct {
	Name        string            `json:"name"`
	OK          bool              `json:"ok"`
	Nameservers []string          `json:"nameservers"`
	Edges       []string          `json:"edges"`
	Findings    diagnose.Findings `json:"findings"`
}

// server is a name server or an edge.
type server struct {
	name  string // a name server's host name, or an edge's ID; for an edge known only from answers, its address
	addrs []netip.Addr
	place *atlas.Position // of an edge, if it is known
}

// at names one of a server's addresses.
func (s server) at(addr netip.Addr) string {
	if s.name == addr.String() {
		return "the edge at " + s.name
	}
	return fmt.Sprintf("%s at %s", s.name, addr)
}

// run is one check. Its steps ask many servers at once, and then judge in a fixed order.
type run struct {
	Target
	diagnose.Findings
	resolver resolver
	unrouted []string // addresses that this machine cannot send to
}

// Run checks a target through the system's resolvers and root certificates.
func Run(target Target) (Result, error) {
	system, err := dns.ClientConfigFromFile("/etc/resolv.conf")
	if err != nil {
		return Result{}, fmt.Errorf("finding this machine's resolver: %w", err)
	}
	r := &run{Target: target}
	for _, host := range system.Servers {
		r.resolver = append(r.resolver, net.JoinHostPort(host, system.Port))
	}

	parent := r.askParent()
	nameservers := r.checkDelegation(parent)
	views := r.checkNameservers(nameservers)
	r.checkNS(parent, views)
	r.checkDS(parent, views)
	if r.Faults() == 0 { // Otherwise the cause has been named.
		r.checkResolution()
	}
	r.checkTSIG(views)
	edges := r.edges(views)
	r.checkEdges(edges)
	r.checkPositions(views, edges)
	r.noteGaps(nameservers, edges)
	return Result{r.Name, r.Faults() == 0, names(nameservers), names(edges), r.FaultsFirst()}, nil
}

func names(servers []server) []string {
	list := []string{}
	for _, s := range servers {
		list = append(list, s.name)
	}
	return list
}

// skips notes an IPv6 address if an error says that this machine has no IPv6, which is no fault of the fleet's.
func (r *run) skips(addr netip.Addr, err error) bool {
	unrouted := addr.Is6() && (errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT))
	if unrouted && !slices.Contains(r.unrouted, addr.String()) {
		r.unrouted = append(r.unrouted, addr.String())
	}
	return unrouted
}

// noteGaps says what a result without faults does not prove.
func (r *run) noteGaps(nameservers, edges []server) {
	if len(r.unrouted) > 0 {
		r.Advise(kindUnchecked, "", "Run the check on a machine that has IPv6",
			"this machine has no IPv6, so it did not check %s", diagnose.List(r.unrouted))
	}
	if len(nameservers) == 1 {
		r.Advise(kindNameserver, nameservers[0].name, "Add a second, at another provider",
			"%s is the only name server: while it is down, no edge is found", nameservers[0].name)
	}
	if r.Fleet == nil {
		unseen := "keys, secrets, peers or queues"
		if !slices.ContainsFunc(edges, func(e server) bool { return e.place != nil }) {
			unseen += ", nor a hand-written fleet's positions, or an edge that DNS already leaves out"
		}
		r.Advise(kindUnchecked, "", "Check those with -f fleet.yaml, or on the status page", "a name alone shows no %s", unseen)
	} else if r.Fleet.Sites[0].HealthObject == "" {
		r.Advise(diagnose.HealthObject, "", "Set health_object to the path of a file that is always there",
			"there is no health_object, so a mistyped origin would look healthy")
	}
}

// each calls ask for several items at a time, and returns the results in the items' order.
func each[Item, Answer any](items []Item, ask func(Item) Answer) []Answer {
	answers := make([]Answer, len(items))
	var group errgroup.Group
	group.SetLimit(12)
	for i, item := range items {
		group.Go(func() error {
			answers[i] = ask(item)
			return nil
		})
	}
	_ = group.Wait() // Nothing returns an error.
	return answers
}

// endpoint is one address of a server.
type endpoint struct {
	server
	addr netip.Addr
}

func (e endpoint) String() string { return e.at(e.addr) }

func endpoints(servers []server) []endpoint {
	var all []endpoint
	for _, s := range servers {
		for _, addr := range s.addrs {
			all = append(all, endpoint{s, addr})
		}
	}
	return all
}

// cause is an error without the addresses and system calls that Go wraps around it.
func cause(err error) string {
	if timedOut, ok := errors.AsType[net.Error](err); ok && timedOut.Timeout() {
		return "no reply in time"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return fmt.Sprintf("%.200s", err)
}
