package history

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// PreviewBytes is how much of a payload is read for a row of a list.
const PreviewBytes = 800

// PayloadStarts returns the first PreviewBytes of the deliveries' payloads, by event id. It leaves out those that are erased.
func PayloadStarts(ctx context.Context, db *store.DB, scope auth.Scope, deliveries []Delivery) (map[string][]byte, error) {
	params := store.ListPayloadStartsParams{AccountID: scope.Account(), PayloadBytes: PreviewBytes}
	for _, d := range deliveries {
		params.EventIDs = append(params.EventIDs, d.EventID)
	}
	starts := map[string][]byte{}
	err := db.Read(ctx, func(q *store.Queries) error {
		rows, err := q.ListPayloadStarts(ctx, params)
		for _, row := range rows {
			starts[row.ID] = row.Payload
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the start of payloads: %w", err)
	}
	return starts, nil
}
