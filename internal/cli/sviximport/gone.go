package sviximport

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/webhook/svixapi"
)

// deleteGone deletes the imported endpoints that Svix no longer lists at a path, unless they were changed here.
func (i *Import) deleteGone(ctx context.Context, scope auth.Scope, path string, listed map[string]bool) error {
	imported, err := i.Endpoints.ListImported(ctx, scope)
	if err != nil {
		return err
	}
	for _, e := range imported {
		if listed[e.SvixID] {
			continue
		}
		// A list that changes while it is read can pass over an endpoint.
		_, err := get[svixapi.Endpoint](ctx, i.From, path+"/"+url.PathEscape(e.SvixID))
		if err == nil {
			continue
		}
		if statusOf(err) != http.StatusNotFound {
			return err
		}
		subject := endpointSubject(e.SvixID, scope)
		if e.ChangedHere {
			i.note(subject, "it is deleted in Svix, but %s was changed here, and was left so", e.ID)
			continue
		}
		if err := i.Endpoints.Delete(ctx, scope, e.ID); err != nil {
			return err
		}
		i.note(subject, "it is deleted in Svix, so %s was deleted", e.ID)
	}
	return nil
}

// nameGoneApplications deletes nothing, because such an account may have come from another of Svix's environments.
func (i *Import) nameGoneApplications(ctx context.Context) error {
	accountIDs, err := i.Endpoints.AccountsWithImported(ctx, i.Operator)
	for _, id := range accountIDs {
		if !i.seenAccounts[id] {
			i.note(fmt.Sprintf("account %q", id), "it has imported endpoints, and this environment has no application for it; if that was deleted in Svix, delete the account")
		}
	}
	return err
}
