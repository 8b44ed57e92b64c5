package history

import (
	"context"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/keyset"
	"github.com/waybill-project/waybill/internal/store"
)

// pageBytes ends a page of events early, so that 250 large payloads are never
// in memory at once.
const pageBytes = 4 << 20

// Event is something that the operator published.
type Event struct {
	ID, Type string
	// Payload holds the bytes exactly as they were published.
	Payload        []byte
	IdempotencyKey *string
	CreatedAt      time.Time
}

func eventFromRow(row store.Event) Event {
	return Event{row.ID, row.Type, row.Payload, row.IdempotencyKey, row.CreatedAt}
}

// GetEvent returns one event.
func GetEvent(ctx context.Context, db *store.DB, scope auth.Scope, id string) (Event, error) {
	row, err := db.GetEvent(ctx, store.GetEventParams{AccountID: scope.Account(), ID: id})
	return eventFromRow(row), store.Missing(err, "event", id)
}

// EventFilter narrows a list of events, as typed. Empty fields match all.
type EventFilter struct {
	Type string
	Period
}

// ListEvents pages through an account's events. A page of large payloads may
// be shorter than was asked for.
func ListEvents(ctx context.Context, db *store.DB, scope auth.Scope, filter EventFilter, request keyset.Request) (page keyset.Page[Event], err error) {
	window, err := request.Window()
	if err != nil {
		return page, err
	}
	since, until, err := filter.parse()
	if err != nil {
		return page, err
	}
	err = db.Read(ctx, func(q *store.Queries) error {
		rows, err := q.ListEvents(ctx, store.ListEventsParams{
			AccountID: scope.Account(), Type: strings.TrimSpace(filter.Type), Since: since, Until: until,
			BeforeSequence: window.Before.Number, RowLimit: window.Limit, PayloadBudget: pageBytes,
		})
		for i, row := range rows {
			page.Items = append(page.Items, eventFromRow(row.Event))
			if i == len(rows)-1 && row.More {
				page.Next = keyset.Key{Number: row.Event.Sequence}.Cursor()
			}
		}
		return err
	})
	return page, err
}
