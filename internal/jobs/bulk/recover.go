package bulk

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

// startRecoveries gives each waiting endpoint a recovery of its own. It reports whether it ran out of time.
func (r Runner) startRecoveries(ctx context.Context, actionID string, ends time.Time) (more bool, err error) {
	for after := ""; ; {
		waiting, err := r.DB.ListWaitingBulkEndpoints(ctx, store.ListWaitingBulkEndpointsParams{ActionID: actionID, After: after})
		if err != nil || len(waiting) == 0 {
			return false, err
		}
		for _, e := range waiting {
			after = e.EndpointID
			switch err := r.DB.Write(ctx, func(q *store.Queries) error { return startRecovery(ctx, q, actionID, e) }); {
			case errors.Is(err, errEnded):
				return false, nil
			case fault.Is(err, fault.KindConflict): // it has another recovery, or a hold has come; it is tried again later
				continue
			case err != nil:
				return false, fmt.Errorf("recovering %s: %w", e.EndpointID, err)
			}
			r.Wake(e.EndpointID)
			if time.Now().After(ends) {
				return true, nil
			}
		}
	}
}

var errEnded = errors.New("the bulk action has ended")

func startRecovery(ctx context.Context, q *store.Queries, actionID string, e store.ListWaitingBulkEndpointsRow) error {
	row, err := q.LockBulkAction(ctx, actionID)
	if err != nil {
		return fmt.Errorf("locking the action: %w", err)
	}
	a, started := fromRow(row), store.SetBulkRecoveryParams{ActionID: actionID, EndpointID: e.EndpointID}
	if a.State != Running {
		return errEnded
	}
	to, err := q.GetDestination(ctx, store.GetDestinationParams{AccountID: e.AccountID, ID: e.EndpointID})
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return fmt.Errorf("reading the endpoint: %w", err)
	}
	if endpoint.Status(to.Status) == endpoint.Active {
		request := resend.RecoveryRequest{Period: input.Between(a.Since, &a.Until), EventTypes: a.EventTypes, PerSecond: &a.PerSecond}
		if started.RecoveryID, err = resend.StartRecoveryAs(ctx, q, a.By, e.AccountID, e.EndpointID, request); err != nil {
			return err
		}
	}
	if set, err := q.SetBulkRecovery(ctx, started); err != nil {
		return fmt.Errorf("noting its recovery: %w", err)
	} else if set == 0 {
		return fault.Conflict("another process has recovered it")
	}
	return nil
}

func followRecoveries(ctx context.Context, q *store.Queries, row store.BulkAction) error {
	progress, err := q.GetBulkRecoveryProgress(ctx, row.ID)
	if err != nil {
		return fmt.Errorf("reading the recoveries' progress: %w", err)
	}
	row.Done = max(row.Done, progress.Done)
	if progress.Open == 0 {
		row.Done = row.Total
	}
	return move(ctx, q, row, progress.Open == 0)
}

func stopRecoveries(ctx context.Context, q *store.Queries, row store.BulkAction) (more bool, err error) {
	running, err := q.ListRunningBulkRecoveries(ctx, row.ID)
	if err != nil {
		return false, fmt.Errorf("listing the action's recoveries: %w", err)
	}
	var endpointIDs []string
	for _, run := range running {
		endpointIDs = append(endpointIDs, run.EndpointID)
	}
	if _, err := sendqueue.Lock(ctx, q, endpointIDs...); err != nil {
		return false, err
	}
	for _, run := range running {
		if err := sendqueue.EndRecovery(ctx, q, run.ID, string(resend.Cancelled)); err != nil {
			return false, err
		}
	}
	return len(running) > 0, move(ctx, q, row, len(running) == 0)
}
