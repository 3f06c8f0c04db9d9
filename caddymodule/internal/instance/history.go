package instance

import (
	"slices"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
	"github.com/geoedge/geoedge/internal/report"
)

// claimCounts marks the namespace's counts as its site's, so that they stay in the site's report
// when a new origin brings a new namespace.
func (in *Instance) claimCounts(site Site) {
	if len(site.Hosts) > 0 {
		in.siteName = slices.Min(site.Hosts)
	}
	in.folder.usage.Claim(in.Config.Namespace, in.siteName)
}

// addEarlierOrigins adds the counts of the namespaces that the site no longer has.
func (in *Instance) addEarlierOrigins(content *report.Report) {
	var inUse []string
	alone := true
	for _, other := range in.group.instances {
		if other.folder == in.folder {
			inUse = append(inUse, other.Config.Namespace)
			alone = alone && slices.Contains(in.siblings, other)
		}
	}
	in.folder.usage.AddEarlier(content, in.siteName, inUse, alone)
}

// addFinds tells whether the origin has any objects. With a health object, health tells that.
func (in *Instance) addFinds(content *report.Report) {
	found, notFound := in.shared.objects.Found()
	// Of earlier processes, only the counts tell. A site's error pages have bytes too, but are no hits.
	ever := in.folder.usage.Lifetime(in.Config.Namespace)
	sent := ever.ViewerBytes+ever.PeerBytes > 0
	switch {
	case found, sent && (ever.Hits > 0 || in.Config.Cache.Mode != httpcache.Site):
		content.HasServed = true
	case in.Config.Cache.HealthObject.Path == "":
		content.OnlyNotFound += notFound
	}
}
