package dns_test

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/maxmind/mmdbwriter"
	"github.com/maxmind/mmdbwriter/mmdbtype"

	"github.com/geoedge/geoedge/test/rig"
)

// tokyoAs returns a database that has one record, for Tokyo's subnet.
func tokyoAs(t *testing.T, record mmdbtype.Map) string {
	t.Helper()
	tree, err := mmdbwriter.New(mmdbwriter.Options{DatabaseType: "Test", IncludeReservedNetworks: true})
	rig.Check(t, err)
	_, network, err := net.ParseCIDR(tokyo)
	rig.Check(t, err)
	rig.Check(t, tree.Insert(network, record))
	var content bytes.Buffer
	_, err = tree.WriteTo(&content)
	rig.Check(t, err)
	return content.String()
}

func TestReloadChangesAFileAndItsRoutesTogether(t *testing.T) {
	server, options := newServer(t), threeEdges+"database d.mmdb\n"
	write(t, server, "d.mmdb", tokyoAs(t, mmdbtype.Map{"autonomous_system_number": mmdbtype.Uint32(64512)}))
	server.Start(standalone(options + "route asn 64512 to fra"))
	write(t, server, "d.mmdb", tokyoAs(t, mmdbtype.Map{
		"country":      mmdbtype.Map{"iso_code": mmdbtype.String("JP")},
		"subdivisions": mmdbtype.Slice{mmdbtype.Map{"iso_code": mmdbtype.String("13")}},
	}))
	routed := standalone(options + "route region JP-13 to ash")
	equal(t, "reloaded on a taken port", server.Reload(routed+occupied(t)), false)
	expect(t, server, tokyo, fra+" 30")
	equal(t, "reloaded", server.Reload(routed), true)
	expect(t, server, tokyo, ash+" 30")
}

func TestReplacementThatMakesThePolicyTooSlowIsRefused(t *testing.T) {
	t.Parallel() // it mostly waits
	server := newServer(t)
	write(t, server, "slow.expr", `let r = 1..500; {edges: edges[0], ttl: count(r, all(r, # + client.lat > -1000))}`)
	server.Start(standalone(threeEdges + "policy slow.expr"))
	var many []rig.Location
	for i := range 20_000 {
		many = append(many, rig.Location{Network: fmt.Sprintf("10.%d.%d.0/24", i/200, i%200), Country: "DE", Lat: float64(i/200) / 2, Lon: float64(i%200) / 2})
	}
	write(t, server, "world.mmdb", rig.CityDatabase(t, many...))
	server.WaitLog("Keeping the old database: slow.expr takes")
	expect(t, server, tokyo, sin+" 500")
}

func TestPolicyInputThatNoDatabaseHasEarnsAWarning(t *testing.T) {
	server := newServer(t)
	write(t, server, "asn.mmdb", tokyoAs(t, mmdbtype.Map{"autonomous_system_number": mmdbtype.Uint32(64512)}))
	write(t, server, "p.expr", `client.asn == 1 || client.region == "US-TX" ? {edges: "ash"} : answer`)
	server.Start(standalone(threeEdges + "policy p.expr\ndatabase asn.mmdb"))
	contains(t, server.Log(), "Corefile:10: policy p.expr can read client.region")
	equal(t, "warned of ASNs", strings.Contains(server.Log(), "client.asn"), false)
	equal(t, "reloaded", server.Reload(standalone(threeEdges+"policy p.expr")), true)
	contains(t, server.Log(), "Corefile:10: policy p.expr can read client.asn")
}
