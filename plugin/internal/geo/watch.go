package geo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/geoedge/geoedge/plugin/internal/builtin"
	"github.com/geoedge/geoedge/plugin/internal/pool"
)

const (
	pollInterval   = 500 * time.Millisecond
	rereadInterval = 5 * time.Second // after a readError
	day            = 24 * time.Hour
	oldAge         = 90 * day
	oldBuiltinAge  = 548 * day // 18 months: it is months old on the day of a release
)

var loaders pool.Pool[string, *loader]

// Watch is a database that follows its files.
type Watch struct {
	lease *pool.Lease[*loader]
	check func(*Database) error

	database atomic.Pointer[Database] // the loader's, unless only this watch accepted the last files
	refused  bool                     // its check turned down the last files; guarded by watchesMu
}

// Open loads the named files, or joins those who already have, and signals wake when they have
// been replaced. Data that fails check is refused, now and later.
func Open(databases, geofeeds []string, check func(*Database) error, wake chan<- struct{}, log pool.Logger) (*Watch, error) {
	names := slices.Concat(databases, geofeeds)
	lease := loaders.Acquire(fmt.Sprintf("%q%q", databases, geofeeds), wake, func() *loader {
		return &loader{names: names, databases: len(databases), log: log, watches: map[*Watch]struct{}{}}
	})
	w := &Watch{lease: lease, check: check}
	if err := lease.Worker.join(w); err != nil {
		lease.Release()
		return nil, err
	}
	return w, nil
}

// Database returns the newest good data.
func (w *Watch) Database() *Database { return w.database.Load() }

// LoadErrors returns how many replacements have been refused.
func (w *Watch) LoadErrors() uint64 { return w.lease.Worker.loadErrors.Load() }

// Close ends the watch.
func (w *Watch) Close() {
	s := w.lease.Worker
	s.watchesMu.Lock()
	delete(s.watches, w)
	if w.refused {
		s.retry.Store(true)
	}
	s.watchesMu.Unlock()
	w.lease.Release()
}

// loader is the state that all watches of the same files share.
type loader struct {
	names      []string
	databases  int // how many of them; the rest are geofeeds
	log        pool.Logger
	current    atomic.Pointer[Database]
	loadErrors atomic.Uint64
	retry      atomic.Bool // the watch that refused the last files has gone

	watchesMu sync.Mutex
	watches   map[*Watch]struct{}

	mu       sync.Mutex // held during a load
	tried    stamps     // of the last attempt
	failure  error      // of the last attempt
	triedAt  time.Time
	warnedAt time.Time
}

// join brings the data up to date for a new watch, whose rules may depend on a file that has
// only just been replaced.
func (s *loader) join(w *Watch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := stampsOf(s.names)
	if s.current.Load() == nil {
		if err := s.load(now); err != nil {
			return err
		}
	} else if !now.equal(s.tried) || s.unread() {
		s.replace(now)
	}
	database := s.current.Load()
	err := w.check(database)
	if err != nil && s.failure != nil {
		// Older watches may have refused the files: a reload can change one together with its routes.
		database, err = s.read(now)
		if err == nil {
			err = w.check(database)
		}
	}
	if err != nil {
		return err
	}
	w.database.Store(database)
	s.watchesMu.Lock()
	defer s.watchesMu.Unlock()
	s.watches[w] = struct{}{}
	return nil
}

// unread reports whether the last attempt failed to read a file.
func (s *loader) unread() bool {
	_, unread := errors.AsType[readError](s.failure)
	return unread
}

// Run implements pool.Worker.
func (s *loader) Run(ctx context.Context, changed func()) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var before stamps
	var announced *Database
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		before = s.poll(before)
		if current := s.current.Load(); current != announced {
			announced = current
			changed()
		}
	}
}

// poll loads files that have changed and then stayed the same since the previous poll.
func (s *loader) poll(before stamps) stamps {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current.Load() == nil {
		return nil
	}
	now := stampsOf(s.names)
	reread := s.unread() && time.Since(s.triedAt) >= rereadInterval
	if now.equal(before) && (s.retry.Swap(false) || !now.equal(s.tried) || reread) {
		s.replace(now)
	}
	if time.Since(s.warnedAt) >= day {
		s.warnIfOld()
	}
	return now
}

// replace reports each failure of each version of the files once.
func (s *loader) replace(now stamps) {
	tried, failure := s.tried, s.failure
	err := s.load(now)
	if err != nil && (failure == nil || err.Error() != failure.Error() || !now.equal(tried)) {
		s.loadErrors.Add(1)
		s.log.Errorf("Keeping the old database: %v", err)
	}
}

func (s *loader) load(now stamps) error {
	database, err := s.read(now)
	if err == nil {
		err = s.check(database)
	}
	s.tried, s.triedAt, s.failure = now, time.Now(), err
	if err != nil {
		return err
	}
	before := s.current.Swap(database)
	for _, l := range database.layers {
		if before == nil || !slices.Contains(before.layers, l) {
			s.announce(l)
		}
	}
	s.watchesMu.Lock()
	for w := range s.watches {
		w.database.Store(database)
	}
	s.watchesMu.Unlock()
	s.warnIfOld()
	return nil
}

// read combines the files. It reads only those that nobody has in memory.
func (s *loader) read(now stamps) (*Database, error) {
	known := layersInUse()
	layers := make([]*layer, len(s.names))
	for i, name := range s.names {
		geofeed := i >= s.databases
		same := func(l *layer) bool { return l.Name == name && (l.feed != nil) == geofeed && sameStamp(l.stamp, now[i]) }
		if j := slices.IndexFunc(known, same); j >= 0 {
			layers[i] = known[j]
			continue
		}
		var err error
		if layers[i], err = loadLayer(name, geofeed, now[i]); err != nil {
			return nil, err
		}
	}
	return combine(layers)
}

func layersInUse() (layers []*layer) {
	for _, s := range loaders.Workers() {
		s.watchesMu.Lock()
		for w := range s.watches {
			layers = append(layers, w.Database().layers...)
		}
		s.watchesMu.Unlock()
	}
	return layers
}

func (s *loader) check(database *Database) error {
	s.watchesMu.Lock()
	defer s.watchesMu.Unlock()
	for w := range s.watches {
		err := w.check(database)
		w.refused = err != nil
		if w.refused {
			return err
		}
	}
	return nil
}

func (s *loader) announce(f *layer) {
	if f.feed != nil {
		s.log.Infof("Loaded geofeed %s: %s", f.Name, f.feed)
		return
	}
	date := f.Built.Format(time.DateOnly)
	if f.Name == Builtin {
		s.log.Infof("Using the built-in database of %s (%s)", date, builtin.Credit)
		return
	}
	s.log.Infof("Loaded database %s (type %q) of %s", f.Name, f.Type, date)
}

func (s *loader) warnIfOld() {
	s.warnedAt = time.Now()
	for _, f := range s.current.Load().Files {
		age := time.Since(f.Built)
		if age <= oldAge || f.Name == Builtin && age <= oldBuiltinAge {
			continue
		}
		advice := "replace it with a newer download, or check the job that should"
		if f.Name == Builtin {
			advice = `download a newer one, as geoedge-dbip.timer does each month, and write "database FILE"`
		}
		s.log.Warningf("Database %s is %d days old, and misplaces more clients as it ages; %s", f.Name, age/day, advice)
	}
}
