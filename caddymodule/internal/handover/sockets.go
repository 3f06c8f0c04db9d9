// Package handover passes listening sockets from one configuration or process to the next, so
// that a connection which arrives in between waits in the kernel's queue instead of failing.
package handover

import (
	"context"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
)

// Sockets is a process's listening sockets. Each has a copy in systemd's store, if there is one.
type Sockets struct {
	store  store
	kept   bool        // whether the last process left any
	served atomic.Bool // whether any turn has begun

	mu     sync.Mutex
	byName map[string]*socket
}

type socket struct {
	file  *os.File
	users int
}

// Inherited returns the sockets that systemd kept from the last process.
func Inherited() *Sockets {
	s := &Sockets{store: store(os.Getenv("NOTIFY_SOCKET")), byName: map[string]*socket{}}
	for name, file := range passedFiles() {
		s.byName[name] = &socket{file: file}
	}
	s.kept = len(s.byName) > 0
	return s
}

// Resuming reports whether viewers may be waiting from before this process began.
func (s *Sockets) Resuming() bool { return s.kept && !s.served.Load() }

// namePrefix tells our sockets from those of a socket unit.
const namePrefix = "geoedge-"

// socketName avoids the colon, with which systemd separates names.
func socketName(address string) string { return namePrefix + strings.ReplaceAll(address, ":", "_") }

// listen returns a new handle on the address's one socket. Closing it leaves the socket's queue as it is.
func (s *Sockets) listen(ctx context.Context, address string, config net.ListenConfig) (net.Listener, *socket, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := socketName(address)
	if s.byName[name] == nil {
		file, err := open(ctx, address, config)
		if err != nil {
			return nil, nil, err
		}
		s.byName[name] = &socket{file: file}
		s.store.add(name, file)
	}
	shared := s.byName[name]
	handle, err := net.FileListener(shared.file)
	if err != nil {
		return nil, nil, err
	}
	shared.users++
	return handle, shared, nil
}

func open(ctx context.Context, address string, config net.ListenConfig) (*os.File, error) {
	config.Control = reusePort
	first, err := config.Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer first.Close()
	return first.(*net.TCPListener).File()
}

func (s *Sockets) release(shared *socket) {
	s.mu.Lock()
	defer s.mu.Unlock()
	shared.users--
}

// CloseUnused closes the sockets that no configuration listens on, where clients would wait for ever.
// A process that fails to start leaves them to the next.
func (s *Sockets) CloseUnused() {
	if !s.served.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, shared := range s.byName {
		if shared.users == 0 {
			s.store.remove(name)
			shared.file.Close()
			delete(s.byName, name)
		}
	}
}
