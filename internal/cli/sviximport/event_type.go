package sviximport

import (
	"context"
	"errors"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/webhook/svixapi"
)

var errThere = errors.New("the event type is in the catalogue")

func (i *Import) eventType(ctx context.Context, subject string, t svixapi.EventType) error {
	if other, clash := i.typeNames[strings.ToLower(t.Name)]; clash {
		return fault.Conflict("its name clashes with %q. Waybill ignores letter case in types, so an endpoint that takes either gets both; rename one", other)
	}
	i.typeNames[strings.ToLower(t.Name)] = t.Name
	if t.Flagged() {
		i.note(subject, "left out of the catalogue: it has a feature flag, and here every customer would see it. It can still be published")
		return nil
	}
	spec := eventtype.Spec{Description: new(i.cut(subject, "description", t.Description, eventtype.MaxDescriptionBytes))}
	spec.Schema, spec.Example = t.Schemas.Latest()
	spec.Schema = svixapi.InDraft7(spec.Schema)
	_, created, err := eventtype.Edit(ctx, i.Endpoints.DB, i.Operator, t.Name, func(present *eventtype.Entry) (eventtype.Spec, error) {
		if present != nil {
			return spec, errThere
		}
		return spec, nil
	})
	if err != nil && !errors.Is(err, errThere) {
		return err
	}
	i.types.count(created)
	if created && len(t.Schemas) > 1 {
		i.note(subject, "only the latest of its %d schemas was brought", len(t.Schemas))
	}
	if created && (t.Deprecated || t.GroupName != nil) {
		i.note(subject, "its group and its deprecation were not brought; the catalogue has neither")
	}
	return nil
}
