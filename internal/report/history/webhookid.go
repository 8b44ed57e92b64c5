package history

import (
	"cmp"
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// SentID is the event's webhook-id header.
func (e Event) SentID() string { return *cmp.Or(e.WebhookID, &e.ID) }

// WebhookIDs returns the operator's own id for each of the deliveries' events that has one, by the event's id.
func WebhookIDs(ctx context.Context, db *store.DB, scope auth.Scope, deliveries []Delivery) (map[string]string, error) {
	asked := store.ListWebhookIDsParams{AccountID: scope.Account()}
	for _, d := range deliveries {
		asked.EventIDs = append(asked.EventIDs, d.EventID)
	}
	ids := map[string]string{}
	err := db.Read(ctx, func(q *store.Queries) error {
		rows, err := q.ListWebhookIDs(ctx, asked)
		for _, row := range rows {
			ids[row.ID] = row.WebhookID
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the events' webhook ids: %w", err)
	}
	return ids, nil
}
