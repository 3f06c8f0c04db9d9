package recipe

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

// The names in the recipes, and the TSIG secret that the tests give them.
const (
	Name      = "media.example.org"
	Challenge = "_acme-challenge." + Name
	ACMEZone  = "acme." + Name
	Target    = "edges." + ACMEZone
	KeyName   = "acme.example.org"
	Secret    = "YSBzZWNyZXQgZm9yIHRoZSB0ZXN0cyBhbmQgbm8gb3RoZXI="
)

// KeyFile is where a name server has the TSIG key.
const KeyFile = "keys/acme.tsig"

const keyFileText = "key \"" + KeyName + "\" {\n\talgorithm hmac-sha256;\n\tsecret \"" + Secret + "\";\n};\n"

// EdgeIPs are the recipes' edges in Frankfurt, Ashburn and Singapore, on loopback.
var EdgeIPs = []string{"127.0.2.1", "127.51.100.1", "127.0.113.1"}

// Zones is what a name server has in /etc/geoedge. Change it before Start if need be.
type Zones struct {
	Corefile string
	Files    map[string]string // by their paths in that folder
	DS       string            // of Name, for the parent zone
	EdgePort int               // where the probes look for edges

	t *testing.T
}

// WithACMEZone is corefile.example with the zone files of the manual, and new keys.
func WithACMEZone(t *testing.T) *Zones {
	t.Helper()
	z := FromText(t, File(t, "corefile.example"), Blocks(t, "by-hand.md", "1. Name servers", "zone")...)
	z.Files[Name+".zone"] += z.AddKey(ACMEZone, ACMEZone).DS() + "\n"
	return z
}

// SimplerForm has the challenge in the geo zone. An earlier manual gave this recipe, so it must keep working.
func SimplerForm(t *testing.T) *Zones {
	t.Helper()
	return FromText(t, File(t, "test/rig/recipe/testdata/simpler.corefile"), File(t, "test/rig/recipe/testdata/simpler.zone"))
}

// FromText moves a Corefile to loopback and gives it a key for Name. Each zone file names itself in its first line.
func FromText(t *testing.T, corefile string, zoneFiles ...string) *Zones {
	t.Helper()
	z := &Zones{t: t, Files: map[string]string{KeyFile: keyFileText}, EdgePort: rig.Port(t)}
	z.Corefile = rig.Localize(t, strings.NewReplacer(
		"bind 192.0.2.53 2001:db8::53", "bind {$IP}",
		"https://"+Name+"/", fmt.Sprintf("https://%s:%d/", Name, z.EdgePort),
		"127.0.0.1:9153", "127.0.0.1:0",
		"/etc/geoedge", ".", "/var/lib/geoedge-coredns", ".",
	).Replace(corefile))
	for _, text := range zoneFiles {
		firstLine, _, _ := strings.Cut(text, "\n")
		z.Files[path.Base(firstLine)] = text
	}
	z.DS = z.AddKey(Name, Name).DS()
	return z
}

// AddKey makes a key for a zone, as keys/FILE.key and keys/FILE.private.
func (z *Zones) AddKey(zone, file string) ZoneKey {
	z.t.Helper()
	key := NewZoneKey(z.t, zone)
	z.Files["keys/"+file+".key"], z.Files["keys/"+file+".private"] = key.String()+"\n", key.private
	return key
}

// Edit changes the Corefile as rig.Localize does.
func (z *Zones) Edit(pairs ...string) {
	z.t.Helper()
	z.Corefile = rig.Localize(z.t, z.Corefile, pairs...)
}

// EditFile changes one of the files in the same way.
func (z *Zones) EditFile(name string, pairs ...string) {
	z.t.Helper()
	z.Files[name] = rig.Localize(z.t, z.Files[name], pairs...)
}

// Start starts one more name server, with its own copy of the files.
func (z *Zones) Start() *rig.CoreDNS {
	z.t.Helper()
	server := rig.NewCoreDNS(z.t)
	z.StartOn(server)
	return server
}

// StartOn is Start for a server that the caller has prepared.
func (z *Zones) StartOn(server *rig.CoreDNS) {
	z.t.Helper()
	z.Write(server.Dir)
	server.Start(z.Corefile)
}

// Write puts the files in a folder.
func (z *Zones) Write(dir string) {
	z.t.Helper()
	for name, text := range z.Files {
		rig.WriteFile(z.t, filepath.Join(dir, name), text)
	}
}

// Resolver starts an Unbound to which the zones are delegated.
func (z *Zones) Resolver(servers ...*rig.CoreDNS) *rig.Unbound {
	z.t.Helper()
	resolver := rig.NewUnbound(z.t)
	z.Delegate(resolver, servers...)
	resolver.Start()
	return resolver
}

// Delegate has a resolver that is yet to start reach the zones at servers, and trust nothing but the DS of Name.
func (z *Zones) Delegate(resolver *rig.Unbound, servers ...*rig.CoreDNS) {
	z.t.Helper()
	resolver.TrustAnchors = []string{z.DS}
	resolver.Options = append(resolver.Options, "aggressive-nsec: yes")
	resolver.Stub(Name, Addrs(servers...)...)
	if strings.Contains(z.Corefile, ACMEZone) {
		resolver.Stub(ACMEZone, Addrs(servers...)...)
	}
}

// Addrs returns where servers listen.
func Addrs(servers ...*rig.CoreDNS) []string {
	addrs := make([]string, len(servers))
	for i, server := range servers {
		addrs[i] = server.Addr()
	}
	return addrs
}
