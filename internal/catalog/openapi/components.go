package openapi

import (
	"regexp"
	"slices"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/rawjson"
	"github.com/waybill-project/waybill/internal/catalog/schema"
)

// These match normal JSON, in which a quote inside a string has a backslash before it.
var (
	componentReference = regexp.MustCompile(`"\$ref":"#` + schemasAt + `([^"/]+)`)
	onlyReference      = regexp.MustCompile(`^\{` + componentReference.String() + `"\}$`)
)

// standalone makes a schema that refers to nothing outside itself. The components that it uses are copied into its $defs.
func (f *file) standalone(text []byte) (_ []byte, err error) {
	var self string
	if only := onlyReference.FindSubmatch(text); only != nil {
		self = string(only[1])
		if text, err = f.component(self); err != nil {
			return nil, err
		}
	}
	var used []string
	relocate := func(part []byte) []byte {
		return componentReference.ReplaceAllFunc(part, func(reference []byte) []byte {
			name := string(componentReference.FindSubmatch(reference)[1])
			if name == self {
				return []byte(`"$ref":"#`)
			}
			if !slices.Contains(used, name) {
				used = append(used, name)
			}
			return []byte(`"$ref":"#/$defs/` + name)
		})
	}
	text = relocate(text)
	for i := 0; i < len(used) && len(text) <= schema.MaxBytes; i++ {
		path := rawjson.Path{"$defs", used[i]}
		part, err := f.component(used[i])
		if err != nil {
			return nil, err
		}
		if len(rawjson.Remove(text, path)) < len(text) {
			return nil, fault.Invalid("schema", "has %q in its $defs, and also uses the component of that name; rename one", used[i])
		}
		if text, err = rawjson.Set(text, path, relocate(part)); err != nil {
			return nil, fault.Invalid("schema", "%v", err)
		}
	}
	return text, nil
}

func (f *file) component(name string) ([]byte, error) {
	if text := f.Components.Schemas[name]; text != nil {
		return text, nil
	}
	return nil, fault.Invalid("schema", "refers to #%s%.100s, which the document lacks", schemasAt, name)
}
