package outbox

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/delivery/outbox/internal/queries"
)

// These do the operator's part, for the demo.

// CreateTable runs Schema.
func (o *Outbox) CreateTable(ctx context.Context) error {
	if _, err := o.pool.Exec(ctx, Schema); err != nil { //nolint:forbidigo // sqlc does not run a schema
		return fmt.Errorf("making the outbox's table: %w", err)
	}
	return nil
}

// Insert commits a row.
func (o *Outbox) Insert(ctx context.Context, account, eventType, payload string) error {
	if err := o.table.InsertRow(ctx, queries.InsertRowParams{Account: account, Type: eventType, Payload: payload}); err != nil {
		return fmt.Errorf("adding a row to the outbox: %w", err)
	}
	return nil
}
