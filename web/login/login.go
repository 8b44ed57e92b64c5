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
	e.POST("/login", p.Public(p.logIn), forms, p.needsPasswords)
	// Logging out twice is logging out once, so the two logouts need no form token.
	e.POST("/logout", p.BySession(p.logOut), forms)
	e.GET("/forgot", p.Public(p.showForgot), p.needsPasswords)
	e.POST("/forgot", p.Public(p.forgot), forms, p.needsPasswords)
	p.mountLink(e, loginlink.Reset, p.reset, p.needsPasswords)
	p.mountLink(e, loginlink.Invitation, p.acceptInvitation, p.needsPasswords)
	p.mountLink(e, loginlink.PortalLink, p.usePortalLink)
	e.GET(ui.LoginLinkPath(loginlink.EmbedLink), p.showFrame)
	// A frame's script sends this, and has no cookie by which a first result could be shown again.
	e.POST(ui.LoginLinkPath(loginlink.EmbedLink), page.Anybody(p.useEmbedLink), forms)
	e.GET("/me", p.Personal(p.showOwnLogin))
	e.POST("/me/password", p.Personal(p.changePassword), forms)
	e.POST("/me/logout-everywhere", p.Personal(p.logOutEverywhere), forms)
	p.mountTOTP(e, page.CustomerDoor, p.Personal, p.needsPasswords)

	e.GET("/staff/login", p.Public(p.showStaffLogin))
	e.POST("/staff/login", p.Public(p.logInStaff), forms)
	e.GET("/staff/oidc/start", p.signOnStep(p.startSignOn))
	e.GET(SignOnCallback, p.signOnStep(p.finishSignOn))
	e.POST("/staff/logout", p.BySession(p.logOutStaff), forms)
	e.GET("/staff/password", p.StaffOnly(p.showStaffPassword))
	e.POST("/staff/password", p.StaffOnly(p.changePassword), forms)
	p.mountTOTP(e, page.StaffDoor, p.StaffEnrolling)
}

func (p *Pages) mountLink(e *echo.Echo, purpose loginlink.Purpose, use echo.HandlerFunc, guards ...echo.MiddlewareFunc) {
	e.GET(ui.LoginLinkPath(purpose), p.Public(func(c echo.Context) error { return p.showLink(c, purpose, nil) }), guards...)
	e.POST(ui.LoginLinkPath(purpose), p.SameOrigin(p.Public(use)), guards...)
}

func (p *Pages) mountTOTP(e *echo.Echo, d page.Door, loggedIn func(func(page.Request) error) echo.HandlerFunc, guards ...echo.MiddlewareFunc) {
	t, forms := totpPages{p, d}, p.SameOrigin
	e.GET(d.Login+"/code", p.Public(t.askForCode), guards...)
	e.POST(d.Login+"/code", forms(p.Public(t.logIn)), guards...)
	e.GET(d.TOTP, loggedIn(t.show))
	e.POST(d.TOTP, loggedIn(t.turnOn), forms, page.WhileSecretWorks(t.hasCodes))
	e.POST(d.TOTP+"/off", loggedIn(t.turnOff), forms)
	e.POST(d.TOTP+"/codes", loggedIn(t.renewCodes), forms, page.WhileSecretWorks(t.hasCodes))
}
