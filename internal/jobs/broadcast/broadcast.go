// Package broadcast publishes one event to every account that subscribes to its type. A broadcast
// lists its accounts when it starts, and the slow loop publishes in small steps, so it survives a restart.
package broadcast

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Running is the state of a broadcast that is neither finished nor cancelled.
const Running = "running"

// Broadcast is one broadcast. Its counts are of accounts.
type Broadcast struct {
	ID, Type, Actor, State string
	// Refused counts those of Done that got no event, such as an account that was deleted meanwhile.
	Total, Done, Refused int64
	CreatedAt            time.Time
	EndedAt              *time.Time
}

// Start begins a broadcast of the event's type and payload. The same idempotency
// key with the same event returns the first broadcast.
func Start(ctx context.Context, db *store.DB, publisher *publish.Publisher, op auth.Operator, typed publish.Event) (Broadcast, error) {
	if err := op.Check(); err != nil {
		return Broadcast{}, err
	}
	event, err := publisher.Check(typed)
	if err != nil {
		return Broadcast{}, err
	}
	rejected, err := eventtype.Rejection(ctx, db, event.Type, event.Payload)
	if err != nil {
		return Broadcast{}, err
	}
	row := store.CreateBroadcastParams{ID: id.Broadcast.New(), Type: event.Type, Payload: event.Payload, IdempotencyKey: event.IdempotencyKey, Actor: op.Who().Name}
	if row.IdempotencyKey != "" {
		digest := sha256.New()
		digest.Write([]byte(row.Type + "\x00"))
		digest.Write(row.Payload)
		row.RequestHash = digest.Sum(nil)
	}
	err = db.Write(ctx, func(q *store.Queries) error {
		added, err := q.CreateBroadcast(ctx, row)
		if err != nil {
			return fmt.Errorf("saving the broadcast: %w", err)
		}
		if added == 0 {
			row.ID, err = findFirst(ctx, q, row)
			return err
		}
		if rejected != nil { // only now, so that a repeat keeps its answer after the schema has tightened
			return rejected.Refusal()
		}
		if err := q.Later().ListBroadcastAccounts(ctx, store.ListBroadcastAccountsParams{ID: row.ID, Type: row.Type}); err != nil {
			return fmt.Errorf("listing the accounts that subscribe: %w", err)
		}
		if err := q.Later().FinishBroadcast(ctx, row.ID); err != nil {
			return fmt.Errorf("ending a broadcast to nobody: %w", err)
		}
		return audit.RecordAs(ctx, q, op.Who(), "", audit.Note{Action: audit.StartedBroadcast, SubjectID: row.ID, SubjectName: row.Type})
	})
	if err != nil {
		return Broadcast{}, err
	}
	return Get(ctx, db, op, row.ID)
}

func findFirst(ctx context.Context, q *store.Queries, repeat store.CreateBroadcastParams) (broadcastID string, err error) {
	first, err := q.GetBroadcastByKey(ctx, repeat.IdempotencyKey)
	if err != nil {
		return "", fmt.Errorf("looking up the idempotency key: %w", err)
	}
	if first.RequestHash != nil && !bytes.Equal(first.RequestHash, repeat.RequestHash) { // erasure removes the hash
		return "", fault.Conflict("this Idempotency-Key started broadcast %s, from a different request", first.ID)
	}
	return first.ID, nil
}

// Get returns one broadcast.
func Get(ctx context.Context, db *store.DB, by auth.Authority, broadcastID string) (Broadcast, error) {
	if err := by.Check(); err != nil {
		return Broadcast{}, err
	}
	row, err := db.GetBroadcast(ctx, broadcastID)
	return Broadcast(row), store.Missing(err, "broadcast", broadcastID)
}

// List pages through the broadcasts, the newest first.
func List(ctx context.Context, db *store.DB, by auth.Staff, page keyset.Request) (keyset.Page[Broadcast], error) {
	if err := by.Require(auth.Support); err != nil {
		return keyset.Page[Broadcast]{}, err
	}
	return keyset.Fetch(page, func(w keyset.Window) ([]store.ListBroadcastsRow, error) {
		return db.ListBroadcasts(ctx, store.ListBroadcastsParams{BeforeTime: w.Before.Time(), BeforeID: w.Before.ID, RowLimit: w.Rows()})
	}, func(row store.ListBroadcastsRow) (Broadcast, keyset.Key) {
		return Broadcast(row), keyset.At(row.CreatedAt, row.ID)
	})
}

// Cancel stops a broadcast. The events that it has published stay.
func Cancel(ctx context.Context, db *store.DB, by auth.Authority, broadcastID string) (Broadcast, error) {
	if err := by.Check(); err != nil {
		return Broadcast{}, err
	}
	if err := db.Write(ctx, func(q *store.Queries) error { return CancelAll(ctx, q, by.Who(), broadcastID) }); err != nil {
		return Broadcast{}, err
	}
	return Get(ctx, db, by, broadcastID)
}

// CancelAll is Cancel in the caller's transaction, and checks no permission.
func CancelAll(ctx context.Context, q *store.Queries, by auth.Actor, broadcastIDs ...string) error {
	cancelled, err := q.CancelBroadcasts(ctx, broadcastIDs)
	if err != nil {
		return fmt.Errorf("cancelling broadcasts: %w", err)
	}
	for _, b := range cancelled {
		if err := audit.RecordAs(ctx, q, by, "", audit.Note{Action: audit.CancelledBroadcast, SubjectID: b.ID, SubjectName: b.Type}); err != nil {
			return err
		}
	}
	return nil
}
