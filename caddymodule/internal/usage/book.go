// Package usage keeps an edge's counts by hour and by day, across restarts, and its most
// requested files. It knows nothing of clients.
//
// Requests only add to the cache's own counters. A Book reads those every second, and
// whenever it is asked, and files what they have gained under the present hour and day.
package usage

import (
	"errors"
	"math"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/internal/report"
)

const (
	saveInterval = time.Second

	// savesPerLimit keeps what a crash can lose well within 1% of a limit, however fast the link.
	savesPerLimit = 400
)

// Book is the counts of one cache folder. It includes namespaces that have left the
// configuration, since their traffic was billed all the same.
type Book struct {
	dir string
	log atomic.Pointer[zap.Logger]

	unsaved, maxUnsaved atomic.Int64 // bytes sent

	saving  sync.Mutex // held during I/O, and taken before mu
	failing bool       // the last save did
	closed  bool

	mu      sync.Mutex         // guards the ledgers too
	ledgers map[string]*ledger // by their file's path

	stop    chan struct{}
	stopped sync.WaitGroup
}

// ledger is the counts of one namespace.
type ledger struct {
	table   table
	changed bool // since the last save
	foreign bool // its file could not be read, and so must not be replaced

	totals func() report.Counts // or nil, if the namespace is not in use
	filed  report.Counts        // what totals last returned
	hot    *Hot
}

// Open reads the counts in a cache's folder, whose lock the caller holds. No fault in them
// is worth keeping an edge from serving, so it only logs.
func Open(cacheDir string, log *zap.Logger) *Book {
	b := &Book{dir: filepath.Join(cacheDir, folderName), ledgers: map[string]*ledger{}, stop: make(chan struct{})}
	b.Configure(0, log)
	for _, path := range listFiles(b.dir) {
		t, err := load(path)
		b.ledgers[path] = &ledger{table: t, changed: errors.Is(err, errDamaged)}
		if errors.Is(err, errDamaged) {
			log.Warn("some stored counts are lost", zap.String("file", path), zap.Error(err))
		} else if err != nil {
			b.ledgers[path].foreign = true
			log.Error("stored counts cannot be read, so new ones are held in memory only", zap.String("file", path), zap.Error(err))
		}
	}
	b.stopped.Go(b.keepSaved)
	return b
}

// Configure sets the smallest traffic limit that the counts serve, or 0 for none.
func (b *Book) Configure(limit int64, log *zap.Logger) {
	if limit == 0 {
		limit = math.MaxInt64
	}
	b.maxUnsaved.Store(limit / savesPerLimit)
	b.log.Store(log)
}

// Track follows a namespace's totals, which start at zero and only grow. It must be called
// once for a namespace. The caller tells the Hot of each request.
func (b *Book) Track(namespace string, totals func() report.Counts) *Hot {
	b.mu.Lock()
	defer b.mu.Unlock()
	path := filePath(b.dir, namespace)
	if b.ledgers[path] == nil {
		b.ledgers[path] = new(ledger)
	}
	l := b.ledgers[path]
	l.totals, l.hot = totals, newHot(time.Now())
	return l.hot
}

// NoteSent follows each rise of a namespace's bytes. Some 400 calls a month write the
// files, which takes no sync, and none waits for another.
func (b *Book) NoteSent(bytes int64) {
	unsaved := b.unsaved.Add(bytes)
	if unsaved <= b.maxUnsaved.Load() {
		return
	}
	locked := b.saving.TryLock()
	if locked {
		defer b.saving.Unlock()
		b.save()
	}
}

// catchUp needs b.mu.
func (b *Book) catchUp(now time.Time) {
	for _, l := range b.ledgers {
		if l.totals == nil {
			continue
		}
		l.hot.rotate(now)
		if totals := l.totals(); totals != l.filed {
			l.table.add(now, combine(totals, l.filed, -1))
			l.filed, l.changed = totals, true
		}
	}
}

// save needs b.saving.
func (b *Book) save() {
	if b.closed {
		return // the folder may be another process's by now
	}
	b.unsaved.Store(0)
	images := map[string][]byte{}
	b.mu.Lock()
	b.catchUp(time.Now())
	for path, l := range b.ledgers {
		if (l.changed || b.failing && l.totals != nil) && !l.foreign {
			images[path], l.changed = l.table.encode(), false
		}
	}
	b.mu.Unlock()

	var err error
	for path, image := range images {
		err = errors.Join(err, overwrite(path, image))
	}
	if err != nil && !b.failing {
		b.log.Load().Warn("counts are held in memory only", zap.Error(err))
	}
	b.failing = err != nil
}

func (b *Book) keepSaved() {
	ticker := time.NewTicker(saveInterval)
	defer ticker.Stop()
	for last := false; !last; {
		select {
		case <-b.stop:
			last = true
		case <-ticker.C:
		}
		b.saving.Lock()
		b.save()
		b.closed = last
		b.saving.Unlock()
	}
}

// Close saves the counts.
func (b *Book) Close() {
	close(b.stop)
	b.stopped.Wait()
}

// SentSince returns the bytes that all namespaces have sent, from the start of a day on.
func (b *Book) SentSince(start time.Time) (bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.catchUp(now)
	for _, l := range b.ledgers {
		for _, p := range l.table.days {
			if !p.Start.Before(start) && !p.Start.After(now) {
				bytes += p.ViewerBytes + p.PeerBytes
			}
		}
	}
	return bytes
}

// ChargedToday returns what counts toward a tracked namespace's origin_limit.
func (b *Book) ChargedToday(namespace string) int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.catchUp(now)
	days := &b.ledgers[filePath(b.dir, namespace)].table.days
	today := days[place(now, day, len(days))]
	if !today.Start.Equal(now.Truncate(day)) {
		return 0
	}
	return max(today.OriginCharged, today.OriginBytes) // a file need not hold the charge
}

// AddTo adds a tracked namespace's hours, days and files to those of a report.
func (b *Book) AddTo(r *report.Report, namespace string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.catchUp(now)
	l := b.ledgers[filePath(b.dir, namespace)]
	l.table.addTo(r, now)
	r.Hot = mostRequested(append(r.Hot, l.hot.lastDay()...), reportedFiles)
	if since := l.hot.since(); since.After(r.HotSince) {
		r.HotSince = since.UTC()
	}
}

// Claim notes which site uses a tracked namespace.
func (b *Book) Claim(namespace, site string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l, hash := b.ledgers[filePath(b.dir, namespace)], hashSite(site)
	if l.table.site != hash {
		// Without counts there is no file to bring up to date.
		l.table.site, l.changed = hash, l.changed || l.table.days != table{}.days
	}
}

// AddEarlier adds the hours and days of the namespaces that a site has claimed, but for those
// in use. A site that is alone in the folder also gets those that nobody has claimed.
func (b *Book) AddEarlier(r *report.Report, site string, inUse []string, alone bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now, hash := time.Now(), hashSite(site)
	for path, l := range b.ledgers {
		ours := l.table.site == hash || alone && l.table.site == siteHash{}
		if ours && !slices.ContainsFunc(inUse, func(namespace string) bool { return filePath(b.dir, namespace) == path }) {
			l.table.addTo(r, now)
		}
	}
}

// Lifetime returns the sum of a tracked namespace's days.
func (b *Book) Lifetime(namespace string) (sum report.Counts) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range &b.ledgers[filePath(b.dir, namespace)].table.days {
		sum = combine(sum, p.Counts, 1)
	}
	return sum
}
