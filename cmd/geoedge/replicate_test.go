package main

import "testing"

func TestBucketsReplicateWhatIsNew(t *testing.T) {
	for lines, want := range map[string][]string{
		"":                                  {"\t\treplicate new\n"},
		"media_cache: |\n  replicate off\n": {"\t\treplicate off\n", "!replicate new"},
		"site: true\n":                      {"!replicate"},
	} {
		t.Chdir(t.TempDir())
		rendered(t, fleet+lines)
		wantText(t, tree(t, "out")["out/fra/etc/geoedge/Caddyfile"], want...)
	}
}
