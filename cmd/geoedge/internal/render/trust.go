package render

import (
	"fmt"
	"strings"

	"github.com/geoedge/geoedge/internal/diagnose"
)

// trustStep names loopback too, since Mastodon's setting replaces its default.
func (r *Result) trustStep() step {
	var applications []string
	for _, s := range r.fleet.Sites {
		if s.Proxy != "" {
			applications = append(applications, s.Name)
		}
	}
	if len(applications) == 0 {
		return step{}
	}
	trusted := []string{"127.0.0.1", "::1"}
	for _, edge := range r.fleet.Edges() {
		for _, addr := range edge.Addresses {
			trusted = append(trusted, addr.String())
		}
	}
	return step{
		fmt.Sprintf("Have %s trust X-Forwarded-For from the edges. For Mastodon, put this in .env.production, and restart it:", diagnose.List(applications)),
		[]string{"TRUSTED_PROXY_IP=" + strings.Join(trusted, ",")},
	}
}
