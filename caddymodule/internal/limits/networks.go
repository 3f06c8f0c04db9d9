package limits

import (
	"hash/maphash"
	"math"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"
)

// These make 2 MiB. With 20,000 networks at their limit at once, another is wrongly refused
// one time in 200; with 1,000, one time in 20 million.
const (
	rows    = 4
	columns = 1 << 16
)

// Networks counts the bytes of each /24 and /48 in the present hour. It is a count-min sketch,
// so it has a fixed size, holds no address, and never counts too little.
type Networks struct {
	limit int64
	seed  maphash.Seed
	cells [rows][columns]atomic.Int64

	turning sync.Mutex
	hour    atomic.Int64 // since 1970
}

func newNetworks(limit int64) *Networks { return &Networks{limit: limit, seed: maphash.MakeSeed()} }

var networksByLimit sync.Map

// NetworksUnder returns the process's counts for a limit. So a crawler gains nothing by a reload or by
// visiting several sites, and what a generous site has sent is not held against a strict one's limit.
func NetworksUnder(limit int64) *Networks {
	found, ok := networksByLimit.Load(limit)
	if !ok {
		found, _ = networksByLimit.LoadOrStore(limit, newNetworks(limit))
	}
	networks, _ := found.(*Networks)
	return networks
}

// Network is the cells that hold one network's count.
type Network [rows]*atomic.Int64

// Charge adds to what a network has taken.
func (n *Network) Charge(bytes int64) {
	for _, cell := range n {
		cell.Add(bytes)
	}
}

func (n *Network) charged() int64 {
	least := int64(math.MaxInt64)
	for _, cell := range n {
		least = min(least, cell.Load())
	}
	return least
}

// Admit charges a client's network for a request, or refuses it.
func (n *Networks) Admit(client netip.Addr, now time.Time) (*Network, *Exceeded) {
	n.turnHour(now)
	network := n.find(client)
	if hoursUsed := network.charged() / n.limit; hoursUsed > 0 {
		const longestWait = 365 * 24
		until := now.Truncate(time.Hour).Add(time.Duration(min(hoursUsed, longestWait)) * time.Hour)
		return nil, &Exceeded{http.StatusTooManyRequests, until, "your network has had all that it may in an hour"}
	}
	network.Charge(MinCharge)
	return network, nil
}

func (n *Networks) find(client netip.Addr) *Network {
	client, bits := client.Unmap(), 48
	if client.Is4() {
		bits = 24
	}
	prefix, _ := client.Prefix(bits) // it fails only for too many bits
	hash, network := maphash.Comparable(n.seed, prefix), new(Network)
	for row := range network {
		network[row] = &n.cells[row][hash%columns]
		hash /= columns
	}
	return network
}

// turnHour takes one limit off every count for each hour that has begun. So what a network
// took past its limit, by transfers that were under way, comes out of its next hours.
func (n *Networks) turnHour(now time.Time) {
	hour := now.Unix() / 3600
	if n.hour.Load() == hour {
		return
	}
	n.turning.Lock()
	defer n.turning.Unlock()
	passed := min(hour-n.hour.Load(), math.MaxInt64/n.limit)
	if passed > 0 {
		n.forgive(passed * n.limit)
	}
	if passed > 0 || passed < -1 { // less is a request that was overtaken, and more a clock that was set
		n.hour.Store(hour)
	}
}

func (n *Networks) forgive(bytes int64) {
	for row := range n.cells {
		for column := range n.cells[row] {
			cell := &n.cells[row][column]
			cell.Add(-min(cell.Load(), bytes))
		}
	}
}
