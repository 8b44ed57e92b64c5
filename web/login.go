package web

import (
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/gorilla/sessions"
	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/auth"
	"github.com/waybill-project/waybill/internal/fault"
	"github.com/waybill-project/waybill/internal/seal"
	"github.com/waybill-project/waybill/views"
)

const (
	sessionCookie = "waybill_session"
	tokenKey      = "token"
)

// newCookies keeps a token in the cookie and the session in Postgres, so that
// logging out ends it for every copy of the cookie.
func newCookies(box *seal.Box, baseURL string) *sessions.CookieStore {
	cookies := sessions.NewCookieStore(box.Derive("cookie signature", nil), box.Derive("cookie encryption", nil))
	// The library's defaults, Secure and SameSite=None, break plain HTTP on localhost.
	cookies.Options = &sessions.Options{
		Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(baseURL, "https://"),
	}
	cookies.MaxAge(int(auth.SessionLifetime.Seconds()))
	return cookies
}

// session treats a cookie that cannot be read as no cookie.
func (p *portal) session(c echo.Context) (session *sessions.Session, token string) {
	session, _ = p.cookies.New(c.Request(), sessionCookie)
	token, _ = session.Values[tokenKey].(string)
	return session, token
}

func (p *portal) person(c echo.Context) (auth.Person, error) {
	_, token := p.session(c)
	return auth.Resume(c.Request().Context(), p.DB, token)
}

func (p *portal) home(c echo.Context) error {
	person, err := p.person(c)
	if fault.Is(err, fault.KindUnauthenticated) {
		return c.Redirect(http.StatusSeeOther, "/login")
	} else if err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, views.Link(person.Accounts[0].Account()))
}

func (p *portal) showLogin(c echo.Context) error {
	return render(c, http.StatusOK, views.LoginPage(p.barePage(), views.Login{Next: c.QueryParam("next"), Samples: p.SampleLogins}))
}

func (p *portal) logIn(c echo.Context) error {
	ctx, form := c.Request().Context(), c.Request().PostForm
	login := views.Login{Email: form.Get("email"), Next: form.Get("next"), Samples: p.SampleLogins}
	token, err := auth.LogIn(ctx, p.DB, login.Email, form.Get("password"))
	if refused, status, ok := formFault(err); ok {
		login.Form = refused
		return render(c, status, views.LoginPage(p.barePage(), login))
	} else if err != nil {
		return err
	}
	session, earlier := p.session(c)
	if err := auth.LogOut(ctx, p.DB, earlier); err != nil {
		return err
	}
	session.Values[tokenKey] = token
	if err := p.cookies.Save(c.Request(), c.Response(), session); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, safeNext(login.Next))
}

// safeNext lets a login lead only to a page of an account on this site.
func safeNext(next string) string {
	target, err := url.Parse(next)
	if err != nil || !strings.HasPrefix(next, "/a/") || path.Clean(target.Path) != target.Path || strings.Contains(target.Path, `\`) {
		return "/"
	}
	return target.RequestURI()
}

func (p *portal) logOut(c echo.Context) error {
	session, token := p.session(c)
	if err := auth.LogOut(c.Request().Context(), p.DB, token); err != nil {
		return err
	}
	clear(session.Values)
	session.Options.MaxAge = -1
	if err := p.cookies.Save(c.Request(), c.Response(), session); err != nil {
		return err
	}
	return c.Redirect(http.StatusSeeOther, "/login")
}
