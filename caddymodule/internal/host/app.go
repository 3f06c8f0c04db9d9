// Package host runs instances inside Caddy. It holds what depends on Caddy's life cycle, servers
// and logs, and is no option.
package host

import (
	"context"
	"errors"
	"net"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/geoedge/geoedge/caddymodule/internal/handover"
	"github.com/geoedge/geoedge/caddymodule/internal/instance"
	"github.com/geoedge/geoedge/caddymodule/internal/limits"
	"github.com/geoedge/geoedge/caddymodule/internal/metrics"
	"github.com/geoedge/geoedge/caddymodule/internal/routemap"
	"github.com/geoedge/geoedge/caddymodule/internal/tcp"
	"github.com/geoedge/geoedge/caddymodule/internal/viewers"
)

func init() { caddy.RegisterModule(new(app)) }

const appName = "media_cache"

// app ties together the handlers of one configuration. It has no options, and is loaded
// by the first handler. It exists because only apps learn that a configuration is going
// to run, rather than being validated, and can stop it with an error.
type app struct {
	group      *instance.Group
	routes     routemap.Map
	transports []Transport
	watched    []*caddyhttp.Server
	turn       *handover.Turn
	config     context.Context // ends with the configuration
}

// CaddyModule returns the Caddy module information.
func (*app) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: appName, New: func() caddy.Module { return new(app) }}
}

// Provision implements caddy.Provisioner.
func (a *app) Provision(ctx caddy.Context) error {
	a.group, a.config = instance.NewGroup(Logger(ctx)), ctx.Context
	if err := errors.Join(a.takeTurn(ctx), boundExit(ctx)); err != nil {
		return err
	}
	return ctx.GetMetricsRegistry().Register(metrics.Collector{Group: a.group})
}

// Transport is a handler's way to its origins.
type Transport struct {
	Spares *tcp.Origins
	caddy.CleanerUpper
}

// Add gives a module that is being provisioned its place in the configuration.
func Add(ctx caddy.Context, module caddyhttp.MiddlewareHandler, config instance.Config, transport Transport) (*Handler, error) {
	loaded, err := ctx.App(appName)
	if err != nil {
		return nil, err
	}
	a, _ := loaded.(*app)
	config.Hooks = hooks
	config.Hooks.Reached = a.routes.Reached
	in, err := a.group.Add(config)
	if err != nil {
		return nil, err
	}
	a.routes.Add(ctx, module, in)
	a.transports = append(a.transports, transport)
	if server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server); ok {
		a.watchConnections(server, config.Reporting.Secret != nil)
	}
	if len(config.Presigned) > 0 {
		err = hideLinksFromLogs(ctx)
	}
	return &Handler{instance: in, log: config.Log}, err
}

// watchConnections applies to every site of a server, since they share its connections.
func (a *app) watchConnections(server *caddyhttp.Server, reported bool) {
	if !slices.Contains(a.watched, server) {
		a.watched = append(a.watched, server)
		server.RegisterConnState(a.turn.Observe) // so that the turn's end waits for those that have sent no request yet
		server.RegisterConnContext(func(ctx context.Context, conn net.Conn) context.Context {
			return limits.WithConnection(tcp.PreferBBR(ctx, conn), conn)
		})
	}
	if reported {
		server.RegisterConnContext(viewers.Tracker(hooks.Proxied))
	}
}

// Start implements caddy.App.
func (a *app) Start() error {
	if err := a.group.Start(a.routes.FindSites()); err != nil {
		return err
	}
	for _, t := range a.transports {
		go t.Spares.Run(context.WithValue(a.config, caddy.ReplacerCtxKey, caddy.NewReplacer()))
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
