package caddymodule

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"
	"golang.org/x/net/http/httpguts"

	"github.com/geoedge/geoedge/caddymodule/internal/cache"
	"github.com/geoedge/geoedge/caddymodule/internal/host"
	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/caddymodule/internal/instance"
	"github.com/geoedge/geoedge/caddymodule/internal/origin"
	"github.com/geoedge/geoedge/caddymodule/internal/store"
)

const day = 24 * time.Hour

// Provision implements caddy.Provisioner. It touches neither the disk nor the network,
// since `caddy validate` calls it too. The app opens the cache when it starts.
func (h *Handler) Provision(ctx caddy.Context) (err error) {
	h.log = host.Logger(ctx)
	if err := h.check(); err != nil {
		return err
	}
	config := instance.Config{Pass: h.Pass, HealthFile: h.HealthFile, Ceilings: h.ceilings(), Log: h.log}
	if config.OriginSettings, err = h.originSettings(); err != nil {
		return err
	}
	if config.Dir, err = h.folder(); err != nil {
		return fmt.Errorf("path: %w", err)
	}
	if config.Presigned, err = h.presignedKeys(); err != nil {
		return err
	}
	config.Limits = h.limits()
	if config.Cache, err = h.cacheConfig(ctx); err != nil {
		return err
	}
	if config.Namespace, err = h.namespace(config.Cache.Origins.Origins); err != nil {
		return fmt.Errorf("namespace: %w", err)
	}
	if config.Peers, err = h.peersConfig(config.Cache); err != nil {
		return err
	}
	if config.Reporting, err = h.reporting(config); err != nil {
		return err
	}
	h.running, err = host.Add(ctx, h, config, host.Transport{Spares: h.Transport.spares, CleanerUpper: h.Transport})
	return err
}

func (h *Handler) folder() (string, error) {
	dir, err := expand(cmp.Or(h.Path, filepath.Join(caddy.AppDataDir(), "media_cache")))
	if strings.HasPrefix(dir, "~") {
		return "", fmt.Errorf("only a shell knows the ~ in %s; write the whole path, or {env.HOME}", dir)
	}
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return "", err
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return "", fmt.Errorf("%s is a file, but must be a folder", dir)
	}
	return dir, nil
}

func (h *Handler) limits() store.Limits {
	limits := store.Limits{
		MaxSize: h.MaxSize.or(10 << 30), MinFree: h.MinFree.or(1 << 30),
		Memory: h.Memory.or(64 << 20), Inactive: h.Inactive.or(7 * day),
	}
	for option, bytes := range map[string]int64{"memory": limits.Memory, "min_free": limits.MinFree} {
		if bytes > 0 && bytes < 1000 {
			h.log.Warn("a size is under 1kB; is its unit missing?", zap.Int64(option, bytes))
		}
	}
	return limits
}

func (h *Handler) namespace(origins []origin.Origin) (string, error) {
	name, err := expand(h.Namespace)
	if len(origins) > 0 {
		name = cmp.Or(name, origins[0].String())
	}
	if name == "" && err == nil {
		return "", errors.New("media_edge needs one if it has no origin; take the site's name")
	}
	if old, err := origin.Parse(name); err == nil {
		name = old.String() // so that an old URL matches however it is spelt
	}
	return name, err
}

func (h *Handler) cacheConfig(ctx caddy.Context) (cache.Config, error) {
	servedBy, err := h.servedBy()
	if err != nil {
		return cache.Config{}, fmt.Errorf("served_by: %w", err)
	}
	healthObject, err := h.healthObject(h.mode())
	if err != nil {
		return cache.Config{}, err
	}
	client, err := h.originClient(ctx)
	return cache.Config{
		Origins: client, Rules: h.rules(), Presigned: len(h.Presigned) > 0, ServedBy: servedBy, HealthObject: healthObject, Log: h.log,
		// The transport looks for a replacer when its server name has a placeholder.
		Context: context.WithValue(context.Background(), caddy.ReplacerCtxKey, caddy.NewReplacer()),
	}, err
}

func (h *Handler) mode() httpcache.Mode {
	if h.Site {
		return httpcache.Site
	}
	return httpcache.Bucket
}

func (h *Handler) rules() httpcache.Rules {
	forced := h.ForceTTL.or(0)
	return httpcache.Rules{
		Mode: h.mode(), Query: h.Query, PassHeaders: headerNames(h.PassHeaders), ForwardHeaders: headerNames(h.ForwardHeaders),
		ForceTTL: forced, MissingTTL: h.MissingTTL.or(10 * time.Second), BrowserTTL: h.BrowserTTL.or(httpcache.Unstated),
		Lifetimes: httpcache.Lifetimes{
			Default: h.DefaultTTL.or(2 * day), Max: h.MaxTTL.or(max(2*day, forced)), Stale: (*Duration)(h.Stale).or(7 * day),
		},
	}
}

func (h *Handler) servedBy() (string, error) {
	if isOff(h.ServedBy) {
		return "", nil
	}
	name, err := expand(cmp.Or(h.ServedBy, "{system.hostname}"))
	if err == nil && !httpguts.ValidHeaderFieldValue(name) {
		err = fmt.Errorf("%+q cannot be a header's value", name)
	}
	return name, err
}

func headerNames(names []string) []string {
	canonical := make([]string, len(names))
	for i, name := range names {
		canonical[i] = http.CanonicalHeaderKey(name)
	}
	slices.Sort(canonical)
	return slices.Compact(canonical)
}

// originSettings returns, in a form to compare, the options that decide what an origin
// answers. Handlers that share objects must agree on them.
func (h *Handler) originSettings() (string, error) {
	origins, err := parseOrigins(h.Origins)
	if err != nil {
		return "", err
	}
	transport, err := json.Marshal(h.Transport)
	return fmt.Sprint(origins, h.Site, h.OriginHost, h.S3, headerNames(h.ForwardHeaders), string(transport)), err
}
