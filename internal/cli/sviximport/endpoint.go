package sviximport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/retrypolicy"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/webhook/message"
	"github.com/waybill-project/waybill/internal/webhook/signature"
	"github.com/waybill-project/waybill/internal/webhook/svixapi"
)

type endpointImport struct {
	*Import
	scope auth.Scope
	// accountRate is the account's limit on each of its endpoints, or 0.
	accountRate   int32
	theirs        svixapi.Endpoint
	path, subject string
}

func (e endpointImport) run(ctx context.Context) error {
	private, err := readPrivate(ctx, e.From, e.path)
	if err != nil {
		return err
	}
	ours, err := e.Endpoints.Resolve(ctx, e.scope, e.theirs.ID)
	if fault.Is(err, fault.KindNotFound) && e.theirs.UID != nil {
		ours, err = e.Endpoints.Resolve(ctx, e.scope, *e.theirs.UID)
	}
	missing := fault.Is(err, fault.KindNotFound)
	if err != nil && !missing {
		return err
	}
	private.secret = cmp.Or(e.Keys[private.secret], private.secret)
	lacking := private.lackingIn(ours)
	fields := e.fields(private, ours, len(lacking) == 0)
	if missing {
		ours, _, err = e.Endpoints.Create(ctx, e.scope, withoutPublicKey(fields), endpoint.SvixImportKey(e.theirs.ID))
	}
	if errors.Is(err, endpoint.ErrDeletedSinceImport) {
		e.note(e.subject, "its customer has deleted it here, so it was not made again")
		return nil
	}
	if err != nil {
		return err
	}
	// For a new endpoint this only records what was imported.
	result, err := e.Endpoints.Reimport(ctx, e.scope, ours.ID, fields)
	if err != nil {
		return err
	}
	if result.LacksKey {
		lacking, fields.Status = append(lacking, "the private key of "+private.secret+" (give it with --keys)"), pausedUnlessDisabled(fields.Status)
	}
	e.endpoints.count(missing)
	fmt.Fprintf(e.Out, "%s\t%s\t%s\n", e.scope.Account(), e.theirs.ID, ours.ID)
	e.report(ours, result, *fields.Status, lacking)
	return nil
}

// withoutPublicKey has a new endpoint wait, with a key of its own, for the private key that its receiver expects.
func withoutPublicKey(f endpoint.Fields) endpoint.Fields {
	if signature.IsPublicKey(*f.Secret) {
		f.Secret, f.Signature, f.Status = nil, new(string(signature.Ed25519)), pausedUnlessDisabled(f.Status)
	}
	return f
}

func pausedUnlessDisabled(status *string) *string {
	if endpoint.Status(*status) == endpoint.Disabled {
		return status
	}
	return new(string(endpoint.Paused))
}

func (e endpointImport) report(ours endpoint.Endpoint, result endpoint.Reimported, status string, lacking []string) {
	if len(result.Updated) > 0 {
		e.note(e.subject, "%s was brought up to date in %s", ours.ID, strings.Join(result.Updated, ", "))
	}
	if len(result.Kept) > 0 {
		e.note(e.subject, "%s was changed here and left so, and differs in %s", ours.ID, strings.Join(result.Kept, ", "))
	}
	if slices.Contains(result.Kept, endpoint.StatusSetting) {
		status = string(ours.Status)
	}
	if len(lacking) > 0 {
		e.note(e.subject, "%s is %s, and lacks what Svix does not give out; set that and import again: %s", ours.ID, status, strings.Join(lacking, ", "))
	}
}

// fields gives Svix's settings as Waybill's. ours is empty for a new endpoint.
func (e endpointImport) fields(private private, ours endpoint.Endpoint, complete bool) endpoint.Fields {
	t, status := e.theirs, endpoint.Active
	if t.Disabled {
		status = endpoint.Disabled
	} else if !complete {
		status = endpoint.Paused
	}
	if t.EventTypes == nil {
		t.EventTypes = t.FilterTypes
	}
	if t.Metadata == nil {
		t.Metadata = map[string]string{}
	}
	if t.UID == nil {
		t.UID = new("")
	}
	headers := message.HeadersOf(private.headers.Headers)
	for _, h := range ours.Headers { // masked, which keeps the value that was set here
		if containsFold(private.headers.Sensitive, h.Name) {
			headers = append(headers, h)
		}
	}
	return endpoint.Fields{
		URL: &t.URL, ExternalID: t.UID, EventTypes: &t.EventTypes, Channels: &t.Channels, Metadata: &t.Metadata,
		Description: new(e.cut(e.subject, "description", t.Description, endpoint.MaxDescriptionBytes)),
		RateLimit:   new(int(e.lowered(e.subject, t.PerSecond(), e.accountRate))),
		Secret:      &private.secret, Headers: &headers, Status: new(string(status)), RetryPolicy: new(retrypolicy.Svix), SvixHeaders: true,
		InAccountsVersion: true,
	}
}
