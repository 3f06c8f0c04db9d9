package caddymodule

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// media_edge comes first, so that it counts all that a site sends, and no rewrite or login hides its health.
func init() {
	httpcaddyfile.RegisterHandlerDirective("media_edge", func(h httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
		handler := &Handler{Pass: true}
		return handler, handler.UnmarshalCaddyfile(h.Dispenser)
	})
	httpcaddyfile.RegisterDirectiveOrder("media_edge", httpcaddyfile.Before, "tracing")
}

func (h *Handler) checkPass() error {
	switch {
	case !h.Pass && len(h.Origins) == 0:
		return errors.New("origins needs a URL, like https://s3.example.net/my-bucket")
	case h.Pass && len(h.Presigned) > 0:
		return errors.New("presigned guards only what media_cache serves, and media_edge would let every request pass")
	case h.HealthFile != "" && !filepath.IsAbs(h.HealthFile):
		return fmt.Errorf("health_file: %+q is not a whole path like /srv/www/index.html", h.HealthFile)
	case len(h.Origins) == 0 && h.HealthObject != "":
		return errors.New("health_object needs an origin; for a file on this machine, use health_file")
	}
	return nil
}
