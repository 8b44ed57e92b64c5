package account

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/hide"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// Catalog is which events, and how much of the portal, an account is offered.
type Catalog struct {
	// Version is for whatever names none of its own: its callback URLs, its feed, and the endpoints that are imported.
	Version shape.Version
	// Features show it the types that need one of them.
	Features []string
	Hide     hide.Parts
}

// CatalogChange is a Catalog as typed. What is nil stays as it is.
type CatalogChange struct {
	Version        *string
	Features, Hide *[]string
}

// Versions reads the calendar, and the version that the scope's account has now.
func Versions(ctx context.Context, q *store.Queries, scope auth.Scope) (calendar shape.Calendar, own shape.Version, err error) {
	if calendar, err = q.Calendar(ctx); err != nil || len(calendar.Releases) == 0 || scope.Account() == OperatorID {
		return calendar, shape.Original, err
	}
	row, err := q.GetAccount(ctx, scope.Account())
	return calendar, max(row.Version, calendar.Oldest()), store.Missing(err, "account", scope.Account())
}

// Hidden returns what is kept from a caller, given what the installation hides. Nothing is from the operator.
func Hidden(ctx context.Context, db *store.DB, scope auth.Scope, everywhere hide.Parts) (hide.Parts, error) {
	if scope.IsOperator() {
		return nil, nil
	}
	row, err := db.GetAccount(ctx, scope.Account())
	return slices.Concat(everywhere, row.Hide), store.Missing(err, "account", scope.Account())
}

// save changes the catalog of an account whose lock the caller holds.
func (c CatalogChange) save(ctx context.Context, q *store.Queries, op auth.Operator, a *Account) (err error) {
	was := a.Catalog
	if c.Version != nil {
		calendar, err := q.Calendar(ctx)
		if err != nil {
			return err
		}
		if a.Catalog.Version, err = calendar.Choose(*c.Version, true); err != nil {
			return err
		}
	}
	if a.Catalog.Features, err = input.Labels("features", *cmp.Or(c.Features, &a.Catalog.Features)); err != nil {
		return err
	}
	if a.Catalog.Hide, err = hide.Parse(*cmp.Or(c.Hide, (*[]string)(&a.Catalog.Hide))); err != nil {
		return err
	}
	// The names of features are left out, for customers read this log.
	var changes []string
	if a.Catalog.Version != was.Version {
		changes = append(changes, fmt.Sprintf("Version: %s → %s", was.Version.Name(), a.Catalog.Version.Name()))
	}
	if !slices.Equal(a.Catalog.Features, was.Features) {
		changes = append(changes, "Other features")
	}
	if !slices.Equal(a.Catalog.Hide, was.Hide) {
		changes = append(changes, "Not offered: "+cmp.Or(strings.Join(a.Catalog.Hide, ", "), "nothing"))
	}
	if changes == nil {
		return nil
	}
	if err := q.SetAccountCatalog(ctx, store.SetAccountCatalogParams{ID: a.ID, Version: a.Catalog.Version, Features: a.Catalog.Features, Hide: a.Catalog.Hide}); err != nil {
		return fmt.Errorf("saving the account's version and features: %w", err)
	}
	return audit.RecordAs(ctx, q, op.Who(), a.ID, audit.Note{Action: audit.ChangedCatalog, Detail: strings.Join(changes, "\n")})
}
