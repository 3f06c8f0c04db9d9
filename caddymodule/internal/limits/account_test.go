package limits

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// client is a connection, and a stream on it, that takes nothing.
type client struct {
	net.Conn
	httptest.ResponseRecorder
	closed, reset chan struct{}
	deaf          bool // a reset does not reach it
	closing       sync.Once
}

func newClient() *client { return &client{closed: make(chan struct{}), reset: make(chan struct{})} }

func (c *client) Write([]byte) (int, error) {
	select {
	case <-c.closed:
		return 0, net.ErrClosed
	case <-c.reset:
		return 0, os.ErrDeadlineExceeded
	}
}

func (c *client) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return nil
}

func (c *client) SetWriteDeadline(time.Time) error {
	if !c.deaf {
		close(c.reset)
	}
	return nil
}

func (c *client) request(protocol int) *http.Request {
	return (&http.Request{ProtoMajor: protocol}).WithContext(WithConnection(context.Background(), c))
}

const perClient = responseCost + connectionCost

func TestLongestStalledAreCutOff(t *testing.T) {
	for name, test := range map[string]struct {
		protocol int
		deaf     bool
		want     error
	}{
		"HTTP/1": {1, false, net.ErrClosed}, "HTTP/2": {2, false, os.ErrDeadlineExceeded}, "HTTP/2, not read": {2, true, net.ErrClosed},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newAccount(12 * perClient)
				t.Cleanup(func() { time.Sleep(time.Second) }) // for the watching to end
				var outcomes []chan error
				for range 8 {
					c, outcome := newClient(), make(chan error, 1)
					defer c.Close()
					c.deaf, outcomes = test.deaf, append(outcomes, outcome)
					r, _ := b.Begin(c, c.request(test.protocol))
					go func() {
						defer r.End()
						_, err := r.Write(nil)
						outcome <- err
					}()
					time.Sleep(time.Millisecond)
				}
				time.Sleep(time.Minute)
				for i, outcome := range outcomes {
					if cut := len(outcome) > 0; cut != (i < 2) || cut && <-outcome != test.want { //nolint:errorlint // the fake's own
						t.Errorf("client %d: cut is %v, or in the wrong way", i, cut)
					}
				}
			})
		})
	}
}

func TestLimitRefusesGreedyConnectionsFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newAccount(256 * responseCost)
		var begun []*Response
		admitted := func(request func() *http.Request) (count int) {
			for {
				r, ok := b.Begin(httptest.NewRecorder(), request())
				if !ok {
					r.End()
					return count
				}
				begun, count = append(begun, r), count+1
			}
		}
		greedy := newClient().request(2)
		if count := admitted(func() *http.Request { return greedy }); count != 224-connectionCost/responseCost {
			t.Errorf("one connection got %d responses", count)
		}
		if count := admitted(func() *http.Request { return newClient().request(2) }); count != 32*responseCost/perClient {
			t.Errorf("then %d others got one", count)
		}
		for _, r := range begun {
			r.End()
		}
		if time.Sleep(time.Second); b.used.Load() != 0 {
			t.Errorf("%d bytes are still counted", b.used.Load())
		}
	})
}

func TestBuffersShrinkAsTheAccountFills(t *testing.T) {
	var buffer Buffer
	for used, want := range map[int64]int{0: 64 << 10, Process().limit / 16: 16 << 10, Process().limit / 8: 4 << 10} {
		Process().Add(used)
		if size := len(buffer.Next()); size != want {
			t.Errorf("with %d bytes in use, a buffer has %d, want %d", used, size, want)
		}
		Process().Add(-used)
	}
	buffer.Free()
	if used := Process().used.Load(); used != 0 {
		t.Errorf("%d bytes are still counted", used)
	}
}

// A crowd can arrive in less time than it takes to count as stalled.
func TestSuddenCrowdLeavesRoomForANewcomer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newAccount(300 << 20) // as on a 1 GB machine
		var begun []*Response
		for range 120 {
			greedy := newClient().request(2)
			for range 250 {
				if r, ok := b.Begin(httptest.NewRecorder(), greedy); ok {
					begun = append(begun, r)
				} else {
					r.End()
				}
			}
		}
		newcomer, ok := b.Begin(httptest.NewRecorder(), newClient().request(2))
		if !ok {
			t.Errorf("a newcomer was refused beside %d responses", len(begun))
		}
		for _, r := range append(begun, newcomer) {
			r.End()
		}
		time.Sleep(time.Second) // for the watching to end
	})
}
