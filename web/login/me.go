package login

import (
	"github.com/waybill-project/waybill/internal/identity/staff"
	views "github.com/waybill-project/waybill/views/login"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/page"
)

func (p *Pages) showOwnLogin(req page.Request) error {
	return req.Show(views.OwnLoginPage(req.Page, ui.Form{}))
}

func (p *Pages) changePassword(req page.Request) error {
	form := req.Request().PostForm
	var session string
	err := p.tryPassword(req, page.SessionCookie+" "+req.Person.Email, func() (err error) {
		session, err = p.Links.ChangePassword(req.Ctx, req.Person, form.Get("present_password"), form.Get("password"))
		return err
	})
	if refused, status, ok := page.FormFault(err); ok {
		return page.Render(req, status, views.OwnLoginPage(req.Page, refused))
	} else if err != nil {
		return err
	}
	return p.enter(req, page.SessionCookie, session, req.Carry("/me?done="+string(page.PasswordChanged)))
}

func (p *Pages) logOutEverywhere(req page.Request) error {
	if err := p.Links.LogOutEverywhere(req.Ctx, req.Person); err != nil {
		return err
	}
	return p.logOut(req)
}

func (p *Pages) showStaffPassword(req page.Request) error {
	return req.Show(views.StaffPasswordPage(req.Page, ui.Form{}))
}

func (p *Pages) changeStaffPassword(req page.Request) error {
	form := req.Request().PostForm
	var token string
	err := p.tryPassword(req, page.StaffCookie+" "+req.Staff.Email, func() (err error) {
		token, err = staff.ChangePassword(req.Ctx, p.DB, req.Staff, form.Get("present_password"), form.Get("password"))
		return err
	})
	if refused, status, ok := page.FormFault(err); ok {
		return page.Render(req, status, views.StaffPasswordPage(req.Page, refused))
	} else if err != nil {
		return err
	}
	return p.enter(req, page.StaffCookie, token, "/staff?done="+string(page.PasswordChanged))
}
