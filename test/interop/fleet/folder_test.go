package fleet

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/test/rig"
)

func TestAnEdgeWithoutAFolderLosesOnlyThatSitesViewers(t *testing.T) {
	const blog, sydney, sin = "blog.example.org", "129.78.0.0/24", "203.0.113.1"
	o := setUp(t, newWorld(t), fleetFile+quickProbes)
	copyTo := func(id string) {
		server := o.servers[id]
		server.write("/srv/geoedge/"+blog+"/first/index.html", "from "+id)
		rig.Check(t, os.Symlink("first", server.path("/srv/geoedge/"+blog+"/current")))
		server.Mount(server.path("/srv"), "/srv")
	}
	copyTo("fra")
	copyTo("ash")
	o.write(`sites:
  - {name: media.example.org, origin: https://s3.example.org/media, health_object: /health.txt}
  - {name: blog.example.org, folder: public}
` + fleetFile[strings.Index(fleetFile, "email:"):] + quickProbes)
	o.deploy()
	o.waitForFault(t, "", "health: sin lacks this site's files")
	rig.Eventually(t, "Sydney gets sin for the media, and another edge for the blog", func() bool {
		o.publish(o.records)
		edges := sentTo(blog, sydney)
		return len(edges) > 0 && !slices.Contains(edges, sin) && slices.Equal(sentTo(name, sydney), []string{sin})
	})

	copyTo("sin")
	rig.Eventually(t, "Sydney gets sin for the blog", func() bool {
		o.publish(o.records)
		return slices.Equal(sentTo(blog, sydney), []string{sin})
	})
	if got := o.mustRun("curl -sS --resolve " + blog + ":443:" + sin + " https://" + blog); got != "from sin" {
		t.Errorf("a viewer got %q", got)
	}
	o.waitUntilSound(t)
}
