package api

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/report/history"
)

// Exported counts an export's lines by their kind.
type Exported map[string]int

// exportLine is one line of an export.
type exportLine[T any] struct {
	Kind string `json:"kind"`
	Data T      `json:"data"`
}

// exportWriter keeps its first error, and writes nothing after it.
type exportWriter struct {
	encoder *json.Encoder
	counts  Exported
	err     error
}

func writeLine[T any](w *exportWriter, kind string, data T) {
	if w.err == nil {
		w.err = w.encoder.Encode(exportLine[T]{kind, data})
	}
}

// writeList holds one page in memory.
func writeList[From, To any](w *exportWriter, kind string, convert func(From) To, list func(keyset.Request) (keyset.Page[From], error)) {
	w.counts[kind] = 0
	for request := (keyset.Request{Limit: keyset.MaxLimit}); w.err == nil; {
		var page keyset.Page[From]
		page, w.err = list(request)
		for _, item := range page.Items {
			writeLine(w, kind, convert(item))
		}
		w.counts[kind] += len(page.Items)
		if page.Next == "" {
			return
		}
		request.Cursor = page.Next
	}
}

// Export writes an account as JSON lines, in the shapes that the API answers with, for `waybill admin export`. The file
// is fit to hand to the customer: it has no secret, no token of a URL, and nothing that is the operator's own.
// Only a whole one ends with a line of the kind "end".
func Export(ctx context.Context, endpoints endpoint.Registry, accountID string, to io.Writer) (Exported, error) {
	db := endpoints.DB
	scope, err := auth.CommandLineOperator(db).Scope(ctx, accountID)
	if err != nil {
		return nil, err
	}
	// A scope that may not edit endpoints gets their URLs masked.
	masked, err := auth.CommandLine().Inspect(ctx, db, accountID)
	if err != nil {
		return nil, err
	}
	stored, err := account.Get(ctx, db, scope)
	if err != nil {
		return nil, err
	}
	if err := audit.Record(ctx, db.Queries, scope, audit.Note{Action: audit.ExportedAccount}); err != nil {
		return nil, err
	}
	buffered := bufio.NewWriter(to)
	w := &exportWriter{encoder: json.NewEncoder(buffered), counts: Exported{}}
	w.encoder.SetEscapeHTML(false)

	stored.Metadata = map[string]string{}
	writeLine(w, "account", fromAccount(stored))
	writeList(w, "user", fromUser, func(r keyset.Request) (keyset.Page[account.User], error) { return account.ListUsers(ctx, db, scope, r) })
	writeList(w, "endpoint", fromEndpoint, func(r keyset.Request) (diagnosed keyset.Page[diagnosis.Endpoint], err error) {
		page, err := endpoints.List(ctx, masked, r)
		if err != nil {
			return diagnosed, err
		}
		diagnosed.Next = page.Next
		diagnosed.Items, err = diagnosis.OfEndpoints(ctx, db, scope, page.Items...)
		return diagnosed, err
	})
	writeList(w, "event", fromEvent, func(r keyset.Request) (keyset.Page[history.Event], error) {
		events, err := history.ListEvents(ctx, db, scope, history.EventFilter{WithAlerts: true}, r)
		return events.Page, err
	})
	writeList(w, "delivery", fromDelivery, func(r keyset.Request) (keyset.Page[history.Delivery], error) {
		return history.ListDeliveries(ctx, db, scope, history.DeliveryFilter{}, r)
	})
	forCustomer := func(e audit.Entry) AuditEntry { return fromEntry(e.ForCustomer()) }
	writeList(w, "activity", forCustomer, func(r keyset.Request) (keyset.Page[audit.Entry], error) { return audit.List(ctx, db, scope, "", r) })
	writeLine(w, "end", w.counts)
	if err := cmp.Or(w.err, buffered.Flush()); err != nil {
		return nil, fmt.Errorf("the export is incomplete: %w", err)
	}
	return w.counts, nil
}
