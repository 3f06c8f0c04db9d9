package instance

import (
	"net/http"
	"strings"

	"github.com/geoedge/geoedge/caddymodule/internal/peers"
	"github.com/geoedge/geoedge/internal/report"
)

// Essential reports whether a request is answered under any load. A failed health check would
// send the crowd on to the next edge, and Mastodon never repeats a purge.
func (in *Instance) Essential(r *http.Request) bool {
	switch r.URL.Path {
	case healthPath, report.Path, peers.HelloRoute:
		return true
	case eventsPath:
		return in.group.awaitStart() && in.Member.Authorized(withPasswordAsSecret(r))
	}
	return !strings.HasPrefix(r.URL.Path, RoutePrefix) && in.group.awaitStart() && !in.isViewer(r)
}
