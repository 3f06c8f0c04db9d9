package measure

import (
	"net/netip"
	"slices"

	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// Health is the table that made a choice, or a chooser that imagined one.
type Health interface {
	Leeway(steer.Qtype) steer.Leeway
}

// index lists the networks that have advice. It is immutable.
type index struct {
	keys     []key // sorted
	networks []*network
}

// Answer corrects the table's choice for a client, and remembers that it was given.
func (l *Learner) Answer(choice *steer.Choice, table *steer.Table, client *steer.Client, qtype steer.Qtype) {
	k, addr := keyOfClient(client, choice)
	l.correct(choice, table, client, k, qtype, true)
	edges := choice.Edges
	if qtype == steer.HTTPS { // Its edges are tried in order, so a connection to another is a stranger's.
		edges = edges[:min(len(edges), 1)]
	}
	l.queue.put(answer{l.config.Clock(), k, addr, edges})
}

// Preview corrects a choice as Answer would, but remembers nothing and spends no trial.
func (l *Learner) Preview(choice *steer.Choice, health Health, client *steer.Client, qtype steer.Qtype) {
	k, _ := keyOfClient(client, choice)
	l.correct(choice, health, client, k, qtype, false)
}

// keyOfClient returns the key of the address that placed a client, and that address.
func keyOfClient(client *steer.Client, choice *steer.Choice) (key, netip.Addr) {
	if choice.SubnetPlaced {
		if k := keyOf(client.Subnet, true); client.SubnetBits >= k.bits() {
			return k, client.Subnet
		}
	} else if client.Resolver.IsValid() {
		return keyOf(client.Resolver, false), client.Resolver
	}
	return noKey, netip.Addr{} // the viewer may be in any of several keys
}

func (l *Learner) correct(choice *steer.Choice, health Health, client *steer.Client, k key, qtype steer.Qtype, spends bool) {
	x := l.index.Load()
	if len(x.keys) == 0 {
		return
	}
	i, found := slices.BinarySearch(x.keys, k)
	if client.Subnet.IsValid() {
		if choice.SubnetPlaced && k != noKey {
			choice.Scope = max(choice.Scope, x.scope(k, i))
		} else {
			subnet := keyOf(client.Subnet, true)
			at, _ := slices.BinarySearch(x.keys, subnet)
			choice.Scope = max(choice.Scope, x.scope(subnet, at))
		}
	}
	// Any other reason is the operator's word, or means that no edge is up.
	if !found || choice.Reason != steer.BySubnet && choice.Reason != steer.ByResolver {
		return
	}
	n := x.networks[i]
	a := n.advice.Load()
	if a == nil { // the next index will lack it
		return
	}
	leeway := health.Leeway(qtype)
	l.dropSlow(choice, a, leeway)
	if len(a.candidates) == 0 || n.trials.spent() == maxTrials {
		return
	}
	for _, edge := range a.candidates {
		if leeway.Usable[edge] && l.reporting[edge].Load() {
			if !slices.Equal(choice.Edges, l.alone(edge)) && (!spends || n.trials.spend(qtype)) {
				choice.Edges, choice.TTL, choice.Reason = l.alone(edge), leeway.ShortTTL, steer.Trial
			}
			return
		}
	}
}

// scope returns the widest scope for a subnet's key that covers no other key of the index, and
// no more than itself if it is one. The key's place in the order is i.
func (x *index) scope(k key, i int) int {
	scope := 0
	if i < len(x.keys) {
		scope = min(k.scopeApartFrom(x.keys[i]), k.bits())
	}
	if i > 0 {
		scope = max(scope, k.scopeApartFrom(x.keys[i-1]))
	}
	return scope
}

// dropSlow takes out of an answer the edges that are known to be slower than the best usable one.
func (l *Learner) dropSlow(choice *steer.Choice, a *advice, leeway steer.Leeway) {
	first := slices.IndexFunc(a.known, func(k known) bool { return leeway.Usable[k.edge] })
	if first < 0 {
		return
	}
	best := a.known[first]
	kept, keepsKnown := make([]int, 0, 8), false
	for _, edge := range choice.Edges {
		i := slices.IndexFunc(a.known, func(k known) bool { return k.edge == edge })
		if i < 0 || !a.known[i].slowerThan(best) {
			kept, keepsKnown = append(kept, edge), keepsKnown || i >= 0
		}
	}
	switch {
	case len(kept) == len(choice.Edges):
		return
	case !keepsKnown:
		choice.Edges, choice.TTL = l.alone(best.edge), leeway.ShortTTL
	case len(kept) == 1:
		choice.Edges, choice.TTL = l.alone(kept[0]), leeway.ShortTTL
	default:
		choice.Edges = append([]int(nil), kept...)
	}
	choice.Reason = steer.Measured
}

func (l *Learner) alone(edge int) []int { return l.each[edge : edge+1 : edge+1] }
