package caddymodule

import (
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/geoedge/geoedge/caddymodule/internal/limits"
)

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	response, admitted := limits.Process().Begin(w, r)
	defer response.End()
	if !admitted && !h.instance.Essential(r) {
		h.log.Warn("refusing a request: too many responses are under way")
		h.instance.CountRefusal(r)
		response.Refuse()
		return nil
	}
	err := h.serve(response, r, next)
	if err == nil {
		response.Settle()
	}
	return err
}
