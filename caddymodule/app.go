package caddymodule

import (
	"context"
	"errors"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/geoedge/geoedge/caddymodule/internal/handover"
	"github.com/geoedge/geoedge/caddymodule/internal/instance"
	"github.com/geoedge/geoedge/caddymodule/internal/metrics"
	"github.com/geoedge/geoedge/caddymodule/internal/routemap"
)

func init() { caddy.RegisterModule(new(app)) }

const appName = "media_cache"

// app ties together the handlers of one configuration. It has no options, and is loaded
// by the first handler. It exists because only apps learn that a configuration is going
// to run, rather than being validated, and can stop it with an error.
type app struct {
	group      *instance.Group
	routes     routemap.Map
	transports []*Transport
	tuned      []*caddyhttp.Server
	turn       *handover.Turn
	config     context.Context // ends with the configuration
}

// CaddyModule returns the Caddy module information.
func (*app) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: appName, New: func() caddy.Module { return new(app) }}
}

// Provision implements caddy.Provisioner.
func (a *app) Provision(ctx caddy.Context) error {
	a.group, a.config = instance.NewGroup(sampled(ctx.Logger())), ctx.Context
	if err := errors.Join(a.takeTurn(ctx), boundExit(ctx)); err != nil {
		return err
	}
	return ctx.GetMetricsRegistry().Register(metrics.Collector{Group: a.group})
}

// addToApp gives a handler its instance.
func (h *Handler) addToApp(ctx caddy.Context, config instance.Config) error {
	module, err := ctx.App(appName)
	if err != nil {
		return err
	}
	a, _ := module.(*app)
	config.Hooks.Reached = a.routes.Reached
	if h.instance, err = a.group.Add(config); err != nil {
		return err
	}
	a.routes.Add(ctx, h, h.instance)
	a.transports = append(a.transports, h.Transport)
	a.watchNewcomers(ctx)
	a.preferBBR(ctx)
	if config.Reporting.Secret != nil {
		trackViewers(ctx)
	}
	if len(config.Presigned) > 0 {
		return hideLinksFromLogs(ctx)
	}
	return nil
}

// Start implements caddy.App.
func (a *app) Start() error {
	if err := a.group.Start(a.routes.FindSites()); err != nil {
		return err
	}
	for _, t := range a.transports {
		go t.keepSpares(a.config)
	}
	return nil
}

// Stop implements caddy.App. The work is Cleanup's, which comes after the HTTP servers
// have stopped, and also after a Start that failed.
func (a *app) Stop() error { return nil }

// Cleanup implements caddy.CleanerUpper. Requests and downloads under way go on.
func (a *app) Cleanup() error {
	a.endTurn()
	err := a.group.Close()
	for _, t := range a.transports {
		err = errors.Join(err, t.Cleanup())
	}
	return err
}

var (
	_ caddy.App          = (*app)(nil)
	_ caddy.Provisioner  = (*app)(nil)
	_ caddy.CleanerUpper = (*app)(nil)
)
