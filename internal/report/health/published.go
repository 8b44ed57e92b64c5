package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/report/past"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/channel"
)

// Published compares an endpoint's present settings with the events since it last received one, or was made.
type Published struct {
	Types []string
	// MissedChannels is nil unless it has channels, and none of those events that it subscribes to is
	// in one. It then holds the channels that they are in, which may be none.
	MissedChannels []string
	// Untried is true if every one that it subscribes to came before it is known to have had its present
	// subscriptions, channels and filter. Those then explain nothing that has happened.
	Untried bool
}

func (r reading) addPublished(ctx context.Context) error {
	since := past.Since{}
	for id, report := range r.byID {
		if report.FailingSince == nil && (report.LastSuccessAt == nil || len(report.Endpoint.Channels) > 0) {
			since.Include(id, *cmp.Or(report.LastSuccessAt, &report.Endpoint.CreatedAt))
		}
	}
	if len(since) == 0 {
		return nil
	}
	recent, err := r.q.ListRecentEventTypes(ctx, r.account)
	if err != nil {
		return fmt.Errorf("listing recently published event types: %w", err)
	}
	records, err := past.Read(ctx, r.q, since)
	if err != nil {
		return err
	}
	for id, from := range since {
		events := slices.DeleteFunc(slices.Clone(recent), func(t store.ListRecentEventTypesRow) bool { return t.LastAt.Before(from) })
		r.byID[id].Published = compare(r.byID[id].Endpoint, records[id].SelectingSince(), events)
	}
	return nil
}

func compare(e endpoint.Endpoint, selectingSince time.Time, events []store.ListRecentEventTypesRow) Published {
	p := Published{Untried: true}
	missed, taken := []string{}, false
	for _, event := range events {
		p.Types = append(p.Types, event.Type)
		if !eventtype.Matches(e.EventTypes, event.Type) {
			continue
		}
		p.Untried = p.Untried && event.LastAt.Before(selectingSince)
		taken = taken || channel.Matches(e.Channels, event.Channels)
		missed = append(missed, event.Channels...)
	}
	p.Types = slices.Compact(p.Types)
	if len(e.Channels) > 0 && !taken {
		slices.Sort(missed)
		p.MissedChannels = slices.Compact(missed)
	}
	return p
}
