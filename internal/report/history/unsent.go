package history

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/channel"
)

// UnsentSample is how many of an account's latest events ListUnsent looks at.
const UnsentSample = 500

// Unsent is an event that went to no endpoint.
type Unsent struct {
	ID, Type  string
	CreatedAt time.Time
	// Filtered is true if an endpoint was subscribed to it, and its filter kept it out.
	Filtered bool
	// FilterError is set if one of those filters failed.
	FilterError string
	Channels    []string
	// OtherChannel is true if, by today's settings, an endpoint is subscribed to it and takes only other channels.
	OtherChannel bool
	// NearMiss is set if only letter case keeps it from such an endpoint.
	NearMiss *channel.NearMiss
}

func (u *Unsent) compareChannels(endpoints []endpoint.Endpoint) {
	for _, e := range endpoints {
		if !channel.Matches(e.Channels, u.Channels) && !e.CreatedAt.After(u.CreatedAt) && eventtype.Matches(e.EventTypes, u.Type) {
			u.OtherChannel = true
			u.NearMiss = cmp.Or(u.NearMiss, channel.FindNearMiss(e.Channels, u.Channels))
		}
	}
}

// ListUnsent returns those of the latest events since a time that have no delivery, newest first.
// It compares their channels with those of the given endpoints.
func ListUnsent(ctx context.Context, db *store.DB, scope auth.Scope, since time.Time, endpoints ...endpoint.Endpoint) (unsent []Unsent, err error) {
	err = db.Read(ctx, func(q *store.Queries) error {
		rows, err := q.ListUnsentEvents(ctx, store.ListUnsentEventsParams{AccountID: scope.Account(), Since: since, RowLimit: UnsentSample})
		if err != nil {
			return fmt.Errorf("listing events that went to no endpoint: %w", err)
		}
		for _, row := range rows {
			unsent = append(unsent, Unsent{ID: row.ID, Type: row.Type, CreatedAt: row.CreatedAt, Filtered: row.Filtered, FilterError: row.FilterError, Channels: row.Channels})
		}
		return nil
	})
	for i := range unsent {
		unsent[i].compareChannels(endpoints)
	}
	return unsent, err
}
