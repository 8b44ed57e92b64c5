package web

import (
	"github.com/waybill-project/waybill/views"
)

func (p *portal) showOwnLogin(req request) error {
	return req.show(views.OwnLoginPage(req.Page, views.Form{}))
}

func (p *portal) changePassword(req request) error {
	form := req.Request().PostForm
	var session string
	err := p.tryPassword(req, sessionCookie+" "+req.Person.Email, func() (err error) {
		session, err = p.links.ChangePassword(req.ctx, req.Person, form.Get("present_password"), form.Get("password"))
		return err
	})
	if refused, status, ok := formFault(err); ok {
		return render(req, status, views.OwnLoginPage(req.Page, refused))
	} else if err != nil {
		return err
	}
	return p.enter(req, sessionCookie, session, req.Carry("/me?done="+string(passwordChanged)))
}

func (p *portal) logOutEverywhere(req request) error {
	if err := p.links.LogOutEverywhere(req.ctx, req.Person); err != nil {
		return err
	}
	return p.logOut(req)
}
