package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// Space is reserved, and the table written, this many parts at a time. A download that is
// given up has then evicted little more than it stored.
const (
	reserveKnown   = 16
	reserveUnknown = 4
	tableStep      = 16
)

// Writer adds consecutive parts to an object. Several may work on one object.
type Writer struct {
	object   *Object
	next     int // the part that Write takes
	end      int // the part after the last one expected
	recorded int // the first part whose checksum may not be in the file yet
	reserved int // parts of space that it holds
}

// Create replaces the object at meta.Key by one without parts, and reserves space
// for those in span, which starts on a part boundary. The caller must Close the
// writer and then Release the object.
func (s *Store) Create(meta *Meta, span httpcache.Span) (*Object, *Writer, error) {
	header, bodyAt := encodeHeader(meta, 0)
	o := &Object{store: s, id: meta.Key.id(), bodyAt: bodyAt, sums: []uint32{}}
	o.meta.Store(meta)
	if len(header) > maxHeader || !s.Fits(meta.Size) {
		return nil, nil, ErrNoSpace
	}
	if meta.Size != httpcache.UnknownSize {
		o.sums = make([]uint32, partCount(meta.Size))
		o.complete.Store(meta.Size == 0)
	}
	w := o.Writer(span)
	o.held, o.charge = w.step(), o.footprint(w.step())
	e, probation := s.newEntry(o), int64(0)
	e.size = o.charge
	if !e.proven() {
		probation = cmp.Or(w.rest(), e.size)
	}
	if err := s.reserve(o, e.size, probation); err != nil {
		return nil, nil, err
	}
	err := s.publish(o, header, e)
	s.mu.Lock()
	s.index.arriving -= min(e.size, probation)
	s.mu.Unlock()
	if err != nil {
		s.refund(e.size)
		return nil, nil, err
	}
	w.addReserved(w.step())
	return o, w, nil
}

// publish creates o's file and enters it in the index.
func (s *Store) publish(o *Object, header []byte, e entry) error {
	defer s.lockName(o.id).Unlock()
	if !isClosed(s.scanned) {
		s.adopt(o.id)
	}
	s.mu.Lock()
	err, replaces := s.mayPublish(o), s.index.get(o.id) != nil
	s.mu.Unlock()
	if err == nil && replaces {
		err = s.checkShortage(o.id)
	}
	if err != nil {
		return err
	}
	unlinked := s.unlink(o.id)
	if !unlinked {
		return errors.New("the old copy cannot be deleted")
	}
	if o.file, err = s.createFile(o.id); err != nil {
		return err
	}
	_, err = o.file.WriteAt(header, 0)
	if err == nil {
		err = s.enter(o, e)
	}
	if err != nil {
		_ = os.Remove(s.path(o.id)) // if it stays, it has no parts
		_ = o.file.Close()
	}
	return err
}

// checkShortage keeps a copy from being deleted for a new one that could not be created. The
// same shortage may be why it was taken for missing.
func (s *Store) checkShortage(n id) error {
	file, err := openFile(s.path(n), os.O_RDONLY)
	if err == nil {
		_ = file.Close()
	} else if isShortage(err) {
		return err
	}
	return nil
}

func (s *Store) mayPublish(o *Object) error {
	meta := o.Meta()
	switch {
	case s.closed.Load():
		return ErrClosed
	case s.purges.mayCover(meta.Key, meta.Epoch):
		return ErrPurged
	}
	return nil
}

// enter checks for purges in the same step as it lists the object. So a purge
// either stops it here, or finds it in the index.
func (s *Store) enter(o *Object, e entry) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.mayPublish(o); err != nil {
		return err
	}
	e.used = unixTime(time.Now())
	e.touched = e.used
	s.index.add(e)
	s.enliven(o)
	return nil
}

func (s *Store) createFile(n id) (*os.File, error) {
	const flag = os.O_RDWR | os.O_CREATE | os.O_EXCL
	file, err := openFile(s.path(n), flag)
	switch {
	case errors.Is(err, os.ErrNotExist):
		err = os.MkdirAll(s.shard(n), 0o700)
	case errors.Is(err, os.ErrExist): // put there behind the index's back
		err = os.Remove(s.path(n))
	default:
		return file, err
	}
	if err != nil {
		return nil, err
	}
	return openFile(s.path(n), flag)
}

// Writer returns a writer for the parts in span, which starts on a part boundary.
func (o *Object) Writer(span httpcache.Span) *Writer {
	first := partCount(min(span.Start, MaxObject))
	return &Writer{object: o, next: first, recorded: first, end: partCount(min(span.End, MaxObject))}
}

func (w *Writer) step() int {
	if w.object.Meta().Size == httpcache.UnknownSize {
		return min(w.end-w.next, reserveUnknown)
	}
	return min(w.end-w.next, reserveKnown)
}

// rest is how many bytes are still to come, as far as is known.
func (w *Writer) rest() int64 {
	if size := w.object.Meta().Size; size != httpcache.UnknownSize {
		return min(size, int64(w.end)*PartSize) - int64(w.next)*PartSize
	}
	return 0
}

func (w *Writer) addReserved(parts int) {
	w.reserved += parts
	w.object.store.promised.Add(int64(parts))
}

// Write stores the next part, unless it is present already. Only an object's last
// part may be short; if the size is unknown, pass that one to Finish.
func (w *Writer) Write(data []byte) (err error) {
	o, completed := w.object, false
	if start := int64(w.next) * PartSize; int64(len(data)) != o.partLen(start) {
		return fmt.Errorf("a part of %d bytes at offset %d of %d", len(data), start, o.Meta().Size)
	}
	if o.sum(w.next) == 0 {
		if err := w.writeData(data); err != nil {
			return err
		}
		completed = w.markPresent(partSum(data))
	}
	w.next++
	if w.next-w.recorded >= tableStep || w.next == w.end {
		err = w.writeTable()
	}
	if completed {
		o.complete.Store(true)
	}
	return err
}

// Finish ends an object of unknown size with its last, short or empty, part.
func (w *Writer) Finish(data []byte) error {
	o := w.object
	if err := w.writeData(data); err != nil {
		return err
	}
	size := int64(w.next)*PartSize + int64(len(data))
	if err := o.rewrite(func(m *Meta) { m.Size = size }); err != nil {
		return err
	}
	if len(data) > 0 {
		w.markPresent(partSum(data))
		w.next++
	}
	o.complete.Store(true)
	return w.writeTable()
}

func (w *Writer) writeData(data []byte) error {
	o := w.object
	if w.reserved == 0 {
		if w.next >= w.end {
			return ErrNoSpace
		}
		if err := o.hold(w.step(), w.rest()); err != nil {
			return err
		}
		w.addReserved(w.step())
	}
	defer o.store.beginIO(o.id).end()
	_, err := o.file.WriteAt(data, o.bodyAt+int64(w.next)*PartSize)
	return err
}

func (w *Writer) markPresent(sum uint32) (completed bool) {
	o := w.object
	o.mu.Lock()
	defer o.mu.Unlock()
	if w.next == len(o.sums) {
		o.sums = append(o.sums, 0)
	}
	if o.sums[w.next] != 0 {
		return false // another writer was quicker
	}
	o.sums[w.next] = sum
	o.present++
	w.addReserved(-1)
	size := o.Meta().Size
	return size != httpcache.UnknownSize && o.present == partCount(size)
}

func (w *Writer) writeTable() error {
	o := w.object
	size := o.Meta().Size
	if size == httpcache.UnknownSize || w.recorded == w.next {
		return nil
	}
	table := make([]byte, 0, (w.next-w.recorded)*sumLen)
	at := o.bodyAt + size + int64(w.recorded)*sumLen
	for ; w.recorded < w.next; w.recorded++ {
		table = binary.LittleEndian.AppendUint32(table, o.sum(w.recorded))
	}
	_, err := o.file.WriteAt(table, at)
	return err
}

// Close records the parts written and returns the space that was not used.
func (w *Writer) Close() error {
	err := w.writeTable()
	if w.reserved > 0 {
		err = errors.Join(err, w.object.hold(-w.reserved, 0))
		w.addReserved(-w.reserved)
	}
	w.object.restoreMark()
	return err
}
