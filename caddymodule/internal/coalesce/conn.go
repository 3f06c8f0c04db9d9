package coalesce

import (
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/limits"
)

const (
	// maxQueued is the size at which a queue is sent without waiting for more, and at
	// which writers wait for the client.
	maxQueued = 256 << 10

	// maxCopied is the largest write that is queued. Copying more would cost more than
	// the system call that it saves. TLS records are smaller.
	maxCopied = 64 << 10
)

// conn is a connection that batches its writes.
type conn struct {
	net.Conn
	group *Group

	mu       sync.Mutex
	changed  sync.Cond // wakes writers that wait
	queue    *queue    // nil while there is nothing to send
	deadline time.Time // for writers; the socket has it only while direct
	failure  error     // why queued bytes were lost

	gathering bool // a goroutine is in gather
	sending   bool // a goroutine is writing the queue to the socket
	direct    bool // a writer is using the socket itself; the queue is nil
	shut      bool // CloseWrite was called
	closed    bool

	lingerGoal int // the size to which a closed connection's queue must shrink to earn more time
}

func newConn(socket net.Conn, group *Group) *conn {
	c := &conn{Conn: socket, group: group}
	c.changed.L = &c.mu
	return c
}

// NetConn returns the socket, for its options and statistics.
func (c *conn) NetConn() net.Conn { return c.Conn }

func (c *conn) Write(p []byte) (int, error) {
	if len(p) > maxCopied || !limits.Process().Plentiful() {
		return c.writeDirect(p)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.awaitQueueBelow(maxQueued); err != nil || len(p) == 0 {
		return 0, err
	}
	if c.queue == nil {
		c.queue = newQueue()
	}
	c.queue.push(p)
	if !c.gathering && !c.sending {
		c.gathering = true
		go c.gather()
	}
	return len(p), nil
}

func (c *conn) writeDirect(p []byte) (int, error) {
	if err := c.beginDirect(); err != nil {
		return 0, err
	}
	defer c.endDirect()
	return c.Conn.Write(p)
}

func (c *conn) beginDirect() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.awaitQueueBelow(1); err != nil {
		return err
	}
	if err := c.Conn.SetWriteDeadline(c.deadline); err != nil {
		return err
	}
	c.direct = true
	return nil
}

func (c *conn) endDirect() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.direct = false
	_ = c.Conn.SetWriteDeadline(time.Time{}) // It fails only if the socket is closed.
	c.changed.Broadcast()
}

// awaitQueueBelow waits for a writer's turn, or returns why it cannot have one.
func (c *conn) awaitQueueBelow(size int) error {
	for {
		if err := c.refusal(); err != nil {
			return err
		}
		if !c.direct && c.queued() < size {
			return nil
		}
		if c.queue != nil && !c.sending {
			c.sending = true
			go c.sendNow()
		}
		c.awaitChange()
	}
}

func (c *conn) queued() int {
	if c.queue == nil {
		return 0
	}
	return c.queue.size
}

func (c *conn) refusal() error {
	switch {
	case c.closed:
		return c.opError("write", net.ErrClosed)
	case c.failure != nil:
		return c.failure
	case c.shut:
		return c.opError("write", syscall.EPIPE)
	case !c.deadline.IsZero() && time.Until(c.deadline) <= 0:
		return c.opError("write", os.ErrDeadlineExceeded)
	}
	return nil
}

func (c *conn) awaitChange() {
	if !c.deadline.IsZero() {
		defer time.AfterFunc(time.Until(c.deadline), c.wake).Stop()
	}
	c.changed.Wait()
}

func (c *conn) wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changed.Broadcast()
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil && c.isClosed() {
		err = c.opError("read", net.ErrClosed) // and not the time-out with which Close ended it
	}
	return n, err
}

func (c *conn) isClosed() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.closed
}

func (c *conn) SetDeadline(t time.Time) error {
	if err := c.SetReadDeadline(t); err != nil {
		return err
	}
	return c.SetWriteDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.opError("set", net.ErrClosed)
	}
	return c.Conn.SetReadDeadline(t)
}

// SetWriteDeadline spares queued bytes. Their writes have succeeded, and TLS sets a
// deadline in the past whenever it closes.
func (c *conn) SetWriteDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.opError("set", net.ErrClosed)
	}
	c.deadline = t
	c.changed.Broadcast()
	if c.direct {
		return c.Conn.SetWriteDeadline(t)
	}
	return nil
}

// CloseWrite ends the stream after the queued bytes.
func (c *conn) CloseWrite() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	socket, ok := c.Conn.(halfCloser)
	switch {
	case c.closed:
		return c.opError("close", net.ErrClosed)
	case !ok:
		return c.opError("close", errors.ErrUnsupported)
	}
	c.shut = true
	c.changed.Broadcast()
	if c.queue != nil {
		return nil // finish does it
	}
	return socket.CloseWrite()
}

type halfCloser interface{ CloseWrite() error }

// Close ends reads and writes at once, and leaves the socket open for the queued bytes.
// It must not wait for them: a server that shuts down closes its connections one by one.
func (c *conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.opError("close", net.ErrClosed)
	}
	c.closed = true
	c.changed.Broadcast()
	if c.queue == nil {
		return errors.Join(c.failure, c.Conn.Close())
	}
	c.group.startLingering()
	return errors.Join(c.Conn.SetReadDeadline(time.Unix(1, 0)), c.extendLinger())
}

func (c *conn) opError(op string, cause error) error {
	local := c.LocalAddr()
	return &net.OpError{Op: op, Net: local.Network(), Source: local, Addr: c.RemoteAddr(), Err: cause}
}
