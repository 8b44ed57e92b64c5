// Package hide names the parts of the portal that an operator can keep from its customers.
package hide

import (
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
)

// Part is one of those.
type Part string

// The parts.
const (
	Transforms   Part = "transforms"
	Filters      Part = "filters"
	Credentials  Part = "credentials"
	Destinations Part = "destinations"
	Ordering     Part = "ordering"
	RetryPolicy  Part = "retry_policy"
	Keys         Part = "keys"
	Members      Part = "members"
	Usage        Part = "usage"
)

// Parts holds names of parts.
type Parts []string

// Parse reads names as typed.
func Parse(typed []string) (Parts, error) {
	parts := Parts{}
	for _, name := range typed {
		part, err := input.Choice("hide", name, Transforms, Filters, Credentials, Destinations, Ordering, RetryPolicy, Keys, Members, Usage)
		if err != nil {
			return nil, err
		}
		parts = append(parts, string(part))
	}
	slices.Sort(parts)
	return slices.Compact(parts), nil
}

// UnmarshalText reads names separated by commas or spaces.
func (p *Parts) UnmarshalText(text []byte) (err error) {
	*p, err = Parse(strings.Fields(strings.ReplaceAll(string(text), ",", " ")))
	return err
}

// Has reports whether a part is hidden.
func (p Parts) Has(part Part) bool { return slices.Contains(p, string(part)) }

// Refuse returns an error if a part is hidden.
func (p Parts) Refuse(part Part) error {
	if p.Has(part) {
		return fault.Forbidden("we do not offer this account %q; ask our support if you need that", part)
	}
	return nil
}
