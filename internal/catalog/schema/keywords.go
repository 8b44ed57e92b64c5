package schema

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/big"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// replaceKeywords takes over the keywords that the library checks at an unbounded cost, or reports wrongly.
func replaceKeywords(part *jsonschema.Schema) {
	if part.UniqueItems {
		part.UniqueItems, part.Extensions = false, append(part.Extensions, uniqueItems{})
	}
	if part.PropertyNames != nil {
		part.PropertyNames, part.Extensions = nil, append(part.Extensions, propertyNames{part.PropertyNames})
	}
	if first, rest := itemsOf(part); rest != nil {
		part.Items2020, part.AdditionalItems = nil, nil
		if first == nil {
			part.Items = nil
		}
		part.Extensions = append(part.Extensions, restItems{first, rest})
	}
	if part.Format != nil {
		part.Format = widenFormat(part.Format)
	}
}

// restItems stops at the first item that does not fit. The library would keep an error for each.
type restItems struct {
	// first are the schemas of the items before, which the library still checks.
	first  []*jsonschema.Schema
	schema *jsonschema.Schema
}

func (r restItems) Validate(ctx *jsonschema.ValidatorContext, value any) {
	items, _ := value.([]any)
	for i := len(r.first); i < len(items); i++ {
		if err := ctx.Validate(r.schema, items[i], []string{strconv.Itoa(i)}); err != nil {
			ctx.AddErr(err)
			return
		}
	}
}

// uniqueItems takes linear time. The library's hash ignores signs and nesting,
// so it would compare every pair of [1,-1], [-1,1] and so on.
type uniqueItems struct{}

func (uniqueItems) Validate(ctx *jsonschema.ValidatorContext, value any) {
	items, _ := value.([]any)
	seen, digest := make(map[[sha256.Size]byte]int, len(items)), sha256.New()
	for i, item := range items {
		digest.Reset()
		writeCanonical(digest, item)
		key := [sha256.Size]byte(digest.Sum(nil))
		if earlier, repeated := seen[key]; repeated {
			ctx.AddError(&kind.UniqueItems{Duplicates: [2]int{earlier, i}})
			return
		}
		seen[key] = i
	}
}

// writeCanonical writes the same text for equal values, such as 1 and 1.0, and for no others.
func writeCanonical(to io.Writer, value any) {
	switch value := value.(type) {
	case map[string]any:
		fmt.Fprintf(to, "{%d:", len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			writeCanonical(to, key)
			writeCanonical(to, value[key])
		}
	case []any:
		fmt.Fprintf(to, "[%d:", len(value))
		for _, item := range value {
			writeCanonical(to, item)
		}
	case string:
		fmt.Fprintf(to, `"%d:%s`, len(value), value)
	case json.Number:
		exact, _ := new(big.Rat).SetString(string(value)) // the meter has refused any that is too long
		fmt.Fprintf(to, "#%s;", exact)
	default:
		fmt.Fprintf(to, "%v;", value)
	}
}

// propertyNames reports the object that has the name. The library's error
// shares its path with the fields that are checked next, which overwrite it.
type propertyNames struct{ schema *jsonschema.Schema }

func (p propertyNames) Validate(ctx *jsonschema.ValidatorContext, value any) {
	object, _ := value.(map[string]any)
	for name := range object {
		if p.schema.Validate(name) != nil {
			ctx.AddError(&kind.PropertyNames{Property: name})
		}
	}
}
