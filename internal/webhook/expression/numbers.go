package expression

import (
	"encoding/json"
	"fmt"
	"math"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// JSON has one type of number, and CEL has three that do not mix. A price is 99.5 in one
// payload and 100 in the next, so these functions take the place of CEL's own.
var numberFunctions = map[string]func(...ref.Val) ref.Val{
	operators.Add:                  arithmetic(traits.Adder.Add),
	operators.Subtract:             arithmetic(traits.Subtractor.Subtract),
	operators.Multiply:             arithmetic(traits.Multiplier.Multiply),
	operators.Divide:               arithmetic(traits.Divider.Divide),
	operators.Modulo:               modulo,
	overloads.TypeConvertString:    toString,
	overloads.TypeConvertTimestamp: toTimestamp,
}

// mixedArithmetic declares it to the type checker, which would otherwise take payload.net * 2 for an int.
func mixedArithmetic() (options []cel.EnvOption) {
	numbers := []*cel.Type{cel.IntType, cel.UintType, cel.DoubleType}
	for _, operator := range []string{operators.Add, operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo} {
		var mixes []cel.FunctionOpt
		for _, a := range numbers {
			for _, b := range numbers {
				if a != b || a == cel.DoubleType && operator == operators.Modulo {
					mixes = append(mixes, cel.Overload(fmt.Sprint(a, operator, b), []*cel.Type{a, b}, cel.DynType))
				}
			}
		}
		options = append(options, cel.Function(operator, mixes...))
	}
	return options
}

func wrongType() ref.Val { return types.NewErr("no such overload") }

func arithmetic[T any](operate func(T, ref.Val) ref.Val) func(...ref.Val) ref.Val {
	return func(operands ...ref.Val) ref.Val {
		a, b := alike(operands[0], operands[1])
		if left, ok := a.(T); ok {
			return operate(left, b)
		}
		return wrongType()
	}
}

// alike gives two numbers one type, which is whole if both fit in it. It leaves other values alone.
func alike(a, b ref.Val) (left, right ref.Val) {
	if a.Type() == b.Type() || !isNumber(a) || !isNumber(b) {
		return a, b
	}
	if a.Type() != types.DoubleType && b.Type() != types.DoubleType {
		for _, whole := range []ref.Type{types.IntType, types.UintType} {
			left, right = a.ConvertToType(whole), b.ConvertToType(whole)
			if !types.IsError(left) && !types.IsError(right) {
				return left, right
			}
		}
	}
	return a.ConvertToType(types.DoubleType), b.ConvertToType(types.DoubleType)
}

func isNumber(v ref.Val) bool {
	return v.Type() == types.IntType || v.Type() == types.UintType || v.Type() == types.DoubleType
}

func modulo(operands ...ref.Val) ref.Val {
	a, b := alike(operands[0], operands[1])
	left, isDouble := a.(types.Double)
	if right, ok := b.(types.Double); ok && isDouble {
		return types.Double(math.Mod(float64(left), float64(right)))
	}
	return arithmetic(traits.Modder.Modulo)(a, b)
}

// toString writes a decimal as JSON does. CEL would give an exponent to any from a million up.
func toString(operands ...ref.Val) ref.Val {
	switch v := operands[0].(type) {
	case types.Double:
		if text, err := json.Marshal(float64(v)); err == nil {
			return types.String(text)
		}
	case types.String, types.Int, types.Uint, types.Bool, types.Bytes, types.Timestamp, types.Duration:
	default:
		return wrongType()
	}
	return operands[0].ConvertToType(types.StringType)
}

// toTimestamp also takes Unix seconds with a fraction, to the microsecond.
func toTimestamp(operands ...ref.Val) ref.Val {
	switch v := operands[0].(type) {
	case types.Double:
		_, fraction := math.Modf(float64(v))
		whole := v.ConvertToType(types.IntType).ConvertToType(types.TimestampType)
		if start, ok := whole.(types.Timestamp); ok {
			return start.Add(types.Duration{Duration: time.Duration(math.Round(fraction*1e6)) * time.Microsecond})
		}
		return whole
	case types.String, types.Int, types.Timestamp:
		return v.ConvertToType(types.TimestampType)
	}
	return wrongType()
}
