package coalesce

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// overPipe runs a test on a fake clock, over a socket that buffers nothing.
func overPipe(t *testing.T, test func(t *testing.T, c *conn, client net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		socket, client := net.Pipe()
		defer client.Close()
		c := newConn(socket, new(Group))
		defer c.Close()
		test(t, c, client)
	})
}

const recordSize = 16 << 10

func mustWrite(t *testing.T, c net.Conn, p []byte) {
	t.Helper()
	if n, err := c.Write(p); n != len(p) || err != nil {
		t.Fatalf("Write = %d, %v; want %d, nil", n, err, len(p))
	}
}

// fillQueue writes as much as the connection takes while the client reads nothing.
func fillQueue(t *testing.T, c *conn) []byte {
	t.Helper()
	data := noise(1, maxQueued)
	for record := range slices.Chunk(data, recordSize) {
		mustWrite(t, c, record)
	}
	return data
}

func expectToEnd(t *testing.T, client net.Conn, want []byte) {
	t.Helper()
	if got, err := io.ReadAll(client); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("the client read %d bytes and %v; want the %d written", len(got), err, len(want))
	}
}

func inBackground(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	synctest.Wait()
	return result
}

func writing(c net.Conn, size int) func() error {
	return func() error {
		_, err := c.Write(make([]byte, size))
		return err
	}
}

func TestLoneWriteWaitsForNoTimer(t *testing.T) {
	overPipe(t, func(t *testing.T, c *conn, client net.Conn) {
		start := time.Now()
		mustWrite(t, c, []byte("hello"))
		if _, err := io.ReadFull(client, make([]byte, 5)); err != nil || time.Since(start) != 0 {
			t.Fatalf("read after %v with %v; want at once", time.Since(start), err)
		}
	})
}

func TestIdleConnectionHoldsNothing(t *testing.T) {
	overPipe(t, func(t *testing.T, c *conn, client net.Conn) {
		if _, err := io.ReadFull(client, fillQueue(t, c)); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		if c.queue != nil || c.gathering || c.sending {
			t.Fatalf("queue %v, gathering %t, sending %t; want none", c.queue != nil, c.gathering, c.sending)
		}
	})
}

func TestSlowClientPushesBack(t *testing.T) {
	overPipe(t, func(t *testing.T, c *conn, client net.Conn) {
		queued := fillQueue(t, c)
		blocked := inBackground(writing(c, 1))
		if len(blocked) > 0 {
			t.Fatalf("a write to a full queue returned %v", <-blocked)
		}
		if _, err := io.ReadFull(client, queued); err != nil {
			t.Fatal(err)
		}
		if err := <-blocked; err != nil {
			t.Fatal(err)
		}
	})
}

// blockedWrites are the ways in which a write can be waiting for a client.
var blockedWrites = map[string]func(*testing.T, *conn) func() error{
	"for room": func(t *testing.T, c *conn) func() error {
		fillQueue(t, c)
		return writing(c, 1)
	},
	"behind the queue": func(t *testing.T, c *conn) func() error {
		mustWrite(t, c, []byte("x"))
		return writing(c, maxCopied+1)
	},
	"on the socket": func(_ *testing.T, c *conn) func() error { return writing(c, maxCopied+1) },
}

func TestDeadlineEndsBlockedWrite(t *testing.T) {
	for name, prepare := range blockedWrites {
		for _, moved := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, moved %t", name, moved), func(t *testing.T) {
				overPipe(t, func(t *testing.T, c *conn, _ net.Conn) {
					write, want := prepare(t, c), time.Now().Add(time.Second)
					_ = c.SetWriteDeadline(want)
					result := inBackground(write)
					if moved {
						want = want.Add(time.Hour)
						_ = c.SetDeadline(want)
					}
					err := <-result
					timeout, _ := errors.AsType[net.Error](err)
					if !errors.Is(err, os.ErrDeadlineExceeded) || !timeout.Timeout() || !time.Now().Equal(want) {
						t.Fatalf("got %v at %v; want a time-out at %v", err, time.Now(), want)
					}
				})
			})
		}
	}
}

func TestCloseEndsBlockedCalls(t *testing.T) {
	for name, prepare := range blockedWrites {
		t.Run(name, func(t *testing.T) {
			overPipe(t, func(t *testing.T, c *conn, _ net.Conn) {
				start := time.Now()
				write := inBackground(prepare(t, c))
				read := inBackground(func() error {
					_, err := c.Read(make([]byte, 1))
					return err
				})
				if err := c.Close(); err != nil {
					t.Fatal(err)
				}
				if w, r := <-write, <-read; w == nil || !errors.Is(r, net.ErrClosed) || time.Since(start) != 0 {
					t.Fatalf("after %v the write gave %v and the read %v; want both to fail at once", time.Since(start), w, r)
				}
				for _, err := range []error{c.Close(), c.CloseWrite(), c.SetDeadline(time.Time{}), writing(c, 1)()} {
					if !errors.Is(err, net.ErrClosed) {
						t.Errorf("a call after Close gave %v", err)
					}
				}
			})
		})
	}
}

func TestPassedDeadlineRefusesWritesButSparesTheQueue(t *testing.T) {
	overPipe(t, func(t *testing.T, c *conn, client net.Conn) {
		mustWrite(t, c, []byte("kept"))
		_ = c.SetWriteDeadline(time.Now())
		if err := writing(c, 1)(); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatalf("got %v; want a time-out", err)
		}
		time.Sleep(time.Hour)
		_ = c.SetWriteDeadline(time.Time{})
		mustWrite(t, c, []byte(" too"))
		_ = c.Close()
		expectToEnd(t, client, []byte("kept too"))
	})
}

func TestWriteErrorIsReported(t *testing.T) {
	overPipe(t, func(t *testing.T, c *conn, client net.Conn) {
		fillQueue(t, c)
		blocked := inBackground(writing(c, 1))
		_ = client.Close()
		for _, err := range []error{<-blocked, writing(c, 1)(), writing(c, maxCopied+1)(), c.Close()} {
			if !errors.Is(err, io.ErrClosedPipe) {
				t.Errorf("got %v; want the socket's error", err)
			}
		}
	})
}

func TestCloseDeliversToSlowClient(t *testing.T) {
	overPipe(t, func(t *testing.T, c *conn, client net.Conn) {
		want := fillQueue(t, c)
		_ = c.SetWriteDeadline(time.Now()) // as TLS does
		_ = c.Close()
		waiting := inBackground(func() error { return c.group.Wait(t.Context()) })
		for ; len(want) > 0; want = want[lingerBytes:] {
			time.Sleep(lingerTime - time.Second)
			if len(waiting) > 0 {
				t.Fatalf("Wait returned with %d bytes to go", len(want))
			}
			got := make([]byte, lingerBytes)
			if _, err := io.ReadFull(client, got); err != nil || !bytes.HasPrefix(want, got) {
				t.Fatalf("wrong bytes or %v with %d to go", err, len(want))
			}
		}
		expectToEnd(t, client, nil)
		if err := <-waiting; err != nil {
			t.Fatal(err)
		}
	})
}

func TestCloseGivesUpOnStalledClient(t *testing.T) {
	overPipe(t, func(t *testing.T, c *conn, client net.Conn) {
		fillQueue(t, c)
		start := time.Now()
		_ = c.Close()
		_, _ = client.Read(make([]byte, 1)) // A trickle buys no time.
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := c.group.Wait(impatient); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("Wait = %v; want its context's error", err)
		}
		if err := c.group.Wait(t.Context()); err != nil || time.Since(start) != lingerTime {
			t.Fatalf("Wait = %v after %v; want nil after %v", err, time.Since(start), lingerTime)
		}
		expectToEnd(t, client, nil)
	})
}
