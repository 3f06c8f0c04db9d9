package usage

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/geoedge/geoedge/internal/report"
)

func TestASiteKeepsTheCountsOfItsEarlierOrigins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		for i, use := range [][2]string{{"first bucket", "media"}, {"blog's bucket", "blog"}, {"unclaimed", ""}, {"bucket", "media"}} {
			s := openSite(dir, use[0])
			if use[1] != "" {
				s.Claim(use[0], use[1])
			}
			s.send(1 << i)
			s.Close()
		}
		s := openSite(dir, "bucket")
		defer s.Close()
		for alone, want := range map[bool]string{false: "[9] [9]", true: "[13] [13]"} {
			r := s.report()
			s.AddEarlier(&r, "media", []string{"bucket"}, alone)
			if got := fmt.Sprint(viewerBytes(r.Hours), viewerBytes(r.Days)); got != want {
				t.Errorf("alone is %v: got %s, want %s", alone, got, want)
			}
		}
	})
}

func TestAClaimKeepsTheCountsOfAnUnclaimedFile(t *testing.T) {
	dir := t.TempDir()
	path := filePath(filepath.Join(dir, folderName), "bucket")
	check(t, os.Mkdir(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, readFixture(t), 0o600))
	s := openSite(dir, "bucket")
	s.Claim("bucket", "media")
	s.Close()
	want, err := decode(readFixture(t))
	check(t, err)
	want.site = siteHash{0x72, 0x1c, 0x95, 0x25, 0xad, 0xe2, 0xea, 0x89}
	if got, err := load(path); err != nil || got != want {
		t.Errorf("got the site %x, and %v", got.site, err)
	}
}

func TestHotFilesNameTheirSpan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(10 * time.Minute)
		s := openSite(t.TempDir(), "bucket")
		defer s.Close()
		for _, want := range []string{"2000-01-01 00:10:00", "2000-01-01 14:00:00"} {
			var r report.Report
			s.AddTo(&r, "bucket")
			if !r.HotSince.Equal(date(want)) {
				t.Errorf("got %v, want %s", r.HotSince, want)
			}
			time.Sleep(37 * time.Hour)
		}
	})
}
