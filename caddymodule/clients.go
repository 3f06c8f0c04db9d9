package caddymodule

import (
	"net/http"
	"net/netip"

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
	err := h.admitAndServe(response, r, next)
	if err == nil {
		response.Settle()
	}
	return err
}

func (h *Handler) admitAndServe(w *limits.Response, r *http.Request, next caddyhttp.Handler) error {
	if exceeded := h.instance.AdmitViewer(w, r, clientAddress); exceeded != nil {
		return fail(w, r, exceeded.Status, exceeded)
	}
	return h.serve(w, r, next)
}

// clientAddress follows trusted_proxies. Clients without an address share one count.
func clientAddress(r *http.Request) netip.Addr {
	text, _ := caddyhttp.GetVar(r.Context(), caddyhttp.ClientIPVarKey).(string)
	address, _ := netip.ParseAddr(text)
	return address
}
