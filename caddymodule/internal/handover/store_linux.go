package handover

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// store is the address of systemd's file descriptor store (sd_notify(3)), or empty. Where it takes
// nothing, a restart closes the port for a moment, as that of any other server does.
type store string

func (s store) add(name string, file *os.File) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { s.notify("FDSTORE=1\nFDNAME="+name, unix.UnixRights(int(fd))) })
	}
}

func (s store) remove(name string) { s.notify("FDSTOREREMOVE=1\nFDNAME="+name, nil) }

func (s store) notify(message string, rights []byte) {
	if s == "" {
		return
	}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	_ = unix.Sendmsg(fd, []byte(message), rights, &unix.SockaddrUnix{Name: string(s)}, 0)
}

// passedFiles returns our entries of the store, by name (sd_listen_fds(3)).
func passedFiles() map[string]*os.File {
	const firstDescriptor = 3
	if os.Getenv("LISTEN_PID") != strconv.Itoa(os.Getpid()) {
		return nil
	}
	files := map[string]*os.File{}
	for i, name := range strings.Split(os.Getenv("LISTEN_FDNAMES"), ":") {
		if strings.HasPrefix(name, namePrefix) {
			unix.CloseOnExec(firstDescriptor + i)
			files[name] = os.NewFile(uintptr(firstDescriptor+i), name)
		}
	}
	return files
}

// reusePort lets a reload change between these sockets and Caddy's own, which have the option too.
func reusePort(_, _ string, raw syscall.RawConn) error {
	var refusal error
	err := raw.Control(func(fd uintptr) { refusal = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	return errors.Join(err, refusal)
}
