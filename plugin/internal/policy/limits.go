package policy

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/expr-lang/expr/vm/runtime"
)

const (
	maxElements = 1_000_000 // items and characters that one run may make
	maxRunTime  = time.Second

	// stepsPerLook spares an ordinary run from reading the clock at all.
	stepsPerLook = 256
	// maxUniq is there because uniq compares every pair of items, and cannot be interrupted.
	maxUniq = 5000
)

// ErrOversized is a policy that passed a limit of time or memory.
var ErrOversized = errors.New("the policy is too large")

var errHungry = fmt.Errorf("%w: one run makes over %d items or characters", ErrOversized, maxElements)

// environment adds the functions that limiter makes a policy call. No name in a policy has a space.
type environment struct {
	Input
	Step  func() bool      `expr:" step"`
	Spend func(...any) any `expr:" spend"`
}

// budget is what one run has used. It ends a run by panicking, which Expr turns into its error.
// Expr's own budget misses most text, and counts a list only once it is made, and only its top level.
type budget struct {
	steps, elements int
	start           time.Time
}

func (b *budget) step() bool {
	b.steps++
	switch {
	case b.steps == stepsPerLook:
		b.start = time.Now()
	case b.steps%stepsPerLook == 0 && time.Since(b.start) > maxRunTime:
		panic(fmt.Errorf("%w: one run takes over %v; move inner loops out with let", ErrOversized, maxRunTime))
	}
	return true
}

// spend takes a function's name and its arguments, and pays for the call before it is made.
func (b *budget) spend(call ...any) any {
	name, args, before := call[0], call[1:], b.elements
	for _, arg := range args {
		b.weigh(reflect.ValueOf(arg), 0)
	}
	length := func(i int) int { return reflect.ValueOf(args[i]).Len() }
	switch {
	case name == "repeat":
		b.add(max(runtime.ToInt(args[1]), 0), length(0))
	case name == "replace":
		b.add(strings.Count(args[0].(string), args[1].(string)), length(2))
	case name == "join" && len(args) == 2:
		b.add(length(0), length(1))
	case name == "uniq" && b.elements-before > maxUniq*maxUniq/max(length(0), 1):
		panic(fmt.Errorf("%w: uniq takes at most %d numbers, and fewer of longer items", ErrOversized, maxUniq))
	}
	return nil
}

// weigh pays for a value as toJSON would write it: a shared list each time, and every item indented.
func (b *budget) weigh(v reflect.Value, depth int) {
	for v.Kind() == reflect.Interface || v.Kind() == reflect.Pointer {
		v = v.Elem()
	}
	b.step()
	b.add(1, depth)
	switch v.Kind() {
	case reflect.String:
		b.add(1, v.Len())
	case reflect.Slice:
		for i := range v.Len() {
			b.weigh(v.Index(i), depth+1)
		}
	case reflect.Map:
		for pair := v.MapRange(); pair.Next(); {
			b.weigh(pair.Key(), 0)
			b.weigh(pair.Value(), depth+1)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			b.weigh(v.Field(i), depth)
		}
	}
}

func (b *budget) add(count, size int) {
	if size > 0 && count > (maxElements-b.elements)/size {
		panic(errHungry)
	}
	b.elements += count * size
}

// runError tells a run that Expr ended for its memory from one that is merely wrong.
func runError(name string, err error) error {
	err = located(name, err)
	if where, ok := strings.CutSuffix(err.Error(), "memory budget exceeded"); ok {
		return fmt.Errorf("%s%w", where, errHungry)
	}
	return err
}
