package policy

import (
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"
)

// free lists the functions that make nothing, or only a part of their argument which Expr counts.
var free = []string{
	"all", "any", "count", "filter", "find", "findIndex", "findLast", "findLastIndex", "first", "get", "hasPrefix",
	"hasSuffix", "indexOf", "last", "lastIndexOf", "len", "none", "one", "reduce", "sortBy", "sum", "take", "type",
}

// limiter makes a policy call its budget in every loop, and wherever a value can grow.
// It holds the places that it has been to, since a shared node is visited once for each parent.
type limiter map[*ast.Node]bool

func (l limiter) Visit(node *ast.Node) {
	if l[node] {
		return
	}
	l[node] = true
	switch n := (*node).(type) {
	case *ast.PredicateNode:
		n.Node = &ast.SequenceNode{Nodes: []ast.Node{callAt(n, " step"), n.Node}}
	case *ast.ArrayNode:
		// Expr turns a list of literals into a constant, or a set.
		if slices.ContainsFunc(n.Nodes, isComputed) {
			l.payAfter(node)
		}
	case *ast.MapNode:
		l.payAfter(node)
	case *ast.BinaryNode:
		if n.Operator == "+" && canGrow(n) {
			l.payAfter(node)
		}
	case *ast.BuiltinNode:
		if n.Name == "map" || n.Name == "groupBy" {
			l.payAfter(node)
		} else if !slices.Contains(free, n.Name) && slices.ContainsFunc(n.Arguments, canGrow) {
			l.pay(node, n.Name, n.Arguments, func(args []ast.Node) ast.Node { return &ast.BuiltinNode{Name: n.Name, Arguments: args} })
		}
	}
}

func (l limiter) payAfter(node *ast.Node) {
	l.pay(node, "", []ast.Node{*node}, func(made []ast.Node) ast.Node { return made[0] })
}

// pay replaces a node with `let a = …; let b = …; spend(name, a, b); use(a, b)`, which keeps its type.
func (l limiter) pay(node *ast.Node, name string, values []ast.Node, use func([]ast.Node) ast.Node) {
	body := &ast.SequenceNode{}
	variables, whole := make([]ast.Node, len(values)), ast.Node(body)
	for i, value := range slices.Backward(values) {
		let := &ast.VariableDeclaratorNode{Name: fmt.Sprint(" ", len(l)), Value: value, Expr: whole}
		l[&let.Value] = true
		ast.Patch(&value, &ast.IdentifierNode{Value: let.Name})
		variables[i], whole = value, let
	}
	body.Nodes = []ast.Node{callAt(*node, " spend", append([]ast.Node{&ast.StringNode{Value: name}}, variables...)...), *node}
	ast.Patch(&body.Nodes[1], use(variables))
	l[&body.Nodes[1]] = true
	ast.Patch(node, whole)
}

func callAt(at ast.Node, name string, args ...ast.Node) ast.Node {
	ast.Patch(&at, &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: args})
	return at
}

func isComputed(node ast.Node) bool {
	switch node.(type) {
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode:
		return false
	}
	return true
}

// canGrow is false only for what is surely a number. Expr's types are not sure: it gives reduce and
// a conditional the type of one of their parts, whatever the other turns out to be.
func canGrow(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.IntegerNode, *ast.FloatNode:
		return false
	case *ast.BinaryNode:
		return !slices.Contains([]string{"-", "*", "/"}, n.Operator) && (n.Operator != "+" || canGrow(n.Left) && canGrow(n.Right))
	}
	return true
}

// maxVisits is ten times the nodes that Expr's parser accepts.
const maxVisits = 100_000

// visits ends a compilation, by panicking, once its walks have met too many nodes. The parser shares
// a node in a ?: b and in a < b < c, as caseFolder does, so each level of nesting can double a walk.
type visits int

func (v *visits) Visit(*ast.Node) {
	*v++
	if *v > maxVisits {
		panic(fmt.Errorf("%w: its conditions are nested too deeply; move inner ones out with let", ErrOversized))
	}
}
