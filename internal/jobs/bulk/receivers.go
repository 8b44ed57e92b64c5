package bulk

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/waybill-project/waybill/internal/base/csvtext"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/delivery/action"
	"github.com/waybill-project/waybill/internal/delivery/resend"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// Receiver is an endpoint that an action concerns.
type Receiver struct {
	AccountID, EndpointID string
	// URL is empty once the endpoint has gone.
	URL string
	// For a withdrawal or an erasure, Deliveries had been sent by their turn, and may have arrived. For a recovery they are to be sent.
	Deliveries, Accepted int64
	// StillDown is true if its recovery stopped itself.
	StillDown bool
}

// Receivers pages through an action's endpoints. The caller has read the action, and so has the right.
func Receivers(ctx context.Context, db *store.DB, a action.Action, page keyset.Request) (keyset.Page[Receiver], error) {
	return keyset.Fetch(page, func(w keyset.Window) ([]store.ListBulkEndpointsRow, error) {
		return db.ListBulkEndpoints(ctx, store.ListBulkEndpointsParams{ActionID: a.ID, After: w.Before.ID, RowLimit: w.Rows()})
	}, func(row store.ListBulkEndpointsRow) (Receiver, keyset.Key) {
		return Receiver{row.AccountID, row.EndpointID, *cmp.Or(row.URL, new("")), row.Deliveries, row.Accepted, row.Ending == string(resend.StillDown)}, keyset.Key{ID: row.EndpointID}
	})
}

// Export writes CSV. For a withdrawal or an erasure it has a row for each delivery that arrived
// or may have, as the attempts now stand. For a recovery it has a row for each endpoint.
func Export(ctx context.Context, db *store.DB, a action.Action, to io.Writer) error {
	if a.Kind == action.Recover {
		return csvtext.WritePages(to, []string{"account_id", "endpoint_id", "url", "deliveries", "delivered", "still_down"},
			func(page keyset.Request) (keyset.Page[Receiver], error) { return Receivers(ctx, db, a, page) },
			func(r Receiver) []string {
				return []string{r.AccountID, r.EndpointID, r.URL, strconv.FormatInt(r.Deliveries, 10), strconv.FormatInt(r.Accepted, 10), strconv.FormatBool(r.StillDown)}
			})
	}
	first := a.Total
	return csvtext.WritePages(to, []string{"account_id", "endpoint_id", "url", "event_id", "event_type", "delivery_id", "first_sent_at", "accepted"},
		func(keyset.Request) (page keyset.Page[store.ListBulkReceiptsRow], err error) {
			stop := max(a.Remaining(), first-stepRows)
			if page.Items, err = db.ListBulkReceipts(ctx, store.ListBulkReceiptsParams{ActionID: a.ID, First: first, Stop: stop, MayArrive: mayArrive(), Unreadable: attempt.UnreadablePayload}); err != nil {
				return page, fmt.Errorf("listing who received the events: %w", err)
			}
			first = stop
			if first > a.Remaining() {
				page.Next = "more"
			}
			return page, nil
		},
		func(r store.ListBulkReceiptsRow) []string {
			return []string{r.AccountID, r.EndpointID, r.URL, r.EventID, r.EventType, r.DeliveryID, csvtext.Time(r.FirstAt), strconv.FormatBool(r.Accepted)}
		})
}
