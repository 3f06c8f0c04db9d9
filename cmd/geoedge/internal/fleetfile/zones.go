package fleetfile

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/net/publicsuffix"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/secrets"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/zonefile"
)

// Zone is what a parent delegates to the fleet: an entry of zones, or a name that lies in none.
type Zone struct {
	Name    string
	File    string            // the path of its records, if it has any
	Records []zonefile.Record // those of File that are served
	Steered []string          // the sites' names and aliases that lie in it
	Notes   []string          // what the operator should know of it, such as what was left out of File

	line int // of its entry, or 0
}

// Within reports whether a name is a zone's apex or lies below it.
func Within(name, zone string) bool { return strings.HasSuffix("."+name, "."+zone) }

// Holds reports whether a name is at or below the zone's apex, even if it lies in a zone further down.
func (z Zone) Holds(name string) bool { return Within(name, z.Name) }

// ACMEZone is the zone that takes the edges' challenges. The TSIG key has its name too.
func (z Zone) ACMEZone() string { return "acme." + z.Name }

// ChallengeName is the one name that the TSIG key may change.
func (z Zone) ChallengeName() string { return "edges." + z.ACMEZone() }

// ZoneOf returns the longest zone that holds a name. Its Name is empty if there is none.
func (f *Fleet) ZoneOf(name string) (longest Zone) {
	for _, z := range f.Zones {
		if z.Holds(name) && len(z.Name) > len(longest.Name) {
			longest = z
		}
	}
	return longest
}

// Children returns the fleet's zones that another of them delegates.
func (f *Fleet) Children(parent Zone) []Zone {
	return slices.DeleteFunc(slices.Clone(f.Zones), func(z Zone) bool {
		_, above, _ := strings.Cut(z.Name, ".")
		return f.ZoneOf(above).Name != parent.Name
	})
}

// KeyName names the TSIG key with which the edges prove a host.
func (f *Fleet) KeyName(host string) string { return f.ZoneOf(host).ACMEZone() }

// SignedZones returns the names of all zones that have a signing key.
func (f *Fleet) SignedZones() (names []string) {
	for _, z := range f.Zones {
		names = append(names, z.Name, z.ACMEZone())
	}
	return names
}

// Notes returns those of all zones.
func (f *Fleet) Notes() (notes []string) {
	for _, z := range f.Zones {
		notes = append(notes, z.Notes...)
	}
	return notes
}

func (f *Fleet) readZones(list *yaml.Node) error {
	return readList(list, "name", maxSites, func(node *yaml.Node) error {
		z := Zone{line: node.Line}
		if err := readKeys(node, map[string]reader{"name": one(&z.Name, ParseHost), "records": one(&z.File, f.parsePath)}); err != nil {
			return err
		}
		if z.Name == "" {
			return errorAt(z.line, "this zone has no name; write it as `- {name: example.org, records: example.org.zone}`")
		}
		if other := f.ZoneOf(z.Name); other.Name == z.Name {
			return errorAt(z.line, "%s is already the zone on line %d", z.Name, other.line)
		}
		f.Zones = append(f.Zones, z)
		return nil
	})
}

// checkZones gives every name its zone, and every zone its records. The sites and servers are known to be sound.
func (f *Fleet) checkZones() error {
	if err := f.addOwnZones(); err != nil {
		return err
	}
	if err := f.checkReservedNames(); err != nil {
		return err
	}
	for i, z := range f.Zones {
		f.Zones[i].Steered = slices.DeleteFunc(f.Names(), func(name string) bool { return f.ZoneOf(name).Name != z.Name })
		if secrets.HasOutrankedKey(secrets.FolderIn(f.dir), z.Name) {
			f.Zones[i].Notes = append(f.Zones[i].Notes, fmt.Sprintf("secrets/%s.key signs that zone, so the key under BIND's name, K%[1]s.+…, is not used. "+
				"Keep only the pair that the parent's DS record names.", z.Name))
		}
	}
	for i := range f.Zones {
		if err := f.readRecords(&f.Zones[i]); err != nil {
			return err
		}
	}
	return nil
}

// addOwnZones adds the names that are delegated by themselves.
func (f *Fleet) addOwnZones() error {
	// The shortest come first, since they may hold the others.
	for _, name := range slices.SortedStableFunc(slices.Values(f.Names()), func(a, b string) int { return cmp.Compare(len(a), len(b)) }) {
		switch around := f.ZoneOf(name).Name; {
		case around == name:
		case around == "" && isWholeDomain(name):
			return errorAt(f.SiteOf(name).line, "%s is a whole domain, so its mail and its other names would vanish. Export its records from your DNS host, "+
				"and add `zones: [{name: %[1]s, records: %[1]s.zone}]`; or take a name below it, such as media.%[1]s", name)
		case around == "":
			f.Zones = append(f.Zones, Zone{Name: name})
		case secrets.HasKey(secrets.FolderIn(f.dir), name):
			// Resolvers that know its DS record would refuse the signatures of the zone around it.
			f.Zones = append(f.Zones, Zone{Name: name, Notes: []string{
				fmt.Sprintf("%s has a signing key of its own, so it stays a zone of its own within %s.", name, around),
			}})
		}
	}
	return nil
}

func isWholeDomain(name string) bool {
	domain, err := publicsuffix.EffectiveTLDPlusOne(name)
	return err != nil || domain == name
}

// SiteOf returns the site that has a name or an alias.
func (f *Fleet) SiteOf(name string) Site {
	return f.Sites[slices.IndexFunc(f.Sites, func(s Site) bool { return slices.Contains(s.Names(), name) })]
}

func (f *Fleet) checkReservedNames() error {
	forChallenges := func(name string) bool {
		return slices.ContainsFunc(f.Zones, func(z Zone) bool { return Within(name, z.ACMEZone()) })
	}
	for _, s := range f.Nameservers() {
		if forChallenges(s.Nameserver) || slices.Contains(f.Names(), strings.TrimPrefix(s.Nameserver, "whoami.")) {
			return errorAt(s.line, "%s's nameserver cannot be %s, which has another use; take one such as ns1.%s", s.ID, s.Nameserver, f.Zones[0].Name)
		}
	}
	for _, z := range f.Zones {
		if forChallenges(z.Name) {
			return errorAt(cmp.Or(z.line, f.Sites[0].line), "%s cannot be a zone, since the edges' certificates need that name", z.Name)
		}
	}
	if i := slices.IndexFunc(f.Names(), forChallenges); i >= 0 {
		name := f.Names()[i]
		return errorAt(f.SiteOf(name).line, "%s cannot be a site's name, since the edges' certificates need it", name)
	}
	return nil
}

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
	if f.HTTP3 {
		fmt.Fprintln(hash, "http3")
	}
	for _, s := range f.Sites {
		if len(f.Names()) > 1 || f.ZoneOf(s.Name).Name != s.Name { // A lone name shows in the zone that has the digest.
			fmt.Fprintln(hash, s.Names())
		}
	}
	for _, z := range f.Zones {
		for _, record := range z.Records {
			fmt.Fprintln(hash, record.RR)
		}
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

// Upstreams returns the hosts that the edges fetch from.
func (f *Fleet) Upstreams() (hosts []string) {
	for _, s := range f.Sites {
		for _, upstream := range append([]string{s.Proxy}, s.Origins...) {
			if host := hostOf(upstream); host != "" {
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}
