package machines

import "testing"

// TestFreshServers leaves the three servers of `geoedge init` to whoever wants to try the command by hand.
func TestFreshServers(t *testing.T) {
	if *keep == 0 {
		t.Skip("run it with: make machines ARGS='-run FreshServers -keep 30m'")
	}
	o := newOperator(t)
	o.bucket.Put("photo.jpg", "image/jpeg", []byte("first"))
	o.bucket.Put("health.txt", "text/plain", []byte("ok"))
	for _, s := range []*server{o.rent("192.0.2.1"), o.rent("198.51.100.1"), o.rent("203.0.113.1")} {
		s.waitFor(t, "true")
	}
	t.Log("origin: https://s3.example.org/media, which has /photo.jpg and /health.txt; acme_ca: https://ca.example.org/dir")
	t.Log("example.net is in use, with social.example.net on origin.example.net. Its DNS host has ../domain.zone, and its registry ../registry.zone")
	o.linger()
}
