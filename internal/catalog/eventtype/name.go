// Package eventtype knows the names of event types, which of them an endpoint's
// subscriptions match, and the operator's catalogue of them. Letter case never
// matters. An event may be of a type that the catalogue lacks.
package eventtype

import (
	"regexp"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
)

// The limits on a name, and on one endpoint's subscriptions.
const (
	MaxNameBytes     = 255
	MaxSubscriptions = 500
)

// separators end the family's part of a name.
const separators = "./:"

var wildcard = regexp.MustCompile(`^([^*]*[` + separators + `])?\*$`)

// Name cleans the name of an event type.
func Name(field, typed string) (string, error) {
	name, err := input.Line(field, typed, MaxNameBytes)
	if err == nil && strings.Contains(name, "*") {
		return "", fault.Invalid(field, `%q has a "*", which only a subscription may have, as in "invoice.*"`, name)
	}
	return name, err
}

// Subscriptions cleans an endpoint's list of names and wildcards, and drops repeats.
func Subscriptions(field string, typed []string) ([]string, error) {
	if len(typed) > MaxSubscriptions {
		return nil, fault.Invalid(field, "has %d entries; the limit is %d", len(typed), MaxSubscriptions)
	}
	patterns := []string{}
	for _, entry := range typed {
		pattern, err := input.OptionalLine(field, entry, MaxNameBytes)
		switch {
		case err != nil:
			return nil, err
		case pattern == "":
			// Dropping it could leave an empty list, which means every type.
			return nil, fault.Invalid(field, "has an empty entry")
		case strings.Contains(pattern, "*") && !wildcard.MatchString(pattern):
			return nil, fault.Invalid(field, `%q has a "*" out of place; it can only follow the last dot, slash or colon, as in "invoice.*"`, pattern)
		case !slices.ContainsFunc(patterns, func(p string) bool { return strings.EqualFold(p, pattern) }):
			patterns = append(patterns, pattern)
		}
	}
	return patterns, nil
}

// Matches reports whether an endpoint with these subscriptions gets the type.
// No subscriptions at all means every type.
func Matches(subscriptions []string, name string) bool {
	return len(subscriptions) == 0 || slices.ContainsFunc(subscriptions, func(pattern string) bool {
		if prefix, wild := strings.CutSuffix(pattern, "*"); wild {
			return strings.HasPrefix(strings.ToLower(name), strings.ToLower(prefix))
		}
		return strings.EqualFold(pattern, name)
	})
}

// Covers reports whether the first subscriptions take every type that the second do.
func Covers(wider, narrower []string) bool {
	if len(narrower) == 0 {
		return len(wider) == 0
	}
	return !slices.ContainsFunc(narrower, func(pattern string) bool { return !Matches(wider, pattern) })
}

var likeEscapes = strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`, "*", "%")

// LikePatterns turns subscriptions into patterns for ILIKE. The result is never nil.
func LikePatterns(subscriptions []string) []string {
	return each.Map(subscriptions, likeEscapes.Replace)
}

// Filter cleans what narrows a list to one type, or to a family such as "invoice.*". Empty is for all.
func Filter(field, typed string) (string, error) {
	filter := strings.TrimSpace(typed)
	if !strings.Contains(filter, "*") {
		return filter, nil
	}
	_, err := Subscriptions(field, []string{filter})
	return filter, err
}
