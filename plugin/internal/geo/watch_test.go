package geo_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/geoedge/geoedge/plugin/internal/builtin"
	"github.com/geoedge/geoedge/plugin/internal/geo"
	"github.com/geoedge/geoedge/plugin/internal/geo/geotest"
	"github.com/geoedge/geoedge/plugin/internal/pool/logtest"
)

func anyData(*geo.Database) error { return nil }

func needsASNs(d *geo.Database) error {
	if d.Find(inside).ASN == 0 {
		return errors.New("no ASNs")
	}
	return nil
}

func replace(t *testing.T, path, country string, asn uint32) {
	t.Helper()
	content := geotest.File(geotest.Nested, geotest.Entry{Network: network, Country: country, ASN: asn})
	if err := os.Rename(write(t, path+".new", content), path); err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string, check func(*geo.Database) error, log *logtest.Log) *geo.Watch {
	t.Helper()
	w, err := geo.Open([]string{path}, nil, check, make(chan struct{}, 1), log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	return w
}

func expectSoon(t *testing.T, w *geo.Watch, country string, refusals uint64) {
	t.Helper()
	time.Sleep(2 * time.Second)
	synctest.Wait()
	if got := w.Database().Find(inside).Country.String(); got != country || w.LoadErrors() != refusals {
		t.Fatalf("serving %s after %d refusals, want %s after %d", got, w.LoadErrors(), country, refusals)
	}
}

func TestOnlyGoodReplacementsAreTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, log := filepath.Join(t.TempDir(), "test.mmdb"), new(logtest.Log)
		replace(t, path, "DE", 1)
		strict, lax := open(t, path, needsASNs, log), open(t, path, anyData, log)
		replace(t, path, "FR", 1)
		expectSoon(t, lax, "FR", 0)

		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		expectSoon(t, lax, "FR", 1)
		expectSoon(t, lax, "FR", 1)

		replace(t, path, "IT", 0)
		expectSoon(t, lax, "FR", 2)
		if log.Count("ERROR Keeping the old database: no ASNs") != 1 {
			t.Errorf("the log is:\n%s", log)
		}
		strict.Close() // as when a reload removes the route that needed ASNs
		expectSoon(t, lax, "IT", 2)
	})
}

func TestNewRulesSeeAFileThatWasJustReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, log := filepath.Join(t.TempDir(), "test.mmdb"), new(logtest.Log)
		replace(t, path, "DE", 0)
		open(t, path, anyData, log)
		replace(t, path, "FR", 1)
		expectSoon(t, open(t, path, needsASNs, log), "FR", 0)
	})
}

func TestOldDatabaseIsReportedDaily(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const day = 24 * time.Hour
		path, log := filepath.Join(t.TempDir(), "test.mmdb"), new(logtest.Log)
		replace(t, path, "DE", 0)
		time.Sleep(89*day + 12*time.Hour)
		open(t, path, anyData, log)
		for days, want := range []int{0, 1, 2} {
			if got := log.Count("days old"); got != want {
				t.Fatalf("%d warnings after %d days, want %d", got, days, want)
			}
			if days < 2 {
				time.Sleep(day + time.Minute)
			}
		}
	})
}

func TestNewRulesGetAFileThatTheOldOnesRefuse(t *testing.T) {
	needsFrance := func(d *geo.Database) error {
		if d.Find(inside).Country.String() != "FR" {
			return errors.New("no France")
		}
		return nil
	}
	synctest.Test(t, func(t *testing.T) {
		path, log := filepath.Join(t.TempDir(), "test.mmdb"), new(logtest.Log)
		replace(t, path, "DE", 1)
		outgoing := open(t, path, needsASNs, log)
		replace(t, path, "FR", 0)
		expectSoon(t, outgoing, "DE", 1)

		abandoned := open(t, path, needsFrance, log) // as when the reload fails later
		expectSoon(t, abandoned, "FR", 1)
		abandoned.Close()
		expectSoon(t, outgoing, "DE", 1)

		incoming := open(t, path, needsFrance, log)
		outgoing.Close()
		expectSoon(t, incoming, "FR", 1)
		replace(t, path, "FR", 7)
		expectSoon(t, incoming, "FR", 1)
		if got := incoming.Database().Find(inside).ASN; got != 7 {
			t.Errorf("the next file's ASN is %d", got)
		}
	})
}

// withoutDescriptors runs f while opening any file fails, also for root.
func withoutDescriptors(t *testing.T, f func()) {
	t.Helper()
	var limit syscall.Rlimit
	err := errors.Join(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit), syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
			t.Error(err)
		}
	}()
	f()
}

func TestFileThatCouldNotBeReadIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, log := filepath.Join(t.TempDir(), "test.mmdb"), new(logtest.Log)
		replace(t, path, "DE", 0)
		w := open(t, path, anyData, log)
		replace(t, path, "FR", 0)
		withoutDescriptors(t, func() {
			time.Sleep(20 * time.Second)
			expectSoon(t, w, "DE", 1)
		})
		time.Sleep(5 * time.Second)
		expectSoon(t, w, "FR", 1)

		replace(t, path, "IT", 0)
		withoutDescriptors(t, func() { expectSoon(t, w, "FR", 2) })
		if got := open(t, path, anyData, log).Database().Find(inside).Country.String(); got != "IT" {
			t.Errorf("a reload gets %s", got)
		}
		if log.Count("ERROR") != 2 {
			t.Errorf("the log is:\n%s", log)
		}
	})
}

func TestAddingAFileKeepsTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path, log := filepath.Join(t.TempDir(), "test.mmdb"), new(logtest.Log)
		replace(t, path, "DE", 0)
		w := open(t, path, anyData, log)
		write(t, path, nil)
		expectSoon(t, w, "DE", 1)
		replace(t, path, "FR", 0)
		expectSoon(t, w, "FR", 1)
		withoutDescriptors(t, func() {
			wider, err := geo.Open([]string{path, geo.Builtin}, nil, anyData, make(chan struct{}, 1), log)
			if err != nil {
				t.Fatal(err)
			}
			defer wider.Close()
			expectSoon(t, wider, "FR", 0)
		})
	})
}

func TestOldBuiltinDatabaseIsReportedWithAWayOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(builtin.Date().Add(548*24*time.Hour - time.Hour)))
		log := new(logtest.Log)
		if open(t, geo.Builtin, anyData, log); log.Count("days old") != 0 {
			t.Errorf("before 18 months, the log is:\n%s", log)
		}
		time.Sleep(25 * time.Hour)
		if log.Count(`as geoedge-dbip.timer does each month, and write "database FILE"`) != 1 {
			t.Errorf("the log is:\n%s", log)
		}
	})
}
