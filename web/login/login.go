// Package login serves the ways in and out, for customers and for staff: passwords, second factors,
// single sign-on and single-use links. No other room starts or ends a browser's session.
package login

import (
	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/identity/loginlink"
	"github.com/waybill-project/waybill/internal/identity/sso"
	"github.com/waybill-project/waybill/internal/identity/throttle"
	"github.com/waybill-project/waybill/internal/identity/totp"
	views "github.com/waybill-project/waybill/views/login"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/page"
)

// Pages holds what the logins use.
type Pages struct {
	*page.Site
	Links    loginlink.Links
	Factors  totp.Factors
	Provider sso.Provider
	Limiter  *throttle.Limiter
	// SampleLogins are offered on the login page. Only the demo has any.
	SampleLogins []views.SampleLogin
}

// Mount adds the routes of logins, single-use links, and a person's own password and second factor.
func Mount(e *echo.Echo, p *Pages) {
	forms := p.SameOrigin
	e.GET("/", p.BySession(p.home))
	e.GET("/login", p.Public(p.showLogin))
	e.POST("/login", p.Public(p.logIn), forms)
	// Logging out twice is logging out once, so the two logouts need no form token.
	e.POST("/logout", p.BySession(p.logOut), forms)
	e.GET("/forgot", p.Public(p.showForgot))
	e.POST("/forgot", p.Public(p.forgot), forms)
	for purpose, use := range map[loginlink.Purpose]echo.HandlerFunc{
		loginlink.Reset: p.reset, loginlink.Invitation: p.acceptInvitation, loginlink.PortalLink: p.usePortalLink,
	} {
		e.GET(ui.LoginLinkPath(purpose), p.Public(func(c echo.Context) error { return p.showLink(c, purpose, nil) }))
		e.POST(ui.LoginLinkPath(purpose), p.Public(use), forms)
	}
	e.GET(ui.LoginLinkPath(loginlink.EmbedLink), p.showFrame)
	// A frame's script sends this, and has no cookie by which a first result could be shown again.
	e.POST(ui.LoginLinkPath(loginlink.EmbedLink), page.Anybody(p.useEmbedLink), forms)
	e.GET("/me", p.Personal(p.showOwnLogin))
	e.POST("/me/password", p.Personal(p.changePassword), forms)
	e.POST("/me/logout-everywhere", p.Personal(p.logOutEverywhere), forms)
	p.mountTOTP(e, forms, page.CustomerDoor, p.Personal)

	e.GET("/staff/login", p.Public(p.showStaffLogin))
	e.POST("/staff/login", p.Public(p.logInStaff), forms)
	e.GET("/staff/oidc/start", p.signOnStep(p.startSignOn))
	e.GET(SignOnCallback, p.signOnStep(p.finishSignOn))
	e.POST("/staff/logout", p.BySession(p.logOutStaff), forms)
	e.GET("/staff/password", p.StaffOnly(p.showStaffPassword))
	e.POST("/staff/password", p.StaffOnly(p.changePassword), forms)
	p.mountTOTP(e, forms, page.StaffDoor, p.StaffEnrolling)
}

func (p *Pages) mountTOTP(e *echo.Echo, forms echo.MiddlewareFunc, d page.Door, loggedIn func(func(page.Request) error) echo.HandlerFunc) {
	t := totpPages{p, d}
	e.GET(d.Login+"/code", p.Public(t.askForCode))
	e.POST(d.Login+"/code", p.Public(t.logIn), forms)
	e.GET(d.TOTP, loggedIn(t.show))
	e.POST(d.TOTP, loggedIn(t.turnOn), forms, page.WhileSecretWorks(t.hasCodes))
	e.POST(d.TOTP+"/off", loggedIn(t.turnOff), forms)
	e.POST(d.TOTP+"/codes", loggedIn(t.renewCodes), forms, page.WhileSecretWorks(t.hasCodes))
}
