package tcp

import (
	"crypto/tls"
	"io"
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyTheDefaultIsReplaced(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for _, chosen := range []string{"cubic", "reno"} {
		address, _ := listener.Addr().(*net.TCPAddr)
		conn, err := net.DialTCP("tcp", nil, address)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		file, err := conn.File()
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		socket := int(file.Fd())
		allows := func(name string) bool {
			return unix.SetsockoptString(socket, unix.IPPROTO_TCP, unix.TCP_CONGESTION, name) == nil
		}
		want := chosen
		if hasBBR := allows("bbr"); !allows(chosen) {
			want = algorithm(socket)
		} else if hasBBR && chosen == "cubic" {
			want = "bbr"
		}
		PreferBBR(t.Context(), tls.Client(conn, new(tls.Config)))
		if got := algorithm(socket); got != want {
			t.Errorf("a socket with %s now has %q, want %s", chosen, got, want)
		}
	}
}

func TestLimitedWindowDoesNotGrowWithFastReading(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if sender, err := listener.Accept(); err == nil {
			_, _ = sender.Write(make([]byte, 32<<20)) // if this fails, the count below is short
			_ = sender.Close()
		}
	}()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	buffer := func() (size int) {
		onSocket(conn, func(socket int) { size, _ = unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVBUF) })
		return size
	}

	const limit = 256 << 10
	LimitWindow(conn, limit)
	before := buffer()
	if n, err := io.Copy(io.Discard, conn); n != 32<<20 {
		t.Fatalf("read %d bytes: %v", n, err)
	}
	if after := buffer(); before < limit || after != before {
		t.Errorf("for a window of %d bytes, the buffer went from %d to %d", limit, before, after)
	}
	if LimitWindow(conn, 4*limit); buffer() < 4*limit {
		t.Errorf("a wider window got a buffer of %d bytes", buffer())
	}
}
