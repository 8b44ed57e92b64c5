package expression

import (
	"cmp"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/waybill-project/waybill/internal/base/rawjson"
)

// The functions with which a downgrade changes one field and keeps the rest. An object that is written out in CEL would have its keys sorted.
const (
	renameFunction = "rename"
	removeFunction = "remove"
	setFunction    = "set"
)

// maxOperandBytes is far above any payload. The cost limit is what bounds an operand.
const maxOperandBytes = 64 << 20

func edits() []cel.EnvOption {
	declare := func(name string, edit func(text []byte, path rawjson.Path, last ref.Val) ([]byte, error), more ...*cel.Type) cel.EnvOption {
		binding := cel.FunctionBinding(func(operands ...ref.Val) ref.Val { return applyEdit(name, edit, operands) })
		return cel.Function(name, cel.MemberOverload(name, append([]*cel.Type{cel.DynType, cel.StringType}, more...), cel.DynType, binding))
	}
	return []cel.EnvOption{
		declare(removeFunction, func(text []byte, path rawjson.Path, _ ref.Val) ([]byte, error) {
			return rawjson.Remove(text, path), nil
		}),
		declare(renameFunction, func(text []byte, from rawjson.Path, last ref.Val) ([]byte, error) {
			to, err := pathOf(last)
			if err != nil {
				return nil, err
			}
			return rawjson.Rename(text, from, to)
		}, cel.StringType),
		declare(setFunction, func(text []byte, path rawjson.Path, last ref.Val) ([]byte, error) {
			value, err := textOf(last)
			if err != nil {
				return nil, err
			}
			return rawjson.Set(text, path, value)
		}, cel.DynType),
	}
}

func applyEdit(name string, edit func([]byte, rawjson.Path, ref.Val) ([]byte, error), operands []ref.Val) ref.Val {
	text, textErr := textOf(operands[0])
	path, pathErr := pathOf(operands[1])
	if err := cmp.Or(textErr, pathErr); err != nil {
		return types.WrapErr(err)
	}
	if opening := text[0]; opening != '{' && path[0] != rawjson.Each || opening != '[' && path[0] == rawjson.Each {
		return types.NewErr("%s needs an object, or a list and a path that begins with []", name)
	}
	edited, err := edit(text, path, operands[len(operands)-1])
	if err != nil {
		return types.WrapErr(err)
	}
	return newDocument(edited).value(0)
}

func pathOf(v ref.Val) (rawjson.Path, error) {
	text, _ := v.(types.String) // the overload takes nothing else
	return rawjson.ParsePath(string(text))
}

func textOf(v ref.Val) ([]byte, error) {
	if part, ok := v.(payloadPart); ok {
		return part.text(), nil
	}
	out := encoder{limit: maxOperandBytes}
	err := out.value(v)
	return out.Bytes(), err
}
