package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/internal/report/mask"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	typeDays = 7
	// MaxTypes is the length of each list in Types.
	MaxTypes = 100
)

// Types compares what was published in the last seven days with the catalogue. Names are in lower case.
type Types struct {
	// Since is a midnight in UTC.
	Since time.Time
	// Unfit comes the latest first, and Uncatalogued the most published first.
	Unfit        []UnfitType
	Uncatalogued []UncataloguedType
	// AllUncatalogued also counts those past MaxTypes.
	AllUncatalogued int64
}

// UnfitType is a type with payloads that did not fit its schema. EventID,
// AccountID, Problem and SampledAt are about a sample, if EventID is not empty.
type UnfitType = store.ListUnfitTypesRow

// UncataloguedType is a type that was published, and that the catalogue lacks.
type UncataloguedType struct {
	Name string
	// Meant is a name in the catalogue that is spelled nearly the same. It may be empty.
	Meant  string
	Events int64
	LastAt time.Time
}

// TypesForStaff reads Types for the console.
func TypesForStaff(ctx context.Context, db *store.DB, by auth.Staff, now time.Time) (Types, error) {
	if err := by.Require(auth.Support); err != nil {
		return Types{}, err
	}
	t, err := readTypes(ctx, db, now)
	if err != nil {
		return Types{}, err
	}
	screen, err := mask.ForConsole(ctx, db.Queries, each.Map(t.Unfit, func(u UnfitType) string { return u.Name })...)
	if err != nil {
		return Types{}, err
	}
	for i, u := range t.Unfit {
		t.Unfit[i].Problem = screen.Quote(u.EventID, u.Name, u.Problem)
	}
	return t, consent.Withhold(ctx, db, by, t.Unfit, func(u *UnfitType) (string, *string) { return u.AccountID, &u.Problem })
}

// TypesForOperator reads Types for the API.
func TypesForOperator(ctx context.Context, db *store.DB, op auth.Operator, now time.Time) (Types, error) {
	if err := op.Check(); err != nil {
		return Types{}, err
	}
	return readTypes(ctx, db, now)
}

func readTypes(ctx context.Context, db *store.DB, now time.Time) (t Types, err error) {
	const day = 24 * time.Hour
	t.Since = now.Truncate(day).Add(-(typeDays - 1) * day)
	if t.Unfit, err = db.ListUnfitTypes(ctx, store.ListUnfitTypesParams{Since: t.Since, RowLimit: MaxTypes}); err != nil {
		return t, fmt.Errorf("counting schema mismatches: %w", err)
	}
	for i, unfit := range t.Unfit {
		t.Unfit[i].Problem = db.Vault().OpenQuote(unfit.EventID, unfit.Problem)
	}
	rows, err := db.ListUncataloguedTypes(ctx, store.ListUncataloguedTypesParams{Since: t.Since, RowLimit: MaxTypes})
	if err != nil {
		return t, fmt.Errorf("listing the types that the catalogue lacks: %w", err)
	}
	catalog, err := eventtype.Operator.Index(ctx, db)
	if err != nil {
		return t, err
	}
	err = fair.Compute(ctx, fair.AccountOf(ctx), func() error {
		for _, row := range rows {
			t.Uncatalogued = append(t.Uncatalogued, UncataloguedType{row.Name, eventtype.Meant(row.Name, catalog), row.Events, row.LastAt})
			t.AllUncatalogued = row.Total
		}
		return nil
	})
	return t, err
}
