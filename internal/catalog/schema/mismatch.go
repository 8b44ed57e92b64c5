package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/waybill-project/waybill/internal/base/fault"
)

// Mismatch is the first way in which a payload does not fit. It may hold the
// payload's keys, and never holds its values.
type Mismatch struct {
	// Field is a path such as payload.lines[2].amount.
	Field   string
	Problem string
}

func (m *Mismatch) String() string { return m.Field + " " + m.Problem }

// Refusal is the answer to a publish that is rejected for it.
func (m *Mismatch) Refusal() error { return fault.Invalid(m.Field, "%s", m.Problem) }

func mismatchOf(root string, value any, failure *jsonschema.ValidationError) *Mismatch {
	all := causes(nil, failure)
	// The library meets an object's fields in random order, and the same payload should get the same answer.
	first := slices.MinFunc(all, func(a, b *jsonschema.ValidationError) int {
		if order := slices.CompareFunc(a.InstanceLocation, b.InstanceLocation, compareKeys); order != 0 {
			return order
		}
		return cmp.Compare(keyAtFault(a.ErrorKind), keyAtFault(b.ErrorKind))
	})
	path := first.InstanceLocation
	if key := keyAtFault(first.ErrorKind); key != "" {
		path = append(slices.Clip(path), key)
	}
	return &Mismatch{fieldAt(root, value, path), problem(first.ErrorKind)}
}

// compareKeys puts item 2 before item 10.
func compareKeys(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// causes appends the errors in a tree that say something themselves.
func causes(found []*jsonschema.ValidationError, failure *jsonschema.ValidationError) []*jsonschema.ValidationError {
	var inner []*jsonschema.ValidationError
	switch failure.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		inner = failure.Causes
	case *kind.AnyOf, *kind.OneOf:
		if meant := meantAlternative(failure); meant != nil {
			return append(found, meant...)
		}
	}
	if len(inner) == 0 {
		return append(found, failure)
	}
	for _, cause := range inner {
		found = causes(found, cause)
	}
	return found
}

// meantAlternative returns the errors of the only alternative that has the
// value's type and its tag, such as "kind": "card". It is nil if there is no such one.
func meantAlternative(failure *jsonschema.ValidationError) (meant []*jsonschema.ValidationError) {
	depth := len(failure.InstanceLocation)
	rulesOut := func(cause *jsonschema.ValidationError) bool {
		switch k := cause.ErrorKind.(type) {
		case *kind.Type:
			return len(cause.InstanceLocation) == depth
		case *kind.Const:
			return len(cause.InstanceLocation) <= depth+1
		case *kind.Enum:
			return len(cause.InstanceLocation) <= depth+1 && len(k.Want) == 1
		}
		return false
	}
	for _, alternative := range failure.Causes {
		found := causes(nil, alternative)
		if slices.ContainsFunc(found, rulesOut) {
			continue
		}
		if meant != nil {
			return nil
		}
		meant = found
	}
	return meant
}

// keyAtFault is the field that an error about its object is really about, or "".
func keyAtFault(k jsonschema.ErrorKind) string {
	switch k := k.(type) {
	case *kind.Required:
		return k.Missing[0]
	case *kind.Dependency:
		return k.Missing[0]
	case *kind.DependentRequired:
		return k.Missing[0]
	case *kind.AdditionalProperties:
		return slices.Min(k.Properties)
	case *kind.PropertyNames:
		return k.Property
	}
	return ""
}

// A counted repeat of these classes would compile to 2 MB.
var plainKey = regexp.MustCompile(`^[\pL\pN_$@-]+$`)

func member(path, key string) string {
	if utf8.RuneCountInString(key) <= 64 && plainKey.MatchString(key) {
		return path + "." + key
	}
	return fmt.Sprintf("%s[%.64q]", path, key)
}

// fieldAt writes a path into a value as a program would.
func fieldAt(root string, value any, path []string) string {
	const longest = 300
	field := root
	for _, key := range path {
		if len(field) > longest {
			return field + "…"
		}
		items, _ := value.([]any)
		if i, err := strconv.Atoi(key); err == nil && 0 <= i && i < len(items) {
			field, value = field+"["+key+"]", items[i]
			continue
		}
		object, _ := value.(map[string]any)
		field, value = member(field, key), object[key]
	}
	return field
}

// problem words an error from the schema's side alone. The library's own messages quote the value.
func problem(k jsonschema.ErrorKind) string {
	switch k := k.(type) {
	case *kind.Required:
		return "is required"
	case *kind.Dependency:
		return fmt.Sprintf("is required beside %.64q", k.Prop)
	case *kind.DependentRequired:
		return fmt.Sprintf("is required beside %.64q", k.Prop)
	case *kind.AdditionalProperties, *kind.FalseSchema:
		return "is not allowed"
	case *kind.PropertyNames:
		return "has a name that is not allowed"
	case *kind.Type:
		return fmt.Sprintf("must be of type %s, not %s", strings.Join(k.Want, " or "), k.Got)
	case *kind.Const:
		return "must be " + literal(k.Want)
	case *kind.Enum:
		return "must be one of " + strings.Join(literals(k.Want), ", ")
	case *kind.Format:
		if k.Want == "regex" { // only a schema's own patterns are checked for it
			return fmt.Sprintf("is not a usable pattern: %.200v", k.Err)
		}
		return "must have the format " + k.Want
	case *kind.Pattern:
		if len(k.Want) > 100 {
			return fmt.Sprintf("must match the pattern that begins %.60q", k.Want)
		}
		return fmt.Sprintf("must match the pattern %q", k.Want)
	case *kind.UniqueItems:
		return fmt.Sprintf("must not repeat an item, and items %d and %d are equal", k.Duplicates[0], k.Duplicates[1])
	case *kind.AnyOf:
		return "fits none of the alternatives in anyOf"
	case *kind.OneOf:
		if len(k.Subschemas) > 0 {
			return "fits more than one of the alternatives in oneOf"
		}
		return "fits none of the alternatives in oneOf"
	case *kind.Not:
		return `fits what "not" rules out`
	case *kind.Contains:
		return `must have an item that fits "contains"`
	}
	return brokenBound(k)
}

func brokenBound(k jsonschema.ErrorKind) string {
	switch k := k.(type) {
	case *kind.Minimum:
		return "must be at least " + decimal(k.Want)
	case *kind.Maximum:
		return "must be at most " + decimal(k.Want)
	case *kind.ExclusiveMinimum:
		return "must be more than " + decimal(k.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + decimal(k.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + decimal(k.Want)
	case *kind.MinLength:
		return fmt.Sprintf("must have a length of at least %d", k.Want)
	case *kind.MaxLength:
		return fmt.Sprintf("must have a length of at most %d", k.Want)
	case *kind.MinItems:
		return fmt.Sprintf("must have %d or more items", k.Want)
	case *kind.MaxItems:
		return fmt.Sprintf("must have %d or fewer items", k.Want)
	case *kind.MinProperties:
		return fmt.Sprintf("must have %d or more fields", k.Want)
	case *kind.MaxProperties:
		return fmt.Sprintf("must have %d or fewer fields", k.Want)
	}
	return fmt.Sprintf("does not satisfy %q", strings.Join(k.KeywordPath(), "/"))
}

func decimal(n *big.Rat) string {
	places, _ := n.FloatPrec() // it was written in decimal, so this is exact
	return n.FloatString(places)
}

// literal writes one of the schema's own values as JSON, and cuts a long one short.
func literal(value any) string {
	const longest = 60
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was decoded from JSON
	written := []rune(strings.TrimSpace(text.String()))
	if len(written) > longest {
		return string(written[:longest]) + "…"
	}
	return string(written)
}

func literals(values []any) (written []string) {
	const most = 20
	for _, value := range values[:min(len(values), most)] {
		written = append(written, literal(value))
	}
	if len(values) > most {
		written = append(written, "…")
	}
	return written
}
