// Package viewers notes the round trip of each viewer's connection, for name servers to steer by.
// No address is kept: a connection has only a tag, made with a key that is never stored or sent.
package viewers

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"
)

// ownAgents begins the User-Agent of probes, and of an edge that has this one as its origin.
const ownAgents = "geoedge-"

type connectionKey struct{}

type connection struct {
	conn       net.Conn
	acceptedAt time.Time
	fromProxy  func(context.Context) bool
	seen       atomic.Bool
}

// Tracker returns a server's ConnContext. That runs before the next Accept, so it leaves the work to
// Note. fromProxy tells by a request's context whether a trusted proxy sent it.
func Tracker(fromProxy func(context.Context) bool) func(context.Context, net.Conn) context.Context {
	return func(ctx context.Context, conn net.Conn) context.Context {
		if ctx.Value(connectionKey{}) != nil { // by another handler of the server
			return ctx
		}
		return context.WithValue(ctx, connectionKey{}, &connection{conn: conn, acceptedAt: time.Now(), fromProxy: fromProxy})
	}
}

// Note adds a request's connection to the ring, once. It leaves out HTTP/3, whose connections
// Caddy does not hand out, and those whose socket leads to a proxy.
func (r *Ring) Note(request *http.Request) {
	c, _ := request.Context().Value(connectionKey{}).(*connection)
	if c == nil || c.seen.Load() {
		return
	}
	seen := c.seen.Swap(true)
	if seen || strings.HasPrefix(request.UserAgent(), ownAgents) || c.fromProxy(request.Context()) {
		return
	}
	socket := socketOf(c.conn)
	if socket == nil || socket.RemoteAddr().String() != c.conn.RemoteAddr().String() {
		return
	}
	remote, err := netip.ParseAddrPort(socket.RemoteAddr().String())
	if rtt := leastRoundTrip(socket); err == nil && rtt > 0 {
		// It began when its first packet came, which is a round trip before it could be accepted.
		r.add(c.acceptedAt.Add(-rtt), rtt, remote.Addr())
	}
}

// socketOf looks beneath wrappers that have NetConn, and returns nil if that is not TCP.
func socketOf(conn net.Conn) *net.TCPConn {
	for {
		wrapper, ok := conn.(interface{ NetConn() net.Conn })
		if !ok {
			socket, _ := conn.(*net.TCPConn)
			return socket
		}
		conn = wrapper.NetConn()
	}
}
