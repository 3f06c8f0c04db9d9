package measure

import (
	"net/netip"
	"sync/atomic"
	"time"
)

// queueSize is how many answers fit between two calls of Learn. At such a rate every connection
// fits many answers, so a longer queue would teach nothing.
const queueSize = 2048

// answer is what a client was told, and when.
type answer struct {
	at     time.Duration
	key    key
	client netip.Addr
	edges  []int
}

// queue carries answers from many queries to one reader. No query waits for room.
type queue struct {
	answers    chan answer
	overflowed atomic.Bool
}

func (q *queue) put(a answer) {
	select {
	case q.answers <- a:
	default:
		q.overflowed.Store(true)
	}
}

// drain appends the queue's answers, and reports whether some were lost since the last call.
func (q *queue) drain(answers []answer) (_ []answer, lost bool) {
	for range len(q.answers) {
		answers = append(answers, <-q.answers)
	}
	return answers, q.overflowed.Swap(false)
}
