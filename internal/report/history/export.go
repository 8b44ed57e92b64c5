package history

import (
	"cmp"
	"context"
	"encoding/csv"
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
	"attempt_id", "trigger", "number", "of", "requested_by", "url", "sent_at", "duration_ms", "status", "failure_kind", "error", "webhook_id",
}

// ExportForExcel is Export after a byte-order mark, without which Excel does not read a CSV as UTF-8.
func ExportForExcel(ctx context.Context, db *store.DB, scope auth.Scope, filter DeliveryFilter, to io.Writer) error {
	return export(ctx, db, scope, filter, "\ufeff", to)
}

// Export writes the deliveries that match as CSV: a row for each attempt, and
// one for a delivery that has none. A null is an empty cell. It holds one page
// in memory, and writes nothing if the filter is refused.
func Export(ctx context.Context, db *store.DB, scope auth.Scope, filter DeliveryFilter, to io.Writer) error {
	return export(ctx, db, scope, filter, "", to)
}

func export(ctx context.Context, db *store.DB, scope auth.Scope, filter DeliveryFilter, mark string, to io.Writer) error {
	out := csv.NewWriter(to)
	out.UseCRLF = true
	rows := [][]string{append([]string{mark + exportColumns[0]}, exportColumns[1:]...)}
	for request := (keyset.Request{Limit: keyset.MaxLimit}); ; rows = nil {
		page, err := ListDeliveries(ctx, db, scope, filter, request)
		if err != nil {
			return err
		}
		webhookIDs, err := WebhookIDs(ctx, db, scope, page.Items)
		if err != nil {
			return err
		}
		for _, d := range page.Items {
			rows = append(rows, exportRows(d, csvtext.Cell(cmp.Or(webhookIDs[d.EventID], d.EventID)))...)
		}
		if err := out.WriteAll(rows); err != nil {
			return fmt.Errorf("writing the CSV: %w", err)
		}
		if page.Next == "" {
			return nil
		}
		request.Cursor = page.Next
	}
}

func exportRows(d Delivery, webhookID string) (rows [][]string) {
	const layout = "2006-01-02T15:04:05.000Z"
	lead := []string{d.ID, d.EventID, cell(&d.EventType), d.CreatedAt.UTC().Format(layout), d.Destination.ID, string(d.State)}
	if d.Destination.Callback {
		lead[4] = ""
	}
	for _, a := range d.Attempts {
		rows = append(rows, slices.Concat(lead, []string{
			a.ID, string(a.Trigger), cell(a.Number), cell(a.Of), cell(a.RequestedBy), cell(&a.URL), a.SentAt.UTC().Format(layout),
			cell(store.Millis[int64](a.Duration)), cell(a.Status), cell(a.FailureKind), cell(a.Error), webhookID,
		}))
	}
	if rows == nil {
		rows = [][]string{slices.Concat(lead, make([]string, len(exportColumns)-len(lead)-1), []string{webhookID})}
	}
	return rows
}

// cell is empty for a null.
func cell[T ~string | int32 | int64](value *T) string {
	if value == nil {
		return ""
	}
	return csvtext.Cell(fmt.Sprint(*value))
}
