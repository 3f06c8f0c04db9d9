package coalesce

import (
	"errors"
	"net"
	"os"
	"testing"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/limits"
)

func TestStalledClientHoldsNoQueueWhenMemoryIsShort(t *testing.T) {
	limits.AddBuffered(limits.PlentyBelow)
	defer limits.AddBuffered(-limits.PlentyBelow)
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer inner.Close()
	client, err := net.Dial("tcp", inner.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	socket, err := inner.Accept()
	if err != nil {
		t.Fatal(err)
	}
	c := newConn(socket, new(Group))
	defer c.Close()
	if !c.mayQueue(1000) {
		t.Error("a client whose socket has room is not batched")
	}
	for record := make([]byte, 16<<10); err == nil; {
		if err = c.SetWriteDeadline(time.Now().Add(time.Second)); err == nil {
			_, err = c.Write(record)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !errors.Is(err, os.ErrDeadlineExceeded) || c.queued() > 0 {
		t.Errorf("writing ended with %v and %d bytes queued", err, c.queued())
	}
}
