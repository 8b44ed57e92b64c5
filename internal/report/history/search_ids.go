package history

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// SearchIDs is SearchEvents for a reader who may learn nothing of payloads. It matches our own ids, webhook ids,
// eventIds and idempotency keys, each whole, and its events have neither payload nor subject.
func SearchIDs(ctx context.Context, db *store.DB, scope auth.Scope, typed string) (r Results, err error) {
	text, err := input.Text("q", typed, MaxPastedBytes)
	if err != nil {
		return r, err
	}
	if r.Only, err = Find(ctx, db, scope, text); err != nil || r.Only != nil {
		return r, err
	}
	r.Search = Search{Terms: NamesIn(text), Any: true}
	err = db.Read(ctx, func(q *store.Queries) error {
		rows, err := q.FindAccountEventsByKey(ctx, store.FindAccountEventsByKeyParams{AccountID: scope.Account(), Names: r.Search.Terms, RowLimit: mostFound})
		if err != nil {
			return fmt.Errorf("finding events by key: %w", err)
		}
		for _, row := range rows {
			r.Items = append(r.Items, Event{
				ID: row.ID, Type: row.Type, Test: row.Test, CreatedAt: row.CreatedAt, IdempotencyKey: row.IdempotencyKey, WebhookID: row.WebhookID, SvixEventID: row.SvixEventID,
			})
		}
		return r.addFared(ctx, q, scope)
	})
	return r, err
}
