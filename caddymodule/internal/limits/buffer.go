package limits

import "sync"

type sizeClass struct {
	size, charge int64
	pool         sync.Pool
}

var (
	small  = &sizeClass{size: 4 << 10} // HTTP/2 copies so much without waiting
	medium = &sizeClass{size: 16 << 10, charge: 16 << 10}
	large  = &sizeClass{size: 64 << 10, charge: 64 << 10}
)

// Buffer holds the bytes on their way to one client. A write that stalls keeps its buffer,
// so the size is chosen anew before each. The zero value is ready for use.
type Buffer struct {
	class *sizeClass
	bytes *[]byte
}

// Next returns a multiple of 4 KiB, which is valid until the next call.
func (b *Buffer) Next() []byte {
	class := medium
	if Process().Plentiful() {
		class = large
	} else if Process().Scarce() {
		class = small
	}
	if class != b.class {
		b.Free()
		b.class, b.bytes = class, class.take()
		Process().Add(class.charge)
	}
	return *b.bytes
}

func (c *sizeClass) take() *[]byte {
	if bytes, ok := c.pool.Get().(*[]byte); ok {
		return bytes
	}
	return new(make([]byte, c.size))
}

// Scarce reports whether the buffer is of the least size, and should be freed before a wait.
func (b *Buffer) Scarce() bool { return b.class == small }

// Free gives the memory back. The buffer may be used again.
func (b *Buffer) Free() {
	if b.class != nil {
		Process().Add(-b.class.charge)
		b.class.pool.Put(b.bytes)
		b.class, b.bytes = nil, nil
	}
}
