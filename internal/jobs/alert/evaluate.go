package alert

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

// evaluate disables an endpoint if that is due, and sends its pending alert. The
// row lock prevents duplicate alerts, and makes a success that was just recorded visible.
func (a Alerter) evaluate(ctx context.Context, q *store.Queries, accountID, endpointID string) (disabled bool, err error) {
	if _, err := sendqueue.Lock(ctx, q, endpointID); err != nil {
		return false, err
	}
	asked := map[string]string{endpointID: accountID}
	subjects, err := readSubjects(ctx, q, asked)
	if err != nil {
		return false, err
	}
	if s := subjects[0]; s.DisableAt == nil || s.DisableAt.After(s.now) {
		return s.DisabledFor != "", a.sendPending(ctx, q, s)
	}
	if err := endpoint.Disable(ctx, q, endpoint.Failing, endpointID); err != nil {
		return false, err
	}
	if _, err := sendqueue.CancelEndpoints(ctx, q, endpointID); err != nil {
		return false, err
	}
	if subjects, err = readSubjects(ctx, q, asked); err != nil {
		return false, err
	}
	return true, a.sendPending(ctx, q, subjects[0])
}

// sendPending sends the alert that is due, if any, and notes that it was sent.
func (a Alerter) sendPending(ctx context.Context, q *store.Queries, s subject) error {
	kind, told := s.pendingAlert(), s.told
	switch kind {
	case Recovered:
		if err := q.DeleteAlertState(ctx, s.endpointID); err != nil {
			return fmt.Errorf("clearing its alert state: %w", err)
		}
		s.Message = worksAgain
		return a.notify(ctx, q, s, kind)
	case Disabled:
		told.DisabledTold, told.HoursTold = &s.EnabledAt, max(told.HoursTold, 1)
	case FailingDays:
		told.WarnedAt, told.HoursTold = &s.now, 72
	case Failing:
		told.HoursTold = 1
	default:
		return nil
	}
	if err := q.PutAlertState(ctx, store.PutAlertStateParams(told)); err != nil {
		return fmt.Errorf("saving its alert state: %w", err)
	}
	return a.notify(ctx, q, s, kind)
}
