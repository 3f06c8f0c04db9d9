package host

import (
	"cmp"
	"errors"
	"net/http"
	"net/netip"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/cache"
	"github.com/geoedge/geoedge/caddymodule/internal/instance"
	"github.com/geoedge/geoedge/caddymodule/internal/limits"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
)

// Handler serves the requests that reach one media_cache or media_edge.
type Handler struct {
	instance *instance.Instance
	log      *zap.Logger
}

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
	exceeded := h.instance.AdmitViewer(w, r, clientAddress)
	if exceeded != nil {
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

func (h *Handler) serve(w *limits.Response, r *http.Request, next caddyhttp.Handler) error {
	if h.instance.Passes(r) {
		return h.pass(w, r, next)
	}
	err := h.instance.Serve(w, r)
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*cache.Error](err); ok {
		return fail(w, r, failure.Code, failure.Cause)
	}
	h.log.Debug("aborting a response", zap.String("path", r.URL.Path), zap.Error(err))
	panic(http.ErrAbortHandler) // net/http's way to make a client see a broken transfer
}

// fail leaves an error to handle_errors if the server has any. Otherwise it answers
// itself, because Caddy would log the error with the client's address.
func fail(w http.ResponseWriter, r *http.Request, code int, cause error) error {
	if exceeded, ok := errors.AsType[*limits.Exceeded](cause); ok {
		w.Header().Set("Retry-After", exceeded.RetryAfter(time.Now()))
	}
	server, _ := r.Context().Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if server != nil && server.Errors != nil && len(server.Errors.Routes) > 0 {
		return caddyhttp.Error(code, cause)
	}
	if limits.Process().Scarce() {
		w.WriteHeader(code) // a body is one more thing for a client to leave waiting
		return nil
	}
	text := http.StatusText(code)
	if code < http.StatusInternalServerError || code == http.StatusServiceUnavailable || errors.Is(cause, origin.ErrNoBucket) {
		text += ": " + cause.Error() // the causes of the rest name the origin
	}
	instance.WriteText(w, code, text)
	return nil
}

// pass leaves errors to Caddy, as if media_edge were not there.
func (h *Handler) pass(w *limits.Response, r *http.Request, next caddyhttp.Handler) (err error) {
	refusal := h.instance.Pass(w, r, func(w http.ResponseWriter, r *http.Request) int {
		err = next.ServeHTTP(w, r)
		return statusOf(err)
	})
	if refusal != nil {
		return fail(w, r, http.StatusServiceUnavailable, refusal)
	}
	return err
}

// statusOf returns what Caddy answers to a handler's error, or 0 if there is none.
func statusOf(err error) int {
	if err == nil {
		return 0
	}
	failure, _ := errors.AsType[caddyhttp.HandlerError](err)
	return cmp.Or(failure.StatusCode, http.StatusInternalServerError)
}
