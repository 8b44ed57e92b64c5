package resend

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// The pace that a recovery has unless it is told, and the highest.
const (
	DefaultPerSecond = 50
	MaxPerSecond     = 1000
)

// RecoveryRequest chooses what to send, as typed.
type RecoveryRequest struct {
	// Period bounds when the events were published. Since is required.
	input.Period
	// EventTypes may have wildcards. None means every type.
	EventTypes       []string
	IncludeDelivered bool
	// PerSecond is nil for the default.
	PerSecond *int
}

// plan is a checked RecoveryRequest.
type plan struct {
	choice     store.CountRecoverableParams
	eventTypes []string
	perSecond  int
}

func (r RecoveryRequest) check(accountID, endpointID string, now time.Time) (p plan, err error) {
	since, until, err := r.Parse()
	switch p.perSecond = *cmp.Or(r.PerSecond, new(DefaultPerSecond)); {
	case err != nil:
		return p, err
	case since == nil:
		return p, fault.Invalid("since", "is required")
	case since.After(now):
		return p, fault.Invalid("since", "is in the future; check its date and its time zone")
	case p.perSecond < 1 || p.perSecond > MaxPerSecond:
		return p, fault.Invalid("per_second", "must be between 1 and %d", MaxPerSecond)
	}
	p.choice = store.CountRecoverableParams{
		AccountID: accountID, EndpointID: endpointID, Since: *since, Until: *cmp.Or(until, &now),
		IncludeDelivered: r.IncludeDelivered,
	}
	p.eventTypes, err = eventtype.Subscriptions("event_types", r.EventTypes)
	p.choice.TypePatterns = eventtype.LikePatterns(p.eventTypes)
	return p, err
}

// RecoveryPreview is what a RecoveryRequest would send now.
type RecoveryPreview struct {
	Since, Until time.Time
	PerSecond    int
	Total        int64
	// These split Total by the deliveries' states. A held retry counts as retrying.
	Failed, Retrying, Skipped, Delivered int64
}

// PreviewRecovery previews a recovery.
func PreviewRecovery(ctx context.Context, db *store.DB, scope auth.Scope, endpointID string, request RecoveryRequest) (preview RecoveryPreview, err error) {
	err = db.Read(ctx, func(q *store.Queries) error {
		now, err := q.Now(ctx)
		if err != nil {
			return err
		}
		p, err := request.check(scope.Account(), endpointID, now)
		if err != nil {
			return err
		}
		preview = RecoveryPreview{Since: p.choice.Since, Until: p.choice.Until, PerSecond: p.perSecond}
		rows, err := q.CountRecoverable(ctx, p.choice)
		if err != nil {
			return fmt.Errorf("counting deliveries to recover: %w", err)
		}
		counts := map[string]*int64{"failed": &preview.Failed, "retrying": &preview.Retrying, "skipped": &preview.Skipped, "delivered": &preview.Delivered}
		for _, row := range rows {
			*counts[row.Kind] = row.Total
			preview.Total += row.Total
		}
		return nil
	})
	return preview, err
}

// prepare checks a request from a caller who means to start it.
func (r RecoveryRequest) prepare(ctx context.Context, q *store.Queries, scope auth.Scope, endpointID string) (plan, error) {
	_, err := q.GetDestination(ctx, store.GetDestinationParams{AccountID: scope.Account(), ID: endpointID})
	if err := cmp.Or(store.Missing(err, "endpoint", endpointID), scope.Require(auth.Replay)); err != nil {
		return plan{}, err
	}
	now, err := q.Now(ctx)
	if err != nil {
		return plan{}, err
	}
	return r.check(scope.Account(), endpointID, now)
}

// CheckRecovery makes the checks of StartRecovery, except that the endpoint is active.
func CheckRecovery(ctx context.Context, db *store.DB, scope auth.Scope, endpointID string, request RecoveryRequest) error {
	if _, err := request.prepare(ctx, db.Queries, scope, endpointID); err != nil {
		return err
	}
	return refuseSecond(ctx, db.Queries, endpointID)
}

// StartRecovery begins a recovery of an endpoint or a callback host.
func StartRecovery(ctx context.Context, db *store.DB, wake func(endpointIDs ...string), scope auth.Scope, endpointID string, request RecoveryRequest) (Recovery, error) {
	// A publish that read the endpoint as disabled holds this lock until its skipped
	// delivery is committed, and so can be listed.
	if err := db.LockEventCounters(ctx, []string{scope.Account()}); err != nil {
		return Recovery{}, fmt.Errorf("waiting for publishes under way: %w", err)
	}
	var recoveryID string
	err := db.Write(ctx, func(q *store.Queries) error {
		p, err := request.prepare(ctx, q, scope, endpointID)
		if err != nil {
			return err
		}
		recoveryID, err = p.start(ctx, q, scope.Who())
		return err
	})
	if err != nil {
		return Recovery{}, err
	}
	wake(endpointID)
	return GetRecovery(ctx, db, scope, recoveryID)
}

// StartRecoveryAs is StartRecovery in a background job's transaction. It checks no permission.
func StartRecoveryAs(ctx context.Context, q *store.Queries, by auth.Actor, accountID, endpointID string, request RecoveryRequest) (recoveryID string, err error) {
	now, err := q.Now(ctx)
	if err != nil {
		return "", err
	}
	p, err := request.check(accountID, endpointID, now)
	if err != nil {
		return "", err
	}
	return p.start(ctx, q, by)
}

func (p plan) start(ctx context.Context, q *store.Queries, by auth.Actor) (string, error) {
	// The list may be long, so it is made before the lock that live sends need.
	c, recoveryID := p.choice, id.Recovery.New()
	total, err := q.InsertRecoveryItems(ctx, store.InsertRecoveryItemsParams{
		RecoveryID: recoveryID, AccountID: c.AccountID, EndpointID: c.EndpointID, Since: c.Since, Until: c.Until,
		IncludeDelivered: c.IncludeDelivered, TypePatterns: c.TypePatterns,
	})
	if err != nil {
		return "", fmt.Errorf("listing deliveries to recover: %w", err)
	}
	if err := refuseHeld(ctx, q, c.AccountID, recoveryID); err != nil {
		return "", err
	}
	to, err := lockIdle(ctx, q, c.AccountID, c.EndpointID)
	if err != nil {
		return "", err
	}
	err = q.CreateRecovery(ctx, store.CreateRecoveryParams{
		ID: recoveryID, AccountID: c.AccountID, EndpointID: c.EndpointID, Since: c.Since, Until: c.Until, EventTypes: p.eventTypes,
		IncludeDelivered: c.IncludeDelivered, PerSecond: int32(p.perSecond), RequestedBy: by.Name, Total: total,
	})
	if err != nil {
		return "", fmt.Errorf("storing the recovery: %w", err)
	}
	if _, err := AdvanceRecoveries(ctx, q, recoveryID); err != nil {
		return "", err
	}
	return recoveryID, audit.RecordAs(ctx, q, by, c.AccountID, audit.Note{
		Action: audit.StartedRecovery, SubjectID: recoveryID, SubjectName: endpoint.Name(to.Description, to.URL),
		Detail: fmt.Sprintf("Events to send: %d", total),
	})
}

// refuseHeld refuses a recovery under a hold on its whole account, or on the type of one of its items.
func refuseHeld(ctx context.Context, q *store.Queries, accountID, recoveryID string) error {
	held, err := hold.On(ctx, q, accountID)
	if err != nil || len(held) == 0 {
		return err
	}
	types, err := q.ListRecoveryItemTypes(ctx, recoveryID)
	if err != nil {
		return fmt.Errorf("listing the types to recover: %w", err)
	}
	for _, eventType := range append(types, "") { // only a hold on every type matches the empty one
		if err := held.Refuse(eventType, "recover"); err != nil {
			return err
		}
	}
	return nil
}

// lockIdle locks an endpoint that is active and has no recovery.
func lockIdle(ctx context.Context, q *store.Queries, accountID, endpointID string) (store.Endpoint, error) {
	to, err := q.LockDestination(ctx, store.LockDestinationParams{AccountID: accountID, ID: endpointID})
	if err := cmp.Or(store.Missing(err, "endpoint", endpointID), endpoint.Status(to.Status).Sendable("recover")); err != nil {
		return to, err
	}
	return to, refuseSecond(ctx, q, endpointID)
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
