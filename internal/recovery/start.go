package recovery

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/audit"
	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/endpoint"
	"github.com/waybill-project/waybill/internal/eventtype"
	"github.com/waybill-project/waybill/internal/fault"
	"github.com/waybill-project/waybill/internal/history"
	"github.com/waybill-project/waybill/internal/id"
	"github.com/waybill-project/waybill/internal/store"
)

// The pace that a recovery has unless it is told, and the highest.
const (
	DefaultPerSecond = 50
	MaxPerSecond     = 1000
)

// Request chooses what to send, as typed.
type Request struct {
	// Period bounds when the events were published. Since is required.
	history.Period
	// EventTypes may have wildcards. None means every type.
	EventTypes       []string
	IncludeDelivered bool
	// PerSecond is nil for the default.
	PerSecond *int
}

var likeEscapes = strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`, "*", "%")

// plan is a checked Request.
type plan struct {
	choice     store.CountRecoverableParams
	eventTypes []string
	perSecond  int
}

func (r Request) check(scope auth.Scope, endpointID string, now time.Time) (p plan, err error) {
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
		AccountID: scope.Account(), EndpointID: endpointID, Since: *since, Until: *cmp.Or(until, &now),
		IncludeDelivered: r.IncludeDelivered, TypePatterns: []string{},
	}
	p.eventTypes, err = eventtype.Subscriptions("event_types", r.EventTypes)
	for _, pattern := range p.eventTypes {
		p.choice.TypePatterns = append(p.choice.TypePatterns, likeEscapes.Replace(pattern))
	}
	return p, err
}

// Preview is what a Request would send now.
type Preview struct {
	Since, Until time.Time
	PerSecond    int
	Total        int64
	// ByState counts a held retry as retrying.
	ByState map[history.State]int64
}

// Count previews a recovery.
func Count(ctx context.Context, db *store.DB, scope auth.Scope, endpointID string, request Request) (preview Preview, err error) {
	err = db.Read(ctx, func(q *store.Queries) error {
		now, err := q.Now(ctx)
		if err != nil {
			return err
		}
		p, err := request.check(scope, endpointID, now)
		if err != nil {
			return err
		}
		preview = Preview{Since: p.choice.Since, Until: p.choice.Until, PerSecond: p.perSecond, ByState: map[history.State]int64{}}
		rows, err := q.CountRecoverable(ctx, p.choice)
		for _, row := range rows {
			preview.ByState[history.State(row.Kind)] = row.Total
			preview.Total += row.Total
		}
		return err
	})
	return preview, err
}

// prepare checks a request from a caller who means to start it.
func (r Request) prepare(ctx context.Context, q *store.Queries, scope auth.Scope, endpointID string) (to store.Endpoint, p plan, err error) {
	to, err = q.GetDestination(ctx, store.GetDestinationParams{AccountID: scope.Account(), ID: endpointID})
	if err := cmp.Or(store.Missing(err, "endpoint", endpointID), scope.Require(auth.Replay)); err != nil {
		return to, p, err
	}
	now, err := q.Now(ctx)
	if err != nil {
		return to, p, err
	}
	p, err = r.check(scope, endpointID, now)
	return to, p, err
}

// Check refuses what Start would, but for an endpoint that is paused or disabled.
func Check(ctx context.Context, db *store.DB, scope auth.Scope, endpointID string, request Request) error {
	if _, _, err := request.prepare(ctx, db.Queries, scope, endpointID); err != nil {
		return err
	}
	return refuseSecond(ctx, db.Queries, endpointID)
}

// Start begins a recovery of an endpoint or a callback host.
func Start(ctx context.Context, db *store.DB, wake func(endpointIDs ...string), scope auth.Scope, endpointID string, request Request) (Recovery, error) {
	recoveryID := id.Recovery.New()
	err := db.Write(ctx, func(q *store.Queries) error {
		to, p, err := request.prepare(ctx, q, scope, endpointID)
		if err != nil {
			return err
		}
		// The list may be long, so it is made before the lock that live sends need.
		c := p.choice
		total, err := q.InsertRecoveryItems(ctx, store.InsertRecoveryItemsParams{
			RecoveryID: recoveryID, AccountID: c.AccountID, EndpointID: c.EndpointID, Since: c.Since, Until: c.Until,
			IncludeDelivered: c.IncludeDelivered, TypePatterns: c.TypePatterns,
		})
		if err == nil {
			err = lockIdle(ctx, q, scope, endpointID)
		}
		if err == nil {
			err = q.CreateRecovery(ctx, store.CreateRecoveryParams{
				ID: recoveryID, AccountID: c.AccountID, EndpointID: c.EndpointID, Since: c.Since, Until: c.Until, EventTypes: p.eventTypes,
				IncludeDelivered: c.IncludeDelivered, PerSecond: int32(p.perSecond), RequestedBy: scope.Actor(), Total: total,
			})
		}
		if err == nil {
			err = Advance(ctx, q, recoveryID)
		}
		if err != nil {
			return err
		}
		return audit.Record(ctx, q, scope, audit.Note{
			Action: audit.StartedRecovery, SubjectID: recoveryID, SubjectName: endpoint.Name(to.Description, to.URL),
			Detail: fmt.Sprintf("Events to send: %d", total),
		})
	})
	if err != nil {
		return Recovery{}, err
	}
	wake(endpointID)
	return Get(ctx, db, scope, recoveryID)
}

// lockIdle locks an endpoint that is active and has no recovery.
func lockIdle(ctx context.Context, q *store.Queries, scope auth.Scope, endpointID string) error {
	to, err := endpoint.Lock(ctx, q, scope, endpointID, auth.Replay)
	if err := cmp.Or(err, endpoint.Status(to.Status).Sendable("recover")); err != nil {
		return err
	}
	return refuseSecond(ctx, q, endpointID)
}

func refuseSecond(ctx context.Context, q *store.Queries, endpointID string) error {
	busy, err := q.IsRecovering(ctx, endpointID)
	if busy {
		return fault.Conflict("this endpoint has a recovery that is still sending; wait for it, or cancel it")
	}
	return err
}
