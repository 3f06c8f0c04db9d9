package geoedge

import (
	"fmt"
	"strings"

	"github.com/coredns/caddy"

	"github.com/geoedge/geoedge/plugin/internal/authority"
	"github.com/geoedge/geoedge/plugin/internal/status"
)

var statusListeners status.Listeners[*caddy.Instance]

// startStatus runs once the block's monitor has started.
func (s *service) startStatus(b *authority.Block) error {
	if !b.Config.Status.IsValid() {
		return nil
	}
	shown := status.Block{
		Exists:     func(name string) bool { return s.authority.Has(name + ".") },
		ConfigHash: b.Config.Hash,
		Hosts:      b.Config.StatusHosts,
		Snapshot:   b.Monitor.Snapshot,
		Counts:     b.Counts,
		Process:    processState,
	}
	for _, name := range b.Config.Names {
		shown.Names = append(shown.Names, strings.TrimSuffix(name, "."))
	}
	release, err := statusListeners.Serve(b.Config.Status, startingInstance(), shown)
	if err != nil {
		return b.Config.StatusAt.Wrap(fmt.Errorf("status: %w", err))
	}
	s.releases = append(s.releases, release)
	log.Infof("The status page of %s is at http://%s/", shown.Names[0], b.Config.Status)
	return nil
}

// startingInstance returns the instance whose start-up callbacks are running, which is the newest.
func startingInstance() *caddy.Instance {
	instances := caddy.Instances()
	if len(instances) == 0 {
		return nil
	}
	return instances[len(instances)-1]
}
