package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/fleetfile"
	"github.com/geoedge/geoedge/cmd/geoedge/internal/secrets"
	"github.com/geoedge/geoedge/internal/diagnose"
)

// MastodonAdvice says what Mastodon needs to use the fleet's first bucket, if it has one.
func MastodonAdvice(fleet *fleetfile.Fleet, kept *secrets.Secrets) []string {
	bucket := slices.IndexFunc(fleet.Sites, fleetfile.Site.IsBucket)
	if bucket < 0 {
		return nil
	}
	return []string{strings.Join([]string{
		"For Mastodon, once `geoedge check` finds no fault, put this in .env.production and restart it:\n",
		"S3_PROTOCOL=https",
		"S3_ALIAS_HOST=" + fleet.Sites[bucket].Name,
		"CACHE_BUSTER_ENABLED=true",
		"CACHE_BUSTER_SECRET_HEADER=Authorization",
		"CACHE_BUSTER_SECRET=<the first line of " + kept.Path(secrets.PurgeFile) + ">",
	}, "\n    ")}
}

// TrustAdvice says what the fleet's applications must trust, if it has any. It names
// loopback too, since Mastodon's setting replaces its default.
func TrustAdvice(fleet *fleetfile.Fleet) []string {
	var applications []string
	for _, s := range fleet.Sites {
		if s.Proxy != "" {
			applications = append(applications, s.Name)
		}
	}
	if len(applications) == 0 {
		return nil
	}
	trusted := []string{"127.0.0.1", "::1"}
	for _, edge := range fleet.Edges() {
		for _, addr := range edge.Addresses {
			trusted = append(trusted, addr.String())
		}
	}
	return []string{fmt.Sprintf("Have %s trust X-Forwarded-For from the edges. For Mastodon, put this in .env.production, and restart it:\n\n    TRUSTED_PROXY_IP=%s",
		diagnose.List(applications), strings.Join(trusted, ","))}
}
