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
	// Reached is when the last event that it tried was published. It is set for StillDown.
	Reached time.Time
}

// ReportRecovery returns one recovery's report.
func ReportRecovery(ctx context.Context, db *store.DB, scope auth.Scope, id string) (report RecoveryReport, err error) {
	if report.Recovery, err = GetRecovery(ctx, db, scope, id); err != nil || report.State == Running {
		return report, err
	}
	left, err := db.CountLeftAfterRecovery(ctx, store.CountLeftAfterRecoveryParams{
		AccountID: scope.Account(), EndpointID: report.Destination.ID, RowLimit: UndeliveredCap,
	})
	if err != nil {
		return report, fmt.Errorf("counting what is still undelivered: %w", err)
	}
	report.Undelivered, report.UndeliveredSince = left.Events, left.Since
	if report.State != StillDown {
		return report, nil
	}
	report.Reached, err = db.GetRecoveryReach(ctx, store.GetRecoveryReachParams{AccountID: scope.Account(), RecoveryID: id, RowLimit: GiveUpAfter})
	if err != nil {
		return report, fmt.Errorf("finding how far the recovery got: %w", err)
	}
	return report, nil
}

// Finding is what the records prove about a recovery.
type Finding int

// The findings. Those from NothingChosen on are of a run that went through its whole list.
const (
	Sending Finding = iota + 1
	HeldByPause
	StoppedByFailures
	StoppedByPerson
	StoppedBySwitch
	NothingChosen
	// SomeRejected is of a run whose only failures were rejections.
	SomeRejected
	SomeFailed
	OthersUndelivered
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
	case r.Delivered < r.Total:
		return NoneLeft
	}
	return AllDelivered
}
