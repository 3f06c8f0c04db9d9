package geoedge

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/coredns/coredns/core/dnsserver"

	"github.com/geoedge/geoedge/internal/diagnose"
	"github.com/geoedge/geoedge/plugin/internal/authority"
	"github.com/geoedge/geoedge/plugin/internal/notify"
	"github.com/geoedge/geoedge/plugin/internal/overview"
)

// startNotify runs once the block's monitor has started.
func (s *service) startNotify(b *authority.Block, server *dnsserver.Config) {
	if b.Config.Notify == nil {
		return
	}
	roster := notify.Roster{Own: ownAddress(server), Name: b.Config.Name, Known: map[string][]netip.Addr{}, Resolvers: b.Config.Resolvers}
	for _, other := range s.authority.Blocks {
		for _, ns := range other.Config.Nameservers {
			roster.Known[ns.Host] = append(roster.Known[ns.Host], ns.Addrs...)
		}
	}
	lease := notify.Start(b.Config.Notify.URL, notify.Config{After: b.Config.Notify.After, Roster: roster, Faults: faultsToPost}, log)
	s.releases = append(s.releases, lease.Release)
}

func ownAddress(server *dnsserver.Config) netip.AddrPort {
	for _, host := range server.ListenHosts {
		if address, err := netip.ParseAddrPort(net.JoinHostPort(host, server.Port)); err == nil && !address.Addr().IsUnspecified() {
			return address
		}
	}
	address, _ := netip.ParseAddrPort("127.0.0.1:" + server.Port) // CoreDNS has checked the port.
	return address
}

// faultsToPost speaks for every block of the process, so that a new site is not left unwatched.
func faultsToPost() []overview.Finding {
	var sites []overview.Site
	for _, b := range running.all() {
		sites = append(sites, overview.Site{Name: strings.TrimSuffix(b.Config.Names[0], "."), Fleet: overview.Of(b.Monitor.Snapshot())})
	}
	process := processState()
	process.HookErr = nil // It could be posted only once it had ended.
	return slices.DeleteFunc(overview.Gather(sites, process), func(f overview.Finding) bool { return f.Severity != diagnose.Fault || f.Drained })
}

func processState() overview.Process {
	silent, hookErr := notify.Troubles()
	return overview.Process{ReloadFailed: reloadFailed.Load(), Silent: silent, HookErr: hookErr}
}
