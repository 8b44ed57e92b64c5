package endpoint

import (
	"context"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// ErrDeletedSinceImport refuses to import again an endpoint that its customer has deleted.
var ErrDeletedSinceImport = fault.Conflict("this endpoint was imported before, and its customer has deleted it")

// ImportKey is the idempotency key of the endpoint that has this id in a file.
func ImportKey(theirID string) string { return "import:" + theirID }

func isImportKey(key string) bool {
	return strings.HasPrefix(key, ImportKey("")) || strings.HasPrefix(key, SvixImportKey(""))
}

// SvixImportKey is the idempotency key of the endpoint that had this id in Svix.
func SvixImportKey(svixID string) string { return "import-svix:" + svixID }

// Resolve finds an endpoint by its id, its external id, or the id that it had in Svix.
func (r Registry) Resolve(ctx context.Context, scope auth.Scope, name string) (Endpoint, error) {
	row, err := r.DB.ResolveEndpoint(ctx, store.ResolveEndpointParams{AccountID: scope.Account(), Name: name, ImportKey: SvixImportKey(name)})
	return r.shownTo(scope, row), store.Missing(err, "endpoint", name)
}

// ByID returns those of the account's endpoints that have these ids, deleted ones too.
func (r Registry) ByID(ctx context.Context, scope auth.Scope, ids []string) (map[string]Endpoint, error) {
	rows, err := store.ReadRows(ctx, r.DB, "endpoints", (*store.Queries).ListEndpointsByID, store.ListEndpointsByIDParams{AccountID: scope.Account(), IDs: ids})
	found := make(map[string]Endpoint, len(rows))
	for _, row := range rows {
		found[row.ID] = r.shownTo(scope, row)
	}
	return found, err
}
