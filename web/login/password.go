package login

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/loginlink"
	"github.com/waybill-project/waybill/internal/identity/staff"
	views "github.com/waybill-project/waybill/views/login"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/page"
)

// customerPages are the beginnings of the pages that a customer's login may lead to.
var customerPages = []string{ui.AccountPrefix, ui.LoginLinkPath(loginlink.Invitation) + "?"}

// safeNext lets a login lead only to a page of this site under one of the
// prefixes, and otherwise to the fallback.
func safeNext(next, fallback string, prefixes ...string) string {
	if slices.ContainsFunc(prefixes, func(prefix string) bool { return ui.IsPage(next, prefix) }) {
		return next
	}
	return fallback
}

func (p *Pages) loginForm(c echo.Context, status int, login views.Login) error {
	view := p.BarePage(c)
	login.Samples, login.Next = p.SampleLogins, cmp.Or(login.Next, c.FormValue("next"))
	if account := ui.AccountOf(login.Next); account != "" {
		view.Home = ui.Link(account)
	} else if login.Next == "" && page.NamedAccount(c) != "" {
		login.Next = view.Home
	}
	if operators, err := url.Parse(p.Settings.LoginURL); err == nil && p.Settings.LoginURL != "" && !login.Staff {
		if account := ui.AccountOf(login.Next); account != "" {
			query := operators.Query()
			query.Set("account", account)
			query.Set("next", login.Next)
			operators.RawQuery = query.Encode()
		}
		login.OperatorURL = operators.String()
	}
	view.Notice = page.NoticeIn(c)
	return page.Render(c, status, views.LoginPage(view, login))
}

// needsPasswords guards each step towards a customer's password or its session. If those
// are switched off, it answers with the login page, which then leads to the operator's app.
func (p *Pages) needsPasswords(next echo.HandlerFunc) echo.HandlerFunc {
	if p.Settings.CustomerPasswords {
		return next
	}
	return page.Anybody(func(c echo.Context) error {
		return p.loginForm(c, http.StatusForbidden, views.Login{Form: ui.Form{Error: "passwords are switched off, and with them invitations and resets"}})
	})
}

func (p *Pages) showLogin(c echo.Context) error { return p.loginForm(c, http.StatusOK, views.Login{}) }

func (p *Pages) showStaffLogin(c echo.Context) error {
	return p.loginForm(c, http.StatusOK, views.Login{Staff: true})
}

func (p *Pages) logIn(c echo.Context) error {
	next := safeNext(c.FormValue("next"), "/", customerPages...)
	return p.checkLogin(c, page.CustomerDoor, next, func(email, password string) (string, error) {
		return auth.LogIn(c.Request().Context(), p.DB, ui.AccountOf(next), email, password)
	})
}

func (p *Pages) logInStaff(c echo.Context) error {
	if !p.Settings.StaffPasswords {
		return p.loginForm(c, http.StatusForbidden, views.Login{Staff: true, Form: ui.Form{Error: "passwords are switched off for staff; use single sign-on"}})
	}
	return p.checkLogin(c, page.StaffDoor, safeNext(c.FormValue("next"), "/staff", "/staff"), func(email, password string) (string, error) {
		return auth.LogInStaff(c.Request().Context(), p.DB, email, password)
	})
}

func (p *Pages) checkLogin(c echo.Context, d page.Door, next string, logIn func(email, password string) (string, error)) error {
	form := c.Request().PostForm
	login := views.Login{Email: form.Get("email"), Staff: d == page.StaffDoor}
	var token string
	var needed auth.CodeNeeded
	err := p.tryPassword(c, d.Cookie+" "+input.FoldEmail(login.Email), func() (err error) {
		token, err = logIn(login.Email, form.Get("password"))
		if errors.As(err, &needed) {
			return nil
		}
		return err
	})
	if refused, status, ok := page.FormFault(err); ok {
		login.Form = refused
		return p.loginForm(c, status, login)
	} else if err != nil {
		return err
	}
	if token == "" {
		return totpPages{p, d}.awaitCode(c, pendingLogin{needed, next})
	}
	return p.enter(c, d.Cookie, token, next)
}

// enter redirects to next. Unless session is empty, it first replaces the cookie's session with it.
func (p *Pages) enter(c echo.Context, cookie, session, next string) error {
	if session != "" {
		if err := p.SwitchSession(c, cookie, session); err != nil {
			return err
		}
	}
	return c.Redirect(http.StatusSeeOther, next)
}

// logOut ends all of the browser's sessions, since the next person at it must find none open.
func (p *Pages) logOut(c echo.Context) error {
	if err := p.SwitchSession(c, page.SessionCookie, ""); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, ui.About(page.NamedAccount(c), page.CustomerDoor.Login))
}

func (p *Pages) logOutStaff(c echo.Context) error {
	switch member, err := p.Staff(c); {
	case fault.Is(err, fault.KindUnauthenticated): // the session has ended already; only the cookie is left
	case err != nil:
		return err
	default:
		if err := staff.EndImpersonation(c.Request().Context(), p.DB, member); err != nil {
			return err
		}
	}
	if err := p.SwitchSession(c, page.StaffCookie, ""); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, "/staff/login")
}

// home does not guess which of several portal links the reader means.
func (p *Pages) home(c echo.Context) error {
	open, err := p.OpenAccounts(c)
	switch {
	case err != nil:
		return err
	case len(open) == 1:
		return c.Redirect(http.StatusSeeOther, ui.Link(open[0].Account()))
	case len(open) > 1:
		return page.Render(c, http.StatusOK, views.OpenAccountsPage(p.BarePage(c), open))
	}
	if _, err := p.Staff(c); err == nil {
		return c.Redirect(http.StatusSeeOther, page.StaffDoor.Home)
	} else if !fault.Is(err, fault.KindUnauthenticated) {
		return err
	}
	return c.Redirect(http.StatusSeeOther, page.CustomerDoor.Login)
}

func (p *Pages) showOwnLogin(req page.Request) error {
	return req.Show(views.OwnLoginPage(req.Page, ui.Form{}))
}

// changePassword serves both doors. The new password ends every session, and the browser gets a new one.
func (p *Pages) changePassword(req page.Request) error {
	door, view, next := page.CustomerDoor, views.OwnLoginPage, req.Carry("/me?done="+string(page.PasswordChanged))
	if req.Staff.ID() != "" {
		door, view, next = page.StaffDoor, views.StaffPasswordPage, "/staff?done="+string(page.PasswordChanged)
	}
	present, chosen := req.Request().PostFormValue("present_password"), req.Request().PostFormValue("password")
	var session string
	err := p.tryPassword(req, userAt(door, req), func() (err error) {
		if door == page.StaffDoor {
			session, err = staff.ChangePassword(req.Ctx, p.DB, req.Staff, present, chosen)
		} else {
			session, err = p.Links.ChangePassword(req.Ctx, req.Person, present, chosen)
		}
		return err
	})
	if refused, status, ok := page.FormFault(err); ok {
		return page.Render(req, status, view(req.Page, refused))
	} else if err != nil {
		return err
	}
	return p.enter(req, door.Cookie, session, next)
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
