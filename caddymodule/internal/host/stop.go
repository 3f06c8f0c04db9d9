package host

import (
	"context"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyevents"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// With requestPatience before it, this ends an exit within 10 seconds.
const defaultGracePeriod = 4 * time.Second

// boundedExit gives an exiting Caddy a grace_period if it has none. It would otherwise close its
// port and wait for its slowest client. A reload is left alone, since it has nobody to keep waiting.
type boundedExit struct{ servers *caddyhttp.App }

func boundExit(ctx caddy.Context) error {
	servers, err := httpApp(ctx)
	if err != nil {
		return err
	}
	events, err := ctx.App("events")
	if err != nil {
		return err
	}
	return events.(*caddyevents.App).On("stopping", boundedExit{servers})
}

// Handle implements caddyevents.Handler.
func (b boundedExit) Handle(context.Context, caddy.Event) error {
	if caddy.Exiting() && b.servers.GracePeriod == 0 {
		b.servers.GracePeriod = caddy.Duration(defaultGracePeriod)
	}
	return nil
}

func httpApp(ctx caddy.Context) (*caddyhttp.App, error) {
	module, err := ctx.App("http")
	app, _ := module.(*caddyhttp.App)
	return app, err
}
