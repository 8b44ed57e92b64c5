package shape

import (
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
)

// Release is a version that the operator has made.
type Release struct {
	Version Version
	Notes   string
	// Draft keeps it from customers. It can be published in.
	Draft bool
	// SunsetAt is when every earlier version ends. It may be nil.
	SunsetAt  *time.Time
	CreatedAt time.Time
}

// Calendar is the releases, oldest first, at one moment.
type Calendar struct {
	Releases []Release
	Now      time.Time
}

// Find returns a version's release, or nil.
func (c Calendar) Find(v Version) *Release {
	if i := slices.IndexFunc(c.Releases, func(r Release) bool { return r.Version == v }); i >= 0 {
		return &c.Releases[i]
	}
	return nil
}

// Oldest is the earliest version that no sunset has ended.
func (c Calendar) Oldest() (oldest Version) {
	for _, r := range c.Releases {
		if r.SunsetAt != nil && !r.SunsetAt.After(c.Now) {
			oldest = r.Version
		}
	}
	return oldest
}

// EndOf is the time at which a version ends, or nil if none is set.
func (c Calendar) EndOf(v Version) (end *time.Time) {
	for _, r := range c.Releases {
		if r.Version > v && r.SunsetAt != nil && (end == nil || r.SunsetAt.Before(*end)) {
			end = r.SunsetAt
		}
	}
	return end
}

// Offered lists the versions that a customer may choose, oldest first. There is always one.
func (c Calendar) Offered() []Version {
	offered := []Version{c.Oldest()}
	for _, r := range c.Releases {
		if !r.Draft && r.Version > offered[0] {
			offered = append(offered, r.Version)
		}
	}
	return offered
}

// OfferedWith is Offered with the versions that somebody has, which may be drafts.
func (c Calendar) OfferedWith(own ...Version) []Version {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Offered(), own))))
}

// Newest is the latest version that is no draft.
func (c Calendar) Newest() Version { return slices.Max(c.Offered()) }

// Known reads the name of a version that exists. For a customer, the only drafts that do are those that they have been put on.
func (c Calendar) Known(typed string, byOperator bool, own ...Version) (Version, error) {
	v, err := Parse("version", typed)
	if err != nil || v == Original || slices.Contains(own, v) {
		return v, err
	}
	if r := c.Find(v); r == nil || r.Draft && !byOperator {
		return "", fault.Invalid("version", "there is no version %s; the newest is %s", v, c.Newest().InWords())
	}
	return v, nil
}

// Choose is Known for a version that must not have ended.
func (c Calendar) Choose(typed string, byOperator bool, own ...Version) (Version, error) {
	v, err := c.Known(typed, byOperator, own...)
	if err == nil && v < c.Oldest() {
		return "", fault.Invalid("version", "%s has ended; the oldest that is left is %s", v.InWords(), c.Oldest())
	}
	return v, err
}
