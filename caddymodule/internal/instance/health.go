package instance

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/cache"
	"github.com/geoedge/geoedge/caddymodule/internal/peers"
	"github.com/geoedge/geoedge/internal/report"
)

// Draining belongs to the process, and so outlasts any reload. A mark in each cache
// folder carries it over a restart.
var (
	draining    atomic.Bool
	drainChange sync.Mutex
)

// Draining reports whether the edge is draining.
func Draining() bool { return draining.Load() }

// Health returns the edge's state, and what the health path says of it. The first fault wins.
func (in *Instance) Health() (state report.State, text string) {
	switch err := in.Cache.Health(); {
	case draining.Load():
		return report.Draining, "draining"
	case in.Cache.DiskFrozen():
		return report.DiskFailing, "the cache's disk does not answer"
	case in.lacksHealthFile():
		return report.NoFiles, "health_file is missing"
	case errors.Is(err, cache.ErrHealthObject):
		return report.NoHealthObject, err.Error()
	case err != nil:
		return report.OriginFailing, err.Error()
	case in.overTrafficLimit():
		return report.OverTrafficLimit, "over traffic limit"
	}
	return report.OK, "ok"
}

func (in *Instance) lacksHealthFile() bool {
	if in.Config.HealthFile == "" {
		return false
	}
	_, err := os.Stat(in.Config.HealthFile)
	return err != nil
}

func (in *Instance) serveHealth(w http.ResponseWriter, _ *http.Request) error {
	if state, text := in.Health(); state == report.OK {
		WriteText(w, http.StatusOK, text)
	} else {
		WriteText(w, http.StatusServiceUnavailable, text)
	}
	return nil
}

func (in *Instance) resumeDraining() {
	drainChange.Lock()
	defer drainChange.Unlock()
	if !draining.Load() && !peers.MarkedDraining(in.Config.Dir) {
		return
	}
	draining.Store(true)
	in.Config.Log.Warn("this edge is draining; `caddy media-cache undrain` ends that", zap.Error(peers.MarkDraining(in.Config.Dir, true)))
}

// SetDraining takes effect even if it cannot be saved.
func (g *Group) SetDraining(on bool) error {
	drainChange.Lock()
	defer drainChange.Unlock()
	draining.Store(on)
	g.log.Info("draining changed", zap.Bool("draining", on))
	var errs []error
	for _, in := range g.PerNamespace() {
		errs = append(errs, peers.MarkDraining(in.Config.Dir, on))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("the change holds only until a restart: %w", err)
	}
	return nil
}
