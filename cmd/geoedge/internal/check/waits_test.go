package check

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/geoedge/geoedge/cmd/geoedge/internal/secrets"
)

func TestWaitsOfVersion1GoOn(t *testing.T) {
	r := run{Secrets: &secrets.Secrets{Folder: t.TempDir()}}
	if err := os.CopyFS(r.Secrets.Folder, os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		record           string
		after, ttl, left time.Duration
	}{
		{"example.org DS", 10 * time.Hour, 0, 14 * time.Hour},
		{"example.org DS", 25 * time.Hour, 0, 0},
		{"example.org NS", 30 * time.Hour, 0, 48 * time.Hour}, // It may have gone only now.
		{"example.org NS", 31 * time.Hour, 0, 47 * time.Hour},
		{"example.org DS", 32 * time.Hour, time.Hour, time.Hour}, // It is back, so the wait begins anew.
		{"example.org DS", 40 * time.Hour, 0, time.Hour},
		{"example.net DS", 40 * time.Hour, 0, 0},
	} {
		w, err := r.loadWaits()
		if err != nil {
			t.Fatal(err)
		}
		now := noon.Add(c.after)
		if left := w.observe(c.record, c.ttl, now).left(now); left != c.left || w.save() != nil {
			t.Errorf("%+v: %v are left", c, left)
		}
	}
	if err := os.WriteFile(filepath.Join(r.Secrets.Folder, waitsFile), []byte(`{"version": 2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := r.loadWaits(); err == nil || !strings.Contains(err.Error(), "of a later release") {
		t.Errorf("version 2 gave %v", err)
	}
}
