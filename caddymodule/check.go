package caddymodule

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
)

const minMaxSize = 256 << 10

// check finds what is wrong with the options whatever the machine, for the Caddyfile and
// JSON alike.
func (h *Handler) check() error {
	_, healthErr := h.healthObject(httpcache.Site) // a later line may yet say so
	return errors.Join(
		h.checkLimits(), h.checkSite(), h.checkPass(), h.checkCeilings(), h.checkQuery(), h.checkOriginHost(), h.Transport.check(h.Origins), h.S3.check(), healthErr,
		checkHeaders("pass_headers", h.PassHeaders, unpassable),
		checkHeaders("forward_headers", h.ForwardHeaders, unforwardable),
	)
}

func (h *Handler) checkLimits() error {
	if bytes := h.MaxSize.or(minMaxSize); bytes < minMaxSize {
		return fmt.Errorf("max_size is %d bytes, but must be at least 256KiB; is its unit missing?", bytes)
	}
	if h.ForceTTL.or(1) <= 0 {
		return errors.New("force_ttl must be more than 0; to have the origin asked every time, use max_ttl 0")
	}
	if inactive := h.Inactive.or(time.Second); inactive < time.Second {
		return fmt.Errorf("inactive is %v, but must be at least 1s", inactive)
	}
	return nil
}

func (h *Handler) checkSite() error {
	if h.Site && h.S3 != nil {
		return errors.New("site cannot be combined with s3: anyone could have S3 act on a signed request; use the bucket's website endpoint")
	}
	return nil
}

func (h *Handler) checkQuery() error {
	for _, name := range h.Query {
		switch {
		case name == "" || strings.ContainsAny(name, ",?&=") || name != "*" && strings.Contains(name, "*"):
			return fmt.Errorf("query: %+q is not a parameter's name; give bare names with spaces between them, or *", name)
		case h.S3 != nil && origin.ActsOnS3(name):
			return fmt.Errorf("query %s cannot be combined with s3: anyone could have S3 act on a signed request", name)
		}
	}
	return nil
}

func (h *Handler) checkOriginHost() error {
	if u, err := url.Parse("//" + h.OriginHost); err != nil || u.Host != h.OriginHost || !httpguts.ValidHostHeader(h.OriginHost) {
		return fmt.Errorf("origin_host: %+q is not a host like s3.example.net", h.OriginHost)
	}
	return nil
}

// healthObject reads the path as in a URL, with or without its first slash.
func (h *Handler) healthObject(mode httpcache.Mode) (httpcache.Key, error) {
	if h.HealthObject == "" {
		return httpcache.Key{}, nil
	}
	u, err := url.ParseRequestURI("/" + strings.TrimPrefix(h.HealthObject, "/"))
	if err != nil || strings.Contains(h.HealthObject, "//") || strings.ContainsAny(h.HealthObject, "?#{}*") {
		return httpcache.Key{}, fmt.Errorf("health_object: %+q is not a path like /health.txt; give no host, query or placeholder, "+
			"and percent-encode as in a URL", h.HealthObject)
	}
	key, err := mode.Key(u, nil)
	if err != nil {
		return key, fmt.Errorf("health_object %+q: %w", h.HealthObject, err)
	}
	return key, nil
}

func checkHeaders(option string, names []string, objection func(name string) string) error {
	for _, name := range names {
		if !httpguts.ValidHeaderFieldName(name) || strings.Contains(name, "*") {
			return fmt.Errorf("%s: %+q is not a header's name; give whole names with spaces between them", option, name)
		}
		if why := objection(http.CanonicalHeaderKey(name)); why != "" {
			return fmt.Errorf("%s: %s is refused, because %s", option, name, why)
		}
	}
	return nil
}

var connectionHeaders = []string{
	"Connection", "Content-Length", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

const setByCache = "the cache sets it itself"

func unpassable(name string) string {
	switch {
	case name == "Set-Cookie":
		return "every client would get the same cookie"
	case name == "Server":
		return "Caddy sets it; use the header directive"
	case slices.Contains(connectionHeaders, name),
		slices.Contains([]string{"Accept-Ranges", "Age", "Cache-Status", "Content-Range", "Date", "Vary", "X-Cache-Status"}, name):
		return setByCache
	}
	return ""
}

func unforwardable(name string) string {
	switch {
	case name == "Authorization" || name == "Cookie" || name == "Proxy-Authorization":
		return "one client's answer would be served to all"
	case strings.HasPrefix(name, "X-Amz-"):
		return "clients could have S3 act on it"
	case strings.HasPrefix(name, "If-"), slices.Contains(connectionHeaders, name),
		slices.Contains([]string{"Accept-Encoding", "Expect", "Host", "Range"}, name):
		return setByCache
	}
	return ""
}
