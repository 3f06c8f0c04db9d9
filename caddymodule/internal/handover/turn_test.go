package handover

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// generation is one configuration's server, which answers with its name.
type generation struct {
	*Turn
	server   *http.Server
	listener net.Listener
	arrived  chan struct{}
}

func serve(t *testing.T, sockets *Sockets, name string) generation {
	g := generation{Turn: sockets.NewTurn(), arrived: make(chan struct{}, 10)}
	var err error
	g.listener, err = g.Listen(t.Context(), "127.0.0.1:0", net.ListenConfig{})
	check(t, err)
	g.server = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, name) }),
		ConnState: func(conn net.Conn, state http.ConnState) {
			g.Observe(conn, state)
			if state == http.StateNew {
				g.arrived <- struct{}{}
			}
		},
	}
	go func() { _ = g.server.Serve(g.listener) }()
	t.Cleanup(func() { g.server.Close() })
	return g
}

func (g generation) dial(t *testing.T) net.Conn {
	conn, err := net.Dial("tcp", g.listener.Addr().String())
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func ask(t *testing.T, conn net.Conn) string {
	t.Helper()
	_, err := io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n")
	check(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return string(body)
}

func noSockets() *Sockets { return &Sockets{byName: map[string]*socket{}} }

func TestConnectionBetweenTurnsWaitsForTheNext(t *testing.T) {
	sockets := noSockets()
	first := serve(t, sockets, "first")
	first.Begin()
	first.End(time.Hour)
	waiting := first.dial(t)
	serve(t, sockets, "never begun")
	serve(t, sockets, "second").Begin()
	if got := ask(t, waiting); got != "second" {
		t.Errorf("the answer came from %q", got)
	}
}

func TestEndWaitsForAnAcceptedConnectionsRequest(t *testing.T) {
	g := serve(t, noSockets(), "first")
	g.Begin()
	late := g.dial(t)
	<-g.arrived
	stopped := make(chan error)
	go func() {
		g.End(time.Hour)
		stopped <- g.server.Shutdown(context.Background())
	}()
	<-g.listeners[0].closed
	if !g.awaitsRequest(time.Hour) {
		t.Error("the turn does not wait for the connection")
	}
	if got := ask(t, late); got != "first" {
		t.Errorf("the answer came from %q", got)
	}
	check(t, <-stopped)
}

func TestOnlyAnUnusedSocketIsClosed(t *testing.T) {
	sockets := noSockets()
	g := serve(t, sockets, "first")
	g.Begin()
	sockets.CloseUnused()
	ask(t, g.dial(t))
	g.End(time.Hour)
	sockets.CloseUnused()
	if conn, err := net.Dial("tcp", g.listener.Addr().String()); err == nil {
		conn.Close()
		t.Error("a socket that nothing serves still takes connections")
	}
}
