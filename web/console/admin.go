package console

import (
	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/staff"
	"github.com/waybill-project/waybill/internal/identity/totp"
	views "github.com/waybill-project/waybill/views/console"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) showTeam(req page.Request) error { return p.teamPage(req, nil) }

func (p *Pages) teamPage(req page.Request, refusal error) error {
	form, status, ok := page.OptionalFormFault(refusal)
	if !ok {
		return refusal
	}
	members, err := staff.List(req.Ctx, p.DB, req.Staff)
	if err != nil {
		return err
	}
	keys, err := apikey.OfOperator(p.DB, req.Staff).All(req.Ctx)
	if err != nil {
		return err
	}
	return page.Render(req, status, views.TeamPage(req.Page, views.Team{Form: form, Typed: req.Request().PostForm, Members: members, Keys: keys}))
}

func (p *Pages) teamChanged(req page.Request, n page.Notice, err error) error {
	if err != nil {
		return p.teamPage(req, err)
	}
	if req.Param("id") == req.Staff.ID() {
		return req.Done(n, "/staff") // they may have demoted themselves, and /staff/team needs an admin
	}
	return req.Done(n, "/staff/team")
}

func (p *Pages) addStaff(req page.Request) error {
	if !req.StaffPasswords {
		return fault.Forbidden("passwords are switched off for staff; add people to a group at your identity provider")
	}
	form := req.Request().PostForm
	return p.teamChanged(req, page.StaffAdded, staff.Add(req.Ctx, p.DB, req.Staff, staff.NewMember{
		Email: form.Get("email"), Name: form.Get("name"), Role: form.Get("role"), Password: form.Get("password"),
	}))
}

func (p *Pages) setStaffRole(req page.Request) error {
	return p.teamChanged(req, page.RoleSaved, staff.SetRole(req.Ctx, p.DB, req.Staff, req.Param("id"), req.FormValue("role"), req.OpenedAt()))
}

func (p *Pages) removeStaff(req page.Request) error {
	return p.teamChanged(req, page.MemberRemoved, staff.Remove(req.Ctx, p.DB, req.Staff, req.Param("id")))
}

func (p *Pages) showOperatorKeys(req page.Request) error { return p.operatorKeysPage(req, "", nil) }

func (p *Pages) operatorKeysPage(req page.Request, made string, refusal error) error {
	form, status, ok := page.OptionalFormFault(refusal)
	if !ok {
		return refusal
	}
	keys, err := apikey.OfOperator(p.DB, req.Staff).All(req.Ctx)
	if err != nil {
		return err
	}
	return page.Render(req, status, views.OperatorKeysPage(req.Page, form, req.Request().PostForm, keys, made))
}

func (p *Pages) createOperatorKey(req page.Request) error {
	limit, err := auth.ParseLimit(req.Given("scope"), req.Given("accounts"))
	if err != nil {
		return p.operatorKeysPage(req, "", err)
	}
	made, key, err := apikey.CreateLimited(req.Ctx, p.DB, req.Staff, req.FormValue("name"), limit, apikey.Terms{Expires: req.Given("expires_at")})
	req.ShowsSecret(made.ID, "/staff/operator-keys")
	return p.operatorKeysPage(req, key, err)
}

func (p *Pages) hasOperatorKey(req page.Request, id string) (bool, error) {
	return apikey.OfOperator(p.DB, req.Staff).Has(req.Ctx, id)
}

func (p *Pages) revokeOperatorKey(req page.Request) error {
	if err := apikey.RevokeOfOperator(req.Ctx, p.DB, req.Staff, req.Param("id")); err != nil {
		return err
	}
	return req.Done(page.KeyRevoked, "/staff/operator-keys")
}

func (p *Pages) listAllActivity(req page.Request) error {
	list, err := audit.ListAll(req.Ctx, p.DB, req.Staff, req.Paging())
	if err != nil {
		return err
	}
	return req.Show(views.AuditPage(req.Page, ui.Activity{Page: list, Query: req.QueryParams()}))
}

func (p *Pages) requireTOTPOfStaff(req page.Request) error {
	return p.teamChanged(req, page.RuleSaved, totp.RequireOfStaff(req.Ctx, p.DB, req.Staff, req.FormValue("required") == "true"))
}
