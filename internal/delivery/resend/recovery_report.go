package resend

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// UndeliveredCap is where a report's count of undelivered events stops.
const UndeliveredCap = 1000

// RecoveryReport is a recovery with what is left to do after it.
type RecoveryReport struct {
	Recovery
	// Undelivered counts what the endpoint has failed, retrying or skipped now, in
	// the run's range or not. It is counted only once the run has ended.
	Undelivered      int64
	UndeliveredSince time.Time
	// WentStale is true of an ended run that passed some over, if undelivered events went stale meanwhile.
	WentStale bool
	// Held is true while a hold keeps its sends back, and AskedToWaitUntil is set while the endpoint's Retry-After does.
	Held             bool
	AskedToWaitUntil *time.Time
}

// ReportRecovery returns one recovery's report.
func ReportRecovery(ctx context.Context, db *store.DB, scope auth.Scope, id string) (report RecoveryReport, err error) {
	if report.Recovery, err = GetRecovery(ctx, db, scope, id); err != nil {
		return report, err
	}
	if report.State == Running {
		err = report.addWait(ctx, db)
		return report, err
	}
	left, err := db.CountLeftAfterRecovery(ctx, store.CountLeftAfterRecoveryParams{
		AccountID: scope.Account(), EndpointID: report.Destination.ID, RowLimit: UndeliveredCap,
	})
	if err != nil {
		return report, fmt.Errorf("counting what is still undelivered: %w", err)
	}
	report.Undelivered, report.UndeliveredSince = left.Events, left.Since
	if report.Passed > 0 {
		if report.WentStale, err = db.WentStaleDuringRecovery(ctx, store.WentStaleDuringRecoveryParams{ID: report.ID, RowLimit: UndeliveredCap}); err != nil {
			return report, fmt.Errorf("looking for what went stale: %w", err)
		}
	}
	return report, nil
}

func (r *RecoveryReport) addWait(ctx context.Context, db *store.DB) error {
	wait, err := db.GetRecoveryWait(ctx, r.ID)
	if err != nil {
		return fmt.Errorf("finding what the recovery waits for: %w", err)
	}
	r.Held = wait.Held
	if wait.RetryAfterUntil.After(wait.Now) {
		r.AskedToWaitUntil = &wait.RetryAfterUntil
	}
	return nil
}

// Finding is what the records prove about a recovery.
type Finding int

// The findings. Those from NothingChosen on are of a run that went through its whole list.
const (
	Sending Finding = iota + 1
	HeldByPause
	HeldByUs
	AskedToWait
	StoppedByFailures
	StoppedByPerson
	StoppedBySwitch
	NothingChosen
	// SomeRejected is of a run whose only failures were rejections.
	SomeRejected
	SomeFailed
	OthersUndelivered
	SomeStale
	NoneNeeded
	// NoneLeft is of a run with events that it did not deliver itself, and that retention may have removed.
	NoneLeft
	AllDelivered
)

// Finding says how the run stands. AllDelivered takes a 2xx for each of its events,
// and an endpoint with nothing else undelivered.
func (r RecoveryReport) Finding() Finding {
	switch {
	case r.State == Running && r.Destination.Status == endpoint.Paused:
		return HeldByPause
	case r.Held:
		return HeldByUs
	case r.AskedToWaitUntil != nil:
		return AskedToWait
	case r.State == Running:
		return Sending
	case r.State == StillDown:
		return StoppedByFailures
	case r.State == Cancelled:
		return StoppedByPerson
	case r.State == EndpointOff:
		return StoppedBySwitch
	case r.Total == 0:
		return NothingChosen
	case r.Failed > r.Rejected:
		return SomeFailed
	case r.Rejected > 0:
		return SomeRejected
	case r.Undelivered > 0:
		return OthersUndelivered
	case r.WentStale:
		return SomeStale
	case r.Delivered == 0:
		return NoneNeeded
	case r.Delivered < r.Total:
		return NoneLeft
	}
	return AllDelivered
}
