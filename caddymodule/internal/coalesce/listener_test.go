package coalesce

import (
	"errors"
	"math/rand/v2"
	"net"
	"runtime"
	"sync/atomic"
	"testing"
)

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// overTCP returns the ends of a loopback connection whose buffers soon fill.
func overTCP(t *testing.T) (*conn, net.Conn) {
	t.Helper()
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	listener := new(Group).Wrap(inner)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	server, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	c := server.(*conn)
	if err := c.Conn.(*net.TCPConn).SetWriteBuffer(100_000); err != nil {
		t.Fatal(err)
	}
	return c, client
}

func TestBytesArriveInOrder(t *testing.T) {
	for seed, end := range []func(*conn) error{(*conn).Close, (*conn).CloseWrite} {
		c, client := overTCP(t)
		data := noise(byte(seed), 16<<20)
		written := make(chan error, 1)
		go func() { written <- errors.Join(writeInPieces(c, data, uint64(seed)), end(c)) }()
		expectToEnd(t, client, data)
		if err := <-written; err != nil {
			t.Fatal(err)
		}
	}
}

func writeInPieces(c *conn, data []byte, seed uint64) (err error) {
	random := rand.New(rand.NewPCG(seed, 0))
	sizes := []int{0, 1, 31, 4096, recordSize + 22, chunkSize - 1, maxCopied}
	for len(data) > 0 && err == nil {
		size, kind := sizes[random.IntN(len(sizes))], random.IntN(100)
		if kind == 0 {
			size = 3 * maxCopied
		}
		piece := data[:min(size, len(data))]
		data = data[len(piece):]
		_, err = c.Write(piece)
	}
	return err
}

func TestCloseWriteLeavesReadingOpen(t *testing.T) {
	c, client := overTCP(t)
	mustWrite(t, c, []byte("question"))
	if err := c.CloseWrite(); err != nil {
		t.Fatal(err)
	}
	if err := writing(c, 1)(); err == nil {
		t.Error("a write after CloseWrite succeeded")
	}
	expectToEnd(t, client, []byte("question"))
	mustWrite(t, client, []byte("answer"))
	_ = client.Close()
	expectToEnd(t, c, []byte("answer"))
}

// countingSocket takes everything, and counts the calls.
type countingSocket struct {
	net.Conn
	writes atomic.Int64
}

func (s *countingSocket) Write(p []byte) (int, error) {
	s.writes.Add(1)
	return len(p), nil
}

func TestSmallWritesAreGathered(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // An idle processor would send at once.
	pipe, _ := net.Pipe()
	socket := &countingSocket{Conn: pipe}
	c := newConn(socket, new(Group))
	const writes = 1000
	for range writes {
		mustWrite(t, c, make([]byte, 100))
	}
	if err := errors.Join(c.Close(), c.group.Wait(t.Context())); err != nil {
		t.Fatal(err)
	}
	if got := socket.writes.Load(); got == 0 || got > writes/10 {
		t.Fatalf("%d writes became %d; want far fewer", writes, got)
	}
}
