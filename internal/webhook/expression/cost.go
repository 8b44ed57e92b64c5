package expression

import (
	"regexp"
	"regexp/syntax"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
	"cel.dev/cel-go/parser"
)

// CEL's own cost limit does not bound time: it charges a call after it has run,
// and charges too little for nested values and for operands of unknown type.
// So operands and loop steps are wrapped in meters, which charge beforehand.
// A unit is about one step of the interpreter.
const (
	maxCost      = 200_000
	bytesPerUnit = 32
	// A named time zone is read from a file at each use.
	zoneCost = 500
	// maxPatterns is the compiled size of all of an expression's regular expressions.
	maxPatterns = 2000
)

// These names are not valid CEL identifiers, so no expression can call them.
const (
	meterFunction  = "#meter"
	evaluationName = "#evaluation"
)

// evaluation is one run of one expression: its variables, and what it may still spend.
type evaluation struct {
	dialect *Dialect
	event   *Event
	budget  int
}

func (e *evaluation) Parent() interpreter.Activation { return nil }

func (e *evaluation) ResolveName(name string) (any, bool) {
	switch name {
	case "id":
		return types.String(e.event.ID), true
	case "created_at":
		return types.Timestamp{Time: e.event.CreatedAt.UTC()}, true
	case "type":
		return e.event.eventType, true
	case "payload":
		if payload := e.event.payload(); payload != nil {
			return payload, true
		}
		return types.NewErr("the payload is not JSON"), true
	}
	return e, name == evaluationName
}

// spend panics, as CEL's own limit does, because || and && would swallow an
// error value. Eval recovers.
func (e *evaluation) spend(cost int) {
	if e.budget -= cost; e.budget < 0 {
		panic(interpreter.EvalCancelledError{
			Cause:   interpreter.CostLimitExceeded,
			Message: "the " + e.dialect.noun + " passed its cost limit on this event; loop over fewer values, or search less text",
		})
	}
}

// A charge spends what it will cost to use a value.
type charge func(*evaluation, ref.Val)

func flat(cost int) charge { return func(e *evaluation, _ ref.Val) { e.spend(cost) } }

func textOnly(e *evaluation, v ref.Val) { e.spend(1 + textBytes(v)/bytesPerUnit) }

func parsing(e *evaluation, v ref.Val) { e.spend(1 + textBytes(v)/4) }

func whole(e *evaluation, v ref.Val) { withParts(e, v, whole) }

// placed charges a value that is put in a list or a map. A transform writes a part of the payload without building it.
func placed(e *evaluation, v ref.Val) {
	if part, ok := v.(payloadPart); ok && e.dialect.givesBody {
		e.spend(1 + len(part.text())/bytesPerUnit)
		return
	}
	withParts(e, v, placed)
}

func withParts(e *evaluation, v ref.Val, each charge) {
	textOnly(e, v)
	if parts, ok := v.(traits.Iterable); ok {
		fields, isMap := v.(traits.Mapper)
		for it := parts.Iterator(); it.HasNext() == types.True; {
			part := it.Next()
			each(e, part)
			if isMap {
				each(e, fields.Get(part))
			}
		}
	}
}

func sorting(e *evaluation, v ref.Val) {
	if fields, isMap := v.(traits.Mapper); isMap {
		size, _ := fields.Size().(types.Int)
		e.spend(4 * int(size))
	}
}

func unlessMap(e *evaluation, v ref.Val) {
	if _, isMap := v.(traits.Mapper); !isMap {
		whole(e, v)
	}
}

func textBytes(v ref.Val) int {
	switch v := v.(type) {
	case types.String:
		return len(v)
	case types.Bytes:
		return len(v)
	}
	return 0
}

// meters holds, by node id, the charges that addMeters chose. plan attaches them.
type meters struct {
	source      *ast.SourceInfo
	givesBody   bool
	lastID      int64
	charges     map[int64]charge
	patterns    map[int64]*regexp.Regexp
	patternSize int
	// inOrder marks the ranges of loops, where those must not depend on the order of a map.
	inOrder map[int64]bool
}

func (d *Dialect) addMeters(tree *ast.AST) (m *meters, err error) {
	m = &meters{source: tree.SourceInfo(), givesBody: d.givesBody, lastID: ast.MaxID(tree), charges: map[int64]charge{}, patterns: map[int64]*regexp.Regexp{}, inOrder: map[int64]bool{}}
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.CallKind:
			if err == nil {
				err = m.call(e)
			}
		case ast.ComprehensionKind:
			step := e.AsComprehension().LoopStep()
			m.wrap(step, flat(ast.NodeCount(ast.NewAST(step, nil))))
			if d.givesBody {
				m.wrap(e.AsComprehension().IterRange(), sorting)
				m.inOrder[m.lastID] = true
			}
		// Elements of list and map literals are charged, or [x, x] would double a value at no cost.
		case ast.ListKind:
			for _, item := range e.AsList().Elements() {
				m.wrap(item, placed)
			}
		case ast.MapKind:
			for _, entry := range e.AsMap().Entries() {
				m.wrap(entry.AsMapEntry().Key(), whole)
				m.wrap(entry.AsMapEntry().Value(), placed)
			}
		case ast.StructKind:
			err = at(m.source.GetStartLocation(e.ID()), "a "+d.noun+" cannot build a message")
		}
	}))
	return m, err
}

func (m *meters) call(e ast.Expr) error {
	call := e.AsCall()
	name, operands := call.FunctionName(), call.Args()
	if call.IsMemberFunction() {
		operands = append([]ast.Expr{call.Target()}, operands...)
	}
	use := whole
	switch name {
	case operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.Conditional, operators.NotStrictlyFalse:
		return nil
	case overloads.Matches:
		return m.pattern(e, operands[0], operands[1])
	case operators.Equals, operators.NotEquals:
		if operands[0].Kind() == ast.LiteralKind || operands[1].Kind() == ast.LiteralKind {
			return nil
		}
	case operators.Index, overloads.StartsWith, overloads.EndsWith:
		operands = operands[1:]
	case operators.In:
		m.wrap(operands[1], unlessMap)
		operands = operands[:1]
	case renameFunction, removeFunction, setFunction:
		use = placed
	case overloads.Size:
		use = textOnly
	case overloads.TypeConvertInt, overloads.TypeConvertUint, overloads.TypeConvertDouble, overloads.TypeConvertTimestamp, overloads.TypeConvertDuration:
		use = parsing
	}
	if strings.HasPrefix(name, "get") && len(operands) == 2 {
		m.wrap(operands[0], flat(zoneCost))
	}
	for _, operand := range operands {
		// A loop appends to its own result in place, and the list that it appends has been charged.
		if operand.AsIdent() != parser.HiddenAccumulatorName && (!m.givesBody || operands[0].AsIdent() != parser.HiddenAccumulatorName) {
			m.wrap(operand, use)
		}
	}
	return nil
}

// pattern compiles a regular expression once. Matching takes up to its size times the text's.
func (m *meters) pattern(call, text, pattern ast.Expr) error {
	where := m.source.GetStartLocation(pattern.ID())
	literal, ok := pattern.AsLiteral().(types.String)
	if !ok {
		return at(where, "the pattern of matches must be a quoted string")
	}
	parsed, err := syntax.Parse(string(literal), syntax.Perl)
	if err != nil {
		return at(where, err.Error())
	}
	compiled, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return at(where, err.Error())
	}
	size := 0
	for _, step := range compiled.Inst {
		size += 1 + len(step.Rune)/64 // a class such as \pL is a large table
	}
	if m.patternSize += size; m.patternSize > maxPatterns {
		return at(where, "the regular expressions are past their size limit; use shorter ones, or smaller counts in {}")
	}
	m.wrap(text, func(e *evaluation, v ref.Val) { e.spend((1 + textBytes(v)) * size / 4) })
	m.patterns[call.ID()], err = regexp.Compile(string(literal))
	return err
}

// wrap turns e into a meter around e. The inner node keeps the id, under which
// its type and position are filed.
func (m *meters) wrap(e ast.Expr, c charge) {
	factory := ast.NewExprFactory()
	inner := factory.NewUnspecifiedExpr(e.ID())
	inner.SetKindCase(e)
	m.lastID++
	e.SetKindCase(nil)
	e.RenumberIDs(func(int64) int64 { return m.lastID })
	e.SetKindCase(factory.NewCall(m.lastID, meterFunction, inner))
	m.charges[m.lastID] = c
}

func (m *meters) plan(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := step.(interpreter.InterpretableCall)
	if !ok {
		return step, nil
	}
	if c := m.charges[call.ID()]; c != nil {
		return &meter{call.Args()[0], c, m.inOrder[call.ID()]}, nil
	}
	if pattern := m.patterns[call.ID()]; pattern != nil {
		return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
			if text, ok := args[0].(types.String); ok {
				return types.Bool(pattern.MatchString(string(text)))
			}
			return wrongType()
		}), nil
	}
	if function := numberFunctions[call.Function()]; function != nil {
		return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), function), nil
	}
	return step, nil
}

type meter struct {
	interpreter.InterpretableV2
	charge charge
	// inOrder turns a map into the sorted list of its keys.
	inOrder bool
}

func (m *meter) Eval(variables interpreter.Activation) ref.Val {
	return m.Exec(interpreter.AsFrame(variables))
}

func (m *meter) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	v := m.InterpretableV2.Exec(frame)
	e, _ := frame.ResolveName(evaluationName)
	m.charge(e.(*evaluation), v)
	if fields, isMap := v.(traits.Mapper); isMap && m.inOrder {
		return types.NewRefValList(types.DefaultTypeAdapter, sortedKeys(fields))
	}
	return v
}
