package resend

import (
	"cmp"
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// CheckRecovery makes the checks of StartRecovery, except that the endpoint is active.
func CheckRecovery(ctx context.Context, db *store.DB, scope auth.Scope, endpointID string, request RecoveryRequest) error {
	p, err := request.check(ctx, db, scope, endpointID)
	if err != nil {
		return err
	}
	if request.PreviewID != "" {
		if _, err := action.TakePreview(ctx, db.Queries, scope.Account(), request.PreviewID, action.Recover, p.choice); err != nil {
			return err
		}
	}
	return refuseSecond(ctx, db.Queries, endpointID)
}

// StartRecovery begins a recovery of an endpoint or a callback host. Starting a preview again returns its recovery.
func StartRecovery(ctx context.Context, db *store.DB, wake func(endpointIDs ...string), scope auth.Scope, endpointID string, request RecoveryRequest) (Recovery, error) {
	p, err := request.check(ctx, db, scope, endpointID)
	if err != nil {
		return Recovery{}, err
	}
	if request.PreviewID == "" {
		// A publish that read the endpoint as disabled holds this lock until its skipped
		// delivery is committed, and so can be listed.
		if err := db.LockEventCounters(ctx, []string{scope.Account()}); err != nil {
			return Recovery{}, fmt.Errorf("waiting for publishes under way: %w", err)
		}
		if err := p.filterAgain(ctx, db); err != nil {
			return Recovery{}, err
		}
	}
	err = db.Write(ctx, func(q *store.Queries) error {
		// The list may be long, so it is made before the lock that live sends need.
		if err := p.take(ctx, q, request.PreviewID); err != nil || p.State != action.Counted {
			return err
		}
		return beginRecovery(ctx, q, &p.Action, endpointID, request.DefaultPolicy)
	})
	if err != nil {
		return Recovery{}, err
	}
	wake(endpointID)
	return findOne(ctx, db, scope, store.ListRecoveriesParams{ActionID: p.ID})
}

// take gives the plan its members: those of a preview, or else those that match now.
func (p *plan) take(ctx context.Context, q *store.Queries, previewID string) error {
	if previewID == "" {
		refusal, err := p.count(ctx, q)
		return cmp.Or(err, refusal)
	}
	counted, err := action.TakePreview(ctx, q, p.AccountID, previewID, action.Recover, p.choice)
	counted.PerSecond, counted.By = p.PerSecond, p.By
	p.Action = counted
	return err
}

// beginRecovery starts a counted recovery of one endpoint, which must be active and have no other.
func beginRecovery(ctx context.Context, q *store.Queries, a *action.Action, endpointID, defaultPolicy string) error {
	to, err := q.LockDestination(ctx, store.LockDestinationParams{AccountID: a.AccountID, ID: endpointID})
	if err := cmp.Or(store.Missing(err, "endpoint", endpointID), endpoint.Status(to.Status).Sendable("recover")); err != nil {
		return err
	}
	if err := refuseSecond(ctx, q, endpointID); err != nil {
		return err
	}
	if err := addDeliveries(ctx, q, a, defaultPolicy); err != nil {
		return err
	}
	share := Share{id.Recovery.New(), a.AccountID, endpointID, endpoint.Name(to.Description, to.URL), a.Total}
	if err := begin(ctx, q, a, []Share{share}); err != nil {
		return err
	}
	return share.Record(ctx, q, a.By)
}

// Record logs the start of a recovery in its account.
func (s Share) Record(ctx context.Context, q *store.Queries, by auth.Actor) error {
	return audit.RecordAs(ctx, q.Later(), by, s.AccountID, audit.Note{
		Action: audit.StartedRecovery, SubjectID: s.RecoveryID, SubjectName: s.EndpointName, Detail: fmt.Sprintf("Events to send: %d", s.Total),
	})
}

func refuseSecond(ctx context.Context, q *store.Queries, endpointID string) error {
	busy, err := q.IsRecovering(ctx, endpointID)
	if err != nil {
		return fmt.Errorf("looking for a running recovery: %w", err)
	}
	if busy {
		return fault.Conflict("this endpoint has a recovery that is still sending; wait for it, or cancel it")
	}
	return nil
}
