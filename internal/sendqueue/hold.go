package sendqueue

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/loop"

	"github.com/waybill-project/waybill/internal/sendqueue/internal/queries"
	"github.com/waybill-project/waybill/internal/store"
)

// ReleasePerSecond is the pace at which each endpoint gets what a hold kept back.
const ReleasePerSecond = 100

// mostReleased is how many endpoints one transaction releases sends for.
const mostReleased = 50

// setAside moves held sends out of every claim's reach, with a batch of their endpoints' other held sends.
func setAside(ctx context.Context, q *store.Queries, held []Send) error {
	var params queries.SetHeldSendsAsideParams
	for _, send := range held {
		params.IDs, params.EndpointIDs = append(params.IDs, send.ID), append(params.EndpointIDs, send.EndpointID)
	}
	params.EndpointIDs = slices.Compact(slices.Sorted(slices.Values(params.EndpointIDs)))
	params.RowLimit = int32(batchSize / len(params.EndpointIDs))
	if err := in(q.Later()).SetHeldSendsAside(ctx, params); err != nil {
		return fmt.Errorf("setting held sends aside: %w", err)
	}
	return nil
}

// Release gives due times to the sends of holds that have ended. Endpoints take turns,
// so a long backlog keeps no other waiting. A send that another hold covers is set aside again when it is claimed.
func Release(ctx context.Context, db *store.DB) error {
	err := loop.TakeTurns(ctx, in(db.Queries).ListEndedHolds, func(ctx context.Context, holdID string) (bool, error) {
		return true, store.Walk(ctx, db.Pipeline, func(q *store.Queries, after string) (string, error) { return releaseBatch(ctx, q, holdID, after) })
	})
	if err != nil {
		return err
	}
	return store.Repeat(ctx, db.Pipeline, func(q *store.Queries) (bool, error) { return releasePastDowngrades(ctx, q) })
}

// releasePastDowngrades releases what a failed downgrade holds for endpoints that have since moved to another version.
func releasePastDowngrades(ctx context.Context, q *store.Queries) (more bool, err error) {
	moved, err := in(q).ListEndpointsPastDowngrades(ctx, mostReleased)
	if err != nil || len(moved) == 0 {
		return false, err
	}
	var endpointIDs []string
	for _, m := range moved {
		if m.HoldID == moved[0].HoldID {
			endpointIDs = append(endpointIDs, m.ID)
		}
	}
	return true, release(ctx, q, moved[0].HoldID, endpointIDs)
}

// releaseBatch returns the last of its endpoints, or "" if it found none.
func releaseBatch(ctx context.Context, q *store.Queries, holdID, after string) (last string, err error) {
	endpointIDs, err := in(q).ListHeldEndpoints(ctx, queries.ListHeldEndpointsParams{HoldID: holdID, After: after, RowLimit: mostReleased})
	if err != nil || len(endpointIDs) == 0 {
		return "", err
	}
	return endpointIDs[len(endpointIDs)-1], release(ctx, q, holdID, endpointIDs)
}

func release(ctx context.Context, q *store.Queries, holdID string, endpointIDs []string) error {
	if _, err := Lock(ctx, q, endpointIDs...); err != nil {
		return err
	}
	return in(q.Later()).ReleaseSends(ctx, queries.ReleaseSendsParams{
		HoldID: holdID, EndpointIDs: endpointIDs, GapSeconds: (time.Second / ReleasePerSecond).Seconds(), RowLimit: int32(batchSize / len(endpointIDs)),
	})
}

// CountHeld returns how many sends each hold has set aside, up to a limit, by its id.
func CountHeld(ctx context.Context, q *store.Queries, limit int32) (map[string]int64, error) {
	rows, err := in(q).CountHeldSends(ctx, limit)
	if err != nil {
		return nil, fmt.Errorf("counting held sends: %w", err)
	}
	counts := make(map[string]int64, len(rows))
	for _, row := range rows {
		counts[row.ID] = row.Sends
	}
	return counts, nil
}
