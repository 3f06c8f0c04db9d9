package instance

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// imageAccept is Chromium's, word for word, since a site that varies on it is told it as it came.
const imageAccept = "image/avif,image/webp,image/apng,image/svg+xml,image/*,*/*;q=0.8"

// BrowserHeader selects, for a warm, the variant that current browsers get at a site.
func BrowserHeader(site url.URL) http.Header {
	host := strings.TrimSuffix(strings.ToLower(site.Host), map[string]string{"http": ":80", "https": ":443"}[site.Scheme])
	return http.Header{"Accept": {imageAccept}, httpcache.SchemeField: {site.Scheme}, httpcache.HostField: {host}}
}
