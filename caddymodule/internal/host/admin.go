package host

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"

	"github.com/geoedge/geoedge/caddymodule/internal/admin"
	"github.com/geoedge/geoedge/caddymodule/internal/cli"
)

func init() {
	caddy.RegisterModule(adminAPI{})
	caddycmd.RegisterCommand(cli.Command)
}

// adminAPI serves the routes under /media_cache/ of Caddy's admin endpoint.
type adminAPI struct{}

// CaddyModule returns the Caddy module information.
func (adminAPI) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "admin.api.media_cache", New: func() caddy.Module { return new(adminAPI) }}
}

// Routes implements caddy.AdminRouter.
func (adminAPI) Routes() (routes []caddy.AdminRoute) {
	for _, route := range admin.Routes {
		routes = append(routes, caddy.AdminRoute{Pattern: admin.Prefix + route.Name, Handler: adminHandler(route)})
	}
	return routes
}

func adminHandler(route admin.Route) caddy.AdminHandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) error {
		if r.Method != route.Method {
			w.Header().Set("Allow", route.Method)
			return caddy.APIError{HTTPStatus: http.StatusMethodNotAllowed, Err: fmt.Errorf("%s takes %s", route.Name, route.Method)}
		}
		// The app is looked up for each request, since admin modules are built before the apps.
		module, _ := caddy.ActiveContext().AppIfConfigured(appName)
		a, ok := module.(*app)
		if !ok || len(a.group.PerNamespace()) == 0 {
			return caddy.APIError{HTTPStatus: http.StatusNotFound, Err: errors.New("the running configuration has no media_cache")}
		}
		err := route.Serve(admin.API{Group: a.group, Locator: &a.routes}, w, r)
		if _, bad := errors.AsType[admin.BadRequestError](err); bad {
			return caddy.APIError{HTTPStatus: http.StatusBadRequest, Err: err}
		}
		return err
	}
}

var _ caddy.AdminRouter = adminAPI{}
