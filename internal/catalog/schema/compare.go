package schema

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// mostCompared is how many fields of each schema Compare looks at.
const mostCompared = 5000

// Difference is one way in which a field differs between two schemas.
type Difference struct {
	// Field is a path such as lines[].amount. It is empty for the payload as a whole.
	Field string
	// What follows the field's name in a sentence.
	What string
	// Breaking is true if code that reads the old shape could fail on the new one.
	Breaking bool
}

func (d Difference) String() string { return cmp.Or(d.Field, "the payload") + " " + d.What }

// Compare lists the fields that were removed, retyped, made optional or added.
// What lies inside a field that was removed or added is left out.
func Compare(before, after *Schema) []Difference {
	old, _ := before.fields(mostCompared)
	now, _ := after.fields(mostCompared)
	found := retyped("", before.Type(), after.Type())
	oldByPath, nowByPath := byPath(old), byPath(now)
	for _, f := range old {
		kept, isKept := nowByPath[f.path()]
		switch {
		case isKept:
			found = append(found, retyped(f.path(), f.Type, kept.Type)...)
			if f.Required && !kept.Required {
				found = append(found, Difference{f.path(), "is no longer required", true})
			}
		case f.hasParentIn(nowByPath) && len(now) < mostCompared:
			found = append(found, Difference{f.path(), "is removed", true})
		}
	}
	for _, f := range now {
		if _, was := oldByPath[f.path()]; !was && f.hasParentIn(oldByPath) && len(old) < mostCompared {
			found = append(found, Difference{f.path(), "is new", false})
		}
	}
	return found
}

func (f Field) path() string { return f.Parent + f.Name }

func (f Field) hasParentIn(fields map[string]Field) bool {
	parent := strings.TrimRight(f.Parent, ".[]")
	_, found := fields[parent]
	return parent == "" || found
}

func byPath(fields []Field) map[string]Field {
	paths := make(map[string]Field, len(fields))
	for _, f := range fields {
		paths[f.path()] = f
	}
	return paths
}

// alternative matches one of the types that typeName has joined with "or".
var alternative = regexp.MustCompile(`(?:array of )*\(.*\)|(?:array of )*\w+`)

// retyped does not call a narrower type breaking, since its readers take each of its values already.
func retyped(path, before, after string) []Difference {
	if before == after {
		return nil
	}
	was := alternative.FindAllString(before, -1)
	wider := slices.ContainsFunc(alternative.FindAllString(after, -1), func(t string) bool {
		return !slices.Contains(was, t) && !slices.Contains(was, "any") && !slices.Contains(was, strings.ReplaceAll(t, "integer", "number")) &&
			t != "or" && (!strings.HasPrefix(t, "array") || !slices.Contains(was, "array"))
	})
	return []Difference{{path, fmt.Sprintf("changes from %s to %s", before, after), wider}}
}
