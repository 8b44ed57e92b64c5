// Package channel knows the labels, such as a project's id, by which an endpoint
// takes only a part of its account's events. They are ids, so letter case matters.
package channel

import (
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
)

// The limits on an event's channels, and on an endpoint's.
const (
	Max          = 10
	MaxNameBytes = 128
)

// Clean trims a list of channels and drops repeats. An empty list is nil.
func Clean(typed []string, limit int) (names []string, err error) {
	if len(typed) > limit {
		return nil, fault.Invalid("channels", "has %d entries; the limit is %d", len(typed), limit)
	}
	for _, entry := range typed {
		name, err := input.OptionalLine("channels", entry, MaxNameBytes)
		switch {
		case err != nil:
			return nil, err
		case name == "":
			// Dropping it could leave an endpoint with no channels, which gets every event.
			return nil, fault.Invalid("channels", "has an empty entry")
		case strings.ContainsAny(name, ",;"):
			return nil, fault.Invalid("channels", "%q has a comma or a semicolon; give each channel as an entry of its own", name)
		case strings.ContainsAny(name, `*"“”`):
			return nil, fault.Invalid("channels", "%q has a * or a quotation mark; a channel is matched by its whole name, with no wildcards", name)
		case !slices.Contains(names, name):
			names = append(names, name)
		}
	}
	return names, nil
}

// Matches reports whether an endpoint takes an event. One with no channels takes
// every event, and one with channels only those that have one of them.
func Matches(ofEndpoint, ofEvent []string) bool {
	return len(ofEndpoint) == 0 || slices.ContainsFunc(ofEvent, func(name string) bool { return slices.Contains(ofEndpoint, name) })
}

// NearMiss is a channel that an event and an endpoint spell the same, but for letter case.
type NearMiss struct{ OfEndpoint, OfEvent string }

// FindNearMiss returns nil unless only letter case keeps an event from an endpoint.
func FindNearMiss(ofEndpoint, ofEvent []string) *NearMiss {
	if Matches(ofEndpoint, ofEvent) {
		return nil
	}
	for _, name := range ofEvent {
		if i := slices.IndexFunc(ofEndpoint, func(own string) bool { return strings.EqualFold(own, name) }); i >= 0 {
			return &NearMiss{ofEndpoint[i], name}
		}
	}
	return nil
}
