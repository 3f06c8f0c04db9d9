package main

import (
	"math"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/miekg/dns"

	"github.com/geoedge/geoedge/test/rig"
)

const zone = "media.example.org."

// nameServer is a running server, and what it should answer.
type nameServer struct {
	name    string
	process *rig.Process
	settings
	// right reports whether an address is a right first answer for a client.
	right func(c client, addr string) bool
}

func (s nameServer) addr() string { return rig.Addr("127.0.0.1", s.Port) }

// nearestOf accepts an edge that is nearest, but for the 0.25° cells in which geoedge places clients.
func nearestOf(edges []edge) func(client, string) bool {
	const slackKm = 40
	return func(c client, addr string) bool {
		i := slices.IndexFunc(edges, func(e edge) bool { return e.Addr.String() == addr })
		return i >= 0 && !slices.ContainsFunc(edges, func(e edge) bool { return c.kmTo(e.place)+slackKm < c.kmTo(edges[i].place) })
	}
}

func (b bench) startCoreDNS(name, plugin string, s settings) nameServer {
	server := rig.NewCoreDNS(b)
	s.Dir, s.Port = server.Dir, server.Port
	right := nearestOf(s.Edges)
	switch name {
	case "other":
		server.Binary = filepath.Join(b.other, "coredns")
	case "floor":
		server.Binary = b.floorBinary("coredns")
		right = nearestOf(sevenEdges[:1])
	}
	if s.Signed {
		writeSigningKey(b, filepath.Join(s.Dir, "zone"))
	}
	b.writeConfig("policy.expr", s, "policy.expr")
	b.pinned(b.cpus.server, func() { server.Start(b.render(plugin+".corefile", s)) })
	return nameServer{name, server.Process, s, right}
}

func writeSigningKey(t rig.T, base string) {
	key := &dns.DNSKEY{
		Hdr:   dns.RR_Header{Name: zone, Rrtype: dns.TypeDNSKEY, Class: dns.ClassINET},
		Flags: dns.ZONE | dns.SEP, Protocol: 3, Algorithm: dns.ECDSAP256SHA256,
	}
	private, err := key.Generate(256)
	rig.Check(t, err)
	rig.WriteFile(t, base+".key", key.String())
	rig.WriteFile(t, base+".private", key.PrivateKeyString(private))
}

func (b bench) peerSettings(flatDatabase string) settings {
	return settings{Dir: b.TempDir(), Port: rig.Port(b), Database: b.nestedDatabase(flatDatabase), Edges: sevenEdges}
}

func (b bench) startGdnsd(flatDatabase string) nameServer {
	s := b.peerSettings(flatDatabase)
	b.writeConfig("gdnsd.conf", s, "config")
	b.writeConfig("gdnsd.zone", s, "zones/media.example.org")
	process := b.startPinned(b.cpus.server, exec.Command(b.debianProgram("gdnsd", "gdnsd"), "-c", s.Dir, "start"))
	process.WaitLog("DNS listeners started")
	return nameServer{"gdnsd", process, s, nearestOf(s.Edges)}
}

func (b bench) startPowerDNS(flatDatabase string) nameServer {
	s := b.peerSettings(flatDatabase)
	b.writeConfig("pdns.conf", s, "pdns.conf")
	b.writeConfig("pdns.named.conf", s, "named.conf")
	b.writeConfig("pdns.zone", s, "zone")
	program := b.debianProgram("pdns_server", "pdns-server pdns-backend-bind pdns-backend-geoip")
	process := b.startPinned(b.cpus.server, exec.Command(program, "--config-dir="+s.Dir))
	process.WaitLog("operating unthreaded")
	// pickclosest measures in degrees on a flat map, so its choice need not be the nearest edge.
	return nameServer{"PowerDNS", process, s, flatNearestOf(s.Edges)}
}

func flatNearestOf(edges []edge) func(client, string) bool {
	const slackDegrees = 1
	return func(c client, addr string) bool {
		degreesTo := func(e edge) float64 { return math.Hypot(c.Lat-e.Lat, math.Remainder(c.Lon-e.Lon, 360)) }
		i := slices.IndexFunc(edges, func(e edge) bool { return e.Addr.String() == addr })
		return i >= 0 && !slices.ContainsFunc(edges, func(e edge) bool { return degreesTo(e)+slackDegrees < degreesTo(edges[i]) })
	}
}
