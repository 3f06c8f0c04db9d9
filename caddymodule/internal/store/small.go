package store

import (
	"encoding/binary"
	"sync"

	"golang.org/x/sys/unix"
)

// smallFile holds all of a file with one part and a usual header.
type smallFile = [PartSize + 2*blockSize]byte

var smallFiles = sync.Pool{New: func() any { return new(smallFile) }}

// maxBorrowed bounds the small files that slow clients can keep in memory. Further ones are
// read as large ones are.
const maxBorrowed = 128

func (s *Store) giveBack(buf *smallFile) {
	smallFiles.Put(buf)
	s.borrowed.Add(-1)
}

// readSmall takes a whole object of one part with one read, since at that size the system
// calls cost more than the bytes. Its body is borrowed until the last Release. For any other
// file, a damaged one too, it returns nil, and readObject finds out why.
func (s *Store) readSmall(n id) *Object {
	if s.borrowed.Load() >= maxBorrowed {
		return nil
	}
	fd, err := unix.Open(s.path(n), unix.O_RDONLY|unix.O_CLOEXEC|safeOpen, 0)
	if err != nil {
		return nil
	}
	s.borrowed.Add(1)
	buf, _ := smallFiles.Get().(*smallFile)
	length, err := unix.Read(fd, buf[:])
	_ = unix.Close(fd)
	o := &Object{store: s, id: n, borrowed: buf}
	whole := err == nil && o.takeWhole(buf[:length])
	if !whole {
		s.giveBack(buf)
		return nil
	}
	return o
}

func (o *Object) takeWhole(file []byte) bool {
	meta, bodyAt, err := decodeHeader(file)
	if err == nil {
		err = o.takeHeader(meta, bodyAt)
	}
	if err != nil || partCount(meta.Size) != 1 || bodyAt+meta.Size+sumLen > int64(len(file)) {
		return false
	}
	body := file[bodyAt : bodyAt+meta.Size]
	sum := binary.LittleEndian.Uint32(file[bodyAt+meta.Size:])
	if partSum(body) != sum {
		return false
	}
	o.sums, o.present, o.held = []uint32{sum}, 1, 1
	o.body.Store(&body)
	o.complete.Store(true)
	return true
}
