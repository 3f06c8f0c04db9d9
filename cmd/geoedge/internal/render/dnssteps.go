package render

import (
	"fmt"
	"slices"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
)

// outerZones leaves out those that another of the fleet's zones delegates.
func (r *Result) outerZones() []fleetfile.Zone { return r.fleet.Children(fleetfile.Zone{}) }

func (r *Result) delegationStep() step {
	s := step{what: "Run `geoedge check`, and take the step that it gives, until there is none. It moves a name that is in use without a gap. " +
		"In the end the parent zone has these records, in place of any others:"}
	for _, z := range r.outerZones() {
		for _, server := range r.fleet.Nameservers() {
			s.lines = append(s.lines, fmt.Sprintf("%s. IN NS %s.", z.Name, server.Nameserver))
		}
	}
	for _, server := range r.fleet.Nameservers() {
		for _, addr := range server.Addresses {
			line := fmt.Sprintf("%s. IN %s %s", server.Nameserver, addressType(addr), addr)
			if slices.ContainsFunc(r.fleet.Zones, func(z fleetfile.Zone) bool { return z.Holds(server.Nameserver) }) {
				line += " ; glue"
			}
			s.lines = append(s.lines, line)
		}
	}
	return s
}

func (r *Result) dsStep() step {
	s := step{what: "If the parent zone is signed, the DS record comes last. A registrar calls its values key tag, algorithm, digest type and digest:"}
	for _, z := range r.outerZones() {
		s.lines = append(s.lines, fmt.Sprintf("%s. IN DS %s", z.Name, r.secrets.Keys[z.Name].DSData()))
	}
	return s
}
