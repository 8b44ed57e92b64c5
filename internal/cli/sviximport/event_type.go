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
	spec := eventtype.Spec{Description: new(i.cut(subject, "description", t.Description, eventtype.MaxDescriptionBytes))}
	spec.Deprecated, spec.Features = &t.Deprecated, new(t.Flags())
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
	if created && t.GroupName != nil {
		i.note(subject, "its group was not brought; the portal groups types by the start of their names")
	}
	if created && len(t.Flags()) > 0 {
		i.note(subject, "its feature flags are now its features. Svix keeps no flags on an application, so set the features of the accounts that should see it")
	}
	return nil
}
