package eventtype

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// Request is a change to any number of types and versions, which is made whole or not at all.
type Request struct {
	Versions []VersionRequest
	Types    []TypeRequest
}

// VersionRequest creates or changes a version, but for what it does to each type. A nil field stays as it is.
type VersionRequest struct {
	// Path is where the input has it, for errors. It may be empty.
	Path, Version   string
	Notes, SunsetAt *string
	Draft           *bool
}

// TypeRequest creates or changes a type.
type TypeRequest struct {
	// Name has been cleaned.
	Name string
	// Path is where the input has it, and ChangePath where it has a version's change. Either may be left out.
	Path       string
	ChangePath func(shape.Version) string
	// Spec is given the present entry, which is nil if there is none.
	Spec func(present *Entry) (Spec, error)
	// KeepsName leaves the letter case of a stored name as it is.
	KeepsName bool
}

func (r TypeRequest) pathOf(v shape.Version) string {
	if r.ChangePath == nil {
		return r.Path
	}
	return r.ChangePath(v)
}

// Plan is what a Request would do.
type Plan struct {
	// Types are in the order of the request.
	Types         []TypePlan
	Before, After shape.Calendar
	// Failures are the stored events that a downgrade fails on, and that do not refuse the request.
	Failures []Failure
}

// TypePlan is an entry before and after. Before is nil for a new one.
type TypePlan struct {
	Before *Entry
	After  Entry
}

// Plan checks the request, tries its downgrades, and changes nothing.
func (r Request) Plan(ctx context.Context, db *store.DB, op auth.Operator) (p Plan, err error) {
	if err := op.CheckCatalog(); err != nil {
		return p, err
	}
	var present []*Entry
	if p.Before, present, err = r.read(ctx, db.Queries); err != nil {
		return p, err
	}
	p.After = shape.Calendar{Releases: slices.Clone(p.Before.Releases), Now: time.Now()}
	for _, v := range r.Versions {
		if err := v.applyTo(&p.After); err != nil {
			return p, fault.Under(v.Path, err)
		}
	}
	for i, request := range r.Types {
		t := TypePlan{Before: present[i]}
		if t.After, err = request.applyTo(ctx, t.Before, p.After); err != nil {
			return p, err
		}
		failures, err := t.try(ctx, db, op, request.pathOf)
		if err != nil {
			return p, err
		}
		p.Types, p.Failures = append(p.Types, t), append(p.Failures, failures...)
	}
	return p, nil
}

// read returns the entry that each of the request's types has now, or nil.
func (r Request) read(ctx context.Context, q *store.Queries) (calendar shape.Calendar, present []*Entry, err error) {
	if calendar, err = q.Calendar(ctx); err != nil {
		return calendar, nil, err
	}
	entries, err := Named(ctx, q, each.Map(r.Types, func(t TypeRequest) string { return t.Name })...)
	byName := map[string]*Entry{}
	for _, e := range entries {
		byName[strings.ToLower(e.Name)] = &e
	}
	seen := map[string]bool{}
	for _, t := range r.Types {
		name := strings.ToLower(t.Name)
		if seen[name] {
			return calendar, nil, fault.Invalid(t.Path, "is given twice; letter case does not matter in the name of a type")
		}
		present, seen[name] = append(present, byName[name]), true
	}
	return calendar, present, err
}

func (r VersionRequest) applyTo(c *shape.Calendar) error {
	v, err := parseDate(r.Version)
	if err != nil {
		return err
	}
	if c.Find(v) == nil {
		if len(c.Releases) >= maxVersions {
			return fault.Invalid("version", "there are %d versions, which is the limit", maxVersions)
		}
		c.Releases = append(c.Releases, shape.Release{Version: v})
		slices.SortFunc(c.Releases, func(a, b shape.Release) int { return cmp.Compare(a.Version, b.Version) })
	}
	release := c.Find(v)
	release.Draft = *cmp.Or(r.Draft, &release.Draft)
	if release.Notes, err = input.Text("notes", *cmp.Or(r.Notes, &release.Notes), MaxDescriptionBytes); err != nil {
		return err
	}
	if r.SunsetAt != nil {
		if release.SunsetAt, err = input.Time("sunset_at", *r.SunsetAt); err != nil {
			return err
		}
	}
	if release.Draft && release.SunsetAt != nil {
		return fault.Invalid("sunset_at", "a draft cannot have a sunset, since customers cannot move up to it")
	}
	return nil
}

func (r TypeRequest) applyTo(ctx context.Context, present *Entry, calendar shape.Calendar) (Entry, error) {
	e := *cmp.Or(present, &Entry{Name: r.Name, Validation: Warn, Features: []string{}})
	if !r.KeepsName {
		e.Name = r.Name
	}
	spec, err := r.Spec(present)
	if err == nil {
		err = spec.applyTo(ctx, &e)
	}
	if err != nil {
		return e, fault.Under(r.Path, err)
	}
	for _, typed := range slices.Sorted(maps.Keys(spec.Changes)) {
		v, err := parseDate(typed)
		if err == nil && calendar.Find(v) == nil {
			err = fault.Invalid("", "there is no version %s", v)
		}
		if err == nil {
			err = spec.Changes[typed].applyTo(ctx, &e, v)
		}
		if err != nil {
			return e, fault.Under(r.pathOf(shape.Version(typed)), err)
		}
	}
	return e, nil
}

// parseDate reads a version other than the original.
func parseDate(typed string) (shape.Version, error) {
	v, err := shape.Parse("version", typed)
	if err == nil && v == shape.Original {
		return v, fault.Invalid("version", "must be a date, such as 2027-03-01; the original shapes are those of the event types themselves")
	}
	return v, err
}

// changed reports whether the entry itself differs, apart from its Changes.
func (t TypePlan) changed() bool {
	if t.Before == nil {
		return true
	}
	before, after := *t.Before, t.After
	before.Changes, after.Changes = nil, nil
	return !reflect.DeepEqual(before, after)
}

func (t TypePlan) before() Entry { return *cmp.Or(t.Before, &Entry{}) }

// changedVersions lists those in which the type's change was made, edited or removed.
func (t TypePlan) changedVersions() (versions []shape.Version) {
	for _, c := range slices.Concat(t.before().Changes, t.After.Changes) {
		if !reflect.DeepEqual(t.before().ChangeIn(c.Version), t.After.ChangeIn(c.Version)) && !slices.Contains(versions, c.Version) {
			versions = append(versions, c.Version)
		}
	}
	return versions
}

// changedReleases lists those that are new, or differ in more than their changes.
func (p Plan) changedReleases() []shape.Release {
	return slices.DeleteFunc(slices.Clone(p.After.Releases), func(r shape.Release) bool {
		was := p.Before.Find(r.Version)
		return was != nil && was.Notes == r.Notes && was.Draft == r.Draft && sameTime(was.SunsetAt, r.SunsetAt)
	})
}

// sameTime compares as finely as Postgres keeps a time.
func sameTime(a, b *time.Time) bool {
	return a == b || a != nil && b != nil && a.UnixMicro() == b.UnixMicro()
}
