package rig

import (
	"path/filepath"
	"regexp"
)

// PackagedGOGC returns the collector's setting in the edge's unit, as NAME=VALUE.
func PackagedGOGC(t T) string {
	unit := ReadFile(t, filepath.Join(Root(t), "build/packaging/caddy/geoedge-caddy.service"))
	setting := regexp.MustCompile(`GOGC=\d+`).FindString(unit)
	if setting == "" {
		t.Fatalf("the edge's unit sets no GOGC")
	}
	return setting
}
