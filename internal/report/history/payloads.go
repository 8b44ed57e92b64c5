package history

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/waybill-project/waybill/internal/base/vault"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/mask"
	"github.com/waybill-project/waybill/internal/store"
)

// PayloadStarts returns the deliveries' events by id, each with nothing but the first KiB or more of its payload.
// It leaves out those that are erased.
func PayloadStarts(ctx context.Context, db *store.DB, scope auth.Scope, deliveries []Delivery) (map[string]Event, error) {
	params, types := store.ListPayloadStartsParams{AccountID: scope.Account(), StartBytes: vault.StartBytes}, map[string]string{}
	for _, d := range deliveries {
		params.EventIDs, types[d.EventID] = append(params.EventIDs, d.EventID), d.EventType
	}
	starts := map[string]Event{}
	err := db.Read(ctx, func(q *store.Queries) error {
		screen, err := mask.For(ctx, q, scope, slices.Collect(maps.Values(types))...)
		if err != nil {
			return err
		}
		rows, err := q.ListPayloadStarts(ctx, params)
		for _, row := range rows {
			e := Event{ID: row.ID, Type: types[row.ID]}
			e.openStart(q, screen, row.Payload, row.PayloadSealed)
			starts[row.ID] = e
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the start of payloads: %w", err)
	}
	return starts, nil
}

// openStart withholds one that has sensitive values, for only a whole payload can be masked.
func (e *Event) openStart(q *store.Queries, screen mask.Screen, plain, sealed []byte) {
	if e.mask = screen.Of(e.ID, e.Type); e.Masked() {
		e.setMasked(nil)
	} else {
		e.setPayload(q.OpenPayloadStart(e.ID, plain, sealed))
	}
}
