// Package config describes a server block's geoedge directives as plain values. Package corefile
// makes and checks them, and nothing changes them afterwards.
package config

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/plugin/internal/health"
	"github.com/geoedge/geoedge/plugin/internal/reports"
	"github.com/geoedge/geoedge/plugin/internal/steer"
)

// MaxNameLength is that of a name in text, with its final dot.
const MaxNameLength = 254

// Config is all that geoedge is to serve in one server block.
type Config struct {
	Zones  Zones // of the server block
	Blocks []*Block
	// RateLimit is that of a directive with no names and no other option, for all of Zones.
	RateLimit int
}

// Block is one geoedge directive: names, and the edges that serve them.
type Block struct {
	Name  string   // the first of Names, less any "*."
	Names []string // canonical
	Hash  string   // of the options that shape answers

	Rules     *steer.Rules
	Targets   []Targets // by edge
	Databases []string
	Geofeeds  []string
	Health    *health.Check   // nil for no probes
	Reports   *reports.Source // nil for none
	Measure   *Measure        // nil for off
	Notify    *Notify         // nil for off
	Resolvers []string        // IP:PORT; none for the system's

	Nameservers []Nameserver
	ALPN        []string // of HTTPS records
	RateLimit   int      // full UDP replies a second to one network; 0 for no limit
	Whoami      bool
	Status      netip.AddrPort // not valid when it is off
	StatusHosts []string       // without the final dot

	// Where things were written, for errors that only start-up finds.
	At, PolicyAt, StatusAt            Position
	DatabasesAt, GeofeedsAt, RoutesAt []Position
}

// Measure says what becomes of the round trips in reports.
type Measure struct {
	Steer bool   // they change answers
	File  string // keeps them; may be ""
	At    Position
}

// Notify says where faults are posted, and how long they must last first.
type Notify struct {
	URL   string // a secret
	After time.Duration
}

// Targets are where one edge is reached.
type Targets struct {
	Addrs []netip.Addr
	Hosts []string // fully qualified
}

// Nameserver is a host of the zone's NS records, and its glue.
type Nameserver struct {
	Host  string
	Addrs []netip.Addr
	At    Position
}

// Zones are canonical apexes.
type Zones []string

// Matches returns the longest zone that holds name, or "".
func (zones Zones) Matches(name string) (longest string) {
	for _, zone := range zones {
		if len(zone) > len(longest) && dns.IsSubDomain(zone, name) {
			longest = zone
		}
	}
	return longest
}

// Position is a line of a Corefile, as FILE:LINE.
type Position string

// Wrap puts the position before an error's text.
func (p Position) Wrap(err error) error { return fmt.Errorf("%s: %w", p, err) }
