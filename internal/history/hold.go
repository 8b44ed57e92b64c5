package history

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// Hold is what, besides its due time, may keep a send to an endpoint waiting.
type Hold struct {
	// Crowded is true if the endpoint has as many requests in flight as it allows.
	Crowded bool
	// RateLimit is the endpoint's limit while requests count against it, and otherwise nil.
	RateLimit *int32
	// Head is the delivery at the front of an ordered endpoint's line, while others wait behind it.
	Head string
}

// Holding reads an endpoint's Hold.
func Holding(ctx context.Context, db *store.DB, scope auth.Scope, endpointID string) (Hold, error) {
	load, err := db.GetEndpointLoad(ctx, store.GetEndpointLoadParams{AccountID: scope.Account(), ID: endpointID})
	if err != nil {
		return Hold{}, store.Missing(err, "endpoint", endpointID)
	}
	hold := Hold{Crowded: load.InFlight >= int64(load.MaxInFlight)}
	if load.RateLimit != nil {
		use, err := db.GetRateUse(ctx, endpointID)
		if err != nil {
			return hold, err
		}
		if use.Used > 0 {
			hold.RateLimit = load.RateLimit
		}
	}
	if !load.HasLine {
		return hold, nil
	}
	head, err := db.GetHeadOfLine(ctx, endpointID)
	if hold.Head = head.DeliveryID; errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return hold, err
}
