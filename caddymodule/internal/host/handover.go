package host

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddytls"

	"github.com/geoedge/geoedge/caddymodule/internal/handover"
)

// keptNetwork is TCP on a socket that outlasts reloads, and under systemd restarts too: `bind systemd/192.0.2.1`.
const keptNetwork = "systemd"

var sockets = handover.Inherited()

func init() {
	caddy.RegisterNetwork(keptNetwork, listenKept)
	caddyhttp.RegisterNetworkHTTP3(keptNetwork, "udp")
}

func listenKept(ctx context.Context, _, host, ports string, offset uint, config net.ListenConfig) (any, error) {
	address, err := caddy.ParseNetworkAddress(net.JoinHostPort(host, ports))
	if err != nil {
		return nil, err
	}
	caddyContext, _ := ctx.(caddy.Context)
	module, err := caddyContext.AppIfConfigured(appName)
	if err != nil {
		return nil, errors.New(keptNetwork + "/ works only in a configuration that has a media_cache; give the address alone")
	}
	return module.(*app).turn.Listen(ctx, address.JoinHostPort(offset), config)
}

// takeTurn has the configuration accept connections from when all its apps run until just before they stop.
func (a *app) takeTurn(ctx caddy.Context) error {
	a.turn = sockets.NewTurn()
	module, err := ctx.App("events")
	if err != nil {
		return err
	}
	events := module.(*caddyevents.App)
	begin := func() {
		if sockets.Resuming() {
			awaitCertificates(ctx)
		}
		a.turn.Begin()
	}
	return errors.Join(events.On("started", onEvent(begin)), events.On("stopping", onEvent(func() { a.turn.End(requestPatience()) })))
}

// awaitCertificates is needed because Caddy loads stored certificates in the background, and a
// viewer who has waited through a restart would meet none. It gives up on a name that has none stored.
func awaitCertificates(ctx caddy.Context) {
	module, err := ctx.AppIfConfigured("http")
	if err != nil {
		return
	}
	deadline := time.Now().Add(3 * time.Second)
	for _, server := range module.(*caddyhttp.App).Servers {
		for _, name := range namesOverTLS(server) {
			for len(caddytls.AllMatchingCertificates(name)) == 0 && time.Now().Before(deadline) {
				time.Sleep(10 * time.Millisecond)
			}
		}
	}
}

func namesOverTLS(server *caddyhttp.Server) (names []string) {
	if len(server.TLSConnPolicies) == 0 {
		return nil
	}
	for _, route := range server.Routes {
		for _, matcher := range slices.Concat(route.MatcherSets...) {
			if hosts, ok := matcher.(*caddyhttp.MatchHost); ok {
				names = append(names, *hosts...)
			}
		}
	}
	return names
}

// requestPatience is shorter at an exit, since further viewers wait meanwhile. It still allows for
// a handshake that loses two packets.
func requestPatience() time.Duration {
	if caddy.Exiting() {
		return 5 * time.Second
	}
	return 10 * time.Second
}

// endTurn comes after the next configuration has taken the sockets that it needs.
func (a *app) endTurn() {
	if a.turn != nil && !caddy.Exiting() {
		a.turn.End(0) // A configuration that failed to start has had no "stopping".
		sockets.CloseUnused()
	}
}

type onEvent func()

// Handle implements caddyevents.Handler.
func (act onEvent) Handle(_ context.Context, event caddy.Event) error {
	if event.Origin() == nil { // Another module may have an event of the same name.
		act()
	}
	return nil
}
