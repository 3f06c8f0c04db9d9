package caddymodule

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/geoedge/geoedge/caddymodule/internal/host"
	"github.com/geoedge/geoedge/caddymodule/internal/instance"
)

func setReportSecret(h *Handler, args []string) error {
	h.ReportSecret = args[0]
	return checkWrittenSecret(h.ReportSecret)
}

// reporting needs the rest of config.
func (h *Handler) reporting(config instance.Config) (r instance.Reporting, err error) {
	r = instance.Reporting{Version: host.Version(), Options: h.fleetDigest(config)}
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
