package fleet

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
	"github.com/geoedge/geoedge/test/rig/recipe"
)

// otherTTL is that of every record and key outside the fleet, in seconds. A move waits for it three times.
const otherTTL = 4

// dnsHost is someone else's name server, with one signed zone that can change while it runs.
type dnsHost struct {
	*machine
	process *rig.Process
	key     recipe.ZoneKey
	records []string
}

func (w *world) addDNSHost(zone, address, records string) *dnsHost {
	h := &dnsHost{machine: w.addMachine(address), key: recipe.NewZoneKey(w.t, zone), records: strings.Split(records, "\n")}
	h.key.Hdr.Ttl = otherTTL
	h.write("/etc/zone.key", h.key.String()+"\n")
	h.write("/etc/zone.private", h.key.Private())
	h.write("/etc/Corefile", fmt.Sprintf("%s {\nbind %s\nfile /etc/zone\ndnssec {\nkey file /etc/zone\n}\n}", zone, address))
	h.write("/etc/zone", h.export())
	h.process = rig.Start(w.t, h.shell("exec "+coredns+" -conf /etc/Corefile"))
	h.process.WaitLog("CoreDNS-")
	return h
}

func (h *dnsHost) export() string {
	return fmt.Sprintf("$TTL %d\n@ SOA ns hostmaster 1 1h 10m 2w 1\n%s\n", otherTTL, strings.Join(h.records, "\n"))
}

// change removes the records that hold a text, unless that is empty, and adds others.
func (h *dnsHost) change(removed string, added ...string) {
	h.records = append(slices.DeleteFunc(h.records, func(record string) bool { return removed != "" && strings.Contains(record, removed) }), added...)
	h.write("/etc/zone", h.export())
	before := len(h.process.Log())
	h.process.Signal(syscall.SIGUSR1)
	h.process.WaitLogAfter(before, "Reloading complete")
}

// addRegistry serves the top-level domain net, which the resolver then validates.
func (w *world) addRegistry() *dnsHost {
	const address = "192.0.2.240"
	registry := w.addDNSHost("net", address, "@ NS ns\nns A "+address)
	w.otherZones = fmt.Sprintf("server:\nlocal-zone: net transparent\ntrust-anchor: %q\nstub-zone:\nname: net\nstub-addr: %s\n",
		strings.Join(strings.Fields(registry.key.DS()), " "), address)
	w.publish("")
	return registry
}

// copyAndStart takes those of render's steps that concern the servers.
func (o *operator) copyAndStart(options string) (printed string) {
	printed = o.mustRun("geoedge render " + options)
	for line := range strings.Lines(printed) {
		if serverStep.MatchString(line) {
			o.take(line)
		}
	}
	return printed
}

type step struct {
	Zone, Todo string
	Records    []string
}

// waitForStep checks until a zone's next step has a text, and returns that step's records.
func (o *operator) waitForStep(t *testing.T, zone, text string) (records []string) {
	t.Helper()
	o.waitFor(t, "", "the next step for "+zone+" is: "+text, func(r result) bool {
		i := slices.IndexFunc(r.Steps, func(s step) bool { return s.Zone == zone && strings.Contains(s.Todo, text) })
		if i >= 0 {
			records = r.Steps[i].Records
		}
		return i >= 0 && !r.OK
	})
	return records
}

// restartEdges has them ask for their certificates at once.
func (o *operator) restartEdges() {
	for _, server := range o.servers {
		server.restart(caddy)
	}
}

func (o *operator) publishFolder(site, file, content string) {
	for _, server := range o.servers {
		server.write("/srv/geoedge/"+site+"/current/"+file, content)
		server.Mount(server.path("/srv"), "/srv")
	}
}
