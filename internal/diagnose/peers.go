package diagnose

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"slices"

	"github.com/geoedge/geoedge/internal/report"
)

// stuckSeconds is how long a peer that answers may leave purges unconfirmed. They are retried every 2 s.
const stuckSeconds = 60

// target is what the edges say of one peer, so that it makes one finding, not one for each other edge.
type target struct {
	name                       string // its ID, or its URL if it is none of the fleet's edges
	known                      bool   // it is one of them
	refuses, unreached, queued []string
	cause                      string
	purges                     int
}

func (f *Findings) peers(edges []Edge) {
	fleet := newIndex(edges)
	var order []*target
	targets := map[string]*target{}
	for _, e := range edges {
		if e.Report == nil {
			continue
		}
		listed := map[string]bool{e.ID: true}
		var strangers []report.Peer
		for _, peer := range e.Report.Peers {
			if peer.Self {
				continue
			}
			name, known := fleet.identify(peer)
			listed[name] = true
			if !known {
				strangers = append(strangers, peer)
			}
			if targets[name] == nil {
				targets[name] = &target{name: name, known: known}
				order = append(order, targets[name])
			}
			targets[name].add(e.ID, peer)
		}
		f.missingPeers(e, edges, listed, strangers)
	}
	for _, t := range order {
		// That nobody reaches a dead edge, and that purges wait for it, are not further faults.
		if !slices.ContainsFunc(edges, func(e Edge) bool { return e.ID == t.name && e.Probe == Dead }) {
			f.target(t)
		}
	}
}

func (t *target) add(from string, peer report.Peer) {
	switch {
	case peer.WrongSecret:
		t.refuses = append(t.refuses, from)
	case !peer.Up && peer.Error != "": // Without an error, the first hello is still under way.
		t.unreached, t.cause = append(t.unreached, from), cmp.Or(t.cause, excerpt(peer.Error))
	}
	if peer.QueuedPurges > 0 && (!peer.Up || peer.QueuedSeconds >= stuckSeconds) {
		t.queued, t.purges = append(t.queued, from), t.purges+peer.QueuedPurges
	}
}

func (f *Findings) target(t *target) {
	if len(t.refuses) > 0 {
		f.Fault(Secret, t.name, "Give every edge the same purge_secret, and restart those that change",
			"%s refuses the purge_secret of %s: purges do not reach it", t.name, List(t.refuses))
	}
	if len(t.unreached) > 0 {
		remedy := "Correct that URL in their peers, or remove it if that edge is gone for good"
		if t.known {
			remedy = "See that it runs, and that its firewall lets the other edges in"
		}
		f.Fault(Peers, t.name, remedy, "%s cannot reach %s: %s", List(t.unreached), t.name, t.cause)
	}
	if len(t.queued) > 0 {
		count := fmt.Sprint(t.purges, " purges for ", t.name, " are")
		if t.purges == 1 {
			count = "1 purge for " + t.name + " is"
		}
		f.Fault(Purges, t.name, "They go out once it accepts them; `geoedge-caddy media-cache stats` on "+t.queued[0]+" says why it does not",
			"%s stuck in the queue of %s: it may serve deleted files", count, List(t.queued))
	}
}

func (f *Findings) missingPeers(e Edge, edges []Edge, listed map[string]bool, strangers []report.Peer) {
	var missing []string
	for _, other := range edges {
		if listed[other.ID] {
			continue
		}
		saysHello := other.Report != nil && slices.Contains(e.Report.Unlisted, other.Report.ID)
		if saysHello || !slices.ContainsFunc(strangers, other.mayBe) {
			missing = append(missing, other.ID)
		}
	}
	remedy := "List every edge in peers on " + e.ID + ", and reload it"
	switch {
	case len(missing) == 1:
		f.Fault(Peers, e.ID, remedy, "%s is not among %s's peers: its copies are not purged", missing[0], e.ID)
	case len(missing) > 1:
		f.Fault(Peers, e.ID, remedy, "%s are not among %s's peers: their copies are not purged", List(missing), e.ID)
	}
}

// mayBe reports whether a peer that matches no edge could still be this one. A host name or a private
// address can lead anywhere, and the random ID that would tell changes when an edge restarts.
func (e Edge) mayBe(peer report.Peer) bool {
	addr := peerAddress(peer)
	public := addr.IsGlobalUnicast() && !addr.IsPrivate()
	return !public && !addr.IsLoopback() || peer.Up && e.Report == nil
}

// index finds the fleet's edges by what a peer's entry tells of them.
type index struct {
	byReportID map[string]string
	byAddress  map[netip.Addr]string
}

func newIndex(edges []Edge) index {
	x := index{map[string]string{}, map[netip.Addr]string{}}
	for _, e := range edges {
		if e.Report != nil && e.Report.ID != "" {
			x.byReportID[e.Report.ID] = e.ID
		}
		for _, addr := range e.Addresses {
			x.byAddress[addr] = e.ID
		}
	}
	return x
}

func (x index) identify(peer report.Peer) (name string, known bool) {
	id := cmp.Or(x.byReportID[peer.ID], x.byAddress[peerAddress(peer)])
	return cmp.Or(id, excerpt(peer.URL)), id != ""
}

// peerAddress is the zero address if the peer's URL has a host name.
func peerAddress(peer report.Peer) netip.Addr {
	u, err := url.Parse(peer.URL)
	if err != nil {
		return netip.Addr{}
	}
	addr, _ := netip.ParseAddr(u.Hostname())
	return addr.Unmap()
}
