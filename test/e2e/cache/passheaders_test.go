package cache_test

import "testing"

func TestNewPassHeaderReachesStoredObjects(t *testing.T) {
	t.Parallel()
	o := startOrigin(t)
	s := startSite(t, o.URL, "")
	body, plain := o.put("/a", 1, 100, "X-Blurhash", "LEHV6n"), o.put("/plain", 2, 100)
	s.get("/a").is(200, "MISS", body).has("X-Blurhash", "")
	s.get("/plain").is(200, "MISS", plain)

	s.config = siteBlock(o.URL, "pass_headers X-Blurhash")
	s.restart()
	for _, status := range []string{"EXPIRED", "HIT"} {
		s.get("/a").is(200, status, body).has("X-Blurhash", "LEHV6n")
		s.get("/plain").is(200, status, plain)
	}
}
