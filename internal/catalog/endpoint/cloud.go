package endpoint

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/webhook/cloud"
	"github.com/waybill-project/waybill/internal/webhook/credential"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

func (f Fields) hasAWS() bool { return f.AWS != nil && *f.AWS != credential.AWS{} }

// kind is the one that the fields ask for, of an endpoint that has this one, or "" if it is new.
func (f Fields) kind(present cloud.Kind) (cloud.Kind, error) {
	typed, url := *cmp.Or(f.Kind, new("")), *cmp.Or(f.URL, new(""))
	switch {
	case strings.TrimSpace(typed) != "":
		kind, err := input.Choice("kind", typed, cloud.Kinds...)
		if err == nil && present != "" && kind != present {
			return "", fault.Invalid("kind", "is %s and cannot be changed; add another endpoint", present)
		}
		return kind, err
	case present != "":
		return present, nil
	case f.hasAWS() || cloud.IsName(url):
		return cloud.KindOf(url), nil
	}
	return cloud.HTTP, nil
}

// applyAddress writes where events go into a row: its kind, its URL, and what AWS needs.
func (r Registry) applyAddress(row *store.Endpoint, f Fields) (err error) {
	if row.Kind, err = f.kind(row.Kind); err != nil {
		return err
	}
	switch {
	case row.Kind.IsCloud():
		return r.applyCloud(row, f)
	case f.hasAWS():
		return fault.Invalid("aws", "is only for an endpoint of the kind sqs, eventbridge or s3, and this one is of the kind http")
	case f.URL != nil:
		return r.setURL(row, *f.URL)
	case row.URL == "":
		return fault.Invalid("url", "is required")
	}
	return nil
}

func (r Registry) applyCloud(row *store.Endpoint, f Fields) error {
	set, err := OpenCredentials(r.Box, row.ID, nil, nil, row.AWSSealed)
	if err != nil {
		return err
	}
	stored := *cmp.Or(set.AWS, &credential.AWS{})
	if set.AWS != nil && f.AWS != nil && !f.hasAWS() {
		return fault.Invalid("aws", "cannot be removed from an endpoint of the kind %s", row.Kind)
	}
	typed := *cmp.Or(f.AWS, &stored)
	before := cloud.Address{Kind: row.Kind, URL: r.opened(row.ID, row.URLSealed), Region: stored.Region, EventBus: stored.EventBus}
	to := cloud.Address{Kind: row.Kind, URL: before.URL, Region: typed.Region, EventBus: typed.EventBus}
	if shown := []string{row.URL, r.editorsURL(row.ID, row.URLSealed)}; f.URL != nil && (row.URL == "" || !slices.Contains(shown, strings.TrimSpace(*f.URL))) {
		to.URL = *f.URL
	}
	if to, err = to.Complete(before); err != nil {
		return err
	}
	if err := r.setURL(row, to.URL); err != nil {
		return err
	}
	typed.Region, typed.EventBus = to.Region, to.EventBus
	if typed, err = typed.Check(stored, to.AtAmazon()); err != nil {
		return err
	}
	row.Resource, row.AWSSealed = to.Target().Resource, sealJSON(r, row.ID, row.AWSSealed, &typed)
	return nil
}

// refuseHTTPSettings refuses what only a plain URL can use.
func (r Registry) refuseHTTPSettings(row store.Endpoint) error {
	if !row.Kind.IsCloud() {
		return nil
	}
	x, err := r.extras(row)
	var field string
	switch {
	case len(x.Headers) > 0:
		field = "headers"
	case x.Legacy != nil:
		field = "legacy_signature"
	case row.OAuth2Sealed != nil:
		field = "oauth2"
	case row.CaptureBytes > 0: // an error of AWS's can repeat the request, with its token
		field = "capture_response_bytes"
	case transform.Format(row.Format).IsChat():
		return fault.Invalid("format", "is for a chat service, and this endpoint sends to an %s %s", row.Kind.Name(), row.Kind.Thing())
	default:
		return err
	}
	return fault.Invalid(field, "is only for a plain URL, and this endpoint sends to an %s %s", row.Kind.Name(), row.Kind.Thing())
}

// AWSExternalID is what the account's roles must demand.
func (r Registry) AWSExternalID(ctx context.Context, scope auth.Scope) (string, error) {
	externalID, err := r.DB.GetAWSExternalID(ctx, scope.Account())
	return externalID, store.Missing(err, "account", scope.Account())
}

// withExternalID puts the account's external id into the fields. It may come back as it was read, but nobody chooses it.
func (r Registry) withExternalID(ctx context.Context, scope auth.Scope, f Fields) (Fields, error) {
	if !f.hasAWS() {
		return f, nil
	}
	externalID, err := r.AWSExternalID(ctx, scope)
	if err != nil {
		return f, err
	}
	if typed := input.Fold(f.AWS.ExternalID); typed != "" && typed != externalID {
		return f, fault.Invalid("aws.external_id", "cannot be chosen; this account's is %s", externalID)
	}
	f.AWS = new(*f.AWS)
	f.AWS.ExternalID = externalID
	return f, nil
}

// tryNewAWS has STS check an edit's key or role, before the edit takes the lock that workers need.
func (r Registry) tryNewAWS(ctx context.Context, scope auth.Scope, endpointID string, f Fields) (Fields, error) {
	if !f.hasAWS() {
		return f, nil
	}
	row, err := r.row(ctx, scope, endpointID)
	if err := cmp.Or(err, scope.Require(auth.EditEndpoints)); err != nil {
		return f, err
	}
	if f, err = r.withExternalID(ctx, scope, f); err != nil {
		return f, err
	}
	before := r.credentials(row).AWS
	if err := r.applyAddress(&row, f); err != nil {
		return f, err
	}
	return f, r.askSTS(ctx, before, row)
}

// askSTS checks a row's key or role, unless that is the one that it had before.
func (r Registry) askSTS(ctx context.Context, before *credential.AWS, row store.Endpoint) error {
	now, was := r.credentials(row).AWS, cmp.Or(before, &credential.AWS{})
	switch {
	case now == nil, now.RoleARN == was.RoleARN && now.AccessKeyID == was.AccessKeyID && now.SecretAccessKey == was.SecretAccessKey:
		return nil
	case now.RoleARN != "":
		return r.STS.CheckRole(ctx, now.RoleARN, now.ExternalID)
	case cloud.Address{URL: row.URL}.AtAmazon():
		return r.STS.CheckKey(ctx, *now)
	}
	return nil
}
