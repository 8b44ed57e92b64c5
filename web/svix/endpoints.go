package svix

import (
	"cmp"
	"math"
	"net/http"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/svixapi"
)

func fromEndpoint(e endpoint.Endpoint) svixapi.Endpoint {
	return svixapi.Endpoint{
		ID: e.ID, UID: e.ExternalID, URL: e.URL, Description: e.Description, Disabled: e.Status.Off(), Version: 1,
		EventTypes: listOrNull(e.EventTypes), FilterTypes: listOrNull(e.EventTypes), Channels: listOrNull(e.Channels), Metadata: orEmpty(e.Metadata),
		Throttle: svixapi.ThrottleOf(*cmp.Or(e.RateLimit, new(int32(0)))), Times: svixapi.Times{CreatedAt: e.CreatedAt.UTC(), UpdatedAt: e.UpdatedAt.UTC()},
	}
}

type endpointIn struct {
	URL          optional[string]            `json:"url"`
	Description  optional[string]            `json:"description"`
	UID          optional[string]            `json:"uid"`
	Disabled     optional[bool]              `json:"disabled"`
	EventTypes   optional[[]string]          `json:"eventTypes"`
	FilterTypes  optional[[]string]          `json:"filterTypes"`
	Channels     optional[[]string]          `json:"channels"`
	Metadata     optional[map[string]string] `json:"metadata"`
	ThrottleRate optional[int]               `json:"throttleRate"`
	RateLimit    optional[int]               `json:"rateLimit"`
	Version      *int                        `json:"version"`
}

// fields gives what the request makes of an endpoint that has this status.
func (in endpointIn) fields(status endpoint.Status, replace bool) (endpoint.Fields, error) {
	types := in.EventTypes.or(in.FilterTypes)
	f := endpoint.Fields{
		URL: in.URL.change(replace), Description: in.Description.change(replace), ExternalID: in.UID.change(replace),
		EventTypes: types.change(replace), Channels: in.Channels.change(replace), RateLimit: in.ThrottleRate.or(in.RateLimit).change(replace),
		InAccountsVersion: true,
	}
	if metadata := in.Metadata.change(replace); metadata != nil {
		f.Metadata = new(orEmpty(*metadata))
	}
	// Svix has no pause, so an endpoint that its customer paused stays paused.
	if disabled := in.Disabled.change(replace); disabled != nil && *disabled != status.Off() {
		f.Status = new(string(endpoint.Active))
		if *disabled {
			f.Status = new(string(endpoint.Disabled))
		}
	}
	return f, cmp.Or(notEmpty("eventTypes", types.value), notEmpty("channels", in.Channels.value),
		unserved(in.Version != nil && *in.Version != 1, "version", "an event type has one schema, which is version 1"))
}

// notEmpty refuses [], which its sender may mean as "none" and Waybill would take as "all".
func notEmpty(field string, items []string) error {
	if items != nil && len(items) == 0 {
		return fault.Invalid(field, "cannot be empty; send null for all")
	}
	return nil
}

// onEndpoint looks up the endpoint in the path, by its id or its uid.
func (s *server) onEndpoint(handle func(*call, endpoint.Endpoint) (reply, error)) func(*call) (reply, error) {
	return func(c *call) (reply, error) {
		found, err := s.Endpoints.Resolve(c.ctx, c.scope, c.param("endpoint"))
		if err != nil {
			return reply{}, err
		}
		return handle(c, found)
	}
}

type newEndpointIn struct {
	endpointIn
	Secret  string            `json:"secret"`
	Headers map[string]string `json:"headers"`
}

func (s *server) createEndpoint(c *call, in newEndpointIn) (reply, error) {
	fields, err := in.fields(endpoint.Active, false)
	if err != nil {
		return reply{}, err
	}
	fields.Headers = new(message.HeadersOf(in.Headers))
	if in.Secret != "" {
		secret, err := svixapi.ParseSecret("secret", in.Secret)
		if err != nil {
			return reply{}, err
		}
		fields.Secret = &secret
	}
	return s.addEndpoint(c, fields)
}

// lowerRate lowers a throttleRate that Svix would take and Waybill would refuse. The answer shows the new one.
func (s *server) lowerRate(c *call, fields *endpoint.Fields) error {
	if fields.RateLimit == nil || *fields.RateLimit <= 0 {
		return nil
	}
	owner, err := account.Get(c.ctx, s.DB, c.scope)
	fields.RateLimit = new(int(svixapi.LowerRate(int32(min(*fields.RateLimit, math.MaxInt32)), owner.RateLimit)))
	return err
}

// addEndpoint gives the receiver Svix's headers, and Svix's retries unless the operator has chosen a default policy.
func (s *server) addEndpoint(c *call, fields endpoint.Fields) (reply, error) {
	if err := s.lowerRate(c, &fields); err != nil {
		return reply{}, err
	}
	fields.SvixHeaders = true
	if s.DefaultPolicy == retrypolicy.Exponential {
		if err := retrypolicy.EnsureSvix(c.ctx, s.DB); err != nil {
			return reply{}, err
		}
		fields.RetryPolicy = new(retrypolicy.Svix)
	}
	made, _, err := s.Endpoints.Create(c.ctx, c.scope, fields, "")
	if err != nil {
		return reply{}, err
	}
	return answer(http.StatusCreated, fromEndpoint(made))
}

// putEndpoint creates a missing endpoint, unless the path has an id: Waybill chooses those.
func (s *server) putEndpoint(c *call, in endpointIn) (reply, error) {
	name := c.param("endpoint")
	if !id.Endpoint.Names(name) && in.UID.value == "" {
		in.UID = optional[string]{name, true} // or the same request would not find it again
	}
	replace := s.onEndpoint(func(c *call, e endpoint.Endpoint) (reply, error) { return s.editEndpoint(c, e, in, true) })
	replaced, err := replace(c)
	if !fault.Is(err, fault.KindNotFound) || id.Endpoint.Names(name) {
		return replaced, err
	}
	fields, err := in.fields(endpoint.Active, false)
	if err != nil {
		return reply{}, err
	}
	added, refusal := s.addEndpoint(c, fields)
	if !fault.Is(refusal, fault.KindConflict) {
		return added, refusal
	}
	if replaced, err = replace(c); fault.Is(err, fault.KindNotFound) { // so no other request has just made it
		return reply{}, refusal
	}
	return replaced, err
}

func (s *server) patchEndpoint(c *call, e endpoint.Endpoint) (reply, error) {
	in, err := read[endpointIn](c)
	if err != nil {
		return reply{}, err
	}
	return s.editEndpoint(c, e, in, false)
}

func (s *server) editEndpoint(c *call, e endpoint.Endpoint, in endpointIn, replace bool) (reply, error) {
	fields, err := in.fields(e.Status, replace)
	if err != nil {
		return reply{}, err
	}
	// Svix's clients know only plain URLs, and one would go on getting requests that are signed for AWS.
	if e.Kind.IsCloud() && fields.URL != nil && *fields.URL != e.URL {
		return reply{}, fault.Invalid("url", "is that of an %s %s; change it in the portal or through /api/v1", e.Kind.Name(), e.Kind.Thing())
	}
	if err := s.lowerRate(c, &fields); err != nil {
		return reply{}, err
	}
	if e, err = s.Endpoints.Update(c.ctx, c.scope, e.ID, fields); err != nil {
		return reply{}, err
	}
	return getEndpoint(c, e)
}

func getEndpoint(_ *call, e endpoint.Endpoint) (reply, error) {
	return answer(http.StatusOK, fromEndpoint(e))
}

func (s *server) deleteEndpoint(c *call, e endpoint.Endpoint) (reply, error) {
	return noContent, s.Endpoints.Delete(c.ctx, c.scope, e.ID)
}

func (s *server) listEndpoints(c *call) (reply, error) {
	p, err := c.query.paging("descending")
	if err != nil {
		return reply{}, err
	}
	run, err := s.Endpoints.Span(c.ctx, c.scope, p.Span, listBytes)
	if err != nil {
		return reply{}, err
	}
	return list(p, run, fromEndpoint)
}
