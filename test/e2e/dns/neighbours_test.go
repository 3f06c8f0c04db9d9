package dns_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

const (
	cdn       = "media.example.net"
	ownZone   = "nameserver ns1.example.com\n"
	aliasZone = "@ 60 SOA ns hostmaster 1 1 1 1 1\nwww 60 CNAME " + cdn + ".\n"
)

func serverBlock(zones string, directives ...string) string {
	return zones + " {\nbind {$IP}\n" + strings.Join(directives, "\n") + "\n}\n"
}

func geoedge(names, options string) string {
	return "geoedge " + names + " {" + threeEdges + options + "}"
}

func newAliasServer(t *testing.T) *rig.CoreDNS {
	t.Helper()
	server := newServer(t)
	write(t, server, "zones/db.example.org", aliasZone)
	return server
}

func TestStandaloneZoneBesideABackendsZone(t *testing.T) {
	primary := newAliasServer(t)
	primary.Start(serverBlock("example.org", "file zones/db.example.org", "transfer {\nto *\n}"))
	for _, zones := range []string{"example.org " + cdn, "."} {
		backends := map[string]string{
			"file":      "file zones/db.example.org example.org",
			"auto":      "auto example.org {\ndirectory zones\n}",
			"secondary": "secondary example.org {\ntransfer from " + primary.Addr() + "\n}",
			"dynupdate": strings.Replace(updatable, "dynupdate", "dynupdate example.org", 1),
		}
		if zones == "." {
			backends["auto anywhere"] = "auto {\ndirectory zones\n}"
		}
		for name, backend := range backends {
			t.Run(zones+" "+name, func(t *testing.T) {
				server := newAliasServer(t)
				server.Start(serverBlock(zones, "cache", geoedge(cdn, ownZone), backend))
				rig.Eventually(t, "the backend has loaded the zone", func() bool { return len(server.Ask("example.org", dns.TypeSOA, "").Answer) > 0 })
				for subnet, want := range map[string]string{tokyo: sin + " 30", chicago: ash + " 30"} {
					reply := server.Ask("www.example.org", dns.TypeA, subnet)
					equal(t, "answer", summary(reply), want)
					equal(t, "scope", scope(t, reply), 24)
				}
				for _, qtype := range []uint16{dns.TypeAAAA, dns.TypeMX} {
					contains(t, text(server.Ask("www.example.org", qtype, tokyo).Ns), cdn+". 60 SOA ns1.example.com.")
				}
			})
		}
	}
}

func TestZonesWithNoSOAOrTwoAreRefused(t *testing.T) {
	const noSOA, file = "Corefile:3: nothing serves the SOA and NS of " + cdn + ".;", "file zones/db.example.org "
	for _, c := range []struct{ corefile, want string }{
		{serverBlock("example.org "+cdn, geoedge(cdn, ""), file+"example.org"), noSOA},
		{serverBlock(".", geoedge(cdn, ""), file+"example.org"), noSOA},
		{serverBlock(".", geoedge(cdn, ""), "auto example.org {\ndirectory zones\n}"), noSOA},
		{serverBlock(cdn, geoedge("", ""), "loop"), noSOA},
		{serverBlock(cdn, geoedge("", "")), noSOA},
		{serverBlock(".", geoedge(media, ownZone), file+"example.org"), "the file plugin serves it as part of example.org."},
		{serverBlock(media, geoedge("", ownZone), file+"a."+media), "the file plugin serves a part of it, a.media.example.org."},
		{serverBlock(media, geoedge("", ownZone), "auto {\ndirectory zones\n}"), "so does the auto plugin"},
		{serverBlock("*.example.org", geoedge("", ownZone)), `cannot be a wildcard; make it "example.org.", and write "geoedge *.example.org."`},
	} {
		contains(t, newAliasServer(t).Refusal(c.corefile), c.want)
	}
}

func TestPluginsWithoutASOAEarnAWarning(t *testing.T) {
	const hosts = "hosts none {\n127.0.0.9 other." + cdn + "\n}"
	for _, later := range []string{
		hosts, hosts + "\nfile zones/db.example.org example.org", "whoami", "erratic {\ndelay 1 1ms\n}",
		"secondary example.org {\ntransfer from " + rig.Addr("127.0.0.1", rig.Port(t)) + "\n}",
	} {
		server := newAliasServer(t)
		server.Start(serverBlock(cdn+" example.org", geoedge("a.b."+cdn+" c."+cdn, ""), later))
		equal(t, "answer before "+later, summary(server.Ask("c."+cdn, dns.TypeA, tokyo)), sin+" 30")
		if strings.HasPrefix(later, hosts) {
			equal(t, "a name in hosts", summary(server.Ask("other."+cdn, dns.TypeA, tokyo)), "127.0.0.9 3600")
			equal(t, "another type", summary(server.Ask("c."+cdn, dns.TypeHTTPS, tokyo)), "no address: NOERROR")
			equal(t, "an empty parent", summary(server.Ask("b."+cdn, dns.TypeA, tokyo)), "no address: NOERROR")
		}
		server.Stop()
		contains(t, server.Log(), "[WARNING] plugin/geoedge: ", "Corefile:3: no plugin after geoedge is known to serve the SOA and NS of "+cdn+".,")
		equal(t, "warnings before "+later, strings.Count(server.Log(), "no plugin after geoedge"), 1)
	}
}

func TestSOAThatOnlyAQueryFindsMissingIsLoggedOnce(t *testing.T) {
	server := newAliasServer(t)
	server.Start(serverBlock(cdn, geoedge("", ""), "auto {\ndirectory zones\n}"))
	server.Ask(cdn, dns.TypeAAAA, tokyo)
	server.Ask(cdn, dns.TypeAAAA, chicago)
	server.Stop()
	equal(t, "warnings", strings.Count(server.Log(), "Corefile:3: no plugin after geoedge gave the SOA for "+cdn), 1)
}

func TestRootServerBlockSharesAZoneAmongBlocks(t *testing.T) {
	for _, options := range [][2]string{{ownZone, ""}, {"", ownZone}} {
		server := newServer(t)
		server.Start(serverBlock(".", geoedge(media, options[0]), geoedge("video."+media, options[1])))
		equal(t, "answer", summary(server.Ask("video."+media, dns.TypeA, tokyo)), sin+" 30")
		contains(t, text(server.Ask("video."+media, dns.TypeMX, tokyo).Ns), media+". 60 SOA")
		equal(t, "another name", summary(server.Ask("example.com", dns.TypeA, "")), "no address: REFUSED")
	}
}

func TestWarningsOfWhatAStandaloneZoneHides(t *testing.T) {
	const hosts, wide = "so the hosts plugin gets none", "nameserver makes geoedge the whole of example.org."
	for corefile, want := range map[string]string{
		serverBlock(media, geoedge("", ownZone), "hosts"):                                   hosts,
		serverBlock(".", geoedge(media, ownZone), "hosts"):                                  "",
		serverBlock(media+" example.com", geoedge(media, ownZone), "hosts"):                 "",
		serverBlock("example.org", geoedge(media, ownZone)):                                 wide,
		serverBlock("example.org", geoedge("*.example.org", ownZone)):                       "",
		serverBlock("example.org", geoedge(media, "nameserver ns.example.org 127.0.0.1\n")): "",
	} {
		server := newServer(t)
		server.Start(corefile)
		for _, warning := range []string{hosts, wide} {
			equal(t, fmt.Sprintf("%q for %s", warning, corefile), strings.Contains(server.Log(), warning), warning == want)
		}
	}
}

func TestDisplacedRecordsStayOutOfTheAdditionalSection(t *testing.T) {
	server := newServer(t)
	write(t, server, "zone", `$TTL 60
@     SOA   ns hostmaster 1 1 1 1 1
@     A     127.9.9.9
@     AAAA  ::9
@     RRSIG A 13 2 60 20400101000000 20200101000000 1 example.org. AAAA
@     MX    10 example.org.
@     MX    20 mail
_s    SRV   0 0 1 Example.Org.
_s    SRV   0 0 1 mail
svc   HTTPS 1 example.org.
svc   HTTPS 2 mail
mail  A     127.0.0.25
`)
	server.Start(serverBlock("example.org", geoedge("example.org *.example.org", ""), "file zone"))
	for name, qtype := range map[string]uint16{"": dns.TypeMX, "_s.": dns.TypeSRV, "svc.": dns.TypeHTTPS} {
		query := rig.Question(name+"example.org", qtype, tokyo)
		query.IsEdns0().SetDo()
		equal(t, dns.TypeToString[qtype], text(exchange(t, server, query).Extra), "mail.example.org. 60 A 127.0.0.25")
	}
}

func TestSignedDenialsHideNoTemplate(t *testing.T) {
	z := serveSigned(t, standaloneZone, `template IN CAA {
		answer "{{ .Name }} 60 IN CAA 0 issue \"ca.example.net\""
	}`)
	for _, name := range []string{"a.b.example.org", "other.example.org"} {
		contains(t, text(z.ask(name, dns.TypeCAA).Answer), "CAA 0 issue")
		types := z.denial(name, dns.TypeAAAA)
		for rrtype, want := range map[string]bool{"CAA": true, "A": true, "AAAA": false, "NXNAME": false} {
			equal(t, rrtype+" at "+name, slices.Contains(types, rrtype), want)
		}
	}
	z = serveSigned(t, standaloneZone, "minimal")
	equal(t, "types beside a plugin that answers nothing", strings.Join(z.denial("a.b.example.org", dns.TypeAAAA), " "), "A RRSIG NSEC HTTPS")
}
