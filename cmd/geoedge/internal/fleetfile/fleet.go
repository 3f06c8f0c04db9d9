// Package fleetfile reads fleet.yaml. Every value that it returns is safe to write into a
// configuration or a shell command, but for local paths, and the lines that are passed on as they are.
package fleetfile

import (
	"cmp"
	_ "embed"
	"net/netip"
	"slices"

	"github.com/geoedge/geoedge/internal/atlas"
)

// Starter is the file that `geoedge init` writes.
//
//go:embed starter.yaml
var Starter string

// Fleet is the servers, and what they serve. Host names are in lower case, without a final dot.
type Fleet struct {
	Name    string // of the first site
	Sites   []Site
	Zones   []Zone
	HTTP3   bool
	Email   string
	ACMECA  string
	Notify  string // a webhook's URL, which is a secret, and safe only in a file of its own
	Servers []Server

	// Further lines for the two blocks of every site.
	Geoedge, MediaCache []string

	dir string // where relative paths begin
}

// Server is one machine: an edge, a name server or both.
type Server struct {
	ID           string
	At           *atlas.Position // only an edge must have one
	Addresses    []netip.Addr
	Bind         []netip.Addr // what it listens on: Addresses, unless it is behind NAT
	Nameserver   string
	Edge, Shield bool
	MaxSize      string
	TrafficLimit string // with its day and "stop", if it has them
	OriginLimit  string
	ClientLimit  string
	SSH          string

	line int
}

// Destination is the server as ssh takes it. The default prefers IPv4, which the operator's own network is sure to have.
func (s Server) Destination() string {
	return cmp.Or(s.SSH, "root@"+s.Addresses[max(0, slices.IndexFunc(s.Addresses, netip.Addr.Is4))].String())
}

// Edges returns the servers that serve files.
func (f *Fleet) Edges() []Server {
	return slices.DeleteFunc(slices.Clone(f.Servers), func(s Server) bool { return !s.Edge })
}

// Nameservers returns the servers that answer DNS.
func (f *Fleet) Nameservers() []Server {
	return slices.DeleteFunc(slices.Clone(f.Servers), func(s Server) bool { return s.Nameserver == "" })
}
