package fleetfile

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Zone is a whole domain that the fleet serves.
type Zone struct {
	Name    string
	Records string // the path of its zone file
	Line    int
}

func (f *Fleet) readZones(list *yaml.Node) error {
	return readList(list, "name", maxSites, func(node *yaml.Node) error {
		z := Zone{Line: node.Line}
		err := readKeys(node, map[string]reader{"name": one(&z.Name, ParseHost), "records": one(&z.Records, f.parsePath)})
		f.Zones = append(f.Zones, z)
		return err
	})
}

// checkZones runs when the sites and servers are known to be sound.
func (f *Fleet) checkZones() error {
	if len(f.Zones) > 0 || len(f.Names()) > 1 {
		return errors.New("the name servers' files hold only one name, and no zones")
	}
	for _, s := range f.Nameservers() {
		if s.Nameserver == f.Name || s.Nameserver == "whoami."+f.Name || strings.HasSuffix("."+s.Nameserver, "."+f.ACMEZone()) {
			return errorAt(s.line, "%s's nameserver cannot be %s, which has another use; take one such as ns1.%s", s.ID, s.Nameserver, f.Name)
		}
	}
	return nil
}

// ACMEZone is the zone that takes the edges' challenges. The TSIG key has its name too.
func (f *Fleet) ACMEZone() string { return "acme." + f.Name }

// KeyName names the TSIG key with which the edges prove a host.
func (f *Fleet) KeyName(host string) string { return "acme." + host }

// ChallengeName is the one name that the TSIG key may change.
func (f *Fleet) ChallengeName() string { return "edges." + f.ACMEZone() }

// Digest changes with whatever the file tells the name servers. Servers keep it across upgrades of
// the command, so what goes into it must stay as it is.
func (f *Fleet) Digest() string {
	hash := sha256.New()
	for _, s := range f.Servers {
		fmt.Fprintln(hash, s.ID, s.Addresses, s.Nameserver)
		if s.Edge {
			fmt.Fprintln(hash, s.At.Lat, s.At.Lon)
		}
	}
	fmt.Fprintln(hash, f.Geoedge)
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

// Holds reports whether a host lies inside the fleet's zone, so that the parent needs glue for it.
func (f *Fleet) Holds(host string) bool { return strings.HasSuffix(host, "."+f.Name) }
