package sviximport

import (
	"cmp"
	"context"
	"fmt"
	"net/url"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/webhook/svixapi"
)

func (i *Import) application(ctx context.Context, app svixapi.Application) error {
	scope, err := i.account(ctx, app)
	if err != nil {
		return err
	}
	i.seenAccounts[scope.Account()] = true
	ours, err := account.Get(ctx, i.Endpoints.DB, scope)
	if err != nil {
		return err
	}
	if err := i.followUID(ctx, app, ours); err != nil {
		return err
	}
	path, listed := "/app/"+url.PathEscape(app.ID)+"/endpoint", map[string]bool{}
	var endpoints []svixapi.Endpoint
	err = each(ctx, i.From, path, url.Values{"order": {"ascending"}}, func(e svixapi.Endpoint) error {
		endpoints, listed[e.ID] = append(endpoints, e), true
		return nil
	})
	if err != nil {
		return err
	}
	// First, because a new endpoint may have the uid of a deleted one.
	if err := i.deleteGone(ctx, scope, path, listed); err != nil {
		return err
	}
	for _, e := range endpoints {
		one := endpointImport{i, scope, ours.RateLimit, e, path + "/" + url.PathEscape(e.ID), endpointSubject(e.ID, scope)}
		if err := i.settle(one.subject, one.run(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func applicationSubject(app svixapi.Application) string { return fmt.Sprintf("application %q", app.ID) }

func endpointSubject(svixID string, scope auth.Scope) string {
	return fmt.Sprintf("endpoint %q of %s", svixID, scope.Account())
}

// followUID takes a uid that has changed in Svix, unless the account's has been changed before.
func (i *Import) followUID(ctx context.Context, app svixapi.Application, ours account.Account) error {
	uid, subject := *cmp.Or(app.UID, new("")), applicationSubject(app)
	if uid == ours.UID {
		return nil
	}
	if untouched := ours.UID == ours.ID || ours.UID == "" && ours.ID == app.ID; !untouched {
		i.note(subject, "its uid is %q in Svix, and was left as %q", uid, ours.UID)
		return nil
	}
	_, err := account.Edit(ctx, i.Endpoints.DB, i.Operator, ours.ID, func(was account.Account) (account.Fields, error) {
		return account.Fields{Name: was.Name, UID: &uid}, nil
	})
	if err == nil {
		i.note(subject, "its uid is now %q, and its account's id is still %s", uid, ours.ID)
	}
	return i.settle("the new uid of "+subject, err)
}

// account finds or makes an application's account. Its id is the uid, which the
// operator's own systems know, and its alias is Svix's id, which they may have stored.
func (i *Import) account(ctx context.Context, app svixapi.Application) (auth.Scope, error) {
	db := i.Endpoints.DB
	earlier, err := account.Resolve(ctx, db, i.Operator, app.ID) // its uid may have changed since an earlier run
	if err != nil {
		return auth.Scope{}, err
	}
	if scope, err := i.Operator.Scope(ctx, earlier); !fault.Is(err, fault.KindNotFound) {
		i.applications.count(false)
		return scope, err
	}
	accountID := *cmp.Or(app.UID, &app.ID)
	subject := applicationSubject(app)
	fields := account.Fields{Name: i.cut(subject, "name", cmp.Or(app.Name, accountID), account.MaxNameBytes), Metadata: app.Metadata}
	fields.RateLimit = new(i.lowered(subject, app.PerSecond(), 0))
	if accountID != app.ID {
		fields.Alias = &app.ID
	}
	found, created, err := account.Ensure(ctx, db, i.Operator, accountID, fields)
	if err != nil {
		return auth.Scope{}, err
	}
	if fields.Alias != nil && found.Alias != app.ID { // the account was here before the import
		if err := i.adopt(ctx, found.ID, app.ID); err != nil {
			return auth.Scope{}, err
		}
	}
	i.applications.count(created)
	return i.Operator.Scope(ctx, found.ID)
}

// adopt refuses an account that has an alias, or a uid besides its id. It is then another application's, perhaps
// of another environment, and must not get this one's endpoints.
func (i *Import) adopt(ctx context.Context, accountID, svixID string) error {
	_, err := account.Edit(ctx, i.Endpoints.DB, i.Operator, accountID, func(was account.Account) (account.Fields, error) {
		other := was.Alias
		if was.UID != was.ID {
			other = cmp.Or(other, was.UID, was.ID)
		}
		if other != "" && other != svixID {
			return account.Fields{}, fault.Conflict("its uid names the account %s, which is another application, also known as %s", was.ID, other)
		}
		return account.Fields{Name: was.Name, Alias: &svixID}, nil
	})
	return err
}
