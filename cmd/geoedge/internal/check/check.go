// Package check looks at a running fleet from outside, as resolvers, viewers and the CA do. It changes nothing there.
package check

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"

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
	kindRecords    diagnose.Kind = "records"
	kindCAA        diagnose.Kind = "caa"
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

const redeploy = "Run `geoedge deploy`"

// Target is what to check. Without Fleet and Secrets, the servers are found through DNS.
type Target struct {
	Name    string
	Fleet   *fleetfile.Fleet
	Secrets *secrets.Secrets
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

// run is what every part of a check has. Zones and sites are checked side by side, each with a run of
// its own. A part asks many servers at once, and then judges in a fixed order.
type run struct {
	Fleet   *fleetfile.Fleet
	Secrets *secrets.Secrets
	diagnose.Findings
	resolver resolver
	unrouted []string // addresses that this machine cannot send to
}

func (r *run) fork() run { return run{Fleet: r.Fleet, Secrets: r.Secrets, resolver: r.resolver} }

// take adds what a part has found. A dead server is found by every part, and named once.
func (r *run) take(part run) {
	for _, f := range part.Findings {
		if !slices.Contains(r.Findings, f) {
			r.Findings = append(r.Findings, f)
		}
	}
	r.unrouted = append(r.unrouted, without(part.unrouted, r.unrouted)...)
}

// Run checks a target through the system's resolvers and root certificates.
func Run(target Target) (Result, error) {
	system, err := systemResolver()
	if err != nil {
		return Result{}, err
	}
	r := &run{Fleet: target.Fleet, Secrets: target.Secrets, resolver: system}
	zones := each(r.zones(target.Name), r.checkZone)
	for _, z := range zones {
		r.take(z.run)
	}
	edges := r.edges(zones)
	sites := r.checkSites(target.Name, zones, edges)
	r.checkPositions(zones, edges)
	r.noteGaps(zones[0].nameservers, edges)
	steps, err := r.nextSteps(zones, sites)
	result := Result{
		Name: target.Name, OK: r.Faults() == 0, Nameservers: names(zones[0].nameservers), Edges: names(edges), Findings: r.FaultsFirst(), Steps: steps,
	}
	for _, s := range sites {
		result.Sites = append(result.Sites, s.Name)
		if len(s.months) > len(result.Months) { // Every site's report tells of the whole server.
			result.Months = s.months
		}
	}
	return result, err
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
