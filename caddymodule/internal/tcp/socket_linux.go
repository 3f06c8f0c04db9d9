package tcp

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/geoedge/geoedge/internal/report"
)

func algorithm(socket int) string {
	name, _ := unix.GetsockoptString(socket, unix.IPPROTO_TCP, unix.TCP_CONGESTION) // "" unless it is TCP
	return name
}

// preferBBR returns the algorithm that the socket then has.
func preferBBR(socket int) string {
	name := algorithm(socket)
	if name == "cubic" && unix.SetsockoptString(socket, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "bbr") == nil {
		return "bbr"
	}
	return name
}

func slowStartAfterIdle() bool {
	setting, _ := os.ReadFile("/proc/sys/net/ipv4/tcp_slow_start_after_idle") // on by default
	return strings.TrimSpace(string(setting)) != "0"
}

const firstWindow = 2 << 20

func widenWindow(socket int) { growBuffer(socket, firstWindow) }

// growBuffer reports whether the host allows a receive buffer that holds so many bytes. It uses
// that Linux grows the buffer to hold a low-water mark, and never shrinks it. SO_RCVBUF would be
// capped at 208 KiB by default.
func growBuffer(socket, bytes int) bool {
	if unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVLOWAT, bytes) != nil {
		return false
	}
	granted, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVLOWAT)
	_ = unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_RCVLOWAT, 1) // it cannot fail where the first did not
	return granted == bytes
}

// limitWindow also locks the buffer's size, since the kernel forgets the clamp whenever it grows
// the buffer by itself. Near the host's own limit, that can do no harm. Errors are ignored: the
// socket may not be TCP, and the lock needs Linux 5.14.
func limitWindow(socket, bytes int) {
	_ = unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_BUF_LOCK, 0)
	if growBuffer(socket, bytes) {
		_ = unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_BUF_LOCK, unix.SOCK_RCVBUF_LOCK)
	}
	_ = unix.SetsockoptInt(socket, unix.IPPROTO_TCP, unix.TCP_WINDOW_CLAMP, bytes)
}

// Settings tells what a new connection gets on this host.
func Settings() report.TCP {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return report.TCP{}
	}
	defer unix.Close(socket)
	return report.TCP{Congestion: preferBBR(socket), SlowStartAfterIdle: slowStartAfterIdle()}
}
