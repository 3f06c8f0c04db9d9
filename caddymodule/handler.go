// Package caddymodule adds media_cache to Caddy: a persistent cache for media in front
// of a bucket or any other HTTP origin. README.md is the reference.
//
// This package holds only the modules and their options. An option is a field of Handler,
// a row of the table in caddyfile.go, perhaps a rule in check.go, and a line in provision.go
// that puts it into an instance.Config. Package host then runs that.
package caddymodule

import (
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/host"
)

func init() { caddy.RegisterModule(Handler{}) }

// Handler serves an origin's objects from a cache on disk. It is a terminal handler, unless Pass is set.
//
// Sizes are numbers of bytes or strings like "30GiB". Durations are numbers of
// nanoseconds or strings like "7d".
type Handler struct {
	// The origins' URLs, each with or without a path prefix, tried in order.
	Origins []string `json:"origins,omitempty"`

	// Leave viewers' requests to the next handler, and only count and limit them. The origins are then
	// optional. This is the Caddyfile's media_edge.
	Pass bool `json:"pass,omitempty"`

	// The origins are a web site, whose folders, statuses, headers and codings pass. Default: a bucket.
	Site bool `json:"site,omitempty"`

	// The cache's folder. Default: media_cache in Caddy's data folder.
	Path string `json:"path,omitempty"`

	// The start of every key. Default: the first origin's URL.
	Namespace string `json:"namespace,omitempty"`

	// The disk to use. Default: 10GiB.
	MaxSize *Size `json:"max_size,omitempty"`

	// Evict to keep this much of the file system free. Default: 1GiB.
	MinFree *Size `json:"min_free,omitempty"`

	// The RAM for hot objects. Default: 64MiB.
	Memory *Size `json:"memory,omitempty"`

	// Drop an object that nobody has asked for in this time. Default: 7d.
	Inactive *Duration `json:"inactive,omitempty"`

	// Freshness when the origin states none. Default: 48h.
	DefaultTTL *Duration `json:"default_ttl,omitempty"`

	// The longest time without asking the origin. Default: 48h, or force_ttl if that is longer.
	MaxTTL *Duration `json:"max_ttl,omitempty"`

	// Makes every 200 fresh for this long, even a private one. Default: off.
	ForceTTL *Duration `json:"force_ttl,omitempty"`

	// How long "not found" is remembered. Default: 10s.
	MissingTTL *Duration `json:"missing_ttl,omitempty"`

	// How long past expiry a copy may stand in for a failing origin, or "off". Default: 7d.
	Stale *DurationOrOff `json:"stale,omitempty"`

	// The max-age that browsers are given. Default: the origin's header.
	BrowserTTL *Duration `json:"browser_ttl,omitempty"`

	// The value of X-Served-By, or "off". Default: the host name.
	ServedBy string `json:"served_by,omitempty"`

	// The query parameters that are part of the key and sent to the origin; "*" for all.
	Query []string `json:"query,omitempty"`

	// Further origin headers to let through.
	PassHeaders []string `json:"pass_headers,omitempty"`

	// Client headers to send to the origin.
	ForwardHeaders []string `json:"forward_headers,omitempty"`

	// The Host and SNI sent to the origins. Default: the URL's.
	OriginHost string `json:"origin_host,omitempty"`

	// How to connect to the origins, as in reverse_proxy.
	Transport *Transport `json:"transport,omitempty"`

	// Keys to sign requests with. This publishes everything under the prefix.
	S3 *S3Keys `json:"s3,omitempty"`

	// Serve objects only for S3 presigned URLs that one of these keys has signed.
	Presigned []PresignedKey `json:"presigned,omitempty"`

	// The path of an object that must exist, or health fails. Default: none.
	HealthObject string `json:"health_object,omitempty"`

	// A file or folder on this machine that must exist, or health fails. Default: none.
	HealthFile string `json:"health_file,omitempty"`

	// Authorizes purges and peers; it takes {env.X} and {file.X}. Default: purging is off.
	PurgeSecret string `json:"purge_secret,omitempty"`

	// A secret that is as good as purge_secret, while that is being changed.
	OldPurgeSecret string `json:"old_purge_secret,omitempty"`

	// The edges' URLs, this one's included or not. Needs purge_secret.
	Peers []string `json:"peers,omitempty"`

	// The URL of the peer to ask before the origins.
	Shield string `json:"shield,omitempty"`

	// Have the peers fetch what a client missed here, whole up to this size; true means 32MiB.
	// Of a larger object they fetch the first 4 MiB and the last 1 MiB. Default: off.
	Replicate *ReplicateSize `json:"replicate,omitempty"`

	// Replicate only objects that were modified in the last day. It turns replicate on if that is not set.
	ReplicateNew bool `json:"replicate_new,omitempty"`

	// Opens the edge's report, and nothing else; it takes {env.X} and {file.X}. Default: closed.
	ReportSecret string `json:"report_secret,omitempty"`

	// Past this, health fails, and the edge serves on or stops. Default: none.
	TrafficLimit *TrafficLimit `json:"traffic_limit,omitempty"`

	// What the origins may send in a day, past which misses get 503. Default: none.
	OriginLimit *Size `json:"origin_limit,omitempty"`

	// What one /24 or /48 may take in an hour, past which it gets 429. Default: none.
	ClientLimit *Size `json:"client_limit,omitempty"`

	running *host.Handler // set by Provision
	log     *zap.Logger
}

// CaddyModule returns the Caddy module information.
func (Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.media_cache", New: func() caddy.Module { return new(Handler) }}
}

// ServeHTTP implements caddyhttp.MiddlewareHandler.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	return h.running.ServeHTTP(w, r, next)
}

var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
