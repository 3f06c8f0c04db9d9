package status

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/netutil"
)

// maxConnections keeps the page's visitors from using up the file descriptors that DNS needs.
const maxConnections = 256

// ParseAddress reads IP:PORT. A bare :PORT and localhost:PORT mean IPv4 loopback.
func ParseAddress(text string) (netip.AddrPort, error) {
	full := text
	if port := strings.TrimPrefix(strings.ToLower(text), "localhost"); strings.HasPrefix(port, ":") {
		full = "127.0.0.1" + port
	}
	address, err := netip.ParseAddrPort(full)
	if err != nil || address.Port() == 0 {
		return netip.AddrPort{}, fmt.Errorf("%q is not :PORT or IP:PORT, such as :8053, 192.0.2.53:8053 or [::1]:8053", text)
	}
	return address, nil
}

// Listeners holds a process's status listeners, which outlive reloads. C tells one loaded
// configuration from the next. The zero value is ready for use.
type Listeners[C comparable] struct {
	mu   sync.Mutex
	open map[netip.AddrPort]*listener[C]
}

type listener[C comparable] struct {
	socket net.Listener
	server *http.Server
	claims []*claim[C] // oldest first, and never empty
}

type claim[C comparable] struct {
	configuration C
	block         Block
}

// Serve shows a block at address, beside the others of its configuration, until release is called.
func (ls *Listeners[C]) Serve(address netip.AddrPort, configuration C, block Block) (release func(), err error) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.open[address]
	if l == nil {
		l, err = ls.listen(address)
		if err != nil {
			return nil, err
		}
	}
	c := &claim[C]{configuration, block}
	l.claims = append(l.claims, c)
	return sync.OnceFunc(func() { ls.release(address, c) }), nil
}

func (ls *Listeners[C]) listen(address netip.AddrPort) (*listener[C], error) {
	socket, err := net.Listen("tcp", address.String())
	if err != nil {
		return nil, err
	}
	l := &listener[C]{socket: socket}
	blocks := func() []Block { return ls.shown(l) }
	l.server = &http.Server{
		Handler:        refuseForeignHosts(address.Addr(), blocks, newHandler(blocks)),
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   2 * workLimit,
		IdleTimeout:    time.Minute,
		MaxHeaderBytes: 64 << 10,
	}
	go func() { _ = l.server.Serve(netutil.LimitListener(socket, maxConnections)) }() // It ends when closed.
	if ls.open == nil {
		ls.open = map[netip.AddrPort]*listener[C]{}
	}
	ls.open[address] = l
	return l, nil
}

// shown returns the oldest configuration's blocks: a reload starts the new one
// before it stops the old, and may yet fail.
func (ls *Listeners[C]) shown(l *listener[C]) []Block {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	var blocks []Block
	for _, c := range l.claims {
		if c.configuration == l.claims[0].configuration {
			blocks = append(blocks, c.block)
		}
	}
	return blocks
}

func (ls *Listeners[C]) release(address netip.AddrPort, released *claim[C]) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.open[address]
	if len(l.claims) == 1 { // It stays, for requests in flight.
		delete(ls.open, address)
		l.server.Close()
		l.socket.Close() // The server does not know it until its goroutine has run.
		return
	}
	// A configuration stops as a whole, so its other blocks give way at once to the next one's.
	var running, stopping []*claim[C]
	for _, c := range l.claims {
		if c.configuration != released.configuration {
			running = append(running, c)
		} else if c != released {
			stopping = append(stopping, c)
		}
	}
	l.claims = append(running, stopping...)
}
