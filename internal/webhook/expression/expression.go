// Package expression compiles and runs the CEL that customers and operators write, at a bounded
// cost. It does no I/O.
package expression

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

const maxNesting = 32

// Dialect is what an expression is for, which decides what it may read and give.
type Dialect struct {
	// noun and reads are for errors.
	noun, reads string
	// environment is built on first use, so that it costs nothing where no endpoint has an expression.
	environment func() (*cel.Env, error)
	// givesBody is false for a dialect that gives true or false.
	givesBody   bool
	maxPrograms int
	// passes is how often an expression that gives a body may pass the whole payload on, beside the usual budget.
	passes int

	mu       sync.Mutex
	programs map[string]func() (*program, error)
}

// The dialects.
var (
	Filter    = &Dialect{noun: "filter", reads: "type and payload", environment: environment(), maxPrograms: 4096}
	Transform = &Dialect{
		noun: "transform", reads: "id, type, created_at and payload", givesBody: true, maxPrograms: 1024, passes: 8,
		environment: environment(cel.Variable("id", cel.StringType), cel.Variable("created_at", cel.TimestampType)),
	}
	Downgrade = &Dialect{noun: "downgrade", reads: "type and payload", givesBody: true, maxPrograms: 4096, passes: 64, environment: environment(edits()...)}
)

func environment(more ...cel.EnvOption) func() (*cel.Env, error) {
	return sync.OnceValues(func() (*cel.Env, error) {
		return cel.NewEnv(append(append(more, mixedArithmetic()...),
			cel.Variable("type", cel.StringType),
			cel.Variable("payload", cel.DynType),
			cel.CrossTypeNumericComparisons(true),
			cel.ParserRecursionLimit(maxNesting),
			cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		)...)
	})
}

// Check compiles an expression. Like all of this package's errors, its error is
// one short line, fit to store and to show to the author.
func (d *Dialect) Check(expression string) error {
	_, err := d.compile(expression)
	return oneLine(err)
}

// Matches runs a filter.
func Matches(filter string, e *Event) (bool, error) {
	result, err := Filter.run(filter, e, maxCost)
	if err != nil {
		return false, oneLine(err)
	}
	matched, ok := result.(types.Bool)
	if !ok {
		return false, notBool(result.Type().TypeName())
	}
	return bool(matched), nil
}

// Body runs a transform or a downgrade, and returns its value as JSON of up to maxBytes. The
// same event always gives the same bytes.
func (d *Dialect) Body(expression string, e *Event, maxBytes int) ([]byte, error) {
	result, err := d.run(expression, e, maxCost+d.passes*e.size/bytesPerUnit)
	if err != nil {
		return nil, oneLine(err)
	}
	out := encoder{limit: maxBytes}
	if err := out.value(result); err != nil {
		return nil, oneLine(err)
	}
	return out.Bytes(), nil
}

type program struct {
	cel.Program
	source *ast.SourceInfo
}

func (d *Dialect) compile(expression string) (*program, error) {
	env, err := d.environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(expression)
	if issues.Err() != nil {
		return nil, d.explainIssue(expression, issues.Errors()[0])
	}
	if result := checked.OutputType(); !d.givesBody && result.Kind() != types.BoolKind && result.Kind() != types.DynKind {
		return nil, notBool(result.String())
	}
	meters, err := d.addMeters(checked.NativeRep())
	if err != nil {
		return nil, err
	}
	planned, err := env.Program(checked, cel.CustomDecoratorV2(meters.plan))
	return &program{planned, checked.NativeRep().SourceInfo()}, err
}

func (d *Dialect) run(expression string, e *Event, budget int) (ref.Val, error) {
	p, err := d.cached(expression)()
	if err != nil {
		return nil, err
	}
	result, _, err := p.Eval(&evaluation{dialect: d, event: e, budget: budget})
	if failure, ok := errors.AsType[*types.Err](err); ok {
		return nil, d.explainFailure(p.source, failure)
	}
	return result, err
}

func notBool(name string) error {
	return fmt.Errorf("the result is of type %s, and must be true or false; compare it with something, as in payload.amount > 100", strings.TrimSuffix(name, "_type"))
}

// cached returns a function that compiles on first use, outside the cache's lock.
// It evicts at random: publishes cycle through the filters, which is the worst case for LRU.
func (d *Dialect) cached(expression string) func() (*program, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.programs == nil {
		d.programs = map[string]func() (*program, error){}
	}
	if d.programs[expression] == nil {
		for other := range d.programs {
			if len(d.programs) < d.maxPrograms {
				break
			}
			delete(d.programs, other)
		}
		d.programs[expression] = sync.OnceValues(func() (*program, error) { return d.compile(expression) })
	}
	return d.programs[expression]
}
