package web

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/loginlink"
	"github.com/waybill-project/waybill/views"
)

// showLink renders the page behind a single-use link. refusal, if any, is the error from submitting that page's form.
func (p *portal) showLink(c echo.Context, purpose loginlink.Purpose, refusal error) error {
	ctx := c.Request().Context()
	form, status, ok := optionalFormFault(refusal)
	if !ok && !fault.Is(refusal, fault.KindNotFound) {
		return refusal
	}
	visitor, _ := p.person(c) // the zero Person if they are not logged in
	l := views.SingleUse{Form: form, Purpose: purpose, Token: c.FormValue("token"), Name: c.FormValue("name"), Visitor: visitor}
	var err error
	if l.Link, err = p.links.Peek(ctx, purpose, l.Token); fault.Is(err, fault.KindNotFound) {
		return p.showSpentLink(c, purpose)
	} else if err != nil {
		return err
	}
	if !ok {
		return refusal
	}
	if purpose == loginlink.Invitation {
		if l.JoinsWithExistingLogin, err = p.links.JoinsWithExistingLogin(ctx, l.Link, visitor); err != nil {
			return err
		}
	}
	if purpose == loginlink.Reset {
		if l.CodeNeed, err = p.links.ResetCodeNeed(ctx, l.Link); err != nil {
			return err
		}
	}
	page := p.barePage(c)
	if l.AccountID != "" {
		page.Home = views.Link(l.AccountID)
	}
	return render(c, status, views.SingleUsePage(page, l))
}

func (p *portal) showSpentLink(c echo.Context, purpose loginlink.Purpose) error {
	open, err := p.openAccounts(c)
	if err != nil {
		return err
	}
	spent := views.SpentLink{Purpose: purpose, Open: open, OperatorURL: cmp.Or(p.Settings.LoginURL, p.brand.AppURL)}
	return render(c, http.StatusNotFound, views.SpentLinkPage(p.barePage(c), spent))
}

func (p *portal) showPortalLink(c echo.Context) error {
	return p.showLink(c, loginlink.PortalLink, nil)
}
func (p *portal) showInvitation(c echo.Context) error {
	return p.showLink(c, loginlink.Invitation, nil)
}
func (p *portal) showReset(c echo.Context) error { return p.showLink(c, loginlink.Reset, nil) }

func (p *portal) usePortalLink(c echo.Context) error {
	entry, err := p.links.UsePortalLink(c.Request().Context(), loginlink.PortalLink, c.FormValue("token"))
	if err != nil {
		return p.showLink(c, loginlink.PortalLink, err)
	}
	if err := p.addLinkSession(c, entry); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, entry.Next)
}

func (p *portal) acceptInvitation(c echo.Context) error {
	visitor, _ := p.person(c) // the zero Person if they are not logged in
	accepted, err := p.links.Accept(c.Request().Context(), c.FormValue("token"), visitor, c.FormValue("name"), c.Request().PostFormValue("password"))
	if err != nil {
		return p.showLink(c, loginlink.Invitation, err)
	}
	next := views.Link(accepted.AccountID)
	if accepted.MustLogIn {
		next = "/login?done=" + string(joined) + "&next=" + url.QueryEscape(next)
	}
	return p.enter(c, sessionCookie, accepted.Session, next)
}

func (p *portal) reset(c echo.Context) error {
	ctx, token := c.Request().Context(), c.FormValue("token")
	link, err := p.links.Peek(ctx, loginlink.Reset, token)
	if err != nil {
		return p.showLink(c, loginlink.Reset, err)
	}
	var session string
	code := c.Request().PostFormValue("code")
	resetPassword := func() (err error) {
		session, err = p.links.ResetPassword(ctx, token, c.Request().PostFormValue("password"), code)
		return err
	}
	var factors []string
	if code != "" {
		if factors, err = p.factors.IDsOfAddress(ctx, link.Email); err != nil {
			return err
		}
	}
	if err := p.tryWithin(c, codeLimits("reset", factors), resetPassword); err != nil {
		return p.showLink(c, loginlink.Reset, err)
	}
	p.forgiveTries(c, sessionCookie+" "+link.Email)
	return p.enter(c, sessionCookie, session, customerDoor.afterCode(code, customerDoor.home))
}

func (p *portal) showForgot(c echo.Context) error {
	return render(c, http.StatusOK, views.ForgotPage(p.barePage(c), views.Forgot{}))
}

func (p *portal) offerReset(c echo.Context, typedEmail string) error {
	email, err := input.Email("email", typedEmail)
	if err != nil {
		return err
	}
	limits := append(p.client(c).Limits(resetsByAddress), resetsByUser.For(email))
	if err := p.take(c, limits...); err != nil {
		return err
	}
	return p.links.OfferReset(c.Request().Context(), email)
}

func (p *portal) forgot(c echo.Context) error {
	f := views.Forgot{Email: c.FormValue("email")}
	err := p.offerReset(c, f.Email)
	form, status, ok := optionalFormFault(err)
	if !ok {
		return err
	}
	f.Form, f.Sent = form, err == nil
	return render(c, status, views.ForgotPage(p.barePage(c), f))
}
