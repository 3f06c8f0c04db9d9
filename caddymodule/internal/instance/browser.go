package instance

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// BrowserHeader selects, for a warm, the variant that current browsers get at a site.
func BrowserHeader(site url.URL) http.Header {
	host := strings.TrimSuffix(strings.ToLower(site.Host), map[string]string{"http": ":80", "https": ":443"}[site.Scheme])
	return http.Header{"Accept": {"image/avif,image/webp,*/*"}, httpcache.SchemeField: {site.Scheme}, httpcache.HostField: {host}}
}
