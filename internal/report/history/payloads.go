package history

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/vault"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// PayloadStarts returns the first KiB or more of the deliveries' payloads, by event id. It leaves out those that
// are erased, and has nil for one that could not be decrypted.
func PayloadStarts(ctx context.Context, db *store.DB, scope auth.Scope, deliveries []Delivery) (map[string][]byte, error) {
	params := store.ListPayloadStartsParams{AccountID: scope.Account(), StartBytes: vault.StartBytes}
	for _, d := range deliveries {
		params.EventIDs = append(params.EventIDs, d.EventID)
	}
	starts := map[string][]byte{}
	err := db.Read(ctx, func(q *store.Queries) error {
		rows, err := q.ListPayloadStarts(ctx, params)
		for _, row := range rows {
			starts[row.ID], _ = q.OpenPayloadStart(row.ID, row.Payload, row.PayloadSealed)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the start of payloads: %w", err)
	}
	return starts, nil
}
