package dnssec

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/recipe"
)

// followManual runs the first commands under a heading on the zones' files, as their operator would.
func followManual(t *testing.T, zones *recipe.Zones, page, heading string) {
	t.Helper()
	rig.Program(t, "dnssec-keygen", "apt-get install bind9-utils")
	dir := t.TempDir()
	zones.Write(dir)
	rig.Check(t, os.RemoveAll(filepath.Join(dir, "keys")))
	recipe.Shell(t, dir, recipe.Blocks(t, page, heading, "sh")[0])
	zones.DS = recipe.Shell(t, dir, recipe.Blocks(t, "dnssec.md", "The DS record", "sh")[0])
	clear(zones.Files)
	rig.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			zones.Files[name] = rig.ReadFile(t, filepath.Join(dir, name))
		}
		return err
	}))
}

func TestTheManualsCommandsMakeBothZonesValidate(t *testing.T) {
	t.Parallel()
	const page, heading = "by-hand.md", "1. Name servers"
	zones := recipe.FromText(t, recipe.File(t, "corefile.example"), recipe.Blocks(t, page, heading, "zone")...)
	followManual(t, zones, page, heading)
	secret := regexp.MustCompile(`secret "(\S{44})";`).FindStringSubmatch(zones.Files[recipe.KeyFile])
	if secret == nil {
		t.Fatalf("want a secret of 32 bytes in base64; got\n%s", zones.Files[recipe.KeyFile])
	}
	zones.EditFile(recipe.KeyFile, secret[1], recipe.Secret)
	server := zones.Start()
	recipe.Publish(t, server, recipe.ACMEZone, recipe.Target, "token")
	resolver := zones.Resolver(server)
	for _, f := range recipeFacts() {
		check(t, resolver, f)
	}
}

func TestKeyRolloverValidatesAtEveryStep(t *testing.T) {
	t.Parallel()
	zones := recipe.FromText(t, recipe.Blocks(t, "dnssec.md", "DNSSEC", "corefile")[0])
	followManual(t, zones, "dnssec.md", "The key")
	oldDS, newDS := zones.DS, zones.AddKey(recipe.Name, recipe.Name+".new").DS()
	const oldLine = "key file keys/" + recipe.Name
	bothLine := strings.TrimSpace(recipe.Blocks(t, "dnssec.md", "Rolling the key", "text")[0])
	before := zones.Corefile
	server := zones.Start()

	trusting := func(ds string) *rig.Unbound {
		zones.DS = ds
		return zones.Resolver(server)
	}
	// Each step asks for a name that no resolver has cached, while they keep the keys of earlier steps.
	step := func(name, keyLine string) fact {
		if !server.Reload(strings.Replace(rig.Localize(t, before, oldLine, keyLine), "geoedge {", "geoedge "+name+"."+recipe.Name+" {", 1)) {
			t.Fatalf("CoreDNS refused %q", keyLine)
		}
		return fact{name, dns.TypeA, "127.0.2.1"}
	}

	sinceOld := trusting(oldDS)
	check(t, sinceOld, fact{"@", dns.TypeA, "127.0.2.1"})
	both, sinceBoth := step("both", bothLine), trusting(newDS)
	for _, resolver := range []*rig.Unbound{sinceOld, trusting(oldDS), sinceBoth} {
		check(t, resolver, both)
	}
	onlyNew := step("new", oldLine+".new")
	check(t, sinceBoth, onlyNew)
	check(t, trusting(newDS), onlyNew)
	if reply := trusting(oldDS).Ask(onlyNew.name(), dns.TypeA, ""); reply.Rcode != dns.RcodeServerFailure {
		t.Errorf("the old DS still vouches for the zone:\n%v", reply)
	}
}
