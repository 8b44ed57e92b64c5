package eventtype

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/schema"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/shape"
)

// Diff is a plan in words.
type Diff struct {
	// Changes are what applying it would do.
	Changes []string
	// Problems are the breaking changes that have no version, the marks that go, and the examples that miss their schemas.
	Problems []string
	// Absent are the types of the catalogue that the plan leaves out.
	Absent []string
}

// Diff describes the plan.
func (p Plan) Diff(ctx context.Context, db *store.DB) (d Diff, err error) {
	all, err := Operator.Index(ctx, db)
	if err != nil {
		return d, err
	}
	planned := map[string]bool{}
	for _, r := range p.changedReleases() {
		verb := "change"
		if p.Before.Find(r.Version) == nil {
			verb = "add"
		}
		d.Changes = append(d.Changes, fmt.Sprintf("%s version %s (%s)", verb, r.Version, strings.ToLower(p.describeRelease(r))))
	}
	if ended := p.Before.Oldest(); p.After.Oldest() < ended {
		d.Problems = append(d.Problems, fmt.Sprintf("version %s: its sunset has passed, and this takes it back, so customers can go back to %s", ended, p.After.Oldest().InWords()))
	}
	for _, t := range p.Types {
		planned[strings.ToLower(t.After.Name)] = true
		if t.Before == nil {
			d.Changes = append(d.Changes, "add "+t.After.Name)
		} else if t.changed() {
			d.Changes = append(d.Changes, "change "+t.After.Name)
		}
		for _, v := range t.changedVersions() {
			d.Changes = append(d.Changes, fmt.Sprintf("change version %s: %s", v, t.describeChange(v)))
		}
		breaking, breakingErr := t.breaking(ctx, p.Before.Offered())
		unfit, unfitErr := t.After.unfitExamples(ctx)
		unmasked, unmaskedErr := t.unmasked(ctx)
		if err := cmp.Or(breakingErr, unfitErr, unmaskedErr); err != nil {
			return d, err
		}
		for _, path := range unmasked {
			d.Problems = append(d.Problems, fmt.Sprintf("%s: %s is no longer sensitive, so staff and viewers will see it, in stored events too", t.After.Name, path))
		}
		d.Problems = slices.Concat(d.Problems, breaking, unfit)
	}
	for _, e := range all {
		if !planned[strings.ToLower(e.Name)] {
			d.Absent = append(d.Absent, e.Name)
		}
	}
	return d, nil
}

func (p Plan) describeRelease(r shape.Release) string {
	standing := "Released"
	if r.Draft {
		standing = "A draft"
	}
	if r.SunsetAt != nil {
		return standing + ", and earlier versions end on " + r.SunsetAt.UTC().Format(time.DateOnly)
	}
	if was := p.Before.Find(r.Version); was != nil && was.SunsetAt != nil {
		return standing + ", and its sunset is taken back"
	}
	return standing
}

func (t TypePlan) describeChange(v shape.Version) string {
	switch was, now := t.before().ChangeIn(v), t.After.ChangeIn(v); {
	case now == nil:
		return t.After.Name + " is no longer changed"
	case was != nil && was.Downgrade == now.Downgrade:
		return t.After.Name + " has another schema or example"
	default:
		return fmt.Sprintf("%s is stepped down by %.300s", t.After.Name, now.Downgrade)
	}
}

// breaking compares the type's schema in each version that customers may have already.
func (t TypePlan) breaking(ctx context.Context, versions []shape.Version) (problems []string, err error) {
	var last [2][]byte
	for _, v := range versions {
		pair := [2][]byte{t.before().In(v).Schema, t.After.In(v).Schema}
		if pair[0] == nil || bytes.Equal(pair[0], pair[1]) || reflect.DeepEqual(pair, last) {
			continue
		}
		last = pair
		differences, err := Shape{Schema: pair[0]}.Compare(ctx, Shape{Schema: pair[1]})
		if err != nil {
			return nil, err
		}
		if pair[1] == nil {
			differences = []schema.Difference{{What: "no longer has a schema", Breaking: true}}
		}
		for _, d := range differences {
			if d.Breaking {
				problems = append(problems, fmt.Sprintf("%s: %s, which breaks those on %s; make that change in a new version", t.After.Name, d, v.InWords()))
			}
		}
	}
	return problems, nil
}

func (e Entry) unfitExamples(ctx context.Context) (problems []string, err error) {
	for _, c := range append([]Change{{Shape: e.In(shape.Original)}}, e.Changes...) {
		if c.Example == nil {
			continue
		}
		mismatch, err := c.Check(ctx, c.Example)
		if err != nil {
			return nil, err
		}
		if mismatch != nil {
			problems = append(problems, fmt.Sprintf("%s: the example of %s does not fit its schema: %s", e.Name, c.Version.InWords(), mismatch))
		}
	}
	return problems, nil
}
