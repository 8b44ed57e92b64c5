// Package sealing encrypts the payloads that an earlier release stored plain, with the digests and texts
// that could give them away. It goes from the newest event to the oldest, and keeps its place with each batch.
package sealing

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
	"github.com/waybill-project/waybill/internal/webhook/filter"
)

// These bound a batch, and so how long an erasure may wait for one.
const (
	batchRows       = 500
	batchBytes      = 2 << 20
	batchBroadcasts = 4
)

// Run works until all is sealed, or is in another worker's hands. It rests for half as long as each batch took.
func Run(ctx context.Context, db *store.DB) error {
	if left, err := db.GetUnsealed(ctx); err != nil || len(left) == 0 {
		return err
	}
	for {
		began := time.Now()
		more, err := Step(ctx, db)
		if err != nil || !more || !loop.Pause(ctx, time.Since(began)/2) {
			return err
		}
	}
}

// Step seals one batch. If another transaction has one of its rows, it does nothing, and there is more.
func Step(ctx context.Context, db *store.DB) (more bool, err error) {
	err = db.Pipeline(ctx, func(q *store.Queries) (err error) {
		more, err = step(ctx, q)
		return err
	})
	if store.Locked(err) {
		return loop.Pause(ctx, 50*time.Millisecond), nil
	}
	if err != nil {
		return false, fmt.Errorf("sealing stored payloads: %w", err)
	}
	return more, nil
}

func step(ctx context.Context, q *store.Queries) (more bool, err error) {
	left, err := q.LockUnsealed(ctx)
	if err != nil || len(left) == 0 {
		return false, err
	}
	if left[0].Done == 0 {
		if more, err := sealBroadcasts(ctx, q); more || err != nil {
			return more, err
		}
	}
	ids, err := nextEvents(ctx, q, left[0].BeforeID)
	if err != nil {
		return false, err
	}
	if len(ids) == 0 {
		return false, q.EndUnsealed(ctx)
	}
	if err := q.Later().BeginRedacting(ctx); err != nil {
		return false, err
	}
	for _, seal := range []func(context.Context, *store.Queries, []string) error{sealEvents, sealMismatches, sealAttempts} {
		if err := seal(ctx, q, ids); err != nil {
			return false, err
		}
	}
	return true, q.Later().AdvanceUnsealed(ctx, store.AdvanceUnsealedParams{BeforeID: ids[len(ids)-1], Events: int64(len(ids))})
}

func nextEvents(ctx context.Context, q *store.Queries, beforeID string) (ids []string, err error) {
	rows, err := q.ListEventSizesBefore(ctx, store.ListEventSizesBeforeParams{BeforeID: beforeID, RowLimit: batchRows})
	for size := 0; len(ids) < len(rows) && size < batchBytes; {
		row := rows[len(ids)]
		ids, size = append(ids, row.ID), size+int(row.PlainBytes)
	}
	return ids, err
}

// sealEvents reads each row under its lock, so it cannot bring back what an erasure has removed.
func sealEvents(ctx context.Context, q *store.Queries, ids []string) error {
	events, err := q.LockUnsealedEvents(ctx, ids)
	if err != nil {
		return err
	}
	var rows store.SealEventsParams
	for _, e := range events {
		var refusals map[string]filter.Verdict
		if e.FilteredOut != nil {
			if err := json.Unmarshal(e.FilteredOut, &refusals); err != nil {
				return fmt.Errorf("decoding the filter verdicts of event %s: %w", e.ID, err)
			}
		}
		rows.EventIDs, rows.Payloads = append(rows.EventIDs, e.ID), append(rows.Payloads, q.Vault().Seal(e.ID, e.Payload))
		rows.RequestHashes = append(rows.RequestHashes, q.Vault().SealDigest(publish.DigestOwner(e.AccountID, e.IdempotencyKey), e.RequestHash))
		rows.FilteredOut = append(rows.FilteredOut, publish.SealVerdicts(q.Vault(), e.ID, refusals))
	}
	return q.Later().SealEvents(ctx, rows)
}

func sealMismatches(ctx context.Context, q *store.Queries, ids []string) error {
	mismatches, err := q.LockMismatches(ctx, ids)
	if err != nil {
		return err
	}
	for _, m := range mismatches {
		if err := q.Later().SealMismatch(ctx, store.SealMismatchParams{EventID: m.EventID, Problem: q.Vault().SealStoredQuote(m.EventID, m.Problem)}); err != nil {
			return err
		}
	}
	return nil
}

func sealAttempts(ctx context.Context, q *store.Queries, ids []string) error {
	const rowsAtOnce = 2000
	for page := (store.LockQuotingAttemptsParams{EventIDs: ids, RowLimit: rowsAtOnce}); ; {
		attempts, err := q.LockQuotingAttempts(ctx, page)
		if err != nil {
			return err
		}
		for _, a := range attempts {
			o := attempt.Outcome{FailureKind: a.FailureKind, Error: a.Error, Location: a.Location, ResponsePrefix: a.ResponsePrefix}
			o = o.MapQuotes(func(text string) string { return q.Vault().SealStoredQuote(a.EventID, text) })
			if err := q.Later().SealAttempt(ctx, store.SealAttemptParams{ID: a.ID, Error: o.Error, Location: o.Location, ResponsePrefix: o.ResponsePrefix}); err != nil {
				return err
			}
			page.AfterID = a.ID
		}
		if len(attempts) < rowsAtOnce {
			return nil
		}
	}
}

func sealBroadcasts(ctx context.Context, q *store.Queries) (more bool, err error) {
	broadcasts, err := q.LockUnsealedBroadcasts(ctx, batchBroadcasts)
	if err != nil {
		return false, err
	}
	for _, b := range broadcasts {
		row := store.SealBroadcastParams{ID: b.ID, PayloadSealed: b.PayloadSealed}
		if b.Payload != nil {
			row.PayloadSealed = q.Vault().Seal(b.ID, b.Payload)
		}
		row.RequestHash = q.Vault().SealDigest(publish.DigestOwner(publish.ManyAccounts, b.IdempotencyKey), b.RequestHash)
		if err := q.Later().SealBroadcast(ctx, row); err != nil {
			return false, err
		}
	}
	return len(broadcasts) > 0, nil
}
