package history

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/catalog/schema"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/channel"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// A comparison looks at so many types, and tries so many events of each, of which it keeps the first few to show.
const comparedTypes, comparedEvents, shownPairs = 10, 20, 3

// Comparison is what an endpoint would be sent in another version.
type Comparison struct {
	From, To shape.Version
	// Releases are those between the two, oldest first.
	Releases []ReleaseChanges
	Pairs    []Pair
	// Unconverted counts the events that a downgrade failed on.
	Unconverted int
	// Tried counts the events and examples that its filter and its transform were run on, in both shapes.
	Tried int
	// FilterFails and TransformFails count those that only the other shape fails on. Each error is the first.
	FilterFails, TransformFails int
	FilterError, TransformError string
	// FilterDiffers and BodyDiffers count those on which they work, and give another result.
	FilterDiffers, BodyDiffers int
}

// ReleaseChanges is a release with what it does to the endpoint's types.
type ReleaseChanges struct {
	shape.Release
	Types []TypeChanges
}

// TypeChanges is how a type's fields differ. There may be none, where it has no schema.
type TypeChanges struct {
	Name        string
	Differences []schema.Difference
}

// Pair is one event in the endpoint's present version and in the other. An example from the catalogue has no ID.
type Pair struct{ Present, Other Event }

// CompareVersions changes nothing.
func CompareVersions(ctx context.Context, db *store.DB, scope auth.Scope, e endpoint.Endpoint, calendar shape.Calendar, to shape.Version) (c Comparison, err error) {
	c.From, c.To = e.Version, to
	changed, err := c.addReleases(ctx, db, scope, e, calendar)
	if err != nil {
		return c, err
	}
	present, err := converterTo(ctx, db, scope, c.From)
	if err != nil {
		return c, err
	}
	other := present
	other.Version = to
	for _, entry := range changed[:min(len(changed), comparedTypes)] {
		samples, err := c.samples(ctx, db, scope, e, entry)
		if err != nil {
			return c, err
		}
		for i, sample := range samples {
			was, wasFailure, wasErr := present.Convert(ctx, sample)
			now, failure, err := other.Convert(ctx, sample)
			if err := cmp.Or(wasErr, err); err != nil {
				return c, err
			}
			if wasFailure != nil || failure != nil {
				c.Unconverted++
				continue
			}
			if was.Withheld || now.Withheld {
				continue
			}
			if i < max(1, shownPairs/len(changed)) {
				c.Pairs = append(c.Pairs, Pair{was, now})
			}
			if err := c.try(ctx, scope, e, Pair{was, now}); err != nil {
				return c, err
			}
		}
	}
	slices.SortStableFunc(c.Pairs, func(a, b Pair) int { return cmp.Compare(b.Other.ID, a.Other.ID) }) // the newest first, and examples last
	return c, nil
}

// addReleases returns the entries that they change for the endpoint.
func (c *Comparison) addReleases(ctx context.Context, db *store.DB, scope auth.Scope, e endpoint.Endpoint, calendar shape.Calendar) (changed []eventtype.Entry, err error) {
	for _, release := range calendar.Releases {
		if release.Version <= min(c.From, c.To) || release.Version > max(c.From, c.To) {
			continue
		}
		version, err := eventtype.Customer(scope).Version(ctx, db, release)
		if err != nil {
			return nil, err
		}
		changes := ReleaseChanges{Release: release}
		for _, entry := range version.Types {
			if !e.Subscribes(entry.Name) {
				continue
			}
			differences, err := entry.Before(release.Version).Compare(ctx, entry.In(release.Version))
			if err != nil {
				return nil, err
			}
			changes.Types = append(changes.Types, TypeChanges{entry.Name, differences})
			if !slices.ContainsFunc(changed, func(other eventtype.Entry) bool { return other.Name == entry.Name }) {
				changed = append(changed, entry)
			}
		}
		c.Releases = append(c.Releases, changes)
	}
	return changed, nil
}

// samples returns the account's latest events of a type that have the newer of the two shapes, or else its example.
func (c *Comparison) samples(ctx context.Context, db *store.DB, scope auth.Scope, e endpoint.Endpoint, entry eventtype.Entry) ([]Event, error) {
	newer := max(c.From, c.To)
	recent, err := ListEvents(ctx, db, scope, EventFilter{Type: entry.Name}, keyset.Request{Limit: comparedEvents})
	samples := slices.DeleteFunc(recent.Items, func(event Event) bool {
		return event.Test || event.NeedPayload() != nil || !channel.Matches(e.Channels, event.Channels) || len(entry.Downgrades(newer, event.Version)) > 0
	})
	if example := entry.In(newer).Example; len(samples) == 0 && example != nil {
		samples = []Event{{Type: entry.Name, Version: newer, Payload: example}}
	}
	return samples, err
}

func (c *Comparison) try(ctx context.Context, scope auth.Scope, e endpoint.Endpoint, pair Pair) error {
	if pair.Present.Masked() { // the results would not be those of the real values
		return nil
	}
	c.Tried++
	was, wasErr := verdictOn(ctx, e.Filter, pair.Present)
	now, err := verdictOn(ctx, e.Filter, pair.Other)
	switch {
	case wasErr != nil, err != nil:
		return cmp.Or(wasErr, err)
	case now.Error != "" && was.Error == "":
		c.FilterFails, c.FilterError = c.FilterFails+1, cmp.Or(c.FilterError, now.Error)
	case now.Matches != was.Matches && was.Error == "":
		c.FilterDiffers++
	}
	if e.Transform.Expression == "" {
		return nil
	}
	wasBody, wasErr := Recipe{Transform: e.Transform}.Body(ctx, scope, pair.Present)
	body, err := Recipe{Transform: e.Transform}.Body(ctx, scope, pair.Other)
	switch {
	case wasBody.Error != "":
	case body.Error != "":
		c.TransformFails, c.TransformError = c.TransformFails+1, cmp.Or(c.TransformError, body.Error)
	case !bytes.Equal(body.Bytes, wasBody.Bytes):
		c.BodyDiffers++
	}
	return cmp.Or(wasErr, err)
}
