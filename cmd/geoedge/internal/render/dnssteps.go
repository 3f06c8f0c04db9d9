package render

import "fmt"

func (r *Result) delegationStep() step {
	s := step{what: fmt.Sprintf("Have these records in the parent zone, in place of any others for %s. If it already has viewers, first read docs/deployment.md:", r.fleet.Name)}
	for _, server := range r.fleet.Nameservers() {
		s.lines = append(s.lines, fmt.Sprintf("%s. IN NS %s.", r.fleet.Name, server.Nameserver))
	}
	for _, server := range r.fleet.Nameservers() {
		for _, addr := range server.Addresses {
			line := fmt.Sprintf("%s. IN %s %s", server.Nameserver, addressType(addr), addr)
			if r.fleet.Holds(server.Nameserver) {
				line += " ; glue"
			}
			s.lines = append(s.lines, line)
		}
	}
	return s
}

func (r *Result) dsStep() step {
	return step{
		"If the parent zone is signed, add the DS record there. A registrar calls its values key tag, algorithm, digest type and digest:",
		[]string{fmt.Sprintf("%s. IN DS %s", r.fleet.Name, dsData(r.secrets.Keys[r.fleet.Name]))},
	}
}
