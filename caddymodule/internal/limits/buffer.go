package limits

import (
	"sync"
	"sync/atomic"
	"time"
)

// How much all clients' buffers and queues may hold before the next gets less.
const (
	PlentyBelow = 16 << 20 // anybody gets a large one
	mediumBelow = 24 << 20 // anybody gets one that fills a TLS record
	MaxBuffered = 48 << 20 // only a client that is known to take it gets more than the least
)

// A client is known to be prompt once it has taken more than sockets hold, with no long wait.
const (
	promptBytes = 8 << 20
	promptWait  = 100 * time.Millisecond
)

var buffered atomic.Int64

// Buffered returns what clients' buffers and queues hold in the whole process.
func Buffered() int64 { return buffered.Load() }

// AddBuffered counts memory that was taken for a client, or, if negative, given back.
func AddBuffered(bytes int64) { buffered.Add(bytes) }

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
	class  *sizeClass
	bytes  *[]byte
	prompt int64 // bytes offered since the last long wait
	last   int64 // the previous call, by clock
}

// Next returns a multiple of 4 KiB, which is valid until the next call.
func (b *Buffer) Next() []byte {
	if class := b.choose(); class != b.class {
		b.Free()
		b.class = class
		if b.bytes, _ = class.pool.Get().(*[]byte); b.bytes == nil {
			b.bytes = new(make([]byte, class.size))
		}
		buffered.Add(class.charge)
	}
	b.prompt += b.class.size
	return *b.bytes
}

func (b *Buffer) choose() *sizeClass {
	others := buffered.Load()
	if b.class != nil {
		others -= b.class.charge
	}
	now := clock()
	if time.Duration(now-b.last) > promptWait {
		b.prompt = 0
	}
	switch b.last = now; {
	case others < PlentyBelow, others < MaxBuffered && b.prompt >= promptBytes:
		return large
	case others < mediumBelow:
		return medium
	}
	return small
}

// Scarce reports whether the buffer is of the least size, and should be freed before a wait.
func (b *Buffer) Scarce() bool { return b.class == small }

// Free gives the memory back. The buffer may be used again.
func (b *Buffer) Free() {
	if b.class != nil {
		buffered.Add(-b.class.charge)
		b.class.pool.Put(b.bytes)
		b.class, b.bytes = nil, nil
	}
}
