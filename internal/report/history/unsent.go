package history

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/mask"
	"github.com/waybill-project/waybill/internal/report/past"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/channel"
)

// UnsentSample is how many of an account's latest events ListUnsent looks at.
const UnsentSample = 500

// Unsent is an event that went to no endpoint. Its reasons are the settings of its own time.
type Unsent struct {
	ID, Type  string
	CreatedAt time.Time
	// Filtered is true if an endpoint was subscribed to it, and its filter kept it out.
	Filtered bool
	// FilterError is set if one of those filters failed.
	FilterError string
	Channels    []string
	// OtherChannel is true if an endpoint was subscribed to it, and took only other channels.
	OtherChannel bool
	// NearMiss is set if only letter case kept it from such an endpoint.
	NearMiss *channel.NearMiss
	// Unrecorded is true if we do not know why one of the endpoints did not take it.
	Unrecorded bool
}

// subscriber is an endpoint that an event might have gone to. It may have been deleted since.
type subscriber struct {
	createdAt time.Time
	record    past.Endpoint
}

// readSubscribers returns, by their ids, the endpoints that the account has had since a time.
func readSubscribers(ctx context.Context, q *store.Queries, accountID string, from time.Time) (map[string]subscriber, error) {
	rows, err := q.ListEndpointsSince(ctx, store.ListEndpointsSinceParams{AccountID: accountID, Since: from})
	if err != nil {
		return nil, fmt.Errorf("listing the account's endpoints: %w", err)
	}
	since := past.Since{}
	for _, row := range rows {
		since.Include(row.ID, from)
	}
	records, err := past.Read(ctx, q, since)
	subscribers := make(map[string]subscriber, len(rows))
	for _, row := range rows {
		subscribers[row.ID] = subscriber{row.CreatedAt, records[row.ID]}
	}
	return subscribers, err
}

// whyNot says why the endpoint got no delivery of an event that no filter of its kept out, and gives its settings of that time.
func (s subscriber) whyNot(eventType string, channels []string, at time.Time) (MissReason, *past.Revision) {
	switch then := s.record.At(at); {
	case s.createdAt.After(at):
		return CreatedLater, nil
	case then == nil:
		return Unrecorded, nil
	case then.Status == endpoint.Deleted:
		return DeletedEarlier, then
	case !eventtype.Matches(then.EventTypes, eventType):
		return NotSubscribed, then
	case !channel.Matches(then.Channels, channels):
		return OtherChannel, then
	}
	// The event was published while the change that would have let it in was being committed.
	return Unrecorded, nil
}

func (u *Unsent) addReasons(subscribers map[string]subscriber) {
	for _, s := range subscribers {
		switch why, then := s.whyNot(u.Type, u.Channels, u.CreatedAt); why {
		case OtherChannel:
			u.OtherChannel = true
			u.NearMiss = cmp.Or(u.NearMiss, channel.FindNearMiss(then.Channels, u.Channels))
		case Unrecorded:
			u.Unrecorded = true
		}
	}
}

// ListUnsent returns those of the latest events since a time that have no delivery, newest first.
func ListUnsent(ctx context.Context, db *store.DB, scope auth.Scope, since time.Time) (unsent []Unsent, err error) {
	err = db.Read(ctx, func(q *store.Queries) error {
		rows, err := q.ListUnsentEvents(ctx, store.ListUnsentEventsParams{AccountID: scope.Account(), Since: since, RowLimit: UnsentSample})
		if err != nil {
			return fmt.Errorf("listing events that went to no endpoint: %w", err)
		}
		if len(rows) == 0 {
			return nil
		}
		screen, err := mask.For(ctx, q, scope, each.Map(rows, func(row store.ListUnsentEventsRow) string { return row.Type })...)
		if err != nil {
			return err
		}
		subscribers, err := readSubscribers(ctx, q, scope.Account(), since)
		for _, row := range rows {
			u := Unsent{ID: row.ID, Type: row.Type, CreatedAt: row.CreatedAt, Filtered: row.Filtered, Channels: row.Channels}
			u.FilterError = screen.Quote(row.ID, row.Type, q.Vault().OpenQuote(row.ID, row.FilterError))
			u.addReasons(subscribers)
			unsent = append(unsent, u)
		}
		return err
	})
	return unsent, err
}
