package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/web/admit"
)

// replySizes lists the operations that are not admit.Small.
var replySizes = map[string]admit.Size{
	"listEvents":      admit.Page,
	"readFeed":        admit.Page,
	"tryFilter":       admit.Page,
	"listDeliveries":  admit.Page,
	"listEndpoints":   admit.Page,
	"listEventTypes":  admit.Page,
	"tryTransform":    admit.Page,
	"getDeliveryBody": admit.OnePayload,
	"withdrawEvent":   admit.OnePayload,
	"erasePayload":    admit.OnePayload,
	"getEvent":        admit.OnePayload,

	"getWebhooksDocument": admit.Page,
	"readAudit":           admit.Page,
	"readAccountAudit":    admit.Page,
}

// admit waits for a request's turn. It runs after the checks of the caller's key.
func (a *api) admit(ctx huma.Context, next func(huma.Context)) {
	who := admit.Customer(callerOf(ctx.Context()).Key().AccountID)
	if callerOf(ctx.Context()).Operator().CheckHeld() == nil {
		who = admit.Operator(ctx.Param("account"))
	}
	op, limit := ctx.Operation(), admit.NoBody
	if op.MaxBodyBytes > 0 {
		limit = admit.BodyLimit{Bytes: int(op.MaxBodyBytes), Refusal: fault.TooLarge("body", "is too large; the limit is %d bytes", op.MaxBodyBytes)}
	}
	r, w := humago.Unwrap(ctx)
	if err := admit.From(w).Admit(r, who, replySizes[op.OperationID], limit); err != nil {
		a.refuse(ctx, err)
		return
	}
	next(huma.WithContext(ctx, fair.WithAccount(context.WithValue(ctx.Context(), exchangeKey{}, admit.From(w)), who.Account())))
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *admit.Exchange {
	return ctx.Value(exchangeKey{}).(*admit.Exchange)
}
