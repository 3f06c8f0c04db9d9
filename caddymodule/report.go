package caddymodule

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddytls"

	"github.com/geoedge/geoedge/caddymodule/internal/instance"
)

func setReportSecret(h *Handler, args []string) error {
	h.ReportSecret = args[0]
	return checkWrittenSecret(h.ReportSecret)
}

// reporting needs the rest of config.
func (h *Handler) reporting(config instance.Config) (r instance.Reporting, err error) {
	r = instance.Reporting{Version: version(), Options: h.fleetDigest(config)}
	if r.Secret, err = loadSecret(h.ReportSecret); err != nil {
		return r, fmt.Errorf("report_secret: %w", err)
	}
	if r.Secret.Equal(config.Peers.Secret) || r.Secret.Equal(config.Peers.OldSecret) {
		return r, errors.New("report_secret is the same as purge_secret, so whoever reads reports could purge; " +
			"`openssl rand -hex 32` makes another")
	}
	return r, nil
}

// fleetDigest covers what viewers could tell apart between edges. It holds no secret. Edges
// that name their namespace may reach the bucket by different URLs.
func (h *Handler) fleetDigest(config instance.Config) string {
	c, origins := config.Cache, ""
	if h.Namespace == "" {
		origins = fmt.Sprint(c.Origins.Origins, h.OriginHost)
	}
	sum := sha256.Sum256(fmt.Appendln(nil, config.Namespace, origins, h.S3 != nil, slices.Sorted(slices.Values(c.Query)),
		c.PassHeaders, c.ForwardHeaders, h.Site, c.Lifetimes, c.ForceTTL, c.MissingTTL, c.BrowserTTL, c.HealthObject, config.Peers.Replicate,
		config.Peers.OnlyNew,
		slices.Sorted(maps.Keys(config.Presigned))))
	return hex.EncodeToString(sum[:8])
}

// version is this module's, as the project's own build or else xcaddy has recorded it.
func version() string {
	if own, ok := strings.CutPrefix(caddy.CustomVersion, "geoedge-"); ok {
		return own
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == "github.com/geoedge/geoedge" {
				return module.Version
			}
		}
	}
	return "unknown"
}

// certificateEnd takes the latest, since Caddy may still hold a certificate that it has renewed.
func certificateEnd(r *http.Request) (end time.Time) {
	name := cmp.Or(r.TLS.ServerName, (&url.URL{Host: r.Host}).Hostname())
	for _, cert := range caddytls.AllMatchingCertificates(strings.ToLower(name)) {
		if cert.Leaf != nil && cert.Leaf.NotAfter.After(end) {
			end = cert.Leaf.NotAfter
		}
	}
	return end
}
