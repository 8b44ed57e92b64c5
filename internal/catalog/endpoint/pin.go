package endpoint

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// ChooseVersion reads a version as typed for an endpoint that has the present one. Nil keeps that.
func ChooseVersion(ctx context.Context, q *store.Queries, scope auth.Scope, present shape.Version, typed *string) (shape.Version, error) {
	if typed == nil {
		return present, nil
	}
	if v, err := shape.Parse("version", *typed); err != nil || v == present {
		return v, err
	}
	calendar, own, err := account.Versions(ctx, q, scope)
	if err != nil {
		return "", err
	}
	return calendar.Choose(*typed, scope.IsOperator(), own)
}

// firstVersion is that of a new endpoint.
func firstVersion(ctx context.Context, q *store.Queries, scope auth.Scope, f Fields) (shape.Version, error) {
	calendar, own, err := account.Versions(ctx, q, scope)
	switch {
	case err != nil:
		return "", err
	case f.Alerts != nil && *f.Alerts:
		return shape.Original, nil
	case f.Version != nil:
		return calendar.Choose(*f.Version, scope.IsOperator(), own)
	case f.InAccountsVersion || scope.Account() == account.OperatorID:
		return own, nil
	}
	return max(own, calendar.Newest()), nil
}

// FormerVersion returns the version that an endpoint had before its present one, or nil.
func (r Registry) FormerVersion(ctx context.Context, scope auth.Scope, id string) (*shape.Version, error) {
	former, err := r.DB.GetFormerVersion(ctx, store.GetFormerVersionParams{AccountID: scope.Account(), ID: id})
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return &former, err
}

// EndVersions moves every endpoint and account up from the versions whose sunset has come.
func EndVersions(ctx context.Context, db *store.DB) error {
	due, err := db.ListDueSunsets(ctx)
	if err != nil || len(due) == 0 {
		return err
	}
	if err := store.Repeat(ctx, db.Write, func(q *store.Queries) (bool, error) { return moveUp(ctx, q, due[0]) }); err != nil {
		return fmt.Errorf("moving up to version %s: %w", due[0], err)
	}
	return db.EndSunsets(ctx)
}

func moveUp(ctx context.Context, q *store.Queries, to shape.Version) (more bool, err error) {
	const atOnce = 100
	moved, err := q.MoveEndpointsUp(ctx, store.MoveEndpointsUpParams{Version: string(to), RowLimit: atOnce})
	if err != nil {
		return false, err
	}
	for _, e := range moved {
		detail := fmt.Sprintf("Version: %s → %s, because the earlier one has ended", shape.Version(e.Former).Name(), to)
		if err := audit.RecordAs(ctx, q.Later(), audit.System, e.AccountID, note(audit.ChangedEndpoint, store.Endpoint{ID: e.ID, URL: e.URL, Description: e.Description}, detail)); err != nil {
			return false, err
		}
	}
	if len(moved) > 0 {
		return true, nil
	}
	accountIDs, err := q.MoveAccountsUp(ctx, store.MoveAccountsUpParams{Version: string(to), RowLimit: atOnce})
	if err != nil || len(accountIDs) == 0 {
		return false, err
	}
	return true, audit.RecordInAccounts(ctx, q, audit.System, accountIDs, audit.Note{Action: audit.ChangedCatalog, Detail: fmt.Sprintf("Version: %s, because the earlier ones have ended", to)})
}
