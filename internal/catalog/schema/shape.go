package schema

import (
	"cmp"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// shape is what a schema demands of one value, wherever in the schema that is written. It
// may allow more than the validator does, and never allows less.
type shape struct {
	// part is the subschema that this stands for, or nil if it only joins others.
	part *jsonschema.Schema
	// A value fits all of these, and one of the alternatives if there are any.
	all, alternatives []*shape
	values            valueSet
	// described is the same as values, unless that is every value. It is then what
	// the alternatives allow that say anything, and is empty if none does.
	described valueSet
}

var (
	anything = &shape{values: everyValue}
	nothing  = &shape{}
)

func (sh *shape) canBe(k kinds) bool { return sh.values.kinds()&k != 0 }

// shaper makes shapes within the budget of one check. Once that is spent, they say nothing.
type shaper struct {
	meter
	known map[*jsonschema.Schema]*shape
}

func (s *shaper) spent() bool { return s.steps > maxSteps || s.slowPattern }

func (s *shaper) of(part *jsonschema.Schema) *shape {
	if part == nil {
		return anything
	}
	if known := s.known[part]; known != nil {
		return known
	}
	all := []*shape{s.of(part.Ref)}
	if part.Ref == nil || part.DraftVersion >= 2019 { // older drafts ignore what is beside a $ref
		all = append(all, s.ofEach(part.AllOf)...)
		for _, alternatives := range [][]*jsonschema.Schema{part.AnyOf, part.OneOf} {
			if len(alternatives) > 0 {
				all = append(all, s.either(s.ofEach(alternatives)...))
			}
		}
		if part.If != nil {
			all = append(all, s.either(s.both(s.of(part.If), s.of(part.Then)), s.of(part.Else)))
		}
	}
	s.known[part] = s.join(&shape{part: part, all: all, values: ownValues(part)})
	return s.known[part]
}

func (s *shaper) ofEach(parts []*jsonschema.Schema) (shapes []*shape) {
	for _, part := range parts {
		shapes = append(shapes, s.of(part))
	}
	return shapes
}

func (s *shaper) both(all ...*shape) *shape {
	all = slices.DeleteFunc(all, func(sh *shape) bool { return sh == anything })
	switch len(all) {
	case 0:
		return anything
	case 1:
		return all[0]
	}
	return s.join(&shape{all: all, values: everyValue})
}

func (s *shaper) either(alternatives ...*shape) *shape {
	alternatives = slices.Compact(slices.DeleteFunc(alternatives, func(sh *shape) bool { return !sh.canBe(everyKind) }))
	switch len(alternatives) {
	case 0:
		return nothing
	case 1:
		return alternatives[0]
	}
	return s.join(&shape{alternatives: alternatives})
}

// join works out a new shape's values from those of its members.
func (s *shaper) join(sh *shape) *shape {
	for i, member := range slices.Concat(sh.all, sh.alternatives) {
		if !s.spend(1 + (len(sh.described.listed)+len(sh.values.listed)+len(member.described.listed))/16) {
			return anything
		}
		sh.described = sh.described.or(member.described)
		if i < len(sh.all) {
			sh.values = sh.values.and(member.values)
		} else {
			sh.values = sh.values.or(member.values)
		}
	}
	if sh.values.open != everyKind {
		sh.described = sh.values
	}
	return sh
}

// inner is the shape of something inside an object or an array. own gives what one subschema says of it.
func (s *shaper) inner(sh *shape, outer kinds, own func(*jsonschema.Schema) *shape) *shape {
	if !sh.canBe(outer) {
		return nothing
	}
	if !s.spend(1) {
		return anything
	}
	var all, alternatives []*shape
	if sh.part != nil {
		all = append(all, own(sh.part))
	}
	for _, member := range sh.all {
		all = append(all, s.inner(member, outer, own))
	}
	for _, member := range sh.alternatives {
		alternatives = append(alternatives, s.inner(member, outer, own))
	}
	if alternatives != nil {
		return s.either(alternatives...)
	}
	return s.both(all...)
}

func (s *shaper) field(sh *shape, name string) *shape {
	return s.inner(sh, kindObject, func(part *jsonschema.Schema) *shape {
		subs := present(part.Properties[name])
		for _, expression := range patternsOf(part) {
			if !s.spent() && s.match(expression, name) && expression.MatchString(name) {
				subs = append(subs, part.PatternProperties[expression])
			}
		}
		if len(subs) == 0 {
			return s.additional(part)
		}
		return s.both(s.ofEach(subs)...)
	})
}

// otherFields is the shape of the fields that no subschema names.
func (s *shaper) otherFields(sh *shape) *shape {
	return s.inner(sh, kindObject, func(part *jsonschema.Schema) *shape {
		var alternatives []*shape
		for _, expression := range patternsOf(part) {
			alternatives = append(alternatives, s.of(part.PatternProperties[expression]))
		}
		return s.either(append(alternatives, s.additional(part))...)
	})
}

func (s *shaper) additional(part *jsonschema.Schema) *shape {
	if allowed, ok := part.AdditionalProperties.(bool); ok && !allowed {
		return nothing
	}
	return s.of(asSchema(part.AdditionalProperties))
}

func patternsOf(part *jsonschema.Schema) []jsonschema.Regexp {
	return slices.SortedFunc(maps.Keys(part.PatternProperties), func(a, b jsonschema.Regexp) int { return cmp.Compare(a.String(), b.String()) })
}

func (s *shaper) item(sh *shape) *shape {
	return s.inner(sh, kindArray, func(part *jsonschema.Schema) *shape {
		first, rest := itemsOf(part)
		more, stated := part.AdditionalItems.(bool)
		if stated && !more || part.MaxItems != nil && *part.MaxItems <= len(first) {
			return s.either(s.ofEach(first)...)
		}
		return s.either(append(s.ofEach(first), s.of(rest))...)
	})
}

// always reports whether a value of those kinds meets a subschema that passes the test, whichever alternatives it takes.
func (s *shaper) always(sh *shape, k kinds, test func(*jsonschema.Schema) bool) bool {
	if !s.spend(1) {
		return false
	}
	if sh.alternatives != nil {
		return !slices.ContainsFunc(sh.alternatives, func(member *shape) bool { return member.canBe(k) && !s.always(member, k, test) })
	}
	return sh.part != nil && test(sh.part) || slices.ContainsFunc(sh.all, func(member *shape) bool { return s.always(member, k, test) })
}

// fits asks the validator about one of the schema's own values.
func (s *shaper) fits(sh *shape, value any) bool {
	switch {
	case s.spent() || !s.spend(1):
		return true
	case sh.part != nil:
		return !s.apply(sh.part, value) || sh.part.Validate(value) == nil
	case sh.alternatives != nil:
		return slices.ContainsFunc(sh.alternatives, func(member *shape) bool { return s.fits(member, value) })
	}
	return !slices.ContainsFunc(sh.all, func(member *shape) bool { return !s.fits(member, value) })
}

// parts lists a shape's subschemas, each before those that it holds.
func (sh *shape) parts() (parts []*jsonschema.Schema) {
	seen := map[*shape]bool{}
	var visit func(*shape)
	visit = func(sh *shape) {
		if seen[sh] {
			return
		}
		seen[sh] = true
		parts = append(parts, present(sh.part)...)
		for _, member := range slices.Concat(sh.all, sh.alternatives) {
			visit(member)
		}
	}
	visit(sh)
	return parts
}
