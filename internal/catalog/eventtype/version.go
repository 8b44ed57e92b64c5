package eventtype

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// Version is a release with the entries that it changes.
type Version struct {
	shape.Release
	Types []Entry
}

// PutVersion creates or changes a version, and reports whether it is new. A type that is absent from changes stays as it is.
// It also returns the stored events that its downgrades still fail on.
func PutVersion(ctx context.Context, db *store.DB, op auth.Operator, version VersionRequest, changes map[string]*ChangeSpec) (created bool, failures []Failure, err error) {
	v, err := parseDate(version.Version)
	if err != nil {
		return false, nil, err
	}
	r := Request{Versions: []VersionRequest{version}}
	for _, typed := range slices.Sorted(maps.Keys(changes)) {
		name, err := Name("changes", typed)
		if err != nil {
			return false, nil, err
		}
		r.Types = append(r.Types, TypeRequest{Name: name, Path: "changes." + name, KeepsName: true, Spec: func(present *Entry) (Spec, error) {
			if present == nil {
				return Spec{}, fault.Invalid("", "is not in the catalogue; check its spelling, or first add the type with its original shape")
			}
			return Spec{Changes: map[string]*ChangeSpec{string(v): changes[typed]}}, nil
		}})
	}
	p, err := r.Apply(ctx, db, op)
	return p.Before.Find(v) == nil, p.Failures, err
}

// GetVersion returns one version.
func GetVersion(ctx context.Context, db *store.DB, typed string) (Version, error) {
	v, typedErr := parseDate(typed)
	calendar, err := db.Calendar(ctx)
	if err := cmp.Or(typedErr, err); err != nil || calendar.Find(v) == nil {
		return Version{}, cmp.Or(err, fault.NotFound("version", typed))
	}
	return Operator.Version(ctx, db, *calendar.Find(v))
}

// ListVersions pages through the versions, newest first. A page ends early once it is large.
func ListVersions(ctx context.Context, db *store.DB, request keyset.Request) (page keyset.Page[Version], err error) {
	const pageBytes = 4 << 20
	window, windowErr := request.Window()
	calendar, err := db.Calendar(ctx)
	if err := cmp.Or(windowErr, err); err != nil {
		return page, err
	}
	size := 0
	for _, release := range slices.Backward(calendar.Releases) {
		if string(release.Version) >= cmp.Or(window.Before.ID, lastVersion) {
			continue
		}
		if len(page.Items) == int(window.Limit) || size > pageBytes {
			page.Next = keyset.Key{ID: string(page.Items[len(page.Items)-1].Version)}.Cursor()
			break
		}
		version, err := Operator.Version(ctx, db, release)
		if err != nil {
			return page, err
		}
		for _, e := range version.Types {
			size += len(e.In(release.Version).Schema) + len(e.In(release.Version).Example)
		}
		page.Items = append(page.Items, version)
	}
	return page, nil
}

// Version adds to a release the reader's entries that it changes.
func (r Reader) Version(ctx context.Context, db *store.DB, release shape.Release) (Version, error) {
	names, err := typesChangedIn(ctx, db.Queries, release.Version)
	if err != nil {
		return Version{}, err
	}
	entries, err := r.Named(ctx, db, names...)
	// A change may have been removed between the two reads.
	return Version{release, slices.DeleteFunc(entries, func(e Entry) bool { return e.ChangeIn(release.Version) == nil })}, err
}

func typesChangedIn(ctx context.Context, q *store.Queries, v shape.Version) (names []string, err error) {
	downgrades, err := q.PresentDowngrades(ctx)
	for _, d := range downgrades {
		if d.Version == v {
			names = append(names, d.EventType)
		}
	}
	return names, err
}
