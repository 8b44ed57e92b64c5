// Package channel knows the labels, such as a project's id, by which an endpoint
// takes only a part of its account's events. Letter case never matters.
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
func Clean(typed []string) (names []string, err error) {
	if len(typed) > Max {
		return nil, fault.Invalid("channels", "has %d entries; the limit is %d", len(typed), Max)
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
		case !has(names, name):
			names = append(names, name)
		}
	}
	return names, nil
}

// Matches reports whether an endpoint takes an event. One with no channels takes
// every event, and one with channels only those that have one of them.
func Matches(ofEndpoint, ofEvent []string) bool {
	return len(ofEndpoint) == 0 || slices.ContainsFunc(ofEvent, func(name string) bool { return has(ofEndpoint, name) })
}

func has(names []string, wanted string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, wanted) })
}
