package history

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/waybill-project/waybill/internal/base/csvtext"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

var exportColumns = []string{
	"delivery_id", "event_id", "event_type", "published_at", "endpoint_id", "state",
	"attempt_id", "trigger", "number", "of", "requested_by", "url", "sent_at", "duration_ms", "status", "failure_kind", "error", "webhook_id", "refusal",
}

// Export writes the deliveries that match as CSV: a row for each attempt, and
// one for a delivery that has none. A null is an empty cell. It holds one page
// in memory, and writes nothing if the filter is refused.
func Export(ctx context.Context, db *store.DB, scope auth.Scope, filter DeliveryFilter, to io.Writer) error {
	list := func(request keyset.Request) (rows keyset.Page[[]string], err error) {
		page, err := ListDeliveries(ctx, db, scope, filter, request)
		if err != nil {
			return rows, err
		}
		webhookIDs, err := WebhookIDs(ctx, db, scope, page.Items)
		if err != nil {
			return rows, err
		}
		for _, d := range page.Items {
			rows.Items = append(rows.Items, exportRows(d, cmp.Or(webhookIDs[d.EventID], d.EventID))...)
		}
		rows.Next = page.Next
		return rows, nil
	}
	return csvtext.WritePages(to, exportColumns, list, func(row []string) []string { return row })
}

func exportRows(d Delivery, webhookID string) (rows [][]string) {
	lead := []string{d.ID, d.EventID, d.EventType, csvtext.Time(d.CreatedAt), d.Destination.ID, string(d.State)}
	if d.Destination.Callback {
		lead[4] = ""
	}
	for _, a := range d.Attempts {
		rows = append(rows, slices.Concat(lead, []string{
			a.ID, string(a.Trigger), cell(a.Number), cell(a.Of), cell(a.RequestedBy), a.URL, csvtext.Time(a.SentAt),
			cell(store.Millis[int64](a.Duration)), cell(a.Status), cell(a.FailureKind), cell(a.Error), webhookID, cell(a.Refusal),
		}))
	}
	if rows == nil {
		rows = [][]string{slices.Concat(lead, make([]string, len(exportColumns)-len(lead)-2), []string{webhookID, ""})}
	}
	return rows
}

// cell is empty for a null.
func cell[T ~string | int32 | int64](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}
