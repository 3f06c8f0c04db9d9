package origin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/geoedge/geoedge/caddymodule/internal/limits"
)

// Bill counts what the origins cost. A shield costs nothing.
type Bill interface {
	Admit() error // a *limits.Exceeded, if no more may be asked
	Charge(bytes int64)
}

// Body ends a request whose origin stalls. The clock runs only during a Read, so a
// slow client is not held against the origin. One goroutine owns it at a time. If that
// does not read for limits.StalledAfter, an overload may end it with ErrYielded.
type Body struct {
	client   *Client
	counters *Counters
	fetch    *limits.Fetch
	bill     Bill // or nil
	meter    limits.Meter
	yielder  *yielder // or nil
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer

	mu     sync.Mutex // keeps the owner apart from giveWay
	stream io.ReadCloser
}

// newBody fails if the limits allow no request.
func (c *Client) newBody(ctx context.Context, source string) (b *Body, err error) {
	b = &Body{client: c, counters: c.Traffic.For(source), stream: http.NoBody}
	if source != ShieldSource && c.Bill != nil {
		b.bill = c.Bill
		if err := b.bill.Admit(); err != nil {
			return nil, err
		}
	}
	b.ctx, b.cancel = context.WithCancelCause(ctx)
	b.yielder, _ = ctx.Value(yielderKey{}).(*yielder)
	b.fetch, err = c.Traffic.share.Begin(ctx, c.Multiplexed && source != ShieldSource, b.giveWay)
	if err != nil {
		b.cancel(nil)
		return nil, err
	}
	if b.yielder != nil {
		b.fetch.YieldWhen(b.yielder.unwanted)
	}
	b.charge(limits.MinCharge)
	b.watchdog = time.AfterFunc(c.HeaderTimeout, func() { b.cancel(ErrTimeout) })
	return b, nil
}

func (b *Body) charge(bytes int64) {
	if b.bill != nil {
		b.bill.Charge(bytes)
	}
}

func (b *Body) open(resp *http.Response) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stream = resp.Body
	b.fetch.Answered(resp.ProtoMajor > 1, resp.ContentLength)
	b.fetch.Reading(false)
	b.fetch.YieldWhen(func() bool { return false }) // that is now for its next owner to say
}

func (b *Body) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fetch.Reading(true)
	b.watchdog.Reset(b.client.StallTimeout)
	n, err := b.stream.Read(p)
	b.watchdog.Stop()
	b.fetch.Reading(false)
	b.counters.Bytes.Add(int64(n))
	b.charge(b.meter.Add(n))
	if err != nil && !errors.Is(err, io.EOF) {
		err = b.explain(err)
	}
	return n, err
}

func (b *Body) Close() error {
	b.closeStream()
	b.cancel(nil)
	b.fetch.End()
	return nil
}

// closeStream first reads what has arrived of an interrupted reply. That hands its memory on
// to the next reply, where closing would leave it to the collector.
func (b *Body) closeStream() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() != nil {
		_, _ = io.Copy(io.Discard, b.stream)
	}
	_ = b.stream.Close()
	b.stream = io.NopCloser(failedReader{http.ErrBodyReadAfterClose})
}

// giveWay does not leave the closing to the owner, which may wait long for a client.
func (b *Body) giveWay() {
	if b.yielder != nil {
		b.yielder.cancel(ErrYielded) // first, so that no other origin is tried and this one is not blamed
	}
	b.Interrupt()
	go b.closeStream()
}

// An unwanted body is read this far and this long, to keep the connection.
const (
	maxErrorBody = 8 << 10
	maxErrorWait = 250 * time.Millisecond
)

func (b *Body) discard() {
	b.mu.Lock()
	b.watchdog.Reset(maxErrorWait)
	_, _ = io.CopyN(io.Discard, b.stream, maxErrorBody)
	b.watchdog.Stop()
	b.mu.Unlock()
	_ = b.Close()
}

// explain makes every kind of time-out match ErrTimeout.
func (b *Body) explain(err error) error {
	if cause := context.Cause(b.ctx); errors.Is(cause, ErrTimeout) || errors.Is(cause, ErrYielded) {
		return cause
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return fmt.Errorf("%w: %w", ErrTimeout, err)
	}
	return err
}
