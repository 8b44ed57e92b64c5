package resend

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// The rate that a recovery has unless it is told, and the highest.
const (
	DefaultPerSecond = 50
	MaxPerSecond     = 1000
)

// Rate checks a rate as typed, which is nil for the default.
func Rate(typed *int) (int, error) {
	perSecond := *cmp.Or(typed, new(DefaultPerSecond))
	if perSecond < 1 || perSecond > MaxPerSecond {
		return 0, fault.Invalid("per_second", "must be between 1 and %d", MaxPerSecond)
	}
	return perSecond, nil
}

// RecoveryRequest chooses what to send, as typed.
type RecoveryRequest struct {
	// Period bounds when the events were published. Since is required.
	input.Period
	// EventTypes may have wildcards. None means every type.
	EventTypes []string
	// IncludeEarlier also takes the undelivered events from before the period that had an attempt in it.
	IncludeEarlier                   bool
	IncludeDelivered, IncludeExpired bool
	// PerSecond is nil for the default.
	PerSecond *int
	// PreviewID names the preview whose set is to be sent. Without it, the recovery counts as it starts.
	PreviewID string
	// DefaultPolicy is the installation's, for an event that gets its delivery only now.
	DefaultPolicy string
}

// plan is a checked RecoveryRequest.
type plan struct {
	action.Action
	to     store.Endpoint
	offer  Offer
	choice version.Version
	// unfiltered counts the events on which a filter failed, and that the present one has not taken.
	unfiltered action.Standings
}

func (r RecoveryRequest) check(ctx context.Context, db *store.DB, scope auth.Scope, endpointID string) (p plan, err error) {
	p.to, err = db.GetDestination(ctx, store.GetDestinationParams{AccountID: scope.Account(), ID: endpointID})
	if err := cmp.Or(store.Missing(err, "endpoint", endpointID), scope.Require(auth.Replay)); err != nil {
		return p, err
	}
	p.Action = action.Action{ID: id.Action.New(), Kind: action.Recover, AccountID: scope.Account(), IncludeDelivered: r.IncludeDelivered, By: scope.Who()}
	period, err := p.Choose(ctx, db, r.Period)
	if err != nil {
		return p, err
	}
	if p.PerSecond, err = Rate(r.PerSecond); err != nil {
		return p, err
	}
	if p.EventTypes, err = eventtype.Subscriptions("event_types", r.EventTypes); err != nil {
		return p, err
	}
	p.offer = Offer{
		EndpointID: endpointID, Since: p.Since, Until: p.Until, Patterns: eventtype.LikePatterns(p.EventTypes),
		IncludeDelivered: r.IncludeDelivered, IncludeExpired: r.IncludeExpired, IncludeEarlier: r.IncludeEarlier,
	}
	p.choice = version.Of(endpointID, period.Since, period.Until, strings.Join(p.EventTypes, "\n"), fmt.Sprint(r.IncludeDelivered, r.IncludeExpired, r.IncludeEarlier))
	return p, nil
}

// count lists the plan's members. refusal is set if a hold covers the whole account, or any of them.
func (p *plan) count(ctx context.Context, q *store.Queries) (refusal, err error) {
	var held Held
	err = p.Count(ctx, q, p.choice, func() (err error) {
		maps.Copy(p.Standings, p.unfiltered)
		held, err = Add(ctx, q, &p.Action, p.offer)
		return err
	})
	if err != nil {
		return nil, err
	}
	holds, err := hold.On(ctx, q, p.AccountID)
	return holds.Refuse(held.EventType, "recover"), err // only a hold on every type matches the empty one
}

// RecoveryPreview is what a RecoveryRequest would send.
type RecoveryPreview struct {
	action.Action
	// Refusal says why it cannot be started now, or is nil.
	Refusal error
}

// PreviewRecovery counts a recovery, and keeps the set for StartRecovery.
func PreviewRecovery(ctx context.Context, db *store.DB, scope auth.Scope, endpointID string, request RecoveryRequest) (preview RecoveryPreview, err error) {
	p, err := request.check(ctx, db, scope, endpointID)
	if err != nil {
		return preview, err
	}
	if err := p.filterAgain(ctx, db); err != nil {
		return preview, err
	}
	err = action.Preview(ctx, db, scope.Account(), func(q *store.Queries) (err error) {
		preview.Refusal, err = p.count(ctx, q)
		return err
	})
	preview.Action = p.Action
	return preview, err
}
