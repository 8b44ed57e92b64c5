package login

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/loginlink"
	views "github.com/waybill-project/waybill/views/login"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/page"
)

// showLink renders the page behind a single-use link. refusal, if any, is the error from submitting that page's form.
func (p *Pages) showLink(c echo.Context, purpose loginlink.Purpose, refusal error) error {
	ctx := c.Request().Context()
	form, status, ok := page.OptionalFormFault(refusal)
	if !ok && !fault.Is(refusal, fault.KindNotFound) {
		return refusal
	}
	visitor, _ := p.Person(c) // the zero Person if they are not logged in
	l := views.SingleUse{Form: form, Purpose: purpose, Token: c.FormValue("token"), Name: c.FormValue("name"), Visitor: visitor}
	var err error
	l.Link, err = p.Links.Peek(ctx, purpose, l.Token)
	switch {
	case fault.Is(err, fault.KindNotFound):
		return p.showSpentLink(c, purpose)
	case err != nil, !ok:
		return cmp.Or(err, refusal)
	case purpose == loginlink.Invitation:
		l.JoinsWithExistingLogin, err = p.Links.JoinsWithExistingLogin(ctx, l.Link, visitor)
	case purpose == loginlink.Reset:
		l.CodeNeed, err = p.Links.ResetCodeNeed(ctx, l.Link)
	}
	if err != nil {
		return err
	}
	view := p.BarePage(c)
	if l.AccountID != "" {
		view.Home = ui.Link(l.AccountID)
	}
	return page.Render(c, status, views.SingleUsePage(view, l))
}

func (p *Pages) showSpentLink(c echo.Context, purpose loginlink.Purpose) error {
	open, err := p.OpenAccounts(c)
	if err != nil {
		return err
	}
	spent := views.SpentLink{Purpose: purpose, Open: open, OperatorURL: cmp.Or(p.Settings.LoginURL, p.Brand.AppURL)}
	return page.Render(c, http.StatusNotFound, views.SpentLinkPage(p.BarePage(c), spent))
}

func (p *Pages) usePortalLink(c echo.Context) error {
	entry, err := p.Links.UsePortalLink(c.Request().Context(), loginlink.PortalLink, c.FormValue("token"))
	if err != nil {
		return p.showLink(c, loginlink.PortalLink, err)
	}
	if err := p.AddLinkSession(c, entry); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, entry.Next)
}

func (p *Pages) acceptInvitation(c echo.Context) error {
	visitor, _ := p.Person(c) // the zero Person if they are not logged in
	accepted, err := p.Links.Accept(c.Request().Context(), c.FormValue("token"), visitor, c.FormValue("name"), c.Request().PostFormValue("password"))
	if err != nil {
		return p.showLink(c, loginlink.Invitation, err)
	}
	next := ui.Link(accepted.AccountID)
	if accepted.MustLogIn {
		next = "/login?done=" + string(page.Joined) + "&next=" + url.QueryEscape(next)
	}
	return p.enter(c, page.SessionCookie, accepted.Session, next)
}

func (p *Pages) reset(c echo.Context) error {
	ctx, token := c.Request().Context(), c.FormValue("token")
	link, err := p.Links.Peek(ctx, loginlink.Reset, token)
	if err != nil {
		return p.showLink(c, loginlink.Reset, err)
	}
	var session string
	code := c.Request().PostFormValue("code")
	resetPassword := func() (err error) {
		session, err = p.Links.ResetPassword(ctx, token, c.Request().PostFormValue("password"), code)
		return err
	}
	var factors []string
	if code != "" {
		if factors, err = p.Factors.IDsOfAddress(ctx, link.Email); err != nil {
			return err
		}
	}
	if err := p.tryWithin(c, codeLimits("reset", factors), resetPassword); err != nil {
		return p.showLink(c, loginlink.Reset, err)
	}
	p.forgiveTries(c, page.SessionCookie+" "+link.Email)
	return p.enter(c, page.SessionCookie, session, afterCode(page.CustomerDoor, code, page.CustomerDoor.Home))
}

func (p *Pages) showForgot(c echo.Context) error {
	return page.Render(c, http.StatusOK, views.ForgotPage(p.BarePage(c), views.Forgot{}))
}

func (p *Pages) offerReset(c echo.Context, typedEmail string) error {
	email, err := input.Email("email", typedEmail)
	if err != nil {
		return err
	}
	limits := append(p.client(c).Limits(resetsByAddress), resetsByUser.For(email))
	if err := page.TakeTry(c, p.Limiter, limits...); err != nil {
		return err
	}
	return p.Links.OfferReset(c.Request().Context(), email)
}

func (p *Pages) forgot(c echo.Context) error {
	f := views.Forgot{Email: c.FormValue("email")}
	err := p.offerReset(c, f.Email)
	form, status, ok := page.OptionalFormFault(err)
	if !ok {
		return err
	}
	f.Form, f.Sent = form, err == nil
	return page.Render(c, status, views.ForgotPage(p.BarePage(c), f))
}

// showFrame never looks at the link, so opening one does not use it up.
func (p *Pages) showFrame(c echo.Context) error {
	if c.Request().Header.Get("Sec-Fetch-Dest") == "document" {
		return p.RenderFrame(c, ui.FrameOutside)
	}
	return p.RenderFrame(c, ui.FrameLoading)
}

type embedSession struct {
	Token string `json:"token"`
	Home  string `json:"home"`
	Next  string `json:"next"`
	Theme string `json:"theme"`
}

func (p *Pages) useEmbedLink(c echo.Context) error {
	entry, err := p.Links.UsePortalLink(c.Request().Context(), loginlink.EmbedLink, c.FormValue("token"))
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, embedSession{p.SignEmbed(entry.Session), ui.Link(entry.AccountID), entry.Next, entry.Theme})
}
