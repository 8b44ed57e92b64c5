package web

import (
	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/identity/loginlink"
	"github.com/waybill-project/waybill/views"
)

func (p *portal) mount(e *echo.Echo) error {
	forms, err := refuseCrossOrigin(p.Settings.BaseURL)
	if err != nil {
		return err
	}
	e.GET("/", p.bySession(p.home))
	e.GET("/login", p.public(p.showLogin))
	e.POST("/login", p.public(p.logIn), forms)
	// Logging out twice is logging out once, so the two logouts need no record of their form.
	e.POST("/logout", p.bySession(p.logOut), forms)
	e.GET("/forgot", p.public(p.showForgot))
	e.POST("/forgot", p.public(p.forgot), forms)
	e.GET(views.LoginLinkPath(loginlink.Reset), p.public(p.showReset))
	e.POST(views.LoginLinkPath(loginlink.Reset), p.public(p.reset), forms)
	e.GET(views.LoginLinkPath(loginlink.Invitation), p.public(p.showInvitation))
	e.POST(views.LoginLinkPath(loginlink.Invitation), p.public(p.acceptInvitation), forms)
	e.GET(views.LoginLinkPath(loginlink.PortalLink), p.public(p.showPortalLink))
	e.POST(views.LoginLinkPath(loginlink.PortalLink), p.public(p.usePortalLink), forms)
	e.GET(views.LoginLinkPath(loginlink.EmbedLink), p.showFrame)
	e.POST(views.LoginLinkPath(loginlink.EmbedLink), p.public(p.useEmbedLink), forms)
	e.GET("/me", p.personal(p.showOwnLogin))
	e.POST("/me/password", p.personal(p.changePassword), forms)
	e.POST("/me/logout-everywhere", p.personal(p.logOutEverywhere), forms)
	p.mountTOTP(e, forms, customerDoor, p.personal)
	p.mountTOTP(e, forms, staffDoor, p.staffEnrolling)
	p.mountAccount(e, forms)
	p.mountConsole(e, forms)
	return nil
}

func (p *portal) mountTOTP(e *echo.Echo, forms echo.MiddlewareFunc, d door, loggedIn func(func(request) error) echo.HandlerFunc) {
	t := totpPages{p, d}
	e.GET(d.login+"/code", p.public(t.askForCode))
	e.POST(d.login+"/code", p.public(t.logIn), forms)
	e.GET(d.totp, loggedIn(t.show))
	e.POST(d.totp, loggedIn(t.turnOn), forms)
	e.POST(d.totp+"/off", loggedIn(t.turnOff), forms)
	e.POST(d.totp+"/codes", loggedIn(t.renewCodes), forms)
}

func (p *portal) mountAccount(e *echo.Echo, forms echo.MiddlewareFunc) {
	// An account's handlers take a request, so they cannot be registered without a
	// wrapper. These two use scoped, which checks access to the account.
	get := func(path string, handle func(request) error) { e.GET("/a/:account"+path, p.scoped(handle)) }
	post := func(path string, handle func(request) error) { e.POST("/a/:account"+path, p.scoped(handle), forms) }

	get("", p.overview)
	get("/endpoints", p.listEndpoints)
	get("/endpoints/new", p.newEndpoint)
	post("/endpoints", p.createEndpoint)
	get("/endpoints/:id", p.warnAfterSaving(p.showEndpoint))
	post("/endpoints/:id", p.revealSecret)
	get("/endpoints/:id/edit", p.editEndpoint)
	post("/endpoints/:id/edit", p.updateEndpoint)
	post("/endpoints/:id/status", p.switchEndpoint)
	get("/endpoints/:id/delete", p.confirmDelete)
	post("/endpoints/:id/delete", p.deleteEndpoint)
	get("/endpoints/:id/rotate", p.showRotation)
	post("/endpoints/:id/rotate", p.rotateSecret)
	post("/endpoints/:id/test", p.sendTest)
	get("/endpoints/:id/recover", p.planRecovery)
	post("/endpoints/:id/recover", p.startRecovery)
	post("/endpoints/:id/dismiss", p.dismissBacklog)
	get("/recoveries/:id", p.showRecovery)
	post("/recoveries/:id/cancel", p.cancelRecovery)
	get("/callbacks", p.listCallbacks)
	post("/callbacks", p.revealCallbackSecret)
	get("/callbacks/:id", p.showCallbackHost)
	get("/docs", p.showGuide)
	get("/api", p.showReference)
	get("/schedule", p.showSchedule)
	get("/deliveries", p.listDeliveries)
	get("/deliveries/export", p.exportDeliveries)
	post("/deliveries/replay", p.replaySelection)
	get("/deliveries/:id", p.showDelivery)
	get("/deliveries/:id/body", p.downloadBody)
	post("/deliveries/:id/replay", p.replay)
	post("/deliveries/:id/skip", p.skip)
	get("/events", p.listEvents)
	get("/events/:id", p.showEvent)
	get("/events/:id/payload", p.downloadPayload)
	post("/events/:id/send", p.sendEvent)
	get("/event-types", p.listEventTypes)
	get("/event-types/openapi.json", p.downloadWebhooksDocument)
	get("/search", p.search)
	get("/activity", p.listActivity)
	get("/usage", p.showUsage)
	get("/usage/export", p.exportUsage)
	get("/settings", p.showSettings)
	post("/settings/members/:id/role", p.setRole)
	post("/settings/members/:id/remove", p.removeMember)
	post("/settings/invitations", p.invite)
	post("/settings/invitations/:id/withdraw", p.withdrawInvitation)
	post("/settings/link-sessions/end", p.endVisitor)
	post("/settings/keys", p.createKey)
	post("/settings/keys/:id/revoke", p.revokeKey)
	post("/settings/alerts", p.setAlerts)
	post("/settings/totp", p.requireTOTPOfMembers)
}

func (p *portal) mountConsole(e *echo.Echo, forms echo.MiddlewareFunc) {
	e.GET("/staff/login", p.public(p.showStaffLogin))
	e.POST("/staff/login", p.public(p.logInStaff), forms)
	e.GET("/staff/oidc/start", p.signOnStep(p.startSignOn))
	e.GET(signOnCallback, p.signOnStep(p.finishSignOn))
	e.POST("/staff/logout", p.bySession(p.logOutStaff), forms)

	get := func(path string, handle func(request) error) { e.GET("/staff"+path, p.staffOnly(handle)) }
	post := func(path string, handle func(request) error) { e.POST("/staff"+path, p.staffOnly(handle), forms) }

	get("", p.searchAccounts)
	get("/accounts/:account", p.showCase)
	post("/accounts/:account/impersonate", p.impersonate)
	post("/impersonation/end", p.endImpersonation)
	post("/accounts/:account/plan", p.setPlan)
	post("/accounts/:account/erasures", p.eraseSubject)
	post("/accounts/:account/events/:id/withdraw", p.withdrawEvent)
	post("/accounts/:account/events/:id/erase", p.erasePayload)
	get("/fleet", p.showFleet)
	get("/deliveries", p.listAllDeliveries)
	get("/event-types", p.showPublishedTypes)
	get("/publishing", p.showPublishing)
	post("/broadcasts/:id/cancel", p.cancelBroadcast)
	get("/holds", p.listHolds)
	post("/holds", p.placeHold)
	post("/holds/:id/release", p.releaseHold)
	get("/bulk-actions", p.listBulkActions)
	post("/bulk-actions", p.startBulkAction)
	get("/bulk-actions/:id", p.showBulkAction)
	post("/bulk-actions/:id/cancel", p.cancelBulkAction)
	get("/bulk-actions/:id/export", p.exportBulkAction)
	get("/usage", p.showUsage)
	get("/usage/export", p.exportUsage)
	get("/password", p.showStaffPassword)
	post("/password", p.changeStaffPassword)
	get("/team", p.showTeam)
	post("/team", p.addStaff)
	post("/team/totp", p.requireTOTPOfStaff)
	post("/team/:id/role", p.setStaffRole)
	post("/team/:id/remove", p.removeStaff)
	get("/operator-keys", p.showOperatorKeys)
	post("/operator-keys", p.createOperatorKey)
	post("/operator-keys/:id/revoke", p.revokeOperatorKey)
	get("/audit", p.listAllActivity)
}
