package coalesce

import (
	"net"
	"slices"
	"sync"

	"github.com/geoedge/geoedge/caddymodule/internal/limits"
)

// chunkSize is the step in which a queue takes memory.
const chunkSize = 32 << 10

type chunk [chunkSize]byte

// queue is a FIFO of bytes. Pushing never moves queued bytes, so that the front can be
// written to a socket while the back grows.
type queue struct {
	chunks []*chunk
	start  int // where the first byte lies in chunks[0]
	size   int
	views  net.Buffers // kept only to be reused by front
}

var (
	chunks = sync.Pool{New: func() any { return new(chunk) }}
	queues = sync.Pool{New: func() any { return new(queue) }}
)

func newQueue() *queue {
	q, _ := queues.Get().(*queue)
	return q
}

func (q *queue) push(p []byte) {
	for len(p) > 0 {
		end := q.start + q.size
		if end == len(q.chunks)*chunkSize {
			fresh, _ := chunks.Get().(*chunk)
			q.chunks = append(q.chunks, fresh)
			limits.Process().Add(chunkSize)
		}
		n := copy(q.chunks[end/chunkSize][end%chunkSize:], p)
		q.size += n
		p = p[n:]
	}
}

// front returns all queued bytes, valid until the next pop.
func (q *queue) front() net.Buffers {
	q.views = q.views[:0]
	for i, c := range q.chunks {
		q.views = append(q.views, c[:min(chunkSize, q.start+q.size-i*chunkSize)])
	}
	q.views[0] = q.views[0][q.start:]
	return q.views
}

func (q *queue) pop(n int) {
	q.start += n
	q.size -= n
	q.drop(q.start / chunkSize)
	q.start %= chunkSize
}

func (q *queue) drop(count int) {
	for _, c := range q.chunks[:count] {
		chunks.Put(c)
	}
	limits.Process().Add(-int64(count) * chunkSize)
	q.chunks = slices.Delete(q.chunks, 0, count)
}

func (q *queue) release() {
	q.drop(len(q.chunks))
	clear(q.views)
	q.start, q.size = 0, 0
	queues.Put(q)
}
