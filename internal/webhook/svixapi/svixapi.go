// Package svixapi has the objects of Svix's API that Waybill both serves and
// imports, and says how their fields correspond to Waybill's.
package svixapi

import (
	"cmp"
	"time"
)

// List is one page. Iterator goes on after it, and PrevIterator before it.
type List[T any] struct {
	Data         []T     `json:"data"`
	Iterator     *string `json:"iterator"`
	PrevIterator *string `json:"prevIterator"`
	Done         bool    `json:"done"`
}

// Throttle is a limit in requests a second. Older clients and servers call it rateLimit.
type Throttle struct {
	ThrottleRate *int32 `json:"throttleRate"`
	RateLimit    *int32 `json:"rateLimit"`
}

// ThrottleOf gives a limit under both names. Zero is no limit.
func ThrottleOf(perSecond int32) Throttle {
	if perSecond == 0 {
		return Throttle{}
	}
	return Throttle{&perSecond, &perSecond}
}

// PerSecond is the inverse of ThrottleOf.
func (t Throttle) PerSecond() int32 {
	switch {
	case t.ThrottleRate != nil:
		return *t.ThrottleRate
	case t.RateLimit != nil:
		return *t.RateLimit
	}
	return 0
}

// LowerRate brings a rate within Waybill's highest, and within its account's limit, which may be 0 for
// none. Svix takes higher ones, and lets an endpoint's be above its application's.
func LowerRate(perSecond, accountLimit int32) int32 {
	const highest = 10_000
	return min(perSecond, cmp.Or(accountLimit, highest))
}

// Times says when an object was made and last changed.
type Times struct {
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// Application is an account.
type Application struct {
	ID       string            `json:"id"`
	UID      *string           `json:"uid"`
	Name     string            `json:"name"`
	Metadata map[string]string `json:"metadata"`
	Throttle
	Times
}

// Endpoint is an endpoint without its secret and its headers.
type Endpoint struct {
	ID          string   `json:"id"`
	UID         *string  `json:"uid"`
	URL         string   `json:"url"`
	Description string   `json:"description"`
	Disabled    bool     `json:"disabled"`
	EventTypes  []string `json:"eventTypes"`
	// FilterTypes is the older name of EventTypes.
	FilterTypes []string          `json:"filterTypes"`
	Channels    []string          `json:"channels"`
	Metadata    map[string]string `json:"metadata"`
	// Version has no meaning, but older clients require it.
	Version int `json:"version"`
	Throttle
	Times
}

// Secret is an endpoint's signing secret.
type Secret struct {
	Key string `json:"key"`
}

// Headers are an endpoint's custom headers. Sensitive names those whose values are withheld.
type Headers struct {
	Headers   map[string]string `json:"headers"`
	Sensitive []string          `json:"sensitive"`
}

// EventType is an entry in the catalogue.
type EventType struct {
	Name        string  `json:"name"`
	Description string  `json:"description"`
	Schemas     Schemas `json:"schemas"`
	Labels
	Times
}

// Labels say how Svix's portal shows an event type.
type Labels struct {
	Archived     bool     `json:"archived"`
	Deprecated   bool     `json:"deprecated"`
	GroupName    *string  `json:"groupName"`
	FeatureFlag  *string  `json:"featureFlag"`
	FeatureFlags []string `json:"featureFlags"`
}

// Flags lists the feature flags, of which a customer needs one for Svix to show them the type.
func (l Labels) Flags() []string {
	if l.FeatureFlag != nil {
		return append([]string{*l.FeatureFlag}, l.FeatureFlags...)
	}
	return l.FeatureFlags
}
