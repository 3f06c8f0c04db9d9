package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const domainFleet = `zones:
  - {name: example.org, records: example.org.zone}
sites:
  - {name: media.example.org, origin: "https://s3.example.net/my-bucket"}
  - {name: example.org, aliases: [www.example.org, blog.example.net], origin: "https://origin.example.org", site: true}
servers:
  - {id: fra, at: Frankfurt, addresses: [192.0.2.1], nameserver: ns1.example.org}
  - {id: sin, at: Singapore, addresses: [203.0.113.1], nameserver: ns2.example.com}
`

const exported = `$TTL 300
@ SOA ns.example.net. hostmaster.example.net. 1 2 3 4 5
@ NS ns.example.net.
@ DNSKEY 257 3 13 XfxOOhl4qNB1zPiQxq4viIfqUowjCpHjJtIpPVrmg8BDowmoiz1HYNsiFjY0clQi194w5j/68LT+Ru8p3W/4UA==
@ ALIAS app.example.net.
www CNAME @
@ MX 10 mail
mail A 198.51.100.25
_acme-challenge.www TXT "spent"
acme NS ns1
ns1 A 192.0.2.1
`

const fraFiles = "out/fra/etc/geoedge/"

func inDomainFolder(t *testing.T, records string) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("example.org.zone", []byte(records), 0o644))
}

func TestAWholeDomainNeedsItsEntry(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"example.org", "example.co.uk", "ana.eu.org"} {
		for _, text := range []string{
			strings.Replace(fleet, "media.example.org", name, 1),
			"sites: [{name: www." + name + ", aliases: " + name + ", origin: 'https://s3.example.net/b'}]\n" + fleet[strings.Index(fleet, "servers:"):],
		} {
			must(t, os.WriteFile("fleet.yaml", []byte(text), 0o644))
			_, err := run("render")
			if err == nil || len(tree(t, ".")) != 1 {
				t.Fatalf("%s gave %v", name, err)
			}
			wantText(t, err.Error(), "fleet.yaml:1: "+name+" is a whole domain", "zones: [{name: "+name+", records: ")
		}
	}
}

func TestWhatIsLeftOutOfTheRecordsIsSaid(t *testing.T) {
	inDomainFolder(t, exported)
	wantText(t, rendered(t, domainFleet),
		"example.org.zone:2 and 3: left out the SOA and NS records, since",
		"example.org.zone:4: left out keys and signatures",
		"example.org.zone:5: left out the addresses of example.org,",
		"example.org.zone:6: left out the addresses of www.example.org,",
		"example.org.zone:9: left out _acme-challenge.www.example.org,",
		"example.org.zone:10 and 11: left out records that are written",
		"    example.org. IN NS ns2.example.com.\n", "    blog.example.net. IN DS ", "!media.example.org. IN")
	_, own, _ := strings.Cut(tree(t, "out")[fraFiles+"example.org.zone"], "`records`.\n")
	if want := "example.org.\t300\tIN\tMX\t10 mail.example.org.\nmail.example.org.\t300\tIN\tA\t198.51.100.25\n"; own != want {
		t.Errorf("the zone has %q, want %q", own, want)
	}
}

func TestEachSiteIsProbedAndMeasuredByItself(t *testing.T) {
	inDomainFolder(t, exported+"whoami.media TXT \"mine\"\n")
	rendered(t, domainFleet+"geoedge: |\n  measure steer /var/lib/m.json\n")
	blocks := strings.Split(tree(t, "out")[fraFiles+"Corefile"], "\tgeoedge ")
	wantText(t, blocks[1], "media.example.org {", "health https://media.example.org/", "steer /var/lib/m.json", "!whoami")
	wantText(t, blocks[2], "example.org www.example.org {", "health https://example.org/", "steer /var/lib/m-example.org.json", "whoami")
	wantText(t, blocks[4], "blog.example.net {", "health https://example.org/", "steer /var/lib/m-blog.example.net.json")
}

func TestARecordThatWouldBreakIsRefused(t *testing.T) {
	for lines, want := range map[string]string{
		"@ MX 20 @":                                "MX record leads to example.org, whose addresses become those of the edges",
		"@ MX 20 post\npost CNAME www":             "MX record leads to www.example.org",
		"@ MX 20 post\n* CNAME @":                  "MX record leads to example.org",
		"_imaps._tcp SRV 0 1 993 @":                "SRV record leads to example.org",
		"origin CNAME @":                           "the edges would ask themselves",
		"* CNAME @":                                "origin.example.org leads to example.org, so the edges would ask themselves",
		`app A 192.0.2.9 ; AWS routing="FAILOVER"`: "only Route 53 can choose",
		"shop ALIAS shop.example.net.":             "only your present DNS host",
		"shop CNAME example.net.\nshop TXT \"\"":   "it has one on line 13",
		"media NS ns.example.net.":                 "add `{name: media.example.org}` to zones",
		"auth.acme A 192.0.2.9":                    "certificates need the name acme.example.org",
		"ns1 A 192.0.2.9":                          "is the nameserver of fra",
		"shop A 192.0.2":                           `bad A A: "192.0.2"`,
	} {
		inDomainFolder(t, exported+lines)
		must(t, os.WriteFile("fleet.yaml", []byte(domainFleet), 0o644))
		if _, err := run("render"); err == nil || !strings.HasPrefix(err.Error(), "example.org.zone:12: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want line 12 and %q", lines, err, want)
		}
	}
}

func TestRefusedRecordsAreNamedInOneRun(t *testing.T) {
	inDomainFolder(t, exported+"@ MX 20 @\nauth.acme A 192.0.2.9\n")
	must(t, os.WriteFile("fleet.yaml", []byte(domainFleet), 0o644))
	_, err := run("render")
	wantText(t, fmt.Sprint(err), "example.org.zone:12: ", "\nexample.org.zone:13: ")
}

func TestARecordThatChangesItsMeaningIsNoted(t *testing.T) {
	inDomainFolder(t, exported+"ftp CNAME @\n@ TXT \"v=spf1 a mx -all\"\nmail TXT \"v=spf1 a -all\"\n_h._tcp SRV 0 1 443 www\n")
	wantText(t, rendered(t, domainFleet), "zone:12: ftp.example.org leads to the edges", "zone:13: the `a` of this SPF record", "!zone:14", "!zone:15")

	inDomainFolder(t, exported+`news TXT "v=spf1 +a:WWW.example.org/24 -all"
@ TXT "v=spf1 a:mail.example.org -all"
app 1 CNAME tunnel.example.net. ; cf_tags=cf-proxied:true
git 1 A 192.0.2.9 ; cf_tags=cf-proxied:false
`)
	wantText(t, rendered(t, domainFleet), "zone:12: the `a` of this SPF record", "!zone:13", "zone:14: app.example.org will no longer pass through Cloudflare", "!zone:15")
}

func TestAStoredKeyKeepsItsDSRecordWhenItsDomainMovesIn(t *testing.T) {
	stored, err := filepath.Abs("internal/secrets/testdata/v1")
	must(t, err)
	inDomainFolder(t, exported+"media NS ns1\nacme.media NS ns1\n_acme-challenge.media CNAME edges.acme.media.example.org.\n")
	must(t, os.CopyFS("secrets", os.DirFS(stored)))
	before := tree(t, "secrets")
	const ds = " 13 2 36350FD531C78AA9FBBA232A9792780C4B8932ED597B38107219C6B9EBDB4C40\n"
	wantText(t, rendered(t, fleet), ds, "!Made")

	wantText(t, rendered(t, domainFleet), "media.example.org has a signing key of its own")
	files, after := tree(t, "out"), tree(t, "secrets")
	wantText(t, files[fraFiles+"example.org.zone"], "\nmedia.example.org. NS ns2.example.com.\nmedia.example.org. DS ", ds)
	wantText(t, files[fraFiles+"Corefile"], "key file keys/media.example.org\n")
	if maps.DeleteFunc(before, func(path, content string) bool { return after[path] == content }); len(before) > 0 {
		t.Errorf("%d files of secrets/ changed", len(before))
	}
}

func TestAKeyThatIsNotUsedIsNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	const note = "Kmedia.example.org.+…, is not used"
	wantText(t, rendered(t, fleet), "!"+note)
	must(t, os.WriteFile("secrets/Kmedia.example.org.+013+12345.key", nil, 0o600))
	wantText(t, rendered(t, fleet), note, "No server's files changed")
}
