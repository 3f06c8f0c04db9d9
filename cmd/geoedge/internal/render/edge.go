package render

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
)

func (v view) edgeFiles() []File {
	return []File{
		publicFile(caddyfile, v.text("Caddyfile")),
		secretFile(caddyEnv, v.text("caddy.env"), "root"), // systemd reads it
		publicFile(sysctlFile, v.text("sysctl.conf")),
	}
}

// siteView is a site as one edge's Caddyfile sees it.
type siteView struct {
	fleetfile.Site
	Edge view
}

// HasFolder reports whether any site is a folder.
func (v view) HasFolder() bool {
	return slices.ContainsFunc(v.Sites, func(s fleetfile.Site) bool { return s.Folder != "" })
}

// SiteViews returns the sites in the order of the file.
func (v view) SiteViews() (sites []siteView) {
	for _, s := range v.Sites {
		sites = append(sites, siteView{s, v})
	}
	return sites
}

// CacheOptions returns the lines of the media_cache block. A server's own keys outrank the site's
// lines, those outrank the lines for all sites, and those outrank what is written unasked.
func (s siteView) CacheOptions() []string {
	options := s.unaskedOptions()
	for _, lines := range [][]string{s.Edge.MediaCache, s.MediaCache, s.Edge.serverOptions()} {
		options = append(without(options, lines), lines...)
	}
	return options
}

// without leaves out the options that others set, together with their blocks.
func without(options, others []string) (kept []string) {
	replaced := false
	for line, depth := range fleetfile.Depths(options) {
		if depth == 0 {
			replaced = !strings.HasPrefix(strings.TrimSpace(line), "#") && !lacks(others, strings.Fields(line)[0])
		}
		if !replaced {
			kept = append(kept, line)
		}
	}
	return kept
}

// option returns an option's line, or none if it has no value.
func option(name, value string) []string {
	if value == "" {
		return nil
	}
	return []string{name + " " + value}
}

func (v view) serverOptions() []string {
	return slices.Concat(option("max_size", v.Server.MaxSize), option("traffic_limit", v.Server.TrafficLimit),
		option("origin_limit", v.Server.OriginLimit), option("client_limit", v.Server.ClientLimit))
}

func (s siteView) unaskedOptions() []string {
	v := s.Edge
	options := append(s.kindOptions(),
		"served_by "+v.Server.ID,
		"report_secret {env.REPORT_SECRET}",
		"purge_secret "+strings.Join([]string{"{env.PURGE_SECRET}", "{env.OTHER_PURGE_SECRET}"}[:len(v.Secrets.Purge)], " "))
	var peers []string
	for _, edge := range v.Edges() {
		peer := "https://" + urlHost(v.AddressOf(edge))
		peers = append(peers, peer)
		if edge.Shield && len(s.Origins) > 0 {
			options = append(options, "shield "+peer)
		}
	}
	return append(options, "peers "+strings.Join(peers, " "))
}

func (s siteView) kindOptions() []string {
	health := option("health_object", s.HealthObject)
	switch {
	case s.Folder != "":
		return []string{"namespace " + s.Name, `health_file "` + s.HealthFile() + `"`}
	case s.Proxy != "":
		// One server may have several applications, which only the Host tells apart.
		options := append(health, "site", "namespace "+s.Name, "origin_host "+s.Name)
		if name := s.ServerName(); name != "" {
			options = append(options, "transport http {", "\ttls_server_name "+name, "}")
		}
		return options
	case s.WebSite:
		return append(health, "site")
	}
	return append(health, "replicate new")
}

// ServerName is the name that a proxy's certificate must have, or "" without TLS.
func (s siteView) ServerName() string {
	u, _ := url.Parse(s.Proxy) // It has been checked.
	if u.Scheme != "https" {
		return ""
	}
	if _, err := netip.ParseAddr(u.Hostname()); err == nil {
		return s.Name
	}
	return u.Hostname()
}

// PictureFormats are the siblings of a picture, the smallest first.
func (siteView) PictureFormats() []string { return []string{"avif", "webp"} }

// ETagSuffix is the fleet file's.
func (siteView) ETagSuffix() string { return fleetfile.ETagSuffix }
