package api

import (
	"context"
	"net/http"

	"github.com/waybill-project/waybill/internal/delivery/withdraw"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/jobs/bulk"
	"github.com/waybill-project/waybill/internal/report/history"
)

// WithdrawalRequest withdraws one event.
type WithdrawalRequest struct {
	Reason string `json:"reason" doc:"The customer reads it"`
}

// ErasureRequest erases the events about somebody.
type ErasureRequest struct {
	Subject string `json:"subject" doc:"Exactly as it was published. 422 if only letter case keeps it from every event"`
}

func (a *api) withdrawals() {
	scoped(a, a.forOperator(route("POST /accounts/{account}/events/{id}/withdraw", "withdrawEvent", "Withdraw an event, so that it is never sent again", http.StatusOK)),
		func(ctx context.Context, scope auth.Scope, in *struct {
			Item
			Body WithdrawalRequest
		}) (*reply[Event], error) {
			if err := withdraw.Event(ctx, a.DB, a.Waker.Wake, callerOf(ctx).Operator(), scope.Account(), in.ID, in.Body.Reason); err != nil {
				return nil, err
			}
			event, err := history.GetEvent(ctx, a.DB, scope, in.ID)
			return &reply[Event]{fromEvent(event)}, err
		})

	operate(a, route("DELETE /accounts/{account}/events/{id}/payload", "erasePayload", "Withdraw an event, and erase its payload", http.StatusNoContent),
		func(ctx context.Context, op auth.Operator, in *Item) (*struct{}, error) {
			return nil, withdraw.Payload(ctx, a.DB, a.Waker.Wake, op, in.Account, in.ID)
		})

	operate(a, route("POST /accounts/{account}/erasures", "eraseSubject", "Erase every event that carries a subject", http.StatusAccepted),
		func(ctx context.Context, op auth.Operator, in *struct {
			InAccount
			Body ErasureRequest
		}) (*reply[BulkAction], error) {
			action, err := bulk.EraseSubject(ctx, a.DB, op, in.Account, in.Body.Subject, "")
			return &reply[BulkAction]{fromAction(action)}, err
		})
}
