package main

import (
	"os"
	"strings"
	"testing"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/check"
	"github.com/geoedge/geoedge/internal/diagnose"
)

// What check finds is tested in test/interop/fleet, against a running fleet.

func TestCheckNeedsOneTarget(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("new.yaml", []byte(fleet), 0o644))
	for _, c := range []struct{ file, name, want string }{
		{"fleet.yaml", "", "`geoedge init` writes one"},
		{"new.yaml", "", "`geoedge deploy` makes that folder"},
		{"", "new.yaml", "put -f before it"},
		{"", "https://media.example.org", "without scheme or port"},
	} {
		if _, err := findTarget(c.file, strings.Fields(c.name)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestAServersTextStaysOnItsLine(t *testing.T) {
	var found diagnose.Findings
	found.State("fra", "odd", "a\nfault: b\x1b[2J")
	got := check.Result{Sites: []string{"media.example.org"}, Edges: []string{"fra"}, Findings: found}.String()
	wantText(t, got, "fault: fra is not healthy: a\ufffdfault: b\ufffd[2J. ", "\nmedia.example.org: 1 fault. Name servers: none found. Edges: fra.\n")
}
