package usage

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/internal/report"
)

// site is a namespace with a book of its own. Under synctest it starts on 1 January 2000.
type site struct {
	*Book
	hot   *Hot
	bytes atomic.Int64
}

func openSite(dir, namespace string) *site {
	s := &site{Book: Open(dir, zap.NewNop())}
	s.hot = s.Track(namespace, func() report.Counts { return report.Counts{ViewerBytes: s.bytes.Load()} })
	return s
}

func (s *site) send(bytes int64) {
	s.bytes.Add(bytes)
	s.NoteSent(bytes)
}

func (s *site) report() (r report.Report) {
	s.AddTo(&r, "bucket")
	return r
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func date(text string) time.Time {
	t, _ := time.Parse(time.DateTime, text)
	return t
}

func TestCountsOutliveRestartsAndGrowOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, began := t.TempDir(), time.Now()
		var s *site
		for _, pause := range []time.Duration{0, 0, time.Hour, 47 * time.Hour, 398 * day} {
			time.Sleep(pause)
			s = openSite(dir, "bucket")
			s.send(10)
			s.Close()
			r := s.report()
			want := map[time.Duration]string{time.Hour: "[20 10] [30]", 47 * time.Hour: "[10 10] [30 10]", 398 * day: "[10] [10 10]"}[pause]
			if got := fmt.Sprint(viewerBytes(r.Hours), viewerBytes(r.Days)); pause > 0 && got != want {
				t.Errorf("after %v the hours and days are %s, want %s", time.Since(began), got, want)
			}
		}
		if got := s.SentSince(began.Add(3 * day)); got != 10 {
			t.Errorf("%d bytes since the fourth day, want 10", got)
		}
	})
}

func viewerBytes(periods []report.Period) (all []int64) {
	for _, p := range periods {
		all = append(all, p.ViewerBytes)
	}
	return all
}

func TestACrashLosesUnderOnePercentOfTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // where no second passes
		const limit = 1_000_000
		dir := t.TempDir()
		s := openSite(dir, "bucket")
		defer s.Close()
		s.Configure(limit, zap.NewNop())
		for range 700 {
			s.send(777)
		}
		// The origin's URL has changed meanwhile, which gives the site another namespace.
		after := openSite(dir, "other bucket")
		defer after.Close()
		if lost := s.bytes.Load() - after.SentSince(time.Time{}); lost < 0 || lost > limit/100 {
			t.Errorf("%d bytes are lost", lost)
		}
	})
}

func readFixture(t testing.TB) []byte {
	image, err := os.ReadFile("testdata/v1.counts")
	check(t, err)
	return image
}

func TestVersion1IsReadAndWritten(t *testing.T) {
	var want table
	want.add(date("2025-12-01 00:00:00"), report.Counts{Requests: 1, ViewerBytes: 1 << 40})
	want.add(date("2026-12-25 17:30:00"), report.Counts{Requests: 6, Hits: 5, Errors: 4, ViewerBytes: 3, PeerBytes: 2, OriginBytes: 1})
	if got, err := decode(readFixture(t)); err != nil || got != want {
		t.Errorf("the file is read otherwise: %v", err)
	}
	if !bytes.Equal(want.encode(), readFixture(t)) {
		t.Error("the file is written otherwise")
	}
}

func TestDamageCostsOnlyItsRecords(t *testing.T) {
	image := readFixture(t)
	image[0]++
	image[bytes.LastIndex(image, []byte{0, 0, 0, 0, 0, 1, 0, 0})]++ // the first day's bytes
	got, err := decode(image)
	days := mergePeriods(nil, got.days[:], date("2026-12-26 00:00:00"), day)
	if !errors.Is(err, errDamaged) || !slices.Equal(viewerBytes(days), []int64{3}) {
		t.Errorf("got %v, %v", days, err)
	}
}

func TestALaterVersionIsLeftAlone(t *testing.T) {
	const later = "geoedge counts 2\nanything"
	dir := t.TempDir()
	path := filePath(filepath.Join(dir, folderName), "bucket")
	check(t, overwrite(path, []byte(later)))
	s := openSite(dir, "bucket")
	s.send(10)
	s.Close()
	if text, _ := os.ReadFile(path); string(text) != later || s.SentSince(time.Time{}) != 10 {
		t.Errorf("the file holds %.40q, and %d bytes are counted", text, s.SentSince(time.Time{}))
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(readFixture(f))
	f.Add(readFixture(f)[:2000])
	f.Add([]byte("geoedge counts 2\n"))
	f.Fuzz(func(t *testing.T, image []byte) {
		first, _ := decode(image)
		if again, err := decode(first.encode()); err != nil || again != first {
			t.Fatalf("what was read does not survive being saved: %v", err)
		}
	})
}

func TestADaysChargeOutlivesARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		for _, c := range []struct {
			pause  time.Duration
			gained report.Counts
			want   int64
		}{
			{0, report.Counts{OriginBytes: 500}, 500}, // as in a file without charges
			{0, report.Counts{OriginCharged: 5<<40 - 1}, 5<<40 - 1},
			{0, report.Counts{}, 5 << 40},
			{day, report.Counts{}, 0},
		} {
			time.Sleep(c.pause)
			book := Open(dir, zap.NewNop())
			book.Track("bucket", func() report.Counts { return c.gained })
			if got := book.ChargedToday("bucket"); got != c.want {
				t.Errorf("%+v: the charge is %d", c, got)
			}
			book.Close()
		}
	})
}

func TestHotFilesStandOutOfAFloodForADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openSite(t.TempDir(), "bucket")
		s.Close() // it still counts, without a tick for each second
		random := rand.New(rand.NewPCG(1, 2))
		for i := range 100_000 {
			s.hot.Count(fmt.Sprint("/once/", i))
			if random.IntN(100) == 0 {
				s.hot.Count("/a b\x1b\xff.png")
			}
		}
		time.Sleep(23 * time.Hour)
		s.report()
		for range 500 {
			s.hot.Count("/later")
		}
		hot := s.report().Hot
		if len(hot) != reportedFiles || hot[0].Path != "/a%20b%1B%FF.png" || hot[0].Requests < 900 || hot[0].Requests > 1100 ||
			hot[1] != (report.HotFile{Path: "/later", Requests: 500}) || hot[2].Requests != 1 {
			t.Errorf("got %v", hot)
		}
		time.Sleep(time.Hour)
		if hot := s.report().Hot; len(hot) != 1 || hot[0].Path != "/later" {
			t.Errorf("a day after the flood: %v", hot)
		}
	})
}

func TestConcurrentRequestsAreAllCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openSite(t.TempDir(), "bucket")
		defer s.Close()
		s.Configure(100_000, zap.NewNop())
		s.hot.Count("/a")
		var clients sync.WaitGroup
		for range 4 {
			clients.Go(func() {
				for range 1000 {
					s.hot.Count("/a")
					s.send(1)
				}
				s.report()
			})
		}
		clients.Wait()
		if r := s.report(); r.Hot[0].Requests != 4001 || r.Days[0].ViewerBytes != 4000 {
			t.Errorf("got %+v", r)
		}
	})
}

func manyPaths() (paths []string) {
	for i := range 1 << 14 {
		paths = append(paths, fmt.Sprintf("/%s/%05d.png", strings.Repeat("x", 80), i))
	}
	return paths
}

func TestCountingAllocatesNothing(t *testing.T) {
	s, paths := openSite(t.TempDir(), "bucket"), manyPaths()
	s.Close()
	if n := testing.AllocsPerRun(3, func() {
		for _, path := range paths {
			s.hot.Count(path)
			s.send(1000)
		}
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

// BenchmarkCount is what this package adds to a hit, for one path and for more than are followed.
func BenchmarkCount(b *testing.B) {
	for name, paths := range map[string][]string{"one": manyPaths()[:1], "many": manyPaths()} {
		b.Run(name, func(b *testing.B) {
			s := openSite(b.TempDir(), "bucket")
			defer s.Close()
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				s.hot.Count(paths[i%len(paths)])
				s.NoteSent(1000)
			}
		})
	}
}
