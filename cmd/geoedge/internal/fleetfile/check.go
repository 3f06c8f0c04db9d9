package fleetfile

import (
	"errors"
	"fmt"
)

// check refuses values that are each sound, but make no fleet together.
func (f *Fleet) check() error {
	if err := f.checkSites(); err != nil {
		return err
	}
	taken := map[string]Server{}
	for _, s := range f.Servers {
		if err := s.check(); err != nil {
			return lineError{s.line, err}
		}
		for _, claim := range s.claims() {
			if other, twice := taken[claim]; twice {
				return errorAt(s.line, "%s has %s, as %s on line %d does; only one server can", s.ID, claim, other.ID, other.line)
			}
			taken[claim] = s
		}
	}
	switch {
	case len(f.Edges()) == 0:
		return errors.New("servers has no edge; add one, as in `- {id: fra, at: Frankfurt, addresses: [192.0.2.1]}`")
	case len(f.Nameservers()) == 0:
		return errors.New("no server answers DNS; give two or more a name, as in `nameserver: ns1.example.org`")
	}
	return f.checkZones()
}

func (s Server) check() error {
	const maxAddresses = 32 // the targets of an edge line
	switch {
	case s.ID == "":
		return errors.New("this server has no id; give it a short one, as in `id: fra`")
	case len(s.Addresses) == 0 || len(s.Addresses) > maxAddresses:
		return fmt.Errorf("%s needs from 1 to %d addresses, as in `addresses: [192.0.2.1]`", s.ID, maxAddresses)
	case s.Edge && s.At == nil:
		return fmt.Errorf("%s has no place; give it one, as in `at: Frankfurt`", s.ID)
	case !s.Edge && s.Nameserver == "":
		return fmt.Errorf("%s has `edge: false` and no nameserver, so it would do nothing", s.ID)
	case !s.Edge && (s.Shield || s.MaxSize+s.TrafficLimit+s.OriginLimit+s.ClientLimit != ""):
		return fmt.Errorf("%s has `edge: false`, so it takes no shield, max_size or traffic_limit, and no origin_limit or client_limit", s.ID)
	}
	return nil
}

// claims lists what no other server may have too.
func (s Server) claims() []string {
	claims := []string{"the id " + s.ID}
	for _, addr := range s.Addresses {
		claims = append(claims, "the address "+addr.String())
	}
	if s.Nameserver != "" {
		claims = append(claims, "the nameserver "+s.Nameserver)
	}
	if s.Shield {
		claims = append(claims, "`shield: true`")
	}
	return claims
}
