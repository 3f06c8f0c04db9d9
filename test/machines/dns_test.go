package machines

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/recipe"
)

const parentZone = `$TTL 2
@ SOA parent hostmaster 1 1h 10m 2w 1
@ NS parent
parent 1h A ` + parentIP + `
ca 1h A ` + webIP + `
ca2 1h A ` + webIP + `
s3 1h A ` + webIP + "\n"

// A whole domain that is in use, and the zone of its registry.
const (
	domainZone = `$TTL 5
@ SOA ns.former.net. hostmaster 1 1h 10m 2w 1
@ NS ns.former.net.
@ A ` + webIP + `
@ MX 10 mail
@ TXT "v=spf1 mx -all"
mail A 192.0.2.25
www CNAME example.net.
social A ` + webIP + `
origin A ` + webIP + "\n"

	registryZone = `$TTL 5
@ SOA ns hostmaster 1 1h 10m 2w 1
@ NS ns
ns A ` + parentIP + `
ns.former A ` + formerIP + `
example.net. NS ns.former
`
)

const zoneBlock = `%s {
	bind %s
	file %[3]s.zone {
		reload 200ms
		reload_by_mtime
	}
	dnssec {
		key file %[3]s
	}
}
`

const unboundConfig = `server:
	interface: 127.0.0.1
	interface: ` + resolverIP + `
	access-control: 0.0.0.0/0 allow
	module-config: "subnetcache validator iterator"
	send-client-subnet: 0.0.0.0/0
	send-client-subnet: ::/0
	client-subnet-always-forward: yes
	trust-anchor: %q
	trust-anchor: %q
	trust-anchor-signaling: no
	# The test does not wait for a name that has just been delegated, nor for a machine that has just booted.
	cache-max-ttl: 10
	infra-host-ttl: 10
	val-bogus-ttl: 1
	infra-cache-min-rtt: 2000
	unknown-server-time-limit: 2000
	local-zone: "." refuse
	local-zone: "example.org" transparent
	local-zone: "net" transparent
` + rig.UnboundInForeground + `
stub-zone:
	name: "."
	stub-addr: ` + parentIP + `
stub-zone:
	name: "net"
	stub-addr: ` + parentIP + `
stub-zone:
	name: "example.org"
	stub-addr: ` + parentIP + "\n"

func (w *world) startDNS() {
	var corefile strings.Builder
	serve := func(zone, address, file, records string) (ds string) {
		key := recipe.NewZoneKey(w.t, zone)
		key.Hdr.Ttl = 5
		fmt.Fprintf(&corefile, zoneBlock, zone, address, file)
		rig.WriteFile(w.t, w.path(file+".zone"), records)
		rig.WriteFile(w.t, w.path(file+".key"), key.String()+"\n")
		rig.WriteFile(w.t, w.path(file+".private"), key.Private())
		return strings.Join(strings.Fields(key.DS()), " ")
	}
	parentDS, domainDS := serve("example.org", parentIP, "parent", parentZone), serve("example.net", formerIP, "domain", domainZone)
	registryDS := serve("net", parentIP, "registry", registryZone+domainDS+"\n")
	rig.WriteFile(w.t, w.path("Corefile"), corefile.String())
	rig.WriteFile(w.t, w.path("unbound.conf"), fmt.Sprintf(unboundConfig, parentDS, registryDS))
	rig.WriteFile(w.t, w.path("resolv.conf"), "nameserver "+resolverIP+"\n")
	parent, resolver := exec.Command(rig.Binary(w.t, "coredns")), exec.Command(rig.Program(w.t, "unbound", "apt-get install unbound"), "-d", "-c", "unbound.conf")
	parent.Dir, resolver.Dir = w.dir, w.dir
	rig.Start(w.t, parent).WaitLog("CoreDNS-")
	rig.Start(w.t, resolver).WaitLog("start of service")
	// Only this program's mount namespace sees it.
	rig.Check(w.t, syscall.Mount(w.path("resolv.conf"), "/etc/resolv.conf", "", syscall.MS_BIND, ""))
	w.t.Cleanup(func() { rig.Check(w.t, syscall.Unmount("/etc/resolv.conf", syscall.MNT_DETACH)) })
}
