package hold

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/store"
)

// knownTypes is the catalogue's names, and the types of the last week's events in any account.
type knownTypes []string

func readKnownTypes(ctx context.Context, q *store.Queries) (knownTypes, error) {
	names, err := q.ListFleetEventTypes(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the known event types: %w", err)
	}
	return names, nil
}

// unknown returns those of the patterns that match no known type.
func (known knownTypes) unknown(patterns []string) []string {
	return slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool {
		return slices.ContainsFunc(known, func(name string) bool { return eventtype.Matches([]string{pattern}, name) })
	})
}

// cleanTypes checks the types of a reach. A name may have spaces, so an entry is split at its spaces only if no event has it whole.
// A type that no event has, and that is spelled nearly as a known one is, would stop nothing. It is refused unless asTyped is set.
func cleanTypes(ctx context.Context, q *store.Queries, typed []string, asTyped bool) ([]string, error) {
	if len(typed) == 0 || len(typed) > eventtype.MaxSubscriptions || asTyped {
		return eventtype.Subscriptions("event_types", typed)
	}
	known, err := readKnownTypes(ctx, q)
	if err != nil {
		return nil, err
	}
	var entries []string
	for _, entry := range typed {
		words := strings.Fields(entry)
		if len(words) < 2 {
			entries = append(entries, entry)
			continue
		}
		switch whole, err := known.has(ctx, q, strings.TrimSpace(entry)); {
		case err != nil:
			return nil, err
		case whole:
			entries = append(entries, entry)
		default:
			entries = append(entries, words...)
		}
	}
	patterns, err := eventtype.Subscriptions("event_types", entries)
	if err != nil {
		return nil, err
	}
	return patterns, known.refuseTypos(ctx, q, patterns)
}

// has also looks among the events themselves, which may be older than a week.
func (known knownTypes) has(ctx context.Context, q *store.Queries, pattern string) (bool, error) {
	if len(known.unknown([]string{pattern})) == 0 {
		return true, nil
	}
	if !input.Storable(pattern) {
		return false, nil
	}
	found, err := q.HasEventOfType(ctx, pattern)
	if err != nil {
		return false, fmt.Errorf("looking for an event of the type: %w", err)
	}
	return found, nil
}

func (known knownTypes) refuseTypos(ctx context.Context, q *store.Queries, patterns []string) error {
	for _, pattern := range known.unknown(patterns) {
		meant := eventtype.Nearest(pattern, known)
		if meant == "" {
			continue
		}
		switch found, err := known.has(ctx, q, pattern); {
		case err != nil:
			return err
		case !found:
			return fault.Invalid("event_types", "no event has the type %q, and it is not in the catalogue; did you mean %q?", pattern, meant)
		}
	}
	return nil
}
