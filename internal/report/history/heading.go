package history

import (
	"context"
	"time"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Heading is an event without its payload.
type Heading struct {
	ID, Type               string
	WebhookID, SvixEventID *string
	Channels               []string
	CreatedAt              time.Time
	// Size is the payload's, in bytes.
	Size int64
}

// ResolveEvent finds an event by its id, or the newest with that webhook id or eventId.
func ResolveEvent(ctx context.Context, db *store.DB, scope auth.Scope, name string) (Heading, error) {
	row, err := db.ResolveEvent(ctx, store.ResolveEventParams{AccountID: scope.Account(), Name: &name})
	return Heading(row), store.Missing(err, "event", name)
}

// PublishedUnder finds the event that an idempotency key made.
func PublishedUnder(ctx context.Context, db *store.DB, scope auth.Scope, key string) (Heading, error) {
	row, err := db.ResolveEvent(ctx, store.ResolveEventParams{AccountID: scope.Account(), IdempotencyKey: &key})
	return Heading(row), store.Missing(err, "idempotency key", key)
}

// Payloads returns the payloads of some events by their ids, and leaves out those that are erased.
// It has nil for one that could not be decrypted.
func Payloads(ctx context.Context, db *store.DB, scope auth.Scope, eventIDs ...string) (map[string][]byte, error) {
	if err := scope.Require(auth.SeeSensitive); err != nil {
		return nil, err
	}
	rows, err := store.ReadRows(ctx, db, "payloads", (*store.Queries).ListKeptPayloads, store.ListKeptPayloadsParams{AccountID: scope.Account(), EventIDs: eventIDs})
	payloads := make(map[string][]byte, len(rows))
	for _, row := range rows {
		if !row.Erased {
			payloads[row.ID], _ = db.OpenPayload(row.ID, row.Payload, row.PayloadSealed)
		}
	}
	return payloads, err
}
