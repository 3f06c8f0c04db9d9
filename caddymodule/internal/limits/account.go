// Package limits bounds what clients can make an edge hold.
//
// The Account counts the memory of responses, of requests to origins, and of the buffers between
// them. There is one rule for who gives way: whoever has been stalled longest, once that is a
// second or more. A newcomer is refused only if nobody is stalled.
package limits

import (
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

const (
	maxMemory = 512 << 20

	// What origins send ahead over HTTP/1.1 lies in the kernel, which slows every socket once it is
	// short of memory. Past this, stalled requests to origins give way, but nobody is refused.
	maxInKernel = 128 << 20
)

// Account counts bytes of memory. How full it is decides everything:
//
//	from a sixteenth     buffers shrink, and connections get no queue
//	from an eighth       buffers have the least size, and errors no body
//	from a half          the stalled give way
//	from three quarters  new requests to origins are refused
//	when it is full      new responses are refused
type Account struct {
	limit    int64
	used     atomic.Int64
	inKernel atomic.Int64
	watching atomic.Bool
	shards   [32]shard
}

type shard struct {
	sync.Mutex
	holders map[holder]struct{}
	_       [48]byte // a cache line each
}

func newAccount(limit int64) *Account {
	a := &Account{limit: limit}
	for i := range a.shards {
		a.shards[i].holders = map[holder]struct{}{}
	}
	return a
}

// Process returns the account that all sites share. It leaves room for garbage and for the
// index within the runtime's memory limit, which Caddy takes from the machine.
var Process = sync.OnceValue(func() *Account { return newAccount(min(maxMemory, debug.SetMemoryLimit(-1)/3)) })

// Add counts memory that was taken, or, if negative, given back. It returns the new total.
func (a *Account) Add(bytes int64) int64 {
	used := a.used.Add(bytes)
	a.watchIfOver()
	return used
}

func (a *Account) addInKernel(bytes int64) {
	a.inKernel.Add(bytes)
	a.watchIfOver()
}

// Plentiful reports whether memory may be spent on saving CPU time.
func (a *Account) Plentiful() bool { return a.used.Load() < a.limit/16 }

// Scarce reports whether a client should be given as little as possible to hold.
func (a *Account) Scarce() bool { return a.used.Load() >= a.limit/8 }

// excess is how much the stalled must give up.
func (a *Account) excess() int64 { return a.used.Load() - a.limit/2 }

func (a *Account) enter(h holder) *shard {
	s := &a.shards[rand.IntN(len(a.shards))]
	s.Lock()
	defer s.Unlock()
	s.holders[h] = struct{}{}
	return s
}

func (s *shard) leave(h holder) {
	s.Lock()
	defer s.Unlock()
	delete(s.holders, h)
}
