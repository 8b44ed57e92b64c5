package eventtype

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/schema"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
)

// RefuseMisspelt refuses an extension that is spelled nearly as one of Waybill's, since it would be passed over in silence.
func RefuseMisspelt(field string, keywords []string, known ...string) error {
	for _, keyword := range slices.Sorted(slices.Values(keywords)) {
		for _, meant := range known {
			if !slices.Contains(known, keyword) && (typosBetween(keyword, meant) <= maxTypos || strings.HasPrefix(meant, keyword+"-") && keyword != "x") {
				return fault.Invalid(field, "has %.60q, which means nothing; did you mean %s?", keyword, meant)
			}
		}
	}
	return nil
}

// unmasked lists the fields that the plan takes a mark from.
func (t TypePlan) unmasked(ctx context.Context) (paths []string, err error) {
	if t.Before == nil || !t.changed() && len(t.changedVersions()) == 0 {
		return nil, nil
	}
	was, err := t.Before.Sensitive(ctx)
	if err != nil || len(was) == 0 {
		return nil, err
	}
	now, err := t.After.Sensitive(ctx)
	return slices.DeleteFunc(was, func(path string) bool { return slices.Contains(now, path) }), err
}

// noteUnmasked logs the fields that the plan takes a mark from.
func (t TypePlan) noteUnmasked(ctx context.Context, q *store.Queries, op auth.Operator) (paths []string, err error) {
	if paths, err = t.unmasked(ctx); err != nil || len(paths) == 0 {
		return nil, err
	}
	return paths, audit.RecordAs(ctx, q, op.Who(), "", audit.Note{Action: audit.UnmarkedFields, SubjectName: t.Before.Name, Detail: strings.Join(paths, ", ")})
}

// keepStoredMasked is for a deletion, which nobody means as the removal of a mark. It refuses one that would bare a stored event.
func (t TypePlan) keepStoredMasked(ctx context.Context, q *store.Queries, op auth.Operator) error {
	paths, err := t.noteUnmasked(ctx, q, op)
	if err != nil || len(paths) == 0 {
		return err
	}
	stored, err := q.HasStoredEventsOfType(ctx, t.Before.Name)
	if err != nil {
		return fmt.Errorf("looking for events of %q: %w", t.Before.Name, err)
	}
	if stored {
		return fault.Conflict("staff and viewers would then see %.200s in the stored events of %s; wait until retention has deleted those, or remove the marks first",
			strings.Join(paths, ", "), t.Before.Name)
	}
	return nil
}

// Sensitive lists the fields that any of its versions marks.
func (e Entry) Sensitive(ctx context.Context) (paths []string, err error) {
	for _, c := range append([]Change{{Shape: Shape{Schema: e.Schema}}}, e.Changes...) {
		if c.Schema != nil && err == nil {
			err = WithSchema(ctx, c.Schema, 0, func(s *schema.Schema) { paths = append(paths, s.Sensitive()...) })
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths))), err
}
