// Package broadcast publishes one event to every account that subscribes to its type.
// A broadcast is an action whose members are those accounts, and its one event type is the event's.
package broadcast

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// errRepeat undoes the count of a broadcast whose idempotency key has started another.
var errRepeat = errors.New("the idempotency key is taken")

// Start begins a broadcast of the event's type and payload. The same idempotency
// key with the same event returns the first broadcast.
func Start(ctx context.Context, db *store.DB, publisher *publish.Publisher, op auth.Operator, typed publish.Event) (a action.Action, err error) {
	if err := op.Check(); err != nil {
		return a, err
	}
	event, err := publisher.Check(typed)
	if err != nil {
		return a, err
	}
	rejected, err := eventtype.Rejection(ctx, db, event.Type, event.Version, event.Payload)
	if err != nil {
		return a, err
	}
	a = action.Action{ID: id.Broadcast.New(), Kind: action.Broadcast, Until: time.Now(), By: op.Who()}
	a.EventTypes = []string{event.Type}
	row := store.CreateBroadcastParams{ID: a.ID, Type: event.Type, Version: event.Version, PayloadSealed: db.Vault().Seal(a.ID, event.Payload), IdempotencyKey: event.IdempotencyKey}
	row.OrderingKey, row.TTLSeconds, row.MadeAt = event.OrderingKey, event.TTLSeconds, a.Until
	if row.IdempotencyKey != "" {
		digest := sha256.New()
		digest.Write([]byte(row.Type + "\x00" + string(row.Version)))
		digest.Write(event.Payload)
		if row.OrderingKey != "" {
			digest.Write([]byte("\x00" + row.OrderingKey))
		}
		row.RequestHash = db.Vault().SealDigest(publish.DigestOwner(publish.ManyAccounts, row.IdempotencyKey), digest.Sum(nil))
	}
	err = db.Write(ctx, func(q *store.Queries) error {
		err := a.Count(ctx, q, "", func() (err error) {
			a.Total, err = q.ListSubscribersInAction(ctx, store.ListSubscribersInActionParams{ActionID: a.ID, Type: event.Type})
			return err
		})
		if err != nil {
			return fmt.Errorf("listing the accounts that subscribe: %w", err)
		}
		switch added, err := q.CreateBroadcast(ctx, row); {
		case store.Violates(err, "broadcasts_version_fkey"):
			return publish.UnknownVersion(row.Version)
		case err != nil:
			return fmt.Errorf("saving the broadcast: %w", err)
		case added == 0:
			return errRepeat
		case rejected != nil: // only now, so that a repeat keeps its answer after the schema has tightened
			return rejected.Refusal()
		}
		return begin(ctx, q, &a)
	})
	if errors.Is(err, errRepeat) {
		a.ID, err = findFirst(ctx, db, row)
	}
	if err != nil {
		return a, err
	}
	return Get(ctx, db, op, a.ID)
}

func begin(ctx context.Context, q *store.Queries, a *action.Action) error {
	if err := a.Begin(ctx, q); err != nil {
		return err
	}
	return audit.RecordAs(ctx, q, a.By, "", audit.Note{Action: audit.StartedBroadcast, SubjectID: a.ID, SubjectName: a.EventTypes[0]})
}

func findFirst(ctx context.Context, db *store.DB, repeat store.CreateBroadcastParams) (broadcastID string, err error) {
	first, err := db.GetBroadcastByKey(ctx, repeat.IdempotencyKey)
	if err != nil {
		return "", fmt.Errorf("looking up the idempotency key: %w", err)
	}
	owner := publish.DigestOwner(publish.ManyAccounts, repeat.IdempotencyKey)
	if first.RequestHash != nil && !db.Vault().SameDigest(owner, first.RequestHash, repeat.RequestHash) { // erasure removes the hash
		return "", fault.Conflict("this Idempotency-Key started broadcast %s, from a different request", first.ID)
	}
	return first.ID, nil
}

// Get returns one broadcast.
func Get(ctx context.Context, db *store.DB, by auth.Authority, broadcastID string) (action.Action, error) {
	if err := by.Check(); err != nil {
		return action.Action{}, err
	}
	return action.Get(ctx, db, "", broadcastID, action.Broadcast)
}

// List pages through the broadcasts, the newest first.
func List(ctx context.Context, db *store.DB, by auth.Staff, page keyset.Request) (keyset.Page[action.Action], error) {
	if err := by.Require(auth.Support); err != nil {
		return keyset.Page[action.Action]{}, err
	}
	return action.List(ctx, db, "", page, action.Broadcast)
}

// Cancel stops a broadcast. The events that it has published stay.
func Cancel(ctx context.Context, db *store.DB, by auth.Authority, broadcastID string) (action.Action, error) {
	a, err := Get(ctx, db, by, broadcastID)
	if err != nil {
		return a, err
	}
	if err := db.Write(ctx, func(q *store.Queries) error { return CancelAll(ctx, q, by.Who(), broadcastID) }); err != nil {
		return a, err
	}
	return Get(ctx, db, by, broadcastID)
}

// CancelAll is Cancel in the caller's transaction, and checks no permission.
func CancelAll(ctx context.Context, q *store.Queries, by auth.Actor, broadcastIDs ...string) error {
	cancelled, err := action.End(ctx, q, action.Cancelled, broadcastIDs...)
	if err != nil {
		return err
	}
	for _, b := range cancelled {
		if err := audit.RecordAs(ctx, q, by, "", audit.Note{Action: audit.CancelledBroadcast, SubjectID: b.ID, SubjectName: b.EventTypes[0]}); err != nil {
			return err
		}
	}
	return nil
}

// Continue broadcasts to the accounts that a cancelled broadcast did not reach. Asking again returns the same one.
func Continue(ctx context.Context, db *store.DB, by auth.Authority, broadcastID string) (action.Action, error) {
	a, err := Get(ctx, db, by, broadcastID)
	if err != nil {
		return a, err
	}
	restID, err := a.Continue(ctx, db, id.Broadcast, func(q *store.Queries, rest *action.Action) error {
		rest.By = by.Who()
		err := rest.Count(ctx, q, "", func() (err error) {
			rest.Total, err = q.ListRestOfBroadcastInAction(ctx, store.ListRestOfBroadcastInActionParams{ActionID: rest.ID, RestOf: a.ID, Remaining: a.Remaining()})
			return err
		})
		if err != nil {
			return fmt.Errorf("listing the accounts that are left: %w", err)
		}
		if err := copyEvent(ctx, q, a.ID, rest.ID); err != nil {
			return err
		}
		return begin(ctx, q, rest)
	})
	if err != nil {
		return a, err
	}
	return Get(ctx, db, by, restID)
}

func copyEvent(ctx context.Context, q *store.Queries, fromID, toID string) error {
	event, err := q.FindEventOfBroadcast(ctx, fromID)
	if errors.Is(err, pgx.ErrNoRows) {
		return fault.Conflict("a cancelled broadcast keeps no payload of its own, and this one has no event to take it from, or one was withdrawn; broadcast it again")
	}
	if err != nil {
		return fmt.Errorf("finding an event of the broadcast: %w", err)
	}
	payload, err := q.OpenPayload(event.ID, event.Payload, event.PayloadSealed)
	if err != nil {
		return fault.Conflict("%v; broadcast it again", err)
	}
	b, err := q.GetBroadcast(ctx, fromID)
	if err != nil {
		return fmt.Errorf("reading the broadcast: %w", err)
	}
	rest := store.CreateBroadcastParams{
		ID: toID, Type: b.Type, Version: b.Version, PayloadSealed: q.Vault().Seal(toID, payload), OrderingKey: b.OrderingKey, TTLSeconds: b.TTLSeconds, MadeAt: b.MadeAt,
	}
	if _, err := q.CreateBroadcast(ctx, rest); err != nil {
		return fmt.Errorf("copying the broadcast: %w", err)
	}
	return nil
}
