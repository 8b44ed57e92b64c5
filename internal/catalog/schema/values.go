package schema

import (
	"encoding/json"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// kinds is a set of JSON's types. Unlike the library's, its members do not overlap.
type kinds uint8

const (
	kindString kinds = 1 << iota
	kindInteger
	kindFraction
	kindBoolean
	kindObject
	kindArray
	kindNull
	everyKind = kindNull<<1 - 1
)

type kindName struct {
	name  string
	kinds kinds
}

// kindNames has number before integer, which is a part of it.
var kindNames = []kindName{
	{"string", kindString}, {"number", kindInteger | kindFraction}, {"integer", kindInteger},
	{"boolean", kindBoolean}, {"object", kindObject}, {"array", kindArray}, {"null", kindNull},
}

func (k kinds) names() (names []string) {
	for _, named := range kindNames {
		if k&named.kinds&^kindInteger != 0 || k&named.kinds == named.kinds {
			names, k = append(names, named.name), k&^named.kinds
		}
	}
	return names
}

func kindOf(value any) kinds {
	switch value := value.(type) {
	case bool:
		return kindBoolean
	case string:
		return kindString
	case []any:
		return kindArray
	case map[string]any:
		return kindObject
	case json.Number:
		if exact, ok := new(big.Rat).SetString(string(value)); ok && exact.IsInt() {
			return kindInteger
		}
		return kindFraction
	}
	return kindNull
}

// valueSet is the values of the open kinds, and those that are listed. The zero one is empty.
type valueSet struct {
	open   kinds
	listed []listedValue
}

type listedValue struct {
	value any
	kind  kinds
	// canonical is the same for equal values.
	canonical string
}

var everyValue = valueSet{open: everyKind}

func setOf(values ...any) (set valueSet) {
	for _, value := range values {
		var canonical strings.Builder
		writeCanonical(&canonical, value)
		set.listed = append(set.listed, listedValue{value, kindOf(value), canonical.String()})
	}
	return set
}

// ownValues is what a subschema's type, const and enum allow.
func ownValues(part *jsonschema.Schema) valueSet {
	if part.Bool != nil && !*part.Bool {
		return valueSet{}
	}
	set := everyValue
	if part.Types != nil {
		set.open = 0
		for _, named := range kindNames {
			if *part.Types&typeNamed(named.name) != 0 {
				set.open |= named.kinds
			}
		}
	}
	if part.Enum != nil {
		set = set.and(setOf(part.Enum.Values...))
	}
	if part.Const != nil {
		set = set.and(setOf(*part.Const))
	}
	return set
}

func (s valueSet) kinds() kinds {
	all := s.open
	for _, v := range s.listed {
		all |= v.kind
	}
	return all
}

func (s valueSet) or(other valueSet) valueSet {
	union, seen := valueSet{open: s.open | other.open}, map[string]bool{}
	for _, v := range slices.Concat(s.listed, other.listed) {
		if v.kind&union.open == 0 && !seen[v.canonical] {
			union.listed, seen[v.canonical] = append(union.listed, v), true
		}
	}
	return union
}

func (s valueSet) and(other valueSet) valueSet {
	return valueSet{s.open & other.open, s.listedIn(other)}.or(valueSet{listed: other.listedIn(s)})
}

// listedIn returns those of the listed values that the other set has.
func (s valueSet) listedIn(other valueSet) []listedValue {
	theirs := map[string]bool{}
	for _, v := range other.listed {
		theirs[v.canonical] = true
	}
	return slices.DeleteFunc(slices.Clone(s.listed), func(v listedValue) bool { return v.kind&other.open == 0 && !theirs[v.canonical] })
}
