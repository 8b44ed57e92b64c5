package apikey

import (
	"context"
	"fmt"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Integration is an integration key, those that replace it, and the endpoints that they made.
type Integration struct {
	ID string
	// KeyID and Name are those of its newest key. Revoked is true if it has no key left.
	KeyID, Name string
	Revoked     bool
	Endpoints   int
}

// Integrations lists those of the account that have a key or an endpoint.
func (s Set) Integrations(ctx context.Context) ([]Integration, error) {
	if s.refusal != nil || s.account == nil {
		return nil, s.refusal
	}
	rows, err := s.db.ListIntegrations(ctx, *s.account)
	if err != nil {
		return nil, fmt.Errorf("listing the account's integrations: %w", err)
	}
	return each.Map(rows, func(row store.ListIntegrationsRow) Integration {
		return Integration{row.IntegrationID, row.ID, row.Name, row.Revoked, int(row.Endpoints)}
	}), nil
}

// CheckOwn answers "not found", as for an id that does not exist, unless the endpoint, delivery or recovery
// is the key's integration's. An endpoint never changes hands, so the answer holds for the whole request.
func CheckOwn(ctx context.Context, db *store.DB, by auth.Caller, thing, id string) error {
	owns, err := db.IntegrationOwns(ctx, store.IntegrationOwnsParams{IntegrationID: by.Integration(), ID: id})
	if err != nil {
		return fmt.Errorf("looking up who made the %s: %w", thing, err)
	}
	if !owns {
		return fault.NotFound(thing, id)
	}
	return nil
}
