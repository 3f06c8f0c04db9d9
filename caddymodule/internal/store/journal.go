package store

import (
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/durable"
)

// journal is the file of purges whose objects may still be on disk, a line each.
type journal struct {
	mu     sync.Mutex
	synced Epoch // every purge up to this one is safe
	broken bool  // a write failed, so the file must be written anew
}

// Kinds of line.
const (
	lineEpoch  = "epoch"
	linePath   = "path"
	linePrefix = "prefix"
)

func (s *Store) journalPath() string { return filepath.Join(s.dir, formatDir, "purges") }

// openJournal starts an epoch later than any in the folder, whatever the clock says.
func (s *Store) openJournal() error {
	text, err := os.ReadFile(s.journalPath())
	if err != nil && !isAbsent(err) {
		return fmt.Errorf("reading the purge journal: %w", err)
	}
	epoch := Epoch(time.Now().UnixNano())
	for line := range strings.Lines(string(text)) {
		kind, p, ok := parseLine(line)
		if !ok {
			s.log.Load().Warn("skipping a damaged line of the purge journal", zap.String("file", s.journalPath()))
			continue
		}
		epoch = max(epoch, p.epoch)
		if kind != lineEpoch {
			s.purges.add(p)
		}
	}
	s.epoch.Store(int64(epoch))
	if err := s.compactJournal(); err != nil {
		s.log.Load().Error("cannot write to the cache folder; misses pass through until that is fixed", zap.Error(err))
	}
	return nil
}

// commitPurges returns once the purges up to an epoch are synced. Whoever gets the
// lock writes for all who are waiting.
func (s *Store) commitPurges(upTo Epoch) error {
	j := &s.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.synced >= upTo {
		return nil
	}
	s.mu.Lock()
	unwritten, epoch, closed := s.purges.unwritten, s.Epoch(), s.closed.Load()
	s.purges.unwritten = nil
	s.mu.Unlock()
	if closed {
		return ErrClosed
	}
	if !j.broken {
		j.broken = appendSynced(s.journalPath(), appendPurges(nil, unwritten)) != nil
	}
	if j.broken {
		return s.rewriteJournal()
	}
	j.synced = epoch
	return nil
}

func (s *Store) compactJournal() error {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	return s.rewriteJournal()
}

func (s *Store) rewriteJournal() error {
	s.mu.Lock()
	unswept, epoch := slices.Clone(s.purges.unswept), s.Epoch()
	s.purges.unwritten = nil
	s.mu.Unlock()
	text := appendPurges(appendLine(nil, lineEpoch, purge{epoch: epoch}), unswept)
	err := s.replaceJournal(text)
	s.journal.broken = err != nil
	if err == nil {
		s.journal.synced = epoch
	}
	return err
}

func (s *Store) replaceJournal(text []byte) error {
	path := s.journalPath()
	if err := durable.MakeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, text, 0o600, renameio.WithTempDir(filepath.Dir(path))); err != nil {
		return err
	}
	return durable.SyncFolder(filepath.Dir(path))
}

func appendSynced(path string, text []byte) error {
	file, err := openFile(path, os.O_WRONLY|os.O_APPEND)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Sync(), file.Close())
}

func appendPurges(text []byte, list []purge) []byte {
	for _, p := range list {
		kind := linePath
		if p.Prefix {
			kind = linePrefix
		}
		text = appendLine(text, kind, p)
	}
	return text
}

const lineFormat = "%s %d %q %q"

func appendLine(text []byte, kind string, p purge) []byte {
	record := fmt.Appendf(nil, lineFormat, kind, p.epoch, p.Namespace, p.Path)
	return fmt.Appendf(text, "%08x %s\n", crc32.Checksum(record, castagnoli), record)
}

func parseLine(line string) (kind string, p purge, ok bool) {
	_, record, _ := strings.Cut(line, " ")
	if _, err := fmt.Sscanf(record, lineFormat, &kind, &p.epoch, &p.Namespace, &p.Path); err != nil {
		return "", purge{}, false
	}
	p.Prefix = kind == linePrefix
	return kind, p, string(appendLine(nil, kind, p)) == line
}
