package schema

import (
	"encoding/json"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// maxSteps bounds a check. A step is one subschema applied to one value:
	// about a microsecond, and an error of some 200 bytes at worst.
	maxSteps = 250_000
	// maxDigits bounds a number that is compared. The arithmetic is exact, and 1e1000000 has a million.
	maxDigits = 1000
)

// meter works out the most that the library can spend on a value, because it
// cannot be stopped once it has begun. Each method returns false when the budget is gone.
type meter struct {
	steps int
	// path leads to the value in hand, and stays there when the meter stops.
	path                    []string
	longNumber, slowPattern bool
	// backtracked is the time that backtracking matches have taken, for their steps cannot be counted.
	backtracked time.Duration
}

func (m *meter) spend(steps int) bool {
	m.steps += steps
	return m.steps <= maxSteps
}

// digits is about how long a number is without its exponent.
func digits(number json.Number) int {
	mark := strings.IndexAny(string(number), "eE")
	if mark < 0 {
		return len(number)
	}
	exponent, _ := strconv.ParseInt(string(number[mark+1:]), 10, 24) // out of range gives the nearest value
	return mark + int(max(exponent, -exponent))
}

func (m *meter) apply(part *jsonschema.Schema, value any) bool {
	if part == nil {
		return true
	}
	if !m.spend(1+len(m.path)/4) || !m.compare(part, value) { // an error copies the path
		return false
	}
	if !m.inside(part, value) {
		return false
	}
	for _, sub := range sameValue(part) {
		if !m.apply(sub, value) {
			return false
		}
	}
	return true
}

func (m *meter) applyAt(key string, part *jsonschema.Schema, value any) bool {
	m.path = append(m.path, key)
	if !m.apply(part, value) {
		return false
	}
	m.path = m.path[:len(m.path)-1]
	return true
}

// compare charges for const, enum and uniqueItems, and for the subschema of an object's names.
func (m *meter) compare(part *jsonschema.Schema, value any) bool {
	if part.Const != nil && !m.equal(value, *part.Const) {
		return false
	}
	if part.Enum != nil && !m.among(value, part.Enum.Values) {
		return false
	}
	for _, keyword := range part.Extensions {
		if !m.replaced(keyword, value) {
			return false
		}
	}
	return true
}

func (m *meter) replaced(keyword jsonschema.SchemaExt, value any) bool {
	switch keyword := keyword.(type) {
	case uniqueItems:
		items, _ := value.([]any)
		return m.read(items)
	case propertyNames:
		object, _ := value.(map[string]any)
		for name := range object {
			if !m.apply(keyword.schema, name) {
				return false
			}
		}
	}
	return true
}

func (m *meter) among(value any, options []any) bool {
	if !m.spend(len(options) / 32) {
		return false
	}
	if _, isText := value.(string); isText {
		return true
	}
	for _, option := range options {
		if !m.equal(value, option) {
			return false
		}
	}
	return true
}

func (m *meter) equal(value, wanted any) bool {
	switch wanted.(type) {
	case json.Number, []any, map[string]any:
		return m.read(value) && m.read(wanted)
	}
	return true
}

// read charges for one pass over a whole value, with arithmetic on its numbers.
func (m *meter) read(value any) bool {
	switch value := value.(type) {
	case json.Number:
		n := digits(value)
		m.longNumber = n > maxDigits
		return !m.longNumber && m.spend(1+n/16)
	case string:
		return m.spend(1 + len(value)/256)
	case []any:
		for _, item := range value {
			if !m.read(item) {
				return false
			}
		}
	case map[string]any:
		for name, member := range value {
			if !m.read(name) || !m.read(member) {
				return false
			}
		}
	}
	return m.spend(1)
}

// inside charges for the keywords of the value's own type.
func (m *meter) inside(part *jsonschema.Schema, value any) bool {
	switch value := value.(type) {
	case json.Number:
		n := calculations(part)
		return n == 0 || m.spend(n) && m.read(value)
	case string:
		if part.Format != nil && !m.spend(1+len(value)/16) {
			return false
		}
		return m.spend(len(value)/512) && m.match(part.Pattern, value)
	case []any:
		return m.items(part, value)
	case map[string]any:
		return m.members(part, value)
	}
	return true
}

var integer, number = typeNamed("integer"), typeNamed("number")

func typeNamed(name string) (t jsonschema.Types) {
	t.Add(name)
	return t
}

// calculations counts the keywords that do arithmetic on a number.
func calculations(part *jsonschema.Schema) (n int) {
	if part.Types != nil && *part.Types&(integer|number) == integer {
		n++
	}
	for _, bound := range [...]*big.Rat{part.Minimum, part.Maximum, part.ExclusiveMinimum, part.ExclusiveMaximum, part.MultipleOf} {
		if bound != nil {
			n++
		}
	}
	return n
}

func (m *meter) match(expression jsonschema.Regexp, text string) bool {
	p, ok := expression.(*pattern)
	if !ok {
		return true
	}
	if p.linear != nil {
		return m.spend(1 + len(text)*p.instructions/128)
	}
	began := time.Now()
	_, err := p.backtracking.MatchString(text)
	m.backtracked += time.Since(began)
	m.slowPattern = err != nil || m.backtracked > maxBacktracking
	return !m.slowPattern && m.spend(1)
}

func (m *meter) items(part *jsonschema.Schema, items []any) bool {
	if !m.spend(len(items) / 4) {
		return false
	}
	first, rest := itemsOf(part)
	for i, item := range items {
		own := rest
		if i < len(first) {
			own = first[i]
		}
		for _, sub := range [...]*jsonschema.Schema{own, part.Contains, part.UnevaluatedItems} {
			if sub != nil && !m.applyAt(strconv.Itoa(i), sub, item) {
				return false
			}
		}
	}
	return true
}

func (m *meter) members(part *jsonschema.Schema, object map[string]any) bool {
	lookups := len(object) + len(part.Required)
	for _, names := range part.DependentRequired {
		lookups += 1 + len(names)
	}
	for _, dependency := range part.Dependencies {
		names, _ := dependency.([]string)
		lookups += 1 + len(names)
	}
	if !m.spend(lookups / 4) {
		return false
	}
	for name, member := range object {
		own := part.Properties[name]
		if own == nil {
			own = asSchema(part.AdditionalProperties)
		}
		if !m.spend(len(name)/512) || !m.applyAt(name, own, member) || !m.applyAt(name, part.UnevaluatedProperties, member) {
			return false
		}
		for expression, sub := range part.PatternProperties {
			if !m.match(expression, name) || expression.MatchString(name) && !m.applyAt(name, sub, member) {
				return false
			}
		}
	}
	return true
}
