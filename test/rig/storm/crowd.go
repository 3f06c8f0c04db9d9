package storm

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
	"golang.org/x/sys/unix"

	"github.com/geoedge/geoedge/test/rig"
)

// streamsEach is the most that Caddy allows a connection.
const streamsEach = 250

// Crowd is clients that have sent their requests, and take no bodies.
type Crowd struct {
	Served, Refused atomic.Int64 // responses with 200; with 503, or reset before their headers
	conns           []net.Conn
}

// Leave hangs up.
func (c *Crowd) Leave() {
	for _, conn := range c.conns {
		_ = conn.Close() // the edge may have been first
	}
}

func (c *Crowd) count(status string) {
	if status == "200" {
		c.Served.Add(1)
	} else {
		c.Refused.Add(1)
	}
}

// join connects with the segments of a real network. With loopback's, each socket would hold
// megabytes, and a crowd would use up the machine's.
func (s *Site) join(c *Crowd, protocol string) net.Conn {
	dialer := net.Dialer{Timeout: rig.Patience, Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_MAXSEG, 1400)
			_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, 16*kib)
		})
	}}
	socket, err := dialer.Dial("tcp", s.Addr())
	rig.Check(s.t, err)
	if c.conns = append(c.conns, socket); len(c.conns) == 1 {
		s.t.Cleanup(c.Leave)
	}
	config := s.tls.Clone()
	config.NextProtos, config.CurvePreferences = []string{protocol}, []tls.CurveID{tls.X25519}
	return tls.Client(socket, config)
}

// StallHTTP1 returns once each client has its response's headers.
func (s *Site) StallHTTP1(clients int, path func() string) *Crowd {
	c, turns := new(Crowd), make(chan struct{}, 32)
	var asking sync.WaitGroup
	for range clients {
		turns <- struct{}{}
		conn := s.join(c, "http/1.1")
		asking.Go(func() {
			defer func() { <-turns }()
			c.count(askHTTP1(conn, path()))
		})
	}
	asking.Wait()
	return c
}

func askHTTP1(conn net.Conn, path string) (status string) {
	_ = conn.SetDeadline(time.Now().Add(rig.Patience)) // if these two fail, so does the read
	_, _ = fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", path, host)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // that would read it
	if err != nil {
		return "reset"
	}
	return fmt.Sprint(response.StatusCode)
}

// StallHTTP2 returns once each stream has its response's headers. The clients read their
// connections, and never open a window.
func (s *Site) StallHTTP2(streams int, path func() string) *Crowd {
	c := new(Crowd)
	for left := streams; left > 0; left -= streamsEach {
		conn := s.join(c, "h2")
		_, err := conn.Write(requests(s.t, min(left, streamsEach), path))
		rig.Check(s.t, err)
		go c.listen(conn, min(left, streamsEach))
	}
	rig.Eventually(s.t, "every stream is answered", func() bool { return int(c.Served.Load()+c.Refused.Load()) == streams })
	return c
}

func requests(t rig.T, count int, path func() string) []byte {
	out, block := bytes.NewBufferString(http2.ClientPreface), new(bytes.Buffer)
	framer, encoder := http2.NewFramer(out, nil), hpack.NewEncoder(block)
	rig.Check(t, framer.WriteSettings())
	for i := range uint32(count) {
		block.Reset()
		for _, field := range [][2]string{{":method", "GET"}, {":scheme", "https"}, {":authority", host}, {":path", path()}} {
			rig.Check(t, encoder.WriteField(hpack.HeaderField{Name: field[0], Value: field[1]}))
		}
		rig.Check(t, framer.WriteHeaders(http2.HeadersFrameParam{StreamID: 2*i + 1, BlockFragment: block.Bytes(), EndStream: true, EndHeaders: true}))
	}
	return out.Bytes()
}

func (c *Crowd) listen(conn net.Conn, streams int) {
	framer, answered := http2.NewFramer(io.Discard, conn), map[uint32]bool{}
	framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	for frame, err := framer.ReadFrame(); err == nil; frame, err = framer.ReadFrame() {
		switch frame := frame.(type) {
		case *http2.MetaHeadersFrame:
			answered[frame.StreamID] = true
			c.count(frame.PseudoValue("status"))
		case *http2.RSTStreamFrame:
			if !answered[frame.StreamID] {
				answered[frame.StreamID] = true
				c.count("reset")
			}
		}
	}
	c.Refused.Add(int64(streams - len(answered))) // the connection has ended
}
