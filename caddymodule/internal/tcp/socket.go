package tcp

import (
	"context"
	"net"
	"strings"
	"syscall"
)

// PreferBBR switches a connection from cubic, Linux's default, to BBR. Cubic slows down at every
// lost packet, which on a long path leaves a few Mbit/s, and starts slowly again after a pause.
// It returns the context for the connection's requests.
func PreferBBR(ctx context.Context, conn net.Conn) context.Context {
	hasBBR := false
	onSocket(conn, func(socket int) { hasBBR = strings.HasPrefix(preferBBR(socket), "bbr") })
	return context.WithValue(ctx, bbrKey{}, hasBBR)
}

type bbrKey struct{}

// keepsWindow reports whether a request's connection will go on after a pause at the speed it had.
func keepsWindow(ctx context.Context) bool {
	hasBBR, _ := ctx.Value(bbrKey{}).(bool)
	return hasBBR || !slowStartAfterIdle()
}

// WidenWindow readies a new connection to receive a picture as fast as its sender can start.
// The kernel's own sizing of the buffer lags a round trip or two behind.
func WidenWindow(conn net.Conn) { onSocket(conn, widenWindow) }

// LimitWindow bounds how far a connection's sender gets ahead of what is read.
func LimitWindow(conn net.Conn, bytes int) {
	onSocket(conn, func(socket int) { limitWindow(socket, bytes) })
}

func onSocket(conn net.Conn, tune func(socket int)) {
	switch c := conn.(type) {
	case syscall.Conn:
		if raw, err := c.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { tune(int(fd)) }) // it fails only once closed
		}
	case interface{ NetConn() net.Conn }:
		onSocket(c.NetConn(), tune)
	}
}
