package sviximport

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/netpolicy"
	"github.com/waybill-project/waybill/internal/webhook/signature"
	"github.com/waybill-project/waybill/internal/webhook/svixapi"
)

type endpointImport struct {
	*Import
	scope         auth.Scope
	theirs        svixapi.Endpoint
	path, subject string
}

func (e endpointImport) run(ctx context.Context) error {
	key, err := get[svixapi.Secret](ctx, e.From, e.path+"/secret")
	if err != nil {
		return err
	}
	secret, err := svixapi.ParseSecret("secret", key.Key)
	if err != nil {
		return err
	}
	headers, err := get[svixapi.Headers](ctx, e.From, e.path+"/headers")
	if err != nil {
		return err
	}
	ours, err := e.Endpoints.Resolve(ctx, e.scope, e.theirs.ID)
	if fault.Is(err, fault.KindNotFound) && e.theirs.UID != nil {
		ours, err = e.Endpoints.Resolve(ctx, e.scope, *e.theirs.UID)
	}
	missing := fault.Is(err, fault.KindNotFound)
	if missing {
		ours, err = e.create(ctx, secret, headers.Headers)
	}
	if errors.Is(err, endpoint.ErrDeletedSinceImport) {
		e.note(e.subject, "its customer has deleted it here, so it was not made again")
		return nil
	}
	if err != nil {
		return err
	}
	e.endpoints.count(missing)
	fmt.Fprintf(e.Out, "%s\t%s\t%s\n", e.scope.Account(), e.theirs.ID, ours.ID)
	return e.compare(ctx, ours, secret, headers)
}

func (e endpointImport) create(ctx context.Context, secret string, headers map[string]string) (endpoint.Endpoint, error) {
	transformed, err := e.transformed(ctx)
	if err != nil {
		return endpoint.Endpoint{}, err
	}
	t, status := e.theirs, endpoint.Active
	if t.Disabled {
		status = endpoint.Disabled
	} else if transformed {
		status = endpoint.Paused
	}
	if t.EventTypes == nil {
		t.EventTypes = t.FilterTypes
	}
	made, _, err := e.Endpoints.Create(ctx, e.scope, endpoint.Fields{
		URL: &t.URL, Description: &t.Description, ExternalID: t.UID, EventTypes: &t.EventTypes, Channels: &t.Channels, Metadata: &t.Metadata,
		Secret: &secret, Headers: new(message.HeadersOf(headers)), RateLimit: new(int(t.PerSecond())), Status: new(string(status)),
	}, endpoint.SvixImportKey(t.ID))
	if err == nil && transformed {
		e.note(e.subject, "its JavaScript transformation was not brought, so it is %s; give it a transform before it is sent anything", status)
	}
	return made, err
}

// transformed reports whether Svix changes what this endpoint is sent. Only its hosted service can.
func (e endpointImport) transformed(ctx context.Context) (bool, error) {
	transformation, err := get[struct{ Enabled bool }](ctx, e.From, e.path+"/transformation")
	if slices.Contains([]int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}, statusOf(err)) {
		return false, nil
	}
	return transformation.Enabled, err
}

// compare notes the differences that would make a receiver refuse or miss a webhook.
func (e endpointImport) compare(ctx context.Context, ours endpoint.Endpoint, secret string, headers svixapi.Headers) error {
	lacking := func(names []string) string {
		return strings.Join(slices.DeleteFunc(names, func(name string) bool {
			return slices.ContainsFunc(ours.Headers, func(h message.Header) bool { return strings.EqualFold(h.Name, name) })
		}), ", ")
	}
	if names := lacking(slices.Sorted(slices.Values(headers.Sensitive))); names != "" {
		e.note(e.subject, "masked headers were not brought; set them on %s: %s", ours.ID, names)
	}
	signing, err := e.Endpoints.Signing(ctx, e.scope, ours.ID)
	if err != nil {
		return err
	}
	var differences []string
	if signature.Standard(signing.Secret) != signature.Standard(secret) {
		differences = append(differences, "its secret")
	}
	if url, err := e.Endpoints.Network.CheckURL(e.theirs.URL); err != nil || netpolicy.MaskCredentials(url) != ours.URL {
		differences = append(differences, "its URL")
	}
	if names := lacking(slices.Sorted(maps.Keys(headers.Headers))); names != "" {
		differences = append(differences, "the headers "+names)
	}
	if len(differences) > 0 {
		e.note(e.subject, "%s was left as it is, and differs in %s", ours.ID, strings.Join(differences, " and "))
	}
	return nil
}
