// Package portal serves an account's pages, to its customers and to staff who impersonate it.
package portal

import (
	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/delivery/wakeup"
	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/internal/identity/loginlink"
	"github.com/waybill-project/waybill/internal/identity/throttle"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/platform/hide"
	"github.com/waybill-project/waybill/internal/store"
	views "github.com/waybill-project/waybill/views/portal"
	"github.com/waybill-project/waybill/web/page"
)

// Pages holds what an account's pages use.
type Pages struct {
	Settings  config.Settings
	DB        *store.DB
	Endpoints endpoint.Registry
	Publisher *publish.Publisher
	Waker     *wakeup.Waker
	Links     loginlink.Links
	Consent   consent.Desk
	Limiter   *throttle.Limiter
	// APIURL is the API's absolute address, and Reference describes its operations.
	APIURL    string
	Reference func() views.Reference
}

// Mount adds the routes under /a/. Each checks access to the account in its path.
func Mount(e *echo.Echo, site *page.Site, p *Pages) {
	get := func(path string, handle func(page.Request) error) { e.GET("/a/:account"+path, site.Scoped(handle)) }
	post := func(path string, handle func(page.Request) error, more ...echo.MiddlewareFunc) {
		e.POST("/a/:account"+path, site.Scoped(handle), append(more, site.SameOrigin)...)
	}

	if p.Settings.PublicCatalog {
		p.mountPublicCatalog(e, site)
	}
	get("", p.overview)
	get("/endpoints", p.listEndpoints)
	get("/endpoints/new", p.newEndpoint)
	post("/endpoints", p.createEndpoint)
	get("/endpoints/:id", p.warnAfterSaving(p.showEndpoint))
	post("/endpoints/:id", p.revealSecret, page.WhileSecretWorks(p.isSigningSecret))
	get("/endpoints/:id/edit", p.editEndpoint)
	post("/endpoints/:id/edit", p.updateEndpoint)
	post("/endpoints/:id/status", p.switchEndpoint)
	get("/endpoints/:id/delete", p.confirmDelete)
	post("/endpoints/:id/delete", p.deleteEndpoint)
	get("/endpoints/:id/rotate", p.showRotation)
	post("/endpoints/:id/rotate", p.rotateSecret, page.WhileSecretWorks(p.isSigningSecret))
	post("/endpoints/:id/test", p.sendTest)
	get("/endpoints/:id/version", p.compareVersions)
	post("/endpoints/:id/version", p.changeVersion)
	get("/endpoints/:id/recover", p.planRecovery)
	post("/endpoints/:id/recover", p.startRecovery)
	post("/endpoints/:id/dismiss", p.dismissBacklog)
	get("/recoveries/:id", p.showRecovery)
	post("/recoveries/:id/cancel", p.cancelRecovery)
	post("/recoveries/:id/continue", p.continueRecovery)
	get("/replays/:id", p.showReplay)
	post("/replays/:id/cancel", p.cancelReplay)
	post("/replays/:id/continue", p.continueReplay)
	get("/callbacks", p.listCallbacks)
	post("/callbacks", p.revealCallbackSecret, page.WhileSecretWorks(p.isCallbackSecret))
	get("/callbacks/rotate", p.showRotation)
	post("/callbacks/rotate", p.rotateSecret, page.WhileSecretWorks(p.isCallbackSecret))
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
	get("/activity/export", p.exportActivity)
	get("/usage", unlessHidden(hide.Usage, p.showUsage))
	get("/usage/export", unlessHidden(hide.Usage, p.exportUsage))
	get("/settings", p.showSettings)
	post("/settings/members/:id/role", unlessHidden(hide.Members, p.setRole))
	post("/settings/members/:id/remove", unlessHidden(hide.Members, p.removeMember))
	post("/settings/invitations", unlessHidden(hide.Members, p.invite), page.WhileSecretWorks(p.hasInvitation))
	post("/settings/invitations/:id/withdraw", unlessHidden(hide.Members, p.withdrawInvitation))
	post("/settings/link-sessions/end", unlessHidden(hide.Members, p.endVisitor))
	post("/settings/keys", unlessHidden(hide.Keys, p.createKey), page.WhileSecretWorks(p.hasKey))
	post("/settings/keys/:id/revoke", p.revokeKey)
	post("/settings/alerts", p.setAlerts)
	post("/settings/support", p.setSupportAccess)
	post("/settings/support/approve", p.approveAccess)
	post("/settings/support/refuse", p.refuseAccess)
	post("/settings/totp", unlessHidden(hide.Members, p.requireTOTPOfMembers))
}

func unlessHidden(part hide.Part, handle func(page.Request) error) func(page.Request) error {
	return func(req page.Request) error {
		if err := req.Hidden.Refuse(part); err != nil {
			return err
		}
		return handle(req)
	}
}
