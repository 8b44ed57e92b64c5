package eventtype

import (
	"context"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/schema"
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
	was, err := t.Before.sensitive(ctx)
	if err != nil || len(was) == 0 {
		return nil, err
	}
	now, err := t.After.sensitive(ctx)
	return slices.DeleteFunc(was, func(path string) bool { return slices.Contains(now, path) }), err
}

func (e Entry) sensitive(ctx context.Context) (paths []string, err error) {
	for _, c := range append([]Change{{Shape: Shape{Schema: e.Schema}}}, e.Changes...) {
		if c.Schema != nil && err == nil {
			err = WithSchema(ctx, c.Schema, 0, func(s *schema.Schema) { paths = append(paths, s.Sensitive()...) })
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths))), err
}
