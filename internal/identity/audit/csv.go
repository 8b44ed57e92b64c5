package audit

import (
	"context"
	"io"
	"slices"

	"github.com/waybill-project/waybill/internal/base/csvtext"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

var csvColumns = []string{"id", "created_at", "actor", "actor_kind", "action", "subject_id", "subject_name", "detail", "reason"}

func csvRow(e Entry) []string {
	return []string{e.ID, csvtext.Time(e.At), e.Actor.Name, string(e.Actor.Kind), string(e.Action), e.SubjectID, e.SubjectName, e.Detail, e.Actor.Reason}
}

// Export writes all that List pages through as CSV, as the account's own people may read it.
func Export(ctx context.Context, db *store.DB, scope auth.Scope, to io.Writer) error {
	list := func(request keyset.Request) (keyset.Page[Entry], error) { return List(ctx, db, scope, "", request) }
	return csvtext.WritePages(to, csvColumns, list, func(e Entry) []string { return csvRow(e.ForCustomer()) })
}

// ExportAll writes all that ListAll pages through as CSV.
func ExportAll(ctx context.Context, db *store.DB, reader auth.Staff, to io.Writer) error {
	list := func(request keyset.Request) (keyset.Page[Entry], error) { return ListAll(ctx, db, reader, request) }
	columns := slices.Concat(csvColumns, []string{"account_id", "actor_email"})
	return csvtext.WritePages(to, columns, list, func(e Entry) []string { return append(csvRow(e), e.AccountID, e.Actor.Email) })
}
