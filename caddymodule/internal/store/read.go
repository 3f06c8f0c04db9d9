package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"go.uber.org/zap"

	"github.com/geoedge/geoedge/caddymodule/internal/httpcache"
)

// discard deletes a file that could not be loaded, if the fault is the file's own. The name
// must be locked.
func (s *Store) discard(n id, cause error) {
	switch {
	case isDamage(cause):
		s.recordDamage(n, cause)
	case !errors.Is(cause, errUnfinished) && !isAbsent(cause):
		s.log.Load().Warn("cannot read a cache file now", zap.Error(cause))
		return
	}
	s.unlink(n)
}

var errUnfinished = errors.New("an unfinished download that cannot be resumed")

func (s *Store) readObject(n id) (*Object, error) {
	file, err := openFile(s.path(n), os.O_RDWR)
	if err != nil && !isAbsent(err) {
		file, err = openFile(s.path(n), os.O_RDONLY)
	}
	if err != nil {
		return nil, err
	}
	o := &Object{store: s, id: n, file: file}
	if err := o.readLayout(); err != nil {
		_ = file.Close()
		return nil, err
	}
	return o, nil
}

func (o *Object) readLayout() error {
	meta, bodyAt, err := readHeader(o.file)
	switch {
	case err != nil:
		return err
	case meta.Key.id() != o.id:
		return fmt.Errorf("%w: it holds another key", ErrDamaged)
	case meta.Epoch > o.store.Epoch():
		return fmt.Errorf("%w: it is newer than the purge journal", ErrDamaged)
	case meta.Size == httpcache.UnknownSize:
		return errUnfinished
	}
	o.meta.Store(meta)
	o.bodyAt = bodyAt
	if err := o.readTable(meta.Size); err != nil {
		return err
	}
	if !o.Complete() && !meta.Resumable() {
		return errUnfinished
	}
	return nil
}

func readHeader(file io.ReaderAt) (*Meta, int64, error) {
	b := make([]byte, 512) // enough for most
	read, err := file.ReadAt(b, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, 0, err
	}
	length, err := headerLen(b[:read])
	if err != nil {
		return nil, 0, err
	}
	if length > len(b) {
		b = make([]byte, length)
		read, err = file.ReadAt(b, 0)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, 0, err
		}
	}
	return decodeHeader(b[:read])
}

// readTable takes whatever lies past the end of the file for missing parts.
func (o *Object) readTable(size int64) error {
	o.sums = make([]uint32, partCount(size))
	table := make([]byte, len(o.sums)*sumLen)
	if _, err := o.file.ReadAt(table, o.bodyAt+size); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	for i := range o.sums {
		o.sums[i] = binary.LittleEndian.Uint32(table[i*sumLen:])
		if o.sums[i] != 0 {
			o.present++
		}
	}
	o.held = o.present
	o.complete.Store(o.present == len(o.sums))
	return nil
}
