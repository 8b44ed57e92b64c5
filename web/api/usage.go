package api

import (
	"context"
	"net/http"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/hide"
	"github.com/waybill-project/waybill/internal/report/usage"
)

// Usage is one account's counts for a day in UTC, test events apart.
type Usage struct {
	AccountID    string `json:"account_id"`
	Day          string `json:"day" format:"date"`
	Events       int64  `json:"events"`
	Attempts     int64  `json:"attempts"`
	PayloadBytes int64  `json:"payload_bytes" doc:"Of the events as they were published"`
}

func fromDay(d usage.Day) Usage {
	return Usage{d.AccountID, usage.Date(d), d.Events, d.Attempts, d.PayloadBytes}
}

func (a *api) usage() {
	operate(a, route("GET /usage", "getUsage", "List every account's daily usage", http.StatusOK),
		func(ctx context.Context, op auth.Operator, in *struct {
			Paging
			Period
		}) (*reply[List[Usage]], error) {
			page, err := usage.OfAll(a.DB, op, input.Period(in.Period)).List(ctx, in.request())
			return list(page, fromDay), err
		})

	scoped(a, route("GET /accounts/{account}/usage", "getAccountUsage", "List an account's daily usage", http.StatusOK),
		func(ctx context.Context, scope auth.Scope, in *struct {
			AccountPage
			Period
		}) (*reply[List[Usage]], error) {
			if err := a.refuseHidden(ctx, scope, hide.Usage); err != nil {
				return nil, err
			}
			page, err := usage.OfAccount(a.DB, scope, input.Period(in.Period)).List(ctx, in.request())
			return list(page, fromDay), err
		})
}
