package origin

import (
	"context"
	"errors"
)

// ErrYielded ends a request that held memory which another needed more. It says
// nothing against the origin.
var ErrYielded = errors.New("the origin request made way for another")

type yielderKey struct{}

type yielder struct {
	unwanted func() bool
	cancel   context.CancelCauseFunc
}

// Yielding returns a context for requests that may outlive their clients. In an overload, those
// for which unwanted is true give way first, with ErrYielded as the cause.
func Yielding(parent context.Context, unwanted func() bool) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	return context.WithValue(ctx, yielderKey{}, &yielder{unwanted, cancel}), cancel
}

// YieldWhen is Yielding for a request that has its reply.
func (b *Body) YieldWhen(unwanted func() bool) { b.fetch.YieldWhen(unwanted) }

// Interrupt makes a Read fail with ErrYielded. Any goroutine may call it.
func (b *Body) Interrupt() { b.cancel(ErrYielded) }

// Done is closed once the request has been ended.
func (b *Body) Done() <-chan struct{} { return b.ctx.Done() }
