package schema

import (
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The limits on the subschemas that apply to one value, through $ref, allOf and the like.
const (
	maxApplied = 10_000
	maxChain   = 64
)

type nesting struct{ applied, chain int }

// nestings holds the zero nesting for a subschema that is being measured.
type nestings map[*jsonschema.Schema]nesting

// checkNesting refuses a schema that loops or multiplies, whatever the payload.
func checkNesting(parts map[string]*jsonschema.Schema) error {
	known := nestings{}
	for _, pointer := range slices.Sorted(maps.Keys(parts)) {
		if _, err := known.measure(parts[pointer]); err != nil {
			return err
		}
	}
	return nil
}

func (known nestings) measure(part *jsonschema.Schema) (nesting, error) {
	n, seen := known[part]
	if seen && n.applied == 0 {
		return n, refuse("%.200q refers to itself without going into a field or an item, so a check would never end", "#"+pointerOf(part))
	}
	if seen {
		return n, nil
	}
	known[part], n = nesting{}, nesting{1, 1}
	for _, sub := range sameValue(part) {
		inner, err := known.measure(sub)
		if err != nil {
			return n, err
		}
		n = nesting{n.applied + inner.applied, max(n.chain, inner.chain+1)}
	}
	if n.applied > maxApplied || n.chain > maxChain {
		return n, refuse("%.200q applies too many subschemas to one value; the limit is %d, nested %d deep", "#"+pointerOf(part), maxApplied, maxChain)
	}
	known[part] = n
	return n, nil
}
