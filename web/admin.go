package web

import (
	"strings"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/staff"
	"github.com/waybill-project/waybill/views"
)

func (p *portal) showTeam(req request) error { return p.teamPage(req, nil) }

func (p *portal) teamPage(req request, refusal error) error {
	form, status, ok := optionalFormFault(refusal)
	if !ok {
		return refusal
	}
	members, err := staff.List(req.ctx, p.DB, req.Staff)
	if err != nil {
		return err
	}
	keys, err := apikey.OfOperator(p.DB, req.Staff).All(req.ctx)
	if err != nil {
		return err
	}
	return render(req, status, views.TeamPage(req.Page, views.Team{Form: form, Typed: req.Request().PostForm, Members: members, Keys: keys}))
}

func (p *portal) teamChanged(req request, n notice, err error) error {
	if err != nil {
		return p.teamPage(req, err)
	}
	if req.Param("id") == req.Staff.ID() {
		return req.done(n, "/staff") // they may have demoted themselves, and /staff/team needs an admin
	}
	return req.done(n, "/staff/team")
}

func (p *portal) addStaff(req request) error {
	if !p.Settings.StaffPasswords {
		return fault.Forbidden("passwords are switched off for staff; add people to a group at your identity provider")
	}
	form := req.Request().PostForm
	return p.teamChanged(req, staffAdded, staff.Add(req.ctx, p.DB, req.Staff, staff.NewMember{
		Email: form.Get("email"), Name: form.Get("name"), Role: form.Get("role"), Password: form.Get("password"),
	}))
}

func (p *portal) setStaffRole(req request) error {
	return p.teamChanged(req, roleSaved, staff.SetRole(req.ctx, p.DB, req.Staff, req.Param("id"), req.FormValue("role"), req.openedAt()))
}

func (p *portal) removeStaff(req request) error {
	return p.teamChanged(req, memberRemoved, staff.Remove(req.ctx, p.DB, req.Staff, req.Param("id")))
}

func (p *portal) showOperatorKeys(req request) error { return p.operatorKeysPage(req, "", nil) }

func (p *portal) operatorKeysPage(req request, made string, refusal error) error {
	form, status, ok := optionalFormFault(refusal)
	if !ok {
		return refusal
	}
	keys, err := apikey.OfOperator(p.DB, req.Staff).All(req.ctx)
	if err != nil {
		return err
	}
	return render(req, status, views.OperatorKeysPage(req.Page, form, req.Request().PostForm, keys, made))
}

func (p *portal) createOperatorKey(req request) error {
	given := func(field string) *string {
		if typed := strings.TrimSpace(req.FormValue(field)); typed != "" {
			return &typed
		}
		return nil
	}
	limit, err := auth.ParseLimit(given("scope"), given("accounts"))
	if err != nil {
		return p.operatorKeysPage(req, "", err)
	}
	_, key, err := apikey.CreateLimited(req.ctx, p.DB, req.Staff, req.FormValue("name"), limit)
	return p.operatorKeysPage(req, key, err)
}

func (p *portal) revokeOperatorKey(req request) error {
	if err := apikey.OfOperator(p.DB, req.Staff).Revoke(req.ctx, req.Param("id")); err != nil {
		return err
	}
	return req.done(keyRevoked, "/staff/operator-keys")
}

func (p *portal) listAllActivity(req request) error {
	page, err := audit.ListAll(req.ctx, p.DB, req.Staff, req.paging())
	if err != nil {
		return err
	}
	return req.show(views.AuditPage(req.Page, views.Activity{Page: page, Query: req.QueryParams()}))
}
