package policy

import (
	"reflect"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
)

// letterCase also ends the name of a variable's copy in that case. No name in a policy has a space.
type letterCase string

const upper, lower letterCase = " upper", " lower"

// fieldCases holds the case in which a policy is given each textual input.
var fieldCases = map[string]letterCase{"qtype": upper, "continent": upper, "country": upper, "region": upper, "id": lower}

// caseFolder lets codes and IDs ignore case, as they do in a Corefile: text that is compared with
// one is given that one's case. Otherwise client.country == "de" would silently match nobody.
//
// That is done once, to the syntax tree, so it costs a run nothing. A variable may have other uses,
// so the comparison gets a copy. copies holds, for each name that let declares, the copies still to
// be declared: a declaration is visited after its uses.
type caseFolder struct {
	copies map[string]map[letterCase]bool
	visits *visits
}

func newCaseFolder(root ast.Node) caseFolder {
	f := caseFolder{map[string]map[letterCase]bool{}, new(visits)}
	ast.Find(root, func(node ast.Node) bool {
		if declaration, ok := node.(*ast.VariableDeclaratorNode); ok {
			f.copies[declaration.Name] = map[letterCase]bool{}
		}
		return false
	})
	return f
}

func (f caseFolder) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.VariableDeclaratorNode:
		for to := range f.copies[n.Name] {
			value := f.folded(n.Value, to)
			if value == n.Value {
				value = &ast.IdentifierNode{Value: n.Name}
			}
			n.Expr = &ast.VariableDeclaratorNode{Name: n.Name + string(to), Value: value, Expr: n.Expr}
		}
		clear(f.copies[n.Name])
	case *ast.BinaryNode:
		switch n.Operator {
		case "==", "!=", "in", "startsWith", "endsWith":
			n.Left, n.Right = f.comparedWith(n.Right, n.Left), f.comparedWith(n.Left, n.Right)
			ast.Walk(node, f.visits)
		}
	}
}

// comparedWith returns text in the case of other, if that is a textual input.
func (f caseFolder) comparedWith(other, text ast.Node) ast.Node {
	if chain, ok := other.(*ast.ChainNode); ok {
		other = chain.Node
	}
	switch n := other.(type) {
	case *ast.IdentifierNode:
		if n.Value == "qtype" {
			return f.folded(text, upper)
		}
	case *ast.MemberNode:
		if field, ok := n.Property.(*ast.StringNode); ok && fieldCases[field.Value] != "" {
			return unlessMap(n.Node, text, f.folded(text, fieldCases[field.Value]))
		}
	}
	return text
}

// unlessMap chooses folded where owner is an input, and written where it is one of the policy's own
// maps, whose keys may have the same names. Some owners show which they are only in a run.
func unlessMap(owner, written, folded ast.Node) ast.Node {
	if folded == written || owner.Type().Kind() == reflect.Struct {
		return folded
	}
	kind := &ast.BuiltinNode{Name: "type", Arguments: []ast.Node{&ast.ChainNode{Node: owner}}}
	isMap := &ast.BinaryNode{Operator: "==", Left: kind, Right: &ast.StringNode{Value: "map"}}
	return &ast.ConditionalNode{Cond: isMap, Exp1: written, Exp2: folded}
}

// folded returns a copy of a node with its text in one case, or the node itself if nothing would change.
func (f caseFolder) folded(node ast.Node, to letterCase) ast.Node {
	var folded ast.Node
	switch n := node.(type) {
	case *ast.StringNode:
		text := strings.ToUpper(n.Value)
		if to == lower {
			text = strings.ToLower(n.Value)
		}
		if text != n.Value {
			folded = &ast.StringNode{Value: text}
		}
	case *ast.IdentifierNode:
		if copies := f.copies[n.Value]; copies != nil {
			copies[to], folded = true, &ast.IdentifierNode{Value: n.Value + string(to)}
		}
	case *ast.ArrayNode:
		items := make([]ast.Node, len(n.Nodes))
		for i, item := range n.Nodes {
			items[i] = f.folded(item, to)
		}
		if !slices.Equal(items, n.Nodes) {
			folded = &ast.ArrayNode{Nodes: items}
		}
	}
	if folded == nil {
		return node
	}
	folded.SetLocation(node.Location())
	return folded
}
