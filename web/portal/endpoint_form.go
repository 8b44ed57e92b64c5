package portal

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/version"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/hide"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
	"github.com/waybill-project/waybill/internal/webhook/credential"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
	"github.com/waybill-project/waybill/internal/webhook/shape"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) newEndpoint(req page.Request) error {
	if err := req.Scope.Require(auth.EditEndpoints); err != nil {
		return err
	}
	calendar, own, err := account.Versions(req.Ctx, p.DB.Queries, req.Scope)
	if err != nil {
		return err
	}
	form := views.EndpointForm{MaxInFlight: strconv.Itoa(endpoint.DefaultMaxInFlight), CaptureBytes: "0", EventVersion: string(max(own, calendar.Newest()))}
	form.Kind = kindOr(req.QueryParam("kind"), cloud.HTTP)
	form.Alerts = req.QueryParam("alerts") != ""
	return p.showEndpointForm(req, http.StatusOK, form)
}

func (p *Pages) createEndpoint(req page.Request) error {
	return p.submitEndpointForm(req, func(fields endpoint.Fields) error {
		e, _, err := p.Endpoints.Create(req.Ctx, req.Scope, fields, "")
		if err != nil {
			return err
		}
		return req.Done(page.EndpointAdded, req.Link("endpoints", e.ID))
	})
}

func (p *Pages) editEndpoint(req page.Request) error {
	e, err := p.Endpoints.Editable(req.Ctx, req.Scope, req.Param("id"))
	if err != nil {
		return err
	}
	form := savedForm(e)
	if to, err := shape.Parse("to", req.QueryParam("to")); err == nil && req.QueryParam("to") != "" {
		form.EventVersion = string(to)
	}
	return p.showEndpointForm(req, http.StatusOK, form)
}

// warnAfterSaving adds to an endpoint's page, when a save has led there, the event types that match nothing.
func (p *Pages) warnAfterSaving(show func(page.Request) error) func(page.Request) error {
	return func(req page.Request) error {
		if done := page.Notice(req.QueryParam("done")); done != page.EndpointAdded && done != page.EndpointSaved {
			return show(req)
		}
		e, err := p.Endpoints.Get(req.Ctx, req.Scope, req.Param("id"))
		if err != nil {
			return err
		}
		if req.UnknownTypes, err = eventtype.FindUnknown(req.Ctx, p.DB, req.Scope, e.EventTypes); err != nil {
			return err
		}
		return show(req)
	}
}

func (p *Pages) updateEndpoint(req page.Request) error {
	if _, err := p.editable(req); err != nil {
		return err
	}
	return p.submitEndpointForm(req, func(fields endpoint.Fields) error {
		if _, err := p.Endpoints.Update(req.Ctx, req.Scope, req.Param("id"), fields); err != nil {
			return err
		}
		return req.Done(page.EndpointSaved, req.Link("endpoints", req.Param("id")))
	})
}

// submitEndpointForm saves the form or, with ?try, changes its kind or previews its filter or its body. Unless it
// is saved, it is shown again as it was typed.
func (p *Pages) submitEndpointForm(req page.Request, save func(endpoint.Fields) error) (err error) {
	form, fields := readEndpointForm(req)
	leaveHidden(req, &fields)
	subscription := history.Subscription{EventTypes: form.EventTypes, Channels: form.Channels, Version: &form.EventVersion, Alerts: form.Alerts}
	if req.QueryParam("try") == "kind" {
		req.ChangedNothing()
		form.Kind = kindOr(req.Request().PostForm.Get("to"), form.Kind)
	} else if recogniseKind(&form) {
		req.ChangedNothing()
	} else if req.QueryParam("try") == "body" {
		req.ChangedNothing()
		example := history.Event{ID: views.ExampleEventID, Type: publish.TestType, CreatedAt: req.Now, Payload: []byte(publish.TestPayload), Test: true}
		if form.Alerts {
			example.Payload, example.Alert = publish.TestAlert(req.Scope.Account()), true
		}
		form.BodyPreviews, err = history.PreviewTransform(req.Ctx, p.DB, req.Scope, form.Transform, form.Format, subscription, example)
	} else if req.QueryParam("try") != "" {
		req.ChangedNothing()
		form.Previews, err = history.PreviewFilter(req.Ctx, p.DB, req.Scope, form.Filter, subscription)
		form.Previewed = err == nil
	} else if form.Chooses && len(form.EventTypes) == 0 {
		err = fault.Invalid("event_types", "needs one type at least; or choose All events")
	} else if err = save(fields); err == nil {
		return nil
	}
	refused, status, ok := page.OptionalFormFault(err)
	if !ok {
		return err
	}
	if fault.Is(err, fault.KindStale) {
		saved, err := p.Endpoints.Editable(req.Ctx, req.Scope, form.ID)
		if err != nil {
			return err
		}
		form = mergeForms(form, savedForm(saved))
		form.Chooses = false // the merged list decides
		refused.Error += ". The form now holds those changes and yours: check it, and save again"
	}
	form.Form = refused
	return p.showEndpointForm(req, status, form)
}

// leaveHidden keeps the settings that the form did not show as they are.
func leaveHidden(req page.Request, f *endpoint.Fields) {
	lacks := func(part hide.Part, field string) bool {
		return req.Hidden.Has(part) && !req.Request().PostForm.Has(field)
	}
	if lacks(hide.Transforms, "format") {
		f.Transform, f.Format = nil, nil
	}
	if lacks(hide.Filters, "filter") {
		f.Filter = nil
	}
	if lacks(hide.Credentials, "tls.ca") {
		f.OAuth2, f.TLS = nil, nil
	}
	if lacks(hide.Ordering, "ordered") {
		f.Ordered, f.OrderBy = nil, nil
	}
	if lacks(hide.RetryPolicy, "retry_policy") {
		f.RetryPolicy = nil
	}
}

func readEndpointForm(req page.Request) (views.EndpointForm, endpoint.Fields) {
	posted := req.Request().PostForm
	f := views.EndpointForm{
		ID: req.Param("id"), URL: posted.Get("url"), Description: posted.Get("description"), Secret: posted.Get("secret"),
		EventTypes: slices.Concat(posted["subscribe"], page.SplitList(posted.Get("event_types"))), Filter: posted.Get("filter"),
		Channels:    page.SplitList(posted.Get("channels")),
		RetryPolicy: posted.Get("retry_policy"), MaxInFlight: posted.Get("max_in_flight"), RateLimit: posted.Get("rate_limit_per_second"),
		Headers: posted.Get("headers"), CaptureBytes: posted.Get("capture_response_bytes"),
		Version: req.OpenedAt(), Shown: version.Version(posted.Get("shown")),
		Legacy: message.Legacy{
			Header: posted.Get("legacy_signature"), Prefix: posted.Get("legacy_prefix"), Encoding: posted.Get("legacy_encoding"),
			Content: posted.Get("legacy_content"), TimestampHeader: posted.Get("legacy_timestamp_header"), Key: posted.Get("legacy_key"),
		},
		EventVersion: posted.Get("event_version"),
		Signature:    posted.Get("signature"), Alerts: posted.Get("alerts") != "",
		Kind: kindOr(posted.Get("kind"), cloud.HTTP), AWS: readAWS(posted),
		Transform: posted.Get("transform"), Format: posted.Get("format"), Scopes: posted.Get("oauth2.scopes"),
		OAuth2: credential.OAuth2{
			TokenURL: posted.Get("oauth2.token_url"), ClientID: posted.Get("oauth2.client_id"),
			ClientSecret: posted.Get("oauth2.client_secret"), Audience: posted.Get("oauth2.audience"), Resource: posted.Get("oauth2.resource"),
		},
		TLS: credential.TLS{ClientCertificate: posted.Get("tls.client_certificate"), ClientKey: posted.Get("tls.client_key"), CA: posted.Get("tls.ca")},
	}
	if f.Chooses = posted.Get("events") == "choose"; posted.Get("events") == "all" {
		f.EventTypes = nil // what was ticked is out of sight
	}
	legacy := f.Legacy
	if strings.TrimSpace(legacy.Header) == "" && f.ID != "" {
		legacy = message.Legacy{} // emptying the header removes it, whatever the other fields still show
	}
	var headers []message.Header
	for line := range strings.Lines(f.Headers) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(line) != "" {
			headers = append(headers, message.Header{Name: name, Value: value})
		}
	}
	oauth2 := f.OAuth2
	oauth2.Scopes = strings.Fields(f.Scopes)
	if strings.TrimSpace(oauth2.TokenURL) == "" && strings.TrimSpace(oauth2.ClientSecret) == netpolicy.Masked {
		oauth2 = credential.OAuth2{} // emptying a saved token URL removes it, whatever the other fields still show
	}
	if f.Kind.IsCloud() {
		f.CaptureBytes = "0"
	}
	var eventVersion *string
	if posted.Has("event_version") {
		eventVersion = &f.EventVersion
	}
	orderBy := endpoint.AsOne
	if f.SetOrder(posted.Get("ordered")); f.ByKey {
		orderBy = endpoint.ByKey
	}
	return f, endpoint.Fields{
		URL: &f.URL, Description: &f.Description, Secret: &f.Secret, EventTypes: &f.EventTypes, Channels: &f.Channels, Filter: &f.Filter, RetryPolicy: &f.RetryPolicy,
		MaxInFlight: page.WholeNumber(f.MaxInFlight), RateLimit: cmp.Or(page.WholeNumber(f.RateLimit), new(0)), Ordered: &f.Ordered, OrderBy: new(string(orderBy)),
		Headers: &headers, CaptureBytes: page.WholeNumber(f.CaptureBytes), Legacy: &legacy, SettingsVersion: f.Version,
		Transform: &f.Transform, Format: &f.Format, OAuth2: &oauth2, TLS: &f.TLS, Version: eventVersion, FromForm: true,
		Kind: new(posted.Get("kind")), AWS: &f.AWS, Signature: new(schemeOfForm(f.Signature, f.Secret)), Alerts: &f.Alerts,
	}
}

func (p *Pages) showEndpointForm(req page.Request, status int, form views.EndpointForm) (err error) {
	if form.Policies, err = retrypolicy.Choices(req.Ctx, p.DB, req.Scope, form.ID); err != nil {
		return err
	}
	if form.Catalog, err = eventtype.Customer(req.Scope).Index(req.Ctx, p.DB); err != nil {
		return err
	}
	form.Catalog = slices.DeleteFunc(form.Catalog, func(e eventtype.Entry) bool {
		return e.Deprecated && !slices.ContainsFunc(form.EventTypes, func(name string) bool { return strings.EqualFold(name, e.Name) })
	})
	calendar, own, err := account.Versions(req.Ctx, p.DB.Queries, req.Scope)
	if err != nil {
		return err
	}
	form.Versions = calendar.OfferedWith(own)
	if typed := shape.Version(form.EventVersion); calendar.Find(typed) != nil { // the operator may have put it on a draft
		form.Versions = calendar.OfferedWith(own, typed)
	}
	if form.OffersKeys, err = history.HasOrderingKeys(req.Ctx, p.DB, req.Scope); err != nil {
		return err
	}
	all, err := p.Endpoints.All(req.Ctx, req.Scope)
	if err != nil {
		return err
	}
	form.OffersLegacy = form.Legacy.Header != "" || form.Field == "legacy_signature" || slices.ContainsFunc(all, func(e endpoint.Endpoint) bool { return e.Legacy != nil })
	if form.Roles, err = p.roleTerms(req, form.Kind); err != nil {
		return err
	}
	if form.Field != "event_types" {
		if form.Unknown, err = eventtype.FindUnknown(req.Ctx, p.DB, req.Scope, form.EventTypes); err != nil {
			return err
		}
	}
	return page.Render(req, status, views.EndpointFormPage(req.Page, form))
}
