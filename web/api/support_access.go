package api

import (
	"context"

	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/consent"
)

// saveWithSupportAccess is saveAccount, and then sets support_access. It checks that value first, so that a refused request saves nothing.
func (a *api) saveWithSupportAccess(ctx context.Context, op auth.Operator, id string, r AccountRequest) (saved account.Account, created bool, err error) {
	if r.SupportAccess.value == nil {
		return a.saveAccount(ctx, op, id, r)
	}
	setting := consent.Open
	if !r.SupportAccess.null {
		if setting, err = consent.ParseSetting(*r.SupportAccess.value); err != nil {
			return saved, false, err
		}
	}
	if saved, created, err = a.saveAccount(ctx, op, id, r); err != nil {
		return saved, false, err
	}
	scope, err := op.Scope(ctx, id)
	if err != nil {
		return saved, false, err
	}
	saved.SupportAccess = setting
	return saved, created, a.Consent.Set(ctx, scope, setting)
}
