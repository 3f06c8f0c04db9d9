package policy

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/expr-lang/expr/ast"
)

const (
	maxElements = 1_000_000 // that one run may allocate
	maxRunTime  = time.Second

	// stepsPerLook spares an ordinary run from reading the clock at all.
	stepsPerLook = 256
	// maxUniq is there because uniq compares every pair of items, and cannot be interrupted.
	maxUniq = 5000
)

// ErrOversized is a run that passed a limit of time or memory.
var ErrOversized = errors.New("the policy is too large")

// environment adds the functions that limiter makes a policy call. No name in a policy has a space.
type environment struct {
	Input
	Step    func() bool        `expr:" step"`
	Bounded func(any, int) any `expr:" bounded"`
}

// limiter adds what Expr's own limits lack: a deadline in every loop, and a bound on the two
// things that can grow, or take long, without one.
type limiter struct{}

func (limiter) Visit(node *ast.Node) {
	call := func(name string, args ...ast.Node) ast.Node {
		call := &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: args}
		call.SetLocation((*node).Location())
		return call
	}
	switch n := (*node).(type) {
	case *ast.PredicateNode:
		n.Node = &ast.SequenceNode{Nodes: []ast.Node{call(" step"), n.Node}}
	case *ast.BuiltinNode:
		if n.Name == "uniq" && len(n.Arguments) == 1 {
			n.Arguments[0] = call(" bounded", n.Arguments[0], &ast.IntegerNode{Value: maxUniq})
		}
	case *ast.PointerNode:
		if n.Name == "acc" {
			ast.Patch(node, call(" bounded", n, &ast.IntegerNode{Value: maxElements}))
		}
	}
}

// deadline times one run. It and bounded end a run by panicking, which Expr turns into its error.
type deadline struct {
	steps int
	start time.Time
}

func (d *deadline) step() bool {
	d.steps++
	switch {
	case d.steps == stepsPerLook:
		d.start = time.Now()
	case d.steps%stepsPerLook == 0 && time.Since(d.start) > maxRunTime:
		panic(fmt.Errorf("%w: one run takes over %v; move inner loops out with let", ErrOversized, maxRunTime))
	}
	return true
}

func bounded(value any, limit int) any {
	if v := reflect.ValueOf(value); (v.Kind() == reflect.Slice || v.Kind() == reflect.String) && v.Len() > limit {
		panic(fmt.Errorf("%w: a list or text is longer than the limit of %d", ErrOversized, limit))
	}
	return value
}

// runError tells a run that Expr ended for its memory from one that is merely wrong.
func runError(name string, err error) error {
	err = located(name, err)
	if where, ok := strings.CutSuffix(err.Error(), "memory budget exceeded"); ok {
		return fmt.Errorf("%s%w: one run makes over %d items", where, ErrOversized, maxElements)
	}
	return err
}
