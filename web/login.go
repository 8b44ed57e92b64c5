package web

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
	"github.com/waybill-project/waybill/views"
)

// door is one of the two ways in: the customers' and the staff's.
type door struct{ cookie, login, totp, home string }

var (
	customerDoor = door{sessionCookie, "/login", "/me/totp", "/"}
	staffDoor    = door{staffCookie, "/staff/login", "/staff/totp", "/staff"}
)

// customerPages are the beginnings of the pages that a customer's login may lead to.
var customerPages = []string{views.AccountPrefix, views.LoginLinkPath(loginlink.Invitation) + "?"}

// safeNext lets a login lead only to a page of this site under one of the
// prefixes, and otherwise to the fallback.
func safeNext(next, fallback string, prefixes ...string) string {
	if slices.ContainsFunc(prefixes, func(prefix string) bool { return views.IsPage(next, prefix) }) {
		return next
	}
	return fallback
}

func (p *portal) loginForm(c echo.Context, status int, login views.Login) error {
	page := p.barePage(c)
	login.Samples, login.Next = p.SampleLogins, cmp.Or(login.Next, c.FormValue("next"))
	if account := views.AccountOf(login.Next); account != "" {
		page.Home = views.Link(account)
	} else if login.Next == "" && namedAccount(c) != "" {
		login.Next = page.Home
	}
	if operators, err := url.Parse(p.Settings.LoginURL); err == nil && p.Settings.LoginURL != "" && !login.Staff {
		if account := views.AccountOf(login.Next); account != "" {
			query := operators.Query()
			query.Set("account", account)
			query.Set("next", login.Next)
			operators.RawQuery = query.Encode()
		}
		login.OperatorURL = operators.String()
	}
	page.Notice = noticeIn(c)
	return render(c, status, views.LoginPage(page, login))
}

func (p *portal) showLogin(c echo.Context) error { return p.loginForm(c, http.StatusOK, views.Login{}) }

func (p *portal) showStaffLogin(c echo.Context) error {
	return p.loginForm(c, http.StatusOK, views.Login{Staff: true})
}

func (p *portal) logIn(c echo.Context) error {
	next := safeNext(c.FormValue("next"), "/", customerPages...)
	return p.checkLogin(c, customerDoor, next, func(email, password string) (string, error) {
		return auth.LogIn(c.Request().Context(), p.DB, views.AccountOf(next), email, password)
	})
}

func (p *portal) logInStaff(c echo.Context) error {
	if !p.Settings.StaffPasswords {
		return p.loginForm(c, http.StatusForbidden, views.Login{Staff: true, Form: views.Form{Error: "passwords are switched off for staff; use single sign-on"}})
	}
	return p.checkLogin(c, staffDoor, safeNext(c.FormValue("next"), "/staff", "/staff"), func(email, password string) (string, error) {
		return auth.LogInStaff(c.Request().Context(), p.DB, email, password)
	})
}

func (p *portal) checkLogin(c echo.Context, d door, next string, logIn func(email, password string) (string, error)) error {
	form := c.Request().PostForm
	login := views.Login{Email: form.Get("email"), Staff: d == staffDoor}
	var token string
	var needed auth.CodeNeeded
	err := p.tryPassword(c, d.cookie+" "+input.Fold(login.Email), func() (err error) {
		if token, err = logIn(login.Email, form.Get("password")); errors.As(err, &needed) {
			return nil
		}
		return err
	})
	if refused, status, ok := formFault(err); ok {
		login.Form = refused
		return p.loginForm(c, status, login)
	} else if err != nil {
		return err
	}
	if token == "" {
		return totpPages{p, d}.awaitCode(c, pendingLogin{needed, next})
	}
	return p.enter(c, d.cookie, token, next)
}

// enter redirects to next. Unless session is empty, it first replaces the cookie's session with it.
func (p *portal) enter(c echo.Context, cookie, session, next string) error {
	if session != "" {
		if err := p.switchSession(c, cookie, session); err != nil {
			return err
		}
	}
	return c.Redirect(http.StatusSeeOther, next)
}

// logOut ends all of the browser's sessions, since the next person at it must find none open.
func (p *portal) logOut(c echo.Context) error {
	if err := p.switchSession(c, sessionCookie, ""); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, views.About(namedAccount(c), customerDoor.login))
}

func (p *portal) logOutStaff(c echo.Context) error {
	switch member, err := p.staff(c); {
	case fault.Is(err, fault.KindUnauthenticated): // the session has ended already; only the cookie is left
	case err != nil:
		return err
	default:
		if err := staff.EndImpersonation(c.Request().Context(), p.DB, member); err != nil {
			return err
		}
	}
	if err := p.switchSession(c, staffCookie, ""); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, "/staff/login")
}
