package fleet

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// VersionUse is a version with who gets events in it. The original has a Release of its version alone.
type VersionUse struct {
	shape.Release
	// EndsAt is nil if no sunset ends it.
	EndsAt *time.Time
	store.CountVersionUsersRow
}

// DeprecatedType is a type with the number of endpoints that still use it.
type DeprecatedType struct {
	Name      string
	Endpoints int64
}

// readVersions lists the versions, newest first. There are none until the operator makes one.
func readVersions(ctx context.Context, db *store.DB) (uses []VersionUse, err error) {
	calendar, err := db.Calendar(ctx)
	if err != nil || len(calendar.Releases) == 0 {
		return nil, err
	}
	counts, err := db.CountVersionUsers(ctx)
	if err != nil {
		return nil, fmt.Errorf("counting who is on each version: %w", err)
	}
	for _, r := range slices.Backward(slices.Concat([]shape.Release{{}}, calendar.Releases)) {
		use := VersionUse{Release: r, EndsAt: calendar.EndOf(r.Version)}
		if i := slices.IndexFunc(counts, func(c store.CountVersionUsersRow) bool { return c.Pinned == string(r.Version) }); i >= 0 {
			use.CountVersionUsersRow = counts[i]
		}
		uses = append(uses, use)
	}
	return uses, nil
}

func readDeprecated(ctx context.Context, db *store.DB, catalog []eventtype.Entry) (types []DeprecatedType, err error) {
	for _, e := range catalog {
		if !e.Deprecated || len(types) == MaxTypes {
			continue
		}
		users, err := db.CountUsersOfType(ctx, e.Name)
		if err != nil {
			return nil, fmt.Errorf("counting the subscribers of %q: %w", e.Name, err)
		}
		types = append(types, DeprecatedType{e.Name, users})
	}
	return types, nil
}

// Lifecycle is the versions, and the types that are on their way out.
type Lifecycle struct {
	Versions   []VersionUse
	Deprecated []DeprecatedType
}

// ReadLifecycle is for the console.
func ReadLifecycle(ctx context.Context, db *store.DB, by auth.Staff) (l Lifecycle, err error) {
	if err := by.Require(auth.Support); err != nil {
		return l, err
	}
	catalog, err := eventtype.Operator.Index(ctx, db)
	if err != nil {
		return l, err
	}
	if l.Versions, err = readVersions(ctx, db); err != nil {
		return l, err
	}
	l.Deprecated, err = readDeprecated(ctx, db, catalog)
	return l, err
}

// VersionUser is an endpoint, a feed or the callback URLs of an account.
type VersionUser = store.ListVersionUsersRow

// VersionUsers pages through those who get events in a version, by account.
func VersionUsers(ctx context.Context, db *store.DB, by auth.Staff, typed string, page keyset.Request) (keyset.Page[VersionUser], error) {
	v, err := shape.Parse("version", typed)
	if err := cmp.Or(by.Require(auth.Support), err); err != nil {
		return keyset.Page[VersionUser]{}, err
	}
	return keyset.Fetch(page, func(w keyset.Window) ([]VersionUser, error) {
		return db.ListVersionUsers(ctx, store.ListVersionUsersParams{Pinned: string(v), After: w.Before.ID, RowLimit: w.Rows()})
	}, func(u VersionUser) (VersionUser, keyset.Key) {
		return u, keyset.Key{ID: u.AccountID + " " + u.Way + " " + u.EndpointID}
	})
}
