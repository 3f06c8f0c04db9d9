package handover

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"
)

// Turn is one configuration's use of the sockets.
type Turn struct {
	sockets   *Sockets
	begun     chan struct{}
	listeners []*listener
	newcomers sync.Map // connections that have sent no request yet, with the time of their arrival
}

// NewTurn returns a turn that has not begun.
func (s *Sockets) NewTurn() *Turn { return &Turn{sockets: s, begun: make(chan struct{})} }

// Listen returns a listener that accepts only during the turn.
func (t *Turn) Listen(ctx context.Context, address string, config net.ListenConfig) (net.Listener, error) {
	handle, shared, err := t.sockets.listen(ctx, address, config)
	if err != nil {
		return nil, err
	}
	l := &listener{Listener: handle, begun: t.begun, closed: make(chan struct{})}
	l.close = sync.OnceValue(func() error {
		close(l.closed)
		t.sockets.release(shared)
		return handle.Close()
	})
	t.listeners = append(t.listeners, l)
	return l, nil
}

// Begin lets the waiting connections in. Any earlier, they could meet a server that has not loaded its certificates.
func (t *Turn) Begin() {
	close(t.begun)
	t.sockets.served.Store(true)
	t.sockets.CloseUnused()
}

// Observe is an http.Server's ConnState.
func (t *Turn) Observe(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		t.newcomers.Store(conn, time.Now())
	} else {
		t.newcomers.Delete(conn)
	}
}

// End leaves further connections to the next turn, and waits until those just accepted have sent
// their requests: once net/http shuts down, it drops a request that it has not read yet. One that
// has been silent for longer than patience is not waited for.
func (t *Turn) End(patience time.Duration) {
	for _, l := range t.listeners {
		l.Close()
	}
	for waiting := len(t.listeners) > 0; waiting; waiting = t.awaitsRequest(patience) {
		time.Sleep(10 * time.Millisecond)
	}
}

func (t *Turn) awaitsRequest(patience time.Duration) bool {
	for _, arrival := range t.newcomers.Range {
		if time.Since(arrival.(time.Time)) < patience {
			return true
		}
	}
	return false
}

type listener struct {
	net.Listener
	begun, closed chan struct{}
	close         func() error
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case <-l.begun:
		return l.Listener.Accept()
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error { return l.close() }
