// Package policy compiles and runs the expressions with which operators choose answers.
package policy

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the most bytes that a policy's file may have.
const MaxSize = 64 << 10

// Input is everything that a policy sees.
type Input struct {
	Qtype  string  `expr:"qtype"`
	Client Client  `expr:"client"`
	Edges  []Edge  `expr:"edges"`
	Answer *Answer `expr:"answer"`
}

// Client describes who is asking.
type Client struct {
	Continent string  `expr:"continent"`
	Country   string  `expr:"country"`
	Region    string  `expr:"region"`
	ASN       int     `expr:"asn"`
	Lat       float64 `expr:"lat"`
	Lon       float64 `expr:"lon"`
	Located   bool    `expr:"located"`
}

// Edge is an edge as seen from the client. It is no pointer, because Expr's "in" never finds one
// in a list. It holds only a pointer, so that Expr can pass it around without allocating.
type Edge struct{ *EdgeFields }

// EdgeFields are what a policy reads of an edge.
type EdgeFields struct {
	ID string  `expr:"id"`
	Km float64 `expr:"km"`
	Up bool    `expr:"up"`
}

// Answer is what geoedge would answer without the policy.
type Answer struct {
	Edges []Edge `expr:"edges"`
	TTL   int    `expr:"ttl"`
}

// Policy is a compiled expression.
type Policy struct {
	// Name is the file that the policy came from.
	Name string
	// Reads says which inputs can affect the result.
	Reads Reads

	program *vm.Program
	text    string
}

// typography undoes what editors and web pages do to code. No ID or ISO code holds these characters.
var typography = strings.NewReplacer(
	"\r\n", "\n", "\r", "\n",
	"\u2212", "-", "\u2013", "-",
	"\u201c", `"`, "\u201d", `"`, "\u2018", "'", "\u2019", "'",
	"\u200b", "", "\ufeff", "",
)

// Compile checks and compiles the content of the file name.
func Compile(name string, content []byte) (_ *Policy, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s: %v", name, cause)
		}
	}()
	content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, located(name, err)
	}
	text := typography.Replace(string(content))
	if strings.TrimSpace(text) == "" {
		return nil, fmt.Errorf("%s is empty; it needs an expression such as {edges: answer.edges, ttl: 60}", name)
	}
	tree, err := parser.Parse(text)
	if err != nil {
		return nil, located(name, err)
	}
	ast.Walk(&tree.Node, new(visits))
	reads, err := inspect(tree.Node)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	program, err := expr.Compile(text, expr.Env(&environment{}), expr.Patch(newCaseFolder(tree.Node)), expr.Patch(limiter{}))
	if err != nil {
		return nil, located(name, err)
	}
	if err := checkResultType(program.Node().Type()); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &Policy{Name: name, Reads: reads, program: program, text: tree.Node.String()}, nil
}

// Text returns the expression in a standard form, without its comments and layout.
func (p *Policy) Text() string { return p.text }

// located puts an expression's error on one line, after its file, line and column.
func located(name string, err error) error {
	at, ok := errors.AsType[*file.Error](err)
	if !ok {
		return fmt.Errorf("%s: %w", name, err)
	}
	cause := cmp.Or(at.Unwrap(), errors.New(at.Message))
	if strings.HasPrefix(strings.TrimLeft(at.Snippet, "\n\t |"), "# ") {
		cause = errors.New("comments begin with //, not with #")
	}
	return fmt.Errorf("%s:%d:%d: %w", name, max(at.Line, 1), at.Column+1, cause)
}

// Result is a policy's choice.
type Result struct {
	IDs []string
	TTL uint32
}

// Runner runs a policy. It is not safe for concurrent use.
type Runner struct {
	policy  *Policy
	machine vm.VM
	ids     []string

	env       environment
	budget    budget
	oversized error
}

// Runner returns a new runner.
func (p *Policy) Runner() *Runner {
	r := &Runner{policy: p, machine: vm.VM{MemoryBudget: maxElements}}
	r.env.Step, r.env.Spend = r.budget.step, r.budget.spend
	return r
}

// Run evaluates the policy. The result is valid until the next run. After ErrOversized the
// runner runs no more, so that a pass over every kind of client does not wait for each.
func (r *Runner) Run(in *Input) (Result, error) {
	if r.oversized != nil {
		return Result{}, r.oversized
	}
	r.env.Input, r.budget = *in, budget{}
	value, err := r.machine.Run(r.policy.program, &r.env)
	if err != nil {
		err = runError(r.policy.Name, err)
		if errors.Is(err, ErrOversized) {
			r.oversized = err
		}
		return Result{}, err
	}
	r.ids = r.ids[:0]
	ttl, err := r.read(value, in.Answer.TTL)
	if err != nil {
		return Result{}, fmt.Errorf("%s: %w", r.policy.Name, err)
	}
	return Result{r.ids, ttl}, nil
}

const resultShape = "a policy returns {edges: [...], ttl: seconds}, or answer"

// read collects a result's edges, and returns its TTL.
func (r *Runner) read(value any, defaultTTL int) (uint32, error) {
	switch v := value.(type) {
	case *Answer:
		return uint32(v.TTL), r.readEdges(v.Edges)
	case Answer:
		return uint32(v.TTL), r.readEdges(v.Edges)
	case map[string]any:
		for key := range v {
			if key != "edges" && key != "ttl" {
				return 0, fmt.Errorf("the result has the key %q; %s", key, resultShape)
			}
		}
		if err := r.readEdges(v["edges"]); err != nil {
			return 0, err
		}
		return readTTL(v["ttl"], defaultTTL)
	}
	return 0, fmt.Errorf("the result is %v; %s", value, resultShape)
}

func (r *Runner) readEdges(value any) error {
	switch v := value.(type) {
	case nil:
	case string:
		r.ids = append(r.ids, v)
	case Edge:
		r.ids = append(r.ids, v.ID)
	case []string:
		r.ids = append(r.ids, v...)
	case []Edge:
		for _, edge := range v {
			r.ids = append(r.ids, edge.ID)
		}
	case []any:
		for _, item := range v {
			if err := r.readEdges(item); err != nil {
				return err
			}
		}
	default:
		return fmt.Errorf("the result's edges hold %v, which is neither an edge nor an ID", value)
	}
	return nil
}

func readTTL(value any, defaultTTL int) (uint32, error) {
	seconds := math.NaN()
	switch v := value.(type) {
	case nil:
		seconds = float64(defaultTTL)
	case int:
		seconds = float64(v)
	case float64:
		seconds = v
	}
	if seconds >= 0 && seconds <= math.MaxInt32 {
		return uint32(seconds), nil
	}
	return 0, fmt.Errorf("the result's ttl is %#v, not a number of seconds from 0 to %d", value, math.MaxInt32)
}
