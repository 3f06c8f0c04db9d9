package cache_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/geoedge/geoedge/test/rig"
)

func TestANewFileThatIsDeletedGoesWithNoPurge(t *testing.T) {
	t.Parallel() // it mostly waits, for the first confirmation
	o := startOrigin(t)
	s := startSite(t, o.URL, "")
	body := o.put("/regret.png", 1, 100, "Last-Modified", time.Now().UTC().Format(http.TimeFormat), "Cache-Control", "max-age=315576000, immutable")
	s.get("/regret.png").is(200, "MISS", body)
	o.locked(func() { delete(o.objects, "/bucket/regret.png") })
	s.get("/regret.png").is(200, "HIT", body)
	rig.Eventually(t, "the file has gone", func() bool { return s.get("/regret.png").Status == http.StatusNotFound })
}
