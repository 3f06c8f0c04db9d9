package limits

import (
	"cmp"
	"net/http"
	"runtime"
	"runtime/metrics"
	"slices"
	"time"
)

const (
	// StalledAfter is how long one write waits before its client counts as stalled.
	StalledAfter = time.Second

	shedEvery = 200 * time.Millisecond

	// Left alone, the collector would let garbage double what stalled clients hold.
	maxGarbage   = 24 << 20
	collectEvery = 500 * time.Millisecond
)

func (b *Budget) stalledLimit() int64 { return b.limit / 3 * 2 }

func (b *Budget) watchFrom() int64 { return b.limit / 4 }

// shed runs for as long as stalled clients could hold much.
func (b *Budget) shed() {
	var collected time.Time
	for again := true; again; {
		for {
			held, pending := b.cutStalled()
			if !pending && b.used.Load() <= b.watchFrom() {
				break
			}
			if heavy := held > b.watchFrom() || b.used.Load() > b.limit/3; heavy && time.Since(collected) > collectEvery && garbage() > maxGarbage {
				runtime.GC()
				collected = time.Now()
			}
			time.Sleep(shedEvery)
		}
		b.shedding.Store(false)
		again = b.used.Load() > b.watchFrom() && b.shedding.CompareAndSwap(false, true)
	}
}

// garbage is what has been allocated since the last collection.
func garbage() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64()) - int64(samples[1].Value.Uint64())
}

type stall struct {
	*Response
	since int64
}

// cutStalled spares the responses that stalled last, as far as the share goes. It returns
// what they all held, and whether any that were cut have yet to end.
func (b *Budget) cutStalled() (held int64, pending bool) {
	now := clock()
	for _, s := range b.stalls(now) {
		if cutAt := s.cutAt.Load(); cutAt != 0 {
			// A stream cannot be reset while its client does not read the connection at all.
			if pending = true; time.Duration(now-cutAt) >= StalledAfter {
				s.closeConnection()
			}
		} else if held += s.cost(); held > b.stalledLimit() {
			pending = true
			s.cut(now)
		}
	}
	return held, pending
}

// stalls lists the stalled responses, the latest first.
func (b *Budget) stalls(now int64) (found []stall) {
	for i := range b.shards {
		b.shards[i].Lock()
		for r := range b.shards[i].responses {
			if since := r.writing.Load(); since != 0 && time.Duration(now-since) >= StalledAfter {
				found = append(found, stall{r, since})
			}
		}
		b.shards[i].Unlock()
	}
	slices.SortFunc(found, func(a, b stall) int { return cmp.Compare(b.since, a.since) })
	return found
}

func (r *Response) cost() int64 {
	if r.connection == nil {
		return responseCost
	}
	return responseCost + connectionCost/max(1, r.connection.responses.Load())
}

// cut fails the write that is waiting.
func (r *Response) cut(now int64) {
	r.cutAt.Store(now)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.ended:
	case !r.multiplexed && r.connection != nil:
		r.closeConnection()
	default:
		_ = http.NewResponseController(innermost(r)).SetWriteDeadline(time.Unix(1, 0)) // if this fails, the connection is next
	}
}

func (r *Response) closeConnection() {
	if r.connection != nil {
		go r.connection.conn.Close() // TLS may wait to say goodbye
	}
}

// innermost gets past wrappers, whose state belongs to the handler's goroutine.
func innermost(w http.ResponseWriter) http.ResponseWriter {
	for {
		wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter })
		if !ok {
			return w
		}
		w = wrapper.Unwrap()
	}
}
