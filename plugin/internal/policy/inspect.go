package policy

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/expr-lang/expr/ast"
)

// impure lists the functions whose result is not fixed by their arguments.
var impure = []string{"now", "keys", "values", "toPairs"}

// Reads lists inputs that are costly to tell apart. Clients and query types that differ only in
// inputs which a policy does not read share one run of it.
type Reads struct {
	Family      bool // it can tell A from AAAA
	ASN, Region bool
}

// inspect finds what an expression reads, and refuses one that is impure.
func inspect(root ast.Node) (Reads, error) {
	var in inspector
	ast.Walk(&root, &in)
	if in.err != nil {
		return Reads{}, in.err
	}
	if in.wholeClients > 0 {
		in.reads.ASN, in.reads.Region = true, true
	}
	in.reads.Family = in.qtypes > 0
	return in.reads, nil
}

// inspector visits children before their parents, so a parent can take back what a child counted.
type inspector struct {
	reads        Reads
	wholeClients int // uses of client other than client.FIELD
	qtypes       int // uses of qtype other than to test for HTTPS
	err          error
}

func (in *inspector) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		if n.Value == "qtype" || n.Value == "$env" {
			in.qtypes++
		}
		if n.Value == "client" || n.Value == "$env" {
			in.wholeClients++
		}
	case *ast.MemberNode:
		in.visitMember(n)
	case *ast.BuiltinNode:
		if slices.Contains(impure, n.Name) {
			in.err = fmt.Errorf("%s() is not available, because a policy must give the same result every time", n.Name)
		}
	case *ast.BinaryNode:
		in.visitBinary(n)
	}
}

func (in *inspector) visitMember(n *ast.MemberNode) {
	owner, _ := n.Node.(*ast.IdentifierNode)
	field, _ := n.Property.(*ast.StringNode)
	if owner != nil && field != nil && owner.Value == "client" {
		in.wholeClients--
		in.reads.ASN = in.reads.ASN || field.Value == "asn"
		in.reads.Region = in.reads.Region || field.Value == "region"
	}
}

func (in *inspector) visitBinary(n *ast.BinaryNode) {
	name, _ := n.Left.(*ast.IdentifierNode)
	value, _ := n.Right.(*ast.StringNode)
	if (n.Operator == "==" || n.Operator == "!=") && name != nil && value != nil && name.Value == "qtype" && value.Value == "HTTPS" {
		in.qtypes--
	}
}

// checkResultType refuses an expression whose type shows that no run can succeed.
func checkResultType(t reflect.Type) error {
	kinds := []reflect.Kind{reflect.Interface, reflect.Map}
	if t == nil || slices.Contains(kinds, t.Kind()) || t == reflect.TypeFor[*Answer]() || t == reflect.TypeFor[Answer]() {
		return nil
	}
	if t.Kind() == reflect.Slice {
		return errors.New("the result is a list; " + resultShape)
	}
	return fmt.Errorf("the result is of type %s; %s", t, resultShape)
}
