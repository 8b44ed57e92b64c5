package fleet

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/store"
)

// One page looks at no more than this many deliveries, in batches of these sizes.
var batches = []int32{200, 2000, 8000}

// Filter narrows the list of all accounts' deliveries, as typed.
type Filter struct{ State, EventType, Host string }

// Delivery is one row of that list.
type Delivery = store.MatchFleetDeliveriesRow

// Deliveries pages through every account's deliveries, the newest first. With a rare
// filter a page may be short, or empty, and still have a next one.
func Deliveries(ctx context.Context, db *store.DB, by auth.Staff, f Filter, request keyset.Request) (page keyset.Page[Delivery], err error) {
	window, err := request.Window()
	eventType, typeErr := eventtype.Filter("event_type", f.EventType)
	if err := cmp.Or(by.Require(auth.Support), err, typeErr); err != nil {
		return page, err
	}
	var state history.State
	if strings.TrimSpace(f.State) != "" {
		if state, err = input.Choice("state", f.State, history.States...); err != nil {
			return page, err
		}
	}
	from := store.ListFleetCandidatesParams{Source: "all", BeforeID: cmp.Or(window.Before.ID, "~")}
	switch state {
	case history.Failed, history.Retrying, history.Skipped, history.Stale:
		from.Source = "undelivered"
	case history.Held, history.Pending:
		from.Source = "queue"
	}
	match := store.MatchFleetDeliveriesParams{State: string(state), EventType: eventType, Host: input.Fold(f.Host)}
	err = db.Read(ctx, func(q *store.Queries) (err error) {
		for _, from.RowLimit = range batches {
			if match.IDs, err = q.ListFleetCandidates(ctx, from); err != nil {
				return err
			}
			match.RowLimit = window.Limit - int32(len(page.Items))
			rows, err := q.MatchFleetDeliveries(ctx, match)
			if err != nil {
				return err
			}
			page.Items = append(page.Items, rows...)
			if len(rows) == int(match.RowLimit) {
				from.BeforeID = rows[len(rows)-1].ID
				break
			}
			if len(match.IDs) < int(from.RowLimit) {
				return nil
			}
			from.BeforeID = match.IDs[len(match.IDs)-1]
		}
		page.Next = keyset.Key{ID: from.BeforeID}.Cursor()
		return nil
	})
	if err != nil {
		return page, fmt.Errorf("listing all accounts' deliveries: %w", err)
	}
	return page, nil
}
