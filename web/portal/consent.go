package portal

import (
	"cmp"
	"errors"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) setSupportAccess(req page.Request) error {
	setting, err := consent.ParseSetting(req.FormValue("support_access"))
	if err := cmp.Or(req.Scope.Require(auth.Consent), err); err != nil {
		return err
	}
	return p.settingsChanged(req, page.SupportAccessSaved, p.Consent.Set(req.Ctx, req.Scope, setting))
}

func (p *Pages) approveAccess(req page.Request) error {
	err := p.Consent.Approve(req.Ctx, req.Scope, req.FormValue("request"), req.FormValue("length"))
	if refusal, ok := errors.AsType[*fault.Error](err); ok && refusal.Field != "" { // a banner has no place for a field's error
		err = fault.Invalid("", "the length %s", refusal.Message)
	}
	return p.settingsChanged(req, page.AccessApproved, err)
}

func (p *Pages) refuseAccess(req page.Request) error {
	return p.settingsChanged(req, page.AccessRefused, p.Consent.Refuse(req.Ctx, req.Scope, req.FormValue("request")))
}
