package dns_test

import (
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

// provider serves cdn.example.net, an alias of a name with the given address.
func provider(address string) string {
	return `example.net {
		bind {$IP}
		template IN ANY {
			match ^cdn\.
			answer "{{ .Name }} 1 IN CNAME pop.example.net."
			fallthrough
		}
		template IN A {
			answer "{{ .Name }} 1 IN A ` + address + `"
		}
		template IN AAAA {
			rcode NOERROR
		}
	}`
}

func TestHostNameIsFlattenedAtTheApex(t *testing.T) {
	t.Parallel() // it mostly waits
	resolver := rig.StartCoreDNS(t, provider(fra))
	_, probes := fakeEdges(t)
	server := serve(t, "database world.mmdb\nedge cdn 0 0 cdn.example.net\nresolver "+resolver.Addr()+"\n"+probes)
	equal(t, "first answer", text(server.Ask(media, dns.TypeA, tokyo).Answer), "media.example.org. 30 A "+fra)
	equal(t, "AAAA", summary(server.Ask(media, dns.TypeAAAA, tokyo)), "no address: NOERROR")

	equal(t, "reloaded", resolver.Reload(provider(ash)), true)
	await(t, server, tokyo, ash+" 30")
	server.WaitLog("Edge cdn at " + ash + " is up")

	resolver.Kill()
	server.WaitLog("Cannot resolve cdn.example.net.")
	expect(t, server, tokyo, ash+" 30")
}

func TestUnresolvedHostIsNoDenial(t *testing.T) {
	t.Parallel() // it mostly waits
	resolver := rig.NewCoreDNS(t)
	server := serve(t, "database world.mmdb\nedge cdn 0 0 cdn.example.net\nresolver "+resolver.Addr())
	expect(t, server, tokyo, "no address: SERVFAIL")
	resolver.Start(provider(fra))
	await(t, server, tokyo, fra+" 30")
}

// replying is a resolver that gives every A and AAAA query the same reply.
func replying(a, aaaa string) string {
	return ". {\nbind {$IP}\ntemplate IN A {\n" + a + "\n}\ntemplate IN AAAA {\n" + aaaa + "\n}\n}"
}

func TestEachFamilyOfAHostResolvesOnItsOwn(t *testing.T) {
	t.Parallel() // it mostly waits
	const hasIPv6 = `answer "{{ .Name }} 1 IN AAAA ::1"`
	resolver := rig.StartCoreDNS(t, replying("rcode SERVFAIL", hasIPv6))
	server := serve(t, "database world.mmdb\nedge cdn 0 0 cdn.example.net\nresolver "+resolver.Addr())
	expect(t, server, tokyo, "no address: SERVFAIL")
	equal(t, "AAAA", summary(server.Ask(media, dns.TypeAAAA, tokyo)), "::1 30")
	equal(t, "reloaded", resolver.Reload(replying("rcode NOERROR", hasIPv6)), true)
	await(t, server, tokyo, "no address: NOERROR")
}

func TestHostThatDoesNotExistHasNoAddresses(t *testing.T) {
	resolver := rig.StartCoreDNS(t, replying("rcode NXDOMAIN", "rcode NXDOMAIN"))
	const gone = "database world.mmdb\nedge cdn 0 0 gone.example.net"
	for options, want := range map[string][2]string{
		gone + " " + fra:                                {fra + " 30", "no address: NOERROR"},
		gone + "\nedge fra 50 8 " + fra:                 {fra + " 30", "no address: NOERROR"},
		gone + "\nedge fra 50 8 " + fra + "\ndrain fra": {"no address: SERVFAIL", "no address: SERVFAIL"},
		gone: {"no address: SERVFAIL", "no address: SERVFAIL"},
	} {
		server := serve(t, options+"\nresolver "+resolver.Addr())
		equal(t, options, [2]string{summary(server.Ask(media, dns.TypeA, tokyo)), summary(server.Ask(media, dns.TypeAAAA, tokyo))}, want)
		server.WaitLog("Cannot resolve gone.example.net., so it counts as having no address")
	}
}

func TestReloadToAFailingResolverKeepsTheAddresses(t *testing.T) {
	const options = "database world.mmdb\nedge cdn 0 0 cdn.example.net\nresolver "
	server := serve(t, options+rig.StartCoreDNS(t, provider(fra)).Addr())
	failing := rig.StartCoreDNS(t, replying("rcode SERVFAIL", "rcode SERVFAIL"))
	equal(t, "reloaded", server.Reload(standalone(options+failing.Addr())), true)
	expect(t, server, tokyo, fra+" 30")
	equal(t, "AAAA", summary(server.Ask(media, dns.TypeAAAA, tokyo)), "no address: NOERROR")

	equal(t, "reloaded", server.Reload(standalone(options+rig.StartCoreDNS(t, provider(ash)).Addr())), true)
	expect(t, server, tokyo, ash+" 30")
}

func TestABlockNeverGetsAnotherResolversAddresses(t *testing.T) {
	const host = "database world.mmdb\nedge cdn 0 0 cdn.example.net\nresolver "
	inner, outer := rig.StartCoreDNS(t, provider(fra)), rig.StartCoreDNS(t, replying("rcode NXDOMAIN", "rcode NXDOMAIN"))
	onlyForAAAA := "view inner {\nexpr type() == 'AAAA'\n}"
	for _, first := range []string{
		standalone(host+inner.Addr(), onlyForAAAA),
		strings.Replace(standalone(host+inner.Addr()), media, cdn, 1),
	} {
		server := newServer(t)
		server.Start(first + standalone(host+outer.Addr()+"\nedge sin 1.35 103.82 "+sin))
		expect(t, server, london, sin+" 30")
	}
}

func TestHostNameOfOneLabel(t *testing.T) {
	resolver := rig.StartCoreDNS(t, replying(`answer "edge1. 60 IN A `+fra+`"`, "rcode NOERROR"))
	expect(t, serve(t, "database world.mmdb\nedge one 0 0 edge1.\nresolver "+resolver.Addr()), tokyo, fra+" 30")
}
