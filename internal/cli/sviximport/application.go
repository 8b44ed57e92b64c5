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
	path := "/app/" + url.PathEscape(app.ID) + "/endpoint"
	return each(ctx, i.From, path, url.Values{"order": {"ascending"}}, func(e svixapi.Endpoint) error {
		one := endpointImport{i, scope, e, path + "/" + url.PathEscape(e.ID), fmt.Sprintf("endpoint %q of %s", e.ID, scope.Account())}
		return i.settle(one.subject, one.run(ctx))
	})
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
	fields := account.Fields{Name: cmp.Or(app.Name, accountID), Metadata: app.Metadata}
	fields.RateLimit = new(app.PerSecond())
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

// adopt refuses an account that has an alias. It is then another application's, perhaps
// of another environment, and must not get this one's endpoints.
func (i *Import) adopt(ctx context.Context, accountID, svixID string) error {
	_, err := account.Edit(ctx, i.Endpoints.DB, i.Operator, accountID, func(was account.Account) (account.Fields, error) {
		if was.Alias != "" && was.Alias != svixID {
			return account.Fields{}, fault.Conflict("its uid names the account %s, which is another application, also known as %s", was.ID, was.Alias)
		}
		return account.Fields{Name: was.Name, Alias: &svixID}, nil
	})
	return err
}
