package svix

import (
	"bytes"
	"cmp"
	"net/http"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/webhook/svixapi"
)

var errEventTypeExists = fault.Conflict("an event type with this name exists")

func fromEventType(e eventtype.Entry) svixapi.EventType {
	return svixapi.EventType{
		Name: e.Name, Description: e.Description, Schemas: svixapi.SchemasOf(e.Schema), Labels: svixapi.Labels{Deprecated: e.Deprecated},
		Times: svixapi.Times{CreatedAt: e.CreatedAt.UTC(), UpdatedAt: e.CreatedAt.UTC()},
	}
}

type eventTypeIn struct {
	Description optional[string]          `json:"description"`
	Schemas     optional[svixapi.Schemas] `json:"schemas"`
	// Deprecated hides the field of Labels.
	Deprecated optional[bool] `json:"deprecated"`
	svixapi.Labels
}

// spec gives what the request makes of an entry, which may be nil. It keeps what Svix has no field for.
func (in eventTypeIn) spec(was *eventtype.Entry, replace bool) (eventtype.Spec, error) {
	was = cmp.Or(was, &eventtype.Entry{})
	spec := eventtype.Spec{Description: in.Description.change(replace), Deprecated: in.Deprecated.change(false)}
	if schemas := in.Schemas.change(replace); schemas != nil {
		spec.Schema, spec.Example = schemas.Latest()
		if _, earlier := svixapi.SchemasOf(was.Schema).Latest(); spec.Example == nil && bytes.Equal(earlier, was.Example) {
			spec.Example = eventtype.Null // one that came with the earlier schema goes with it
		}
		switch {
		case spec.Schema == nil:
			spec.Schema = eventtype.Null
		case !bytes.Equal(spec.Schema, was.Schema): // one that is only written back keeps its draft
			spec.Schema = svixapi.InDraft7(spec.Schema)
		}
	}
	return spec, cmp.Or(
		unserved(len(in.Schemas.value) > 1, "schemas", "an event type has one schema; send the latest version alone"),
		unserved(in.Archived, "archived", "delete the event type, which leaves its messages and subscriptions as they are"),
		unserved(in.GroupName != nil, "groupName", "the portal groups event types by the start of their names"),
		unserved(len(in.Flags()) > 0, "featureFlags", "give the type and its accounts their features under /api/v1"),
	)
}

func (s *server) editEventType(c *call, name string, change func(*eventtype.Entry) (eventtype.Spec, error)) (reply, error) {
	entry, created, err := eventtype.Edit(c.ctx, s.DB, c.operator, name, change)
	if err != nil {
		return reply{}, err
	}
	return saved(fromEventType(entry), created)
}

type newEventTypeIn struct {
	Name string `json:"name"`
	eventTypeIn
}

func (s *server) createEventType(c *call, in newEventTypeIn) (reply, error) {
	return s.editEventType(c, in.Name, func(was *eventtype.Entry) (eventtype.Spec, error) {
		if was != nil {
			return eventtype.Spec{}, errEventTypeExists
		}
		return in.spec(nil, true)
	})
}

func (s *server) putEventType(c *call, in eventTypeIn) (reply, error) {
	return s.editEventType(c, c.param("name"), func(was *eventtype.Entry) (eventtype.Spec, error) {
		spec, err := in.spec(was, true)
		if err != nil || was == nil || in.Schemas.change(false) != nil {
			return spec, err
		}
		// A PUT that says nothing of the schema drops it, but must not thereby bare stored events.
		marked, err := was.Sensitive(c.ctx)
		if len(marked) > 0 {
			spec.Schema, spec.Example = nil, nil
		}
		return spec, err
	})
}

func (s *server) patchEventType(c *call, in eventTypeIn) (reply, error) {
	return s.editEventType(c, c.param("name"), func(was *eventtype.Entry) (eventtype.Spec, error) {
		if was == nil {
			return eventtype.Spec{}, fault.NotFound("event type", c.param("name"))
		}
		return in.spec(was, false)
	})
}

func (s *server) getEventType(c *call) (reply, error) {
	entry, err := eventtype.Get(c.ctx, s.DB, c.param("name"))
	if err != nil {
		return reply{}, err
	}
	return answer(http.StatusOK, fromEventType(entry))
}

func (s *server) listEventTypes(c *call) (reply, error) {
	p, err := c.query.paging("ascending")
	if err != nil {
		return reply{}, err
	}
	run, err := eventtype.Span(c.ctx, s.DB, p.Span, listBytes)
	if err != nil {
		return reply{}, err
	}
	return list(p, run, func(e eventtype.Entry) svixapi.EventType {
		if c.query.withContent == nil || !*c.query.withContent {
			e.Schema = nil
		}
		return fromEventType(e)
	})
}

func (s *server) deleteEventType(c *call) (reply, error) {
	return noContent, eventtype.Archive(c.ctx, s.DB, c.operator, c.param("name"))
}
