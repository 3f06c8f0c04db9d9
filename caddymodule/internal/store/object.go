package store

import (
	"container/list"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// Object is one version of one key, shared by all who use it. It stays readable
// and writable after it is removed or replaced, until its last Release.
type Object struct {
	store    *Store
	id       id
	bodyAt   int64
	meta     atomic.Pointer[Meta]
	body     atomic.Pointer[[]byte] // set once the object is in memory
	complete atomic.Bool
	cleared  atomic.Int64 // the latest epoch at which it was found not purged
	file     *os.File     // open while in use, unless body is set

	mu      sync.Mutex
	sums    []uint32 // zero for a missing part
	present int

	growing sync.Mutex // held while the charge is being changed
	held    int        // parts present or reserved, under growing
	excess  int64      // disk that no part explains, as when a crash lost the end of the table

	promoting atomic.Bool   // being read into memory
	counted   atomic.Uint32 // the time of the last request that the index knows of

	// Changed under its live shard's lock, for which sharing it will do in the case of refs.
	refs    atomic.Int32
	charge  int64       // and under store.mu
	removed atomic.Bool // and under store.mu

	// Changed under store.mu.
	resident *list.Element // its place in memory
	inMemory atomic.Bool   // resident is set
	heat     uint8
}

// Meta returns the object's current description.
func (o *Object) Meta() *Meta { return o.meta.Load() }

// Complete reports whether the size is known and every part is present.
func (o *Object) Complete() bool { return o.complete.Load() }

// Body returns the whole body if it needs no read, else nil. Do not modify it.
func (o *Object) Body() []byte {
	if body := o.body.Load(); body != nil {
		return *body
	}
	return nil
}

// InMemory reports whether the body stays in memory between requests.
func (o *Object) InMemory() bool { return o.inMemory.Load() }

// Has reports whether the part that holds an offset is present.
func (o *Object) Has(offset int64) bool {
	return o.Complete() || offset < MaxObject && o.sum(int(offset/PartSize)) != 0
}

// FirstMissing returns the first offset in span whose part is missing, or span.End.
func (o *Object) FirstMissing(span httpcache.Span) int64 {
	if o.Complete() {
		return span.End
	}
	return o.first(span, false)
}

// FirstPresent returns the first offset in span whose part is present, or span.End.
func (o *Object) FirstPresent(span httpcache.Span) int64 { return o.first(span, true) }

func (o *Object) first(span httpcache.Span, present bool) int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	for at := span.Start; at < span.End; at = roundUp(at+1, PartSize) {
		part := at / PartSize
		if part >= int64(len(o.sums)) {
			if present {
				break
			}
			return at
		}
		if (o.sums[part] != 0) == present {
			return at
		}
	}
	return span.End
}

// Read returns the bytes from an offset to the end of its part, which must be
// present. They lie in buf and have passed the checksum. An object that fails is
// removed, unless the error is ErrUnreadable.
func (o *Object) Read(at int64, buf *[PartSize]byte) ([]byte, error) {
	start := at / PartSize * PartSize
	data := buf[:o.partLen(start)]
	if body := o.Body(); body != nil {
		copy(data, body[start:])
	} else if err := o.readParts(data, start); err != nil {
		return nil, o.readFailed(err)
	}
	return data[min(at-start, int64(len(data))):], nil
}

func (o *Object) partLen(start int64) int64 {
	if size := o.Meta().Size; size != httpcache.UnknownSize {
		return max(0, min(PartSize, size-start))
	}
	return PartSize
}

// readParts fills data with whole parts, from start on, and checks them.
func (o *Object) readParts(data []byte, start int64) error {
	if err := o.readAt(data, start); err != nil {
		return err
	}
	for part := int(start / PartSize); len(data) > 0; part++ {
		n := min(len(data), PartSize)
		if partSum(data[:n]) != o.sum(part) {
			return fmt.Errorf("%w: part %d fails its checksum", ErrDamaged, part)
		}
		data = data[n:]
	}
	return nil
}

func (o *Object) readAt(data []byte, start int64) error {
	defer o.store.beginIO(o.id).end()
	_, err := o.file.ReadAt(data, o.bodyAt+start)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%w: truncated", ErrDamaged)
	case isDamage(err):
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return fmt.Errorf("%w: %w", ErrUnreadable, err)
}

func (o *Object) sum(part int) uint32 {
	o.mu.Lock()
	defer o.mu.Unlock()
	if part >= len(o.sums) {
		return 0
	}
	return o.sums[part]
}

// readFailed removes the object if err shows it to be damaged, and returns err.
func (o *Object) readFailed(err error) error {
	if errors.Is(err, ErrDamaged) {
		o.store.recordDamage(o.id, err)
		o.Remove()
	}
	return err
}

func (s *Store) recordDamage(n id, cause error) {
	s.log.Load().Warn("dropping a cache file", zap.String("file", s.path(n)), zap.Error(cause))
	s.mu.Lock()
	s.damaged++
	s.mu.Unlock()
}

// Remove deletes the object, but not one that has replaced it.
func (o *Object) Remove() {
	s := o.store
	defer s.lockName(o.id).Unlock()
	if !o.Removed() {
		s.unlink(o.id)
	}
}

// Removed reports whether the object has been deleted or replaced.
func (o *Object) Removed() bool { return o.removed.Load() || o.store.closed.Load() }

// Refresh records a revalidation. If the file cannot take it, the object is removed.
// If the process is only short of something, the file stays as it was, and so expired.
func (o *Object) Refresh(source string, header httpcache.Fields, freshness httpcache.Freshness) {
	err := o.rewrite(func(m *Meta) { m.Source, m.Header, m.Freshness = source, header, freshness })
	if err != nil && !isShortage(err) {
		o.Remove()
	}
	o.restoreMark()
}

var errHeaderGrew = errors.New("the header has outgrown its space")

func (o *Object) rewrite(change func(*Meta)) error {
	defer o.store.lockName(o.id).Unlock()
	meta := *o.Meta()
	change(&meta)
	o.meta.Store(&meta)
	if o.Removed() {
		return nil
	}
	header, _ := encodeHeader(&meta, o.bodyAt)
	if int64(len(header)) > o.bodyAt {
		return errHeaderGrew
	}
	file, err := openFile(o.store.path(o.id), os.O_WRONLY)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(header, 0)
	return errors.Join(err, file.Close())
}

// Stored is the number of the body's bytes that are present.
func (o *Object) Stored() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	last := len(o.sums) - 1
	if last < 0 || o.sums[last] == 0 {
		return int64(o.present) * PartSize
	}
	return int64(o.present-1)*PartSize + o.partLen(int64(last)*PartSize)
}
