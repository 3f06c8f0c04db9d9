package origin

import (
	"context"
	"io"
	"maps"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/tcp"
)

// An origin sends a window ahead of what is read. A smaller one would slow every far download.
//
// Over HTTP/1.1 the window lies in the kernel, which may grow it to 32 MiB: bytes that the
// bucket bills even if nobody takes them. So it grows only with what has been read.
//
// Over HTTP/2 and HTTP/3 it lies in this process. So the replies that wait for a client share
// a backlog, and one that loses its place there fails with ErrYielded.
const (
	baseWindow = 4 << 20 // Go's for a stream

	// MaxBacklog is what the windows of the replies that wait for clients may hold together.
	MaxBacklog = 64 << 20

	// A reply of unknown length may be short. It joins once it has waited this long in all.
	backlogAfter = 100 * time.Millisecond

	// A pinned reply keeps its place while it is read this often, up to a larger backlog.
	pinnedFor        = 2 * time.Second
	maxPinnedBacklog = 3 * MaxBacklog

	limitEvery = 256 << 10 // bytes read
)

// window is a Body's. Its plain fields belong to the Body's owner.
type window struct {
	socket      net.Conn // or nil
	multiplexed bool
	length      int64 // or unknownLength
	read        atomic.Int64
	lastRead    atomic.Int64 // Unix nanoseconds
	pinned      atomic.Bool

	joined  bool
	resting time.Time // or zero
	rested  time.Duration
	timer   *time.Timer

	closed bool // under backlog's lock
}

const unknownLength = math.MaxInt64 / 2

// trace has the request's socket noted.
func (w *window) trace(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { w.socket = info.Conn }})
}

func (w *window) open(resp *http.Response) {
	if w.multiplexed, w.length = resp.ProtoMajor > 1, resp.ContentLength; w.length < 0 {
		w.length = unknownLength
	}
	w.lastRead.Store(time.Now().UnixNano())
	w.limit(0)
}

func (w *window) beforeRead() {
	if w.resting.IsZero() {
		return
	}
	// A rest that reaches the limit leaves its timer to fire.
	w.rested += time.Since(w.resting)
	if w.resting, w.joined = (time.Time{}), w.rested >= backlogAfter; !w.joined {
		w.timer.Stop()
	}
}

func (w *window) afterRead(n int64) {
	read := w.read.Add(n)
	if w.multiplexed {
		w.lastRead.Store(time.Now().UnixNano())
	} else if w.length > baseWindow && read/limitEvery != (read-n)/limitEvery {
		w.limit(read)
	}
}

// limit also applies to short replies, and narrows the window again towards the end of a long
// one, since the connection's next reply inherits it.
func (w *window) limit(read int64) {
	if !w.multiplexed {
		tcp.LimitWindow(w.socket, int(max(baseWindow, min(read-baseWindow, w.length-read, math.MaxInt32))))
	}
}

// Past crowded requests under way, a further one takes a turn, until its reply or turnTime.
const (
	crowded  = 24
	maxTurns = 8
	turnTime = 10 * time.Millisecond
)

var turns = make(chan struct{}, maxTurns)

// awaitTurn keeps a busy process from opening windows faster than it gets round to them.
func (t *Traffic) awaitTurn(ctx context.Context) (end func()) {
	if !t.multiplexed.Load() || t.Active() <= crowded {
		return func() {}
	}
	select {
	case turns <- struct{}{}:
	case <-ctx.Done():
		return func() {}
	}
	timer := time.AfterFunc(turnTime, func() { <-turns })
	return func() {
		if timer.Stop() {
			<-turns
		}
	}
}

// Rest says that the next Read waits for a client. That Read may fail with ErrYielded.
func (b *Body) Rest() {
	switch w := &b.window; {
	case !w.multiplexed || w.joined || !w.resting.IsZero():
	case w.length != unknownLength:
		w.joined = true
		b.joinBacklog()
	case w.timer == nil:
		w.resting, w.timer = time.Now(), time.AfterFunc(backlogAfter, b.joinBacklog)
	default:
		w.resting = time.Now()
		w.timer.Reset(backlogAfter - w.rested)
	}
}

// Pin makes the reply one of the last to yield, because it could only be had anew from its start.
func (b *Body) Pin() { b.window.pinned.Store(true) }

var backlog = struct {
	sync.Mutex
	bodies map[*Body]struct{}
}{bodies: map[*Body]struct{}{}}

// joinBacklog makes room by dropping the replies that have gone unread for longest.
func (b *Body) joinBacklog() {
	backlog.Lock()
	defer backlog.Unlock()
	if !b.window.closed {
		backlog.bodies[b] = struct{}{}
	}
	size := backlogSize()
	if size <= MaxBacklog {
		return
	}
	lastRead := map[*Body]time.Time{}
	for b := range backlog.bodies {
		lastRead[b] = time.Unix(0, b.window.lastRead.Load())
	}
	for _, b := range slices.SortedFunc(maps.Keys(lastRead), func(a, b *Body) int { return lastRead[a].Compare(lastRead[b]) }) {
		pinned := b.window.pinned.Load() && time.Since(lastRead[b]) < pinnedFor
		if size > maxPinnedBacklog || size > MaxBacklog && !pinned {
			size -= b.window.held()
			delete(backlog.bodies, b)
			b.Interrupt()
			go b.drain()
		}
	}
}

// drain frees what has arrived of an interrupted reply. Closing it would leave that to the
// collector, while reading hands it on to the next reply.
func (b *Body) drain() {
	b.reading.Lock()
	defer b.reading.Unlock()
	b.drained = true
	_, _ = io.Copy(io.Discard, b.stream)
}

func (b *Body) leaveBacklog() {
	w := &b.window
	if w.timer != nil {
		w.timer.Stop()
	} else if !w.joined {
		return
	}
	backlog.Lock()
	defer backlog.Unlock()
	w.closed = true
	delete(backlog.bodies, b)
}

func (w *window) held() int64 { return min(w.length-w.read.Load(), baseWindow) }

func backlogSize() (size int64) {
	for b := range backlog.bodies {
		size += b.window.held()
	}
	return size
}

// Backlogged reports whether a reply that will wait for a client had better be short.
func Backlogged() bool {
	backlog.Lock()
	defer backlog.Unlock()
	return backlogSize() > MaxBacklog/2
}
