// Package console serves the staff's pages: the fleet, an account's case, and the operator's own settings.
package console

import (
	"time"

	"github.com/labstack/echo/v4"
	"github.com/redis/go-redis/v9"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/delivery/wakeup"
	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/internal/jobs/broadcast"
	"github.com/waybill-project/waybill/internal/jobs/bulk"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/page"
)

// Pages holds what the console's pages use.
type Pages struct {
	DB        *store.DB
	Redis     *redis.Client
	Box       *seal.Box
	Endpoints endpoint.Registry
	Waker     *wakeup.Waker
	URLs      ui.URLs
	Consent   consent.Desk
	// Outbox is nil if there is none.
	Outbox *outbox.Outbox
	// EventRetention is the installation's.
	EventRetention time.Duration
}

// Mount adds the routes under /staff, but for those of package login. Each needs a staff session.
func Mount(e *echo.Echo, site *page.Site, p *Pages) {
	get := func(path string, handle func(page.Request) error) { e.GET("/staff"+path, site.StaffOnly(handle)) }
	post := func(path string, handle func(page.Request) error, more ...echo.MiddlewareFunc) {
		e.POST("/staff"+path, site.StaffOnly(handle), append(more, site.SameOrigin)...)
	}

	get("", p.searchAccounts)
	get("/accounts/:account", p.showCase)
	get("/accounts/:account/events", p.searchEvents)
	post("/accounts/:account/impersonate", p.impersonate)
	post("/accounts/:account/give-up", p.giveUpAccess)
	post("/accounts/:account/break-glass", p.breakGlass)
	post("/impersonation/end", p.endImpersonation)
	post("/impersonation/reveal", p.revealEvent)
	post("/accounts/:account/plan", p.setPlan)
	post("/accounts/:account/erasures", p.eraseSubject)
	post("/accounts/:account/events/:id/withdraw", p.withdrawEvent)
	post("/accounts/:account/events/:id/erase", p.erasePayload)
	get("/fleet", p.showFleet)
	get("/deliveries", p.listAllDeliveries)
	get("/event-types", p.showPublishedTypes)
	get("/event-types/subscribers", p.listSubscribers)
	get("/publishing", p.showPublishing)
	get("/broadcasts/:id", p.showAction(broadcast.Get))
	post("/broadcasts/:id/cancel", p.changeAction(broadcast.Get, broadcast.Cancel))
	post("/broadcasts/:id/continue", p.changeAction(broadcast.Get, broadcast.Continue))
	get("/holds", p.listHolds)
	post("/holds", p.placeHold)
	post("/holds/:id/release", p.releaseHold)
	get("/bulk-actions", p.listBulkActions)
	post("/bulk-actions", p.startBulkAction)
	post("/erasures", p.eraseSubject)
	get("/bulk-actions/:id", p.showAction(bulk.Get))
	post("/bulk-actions/:id/cancel", p.changeAction(bulk.Get, bulk.Cancel))
	post("/bulk-actions/:id/continue", p.changeAction(bulk.Get, bulk.Continue))
	get("/bulk-actions/:id/export", p.exportBulkAction)
	get("/usage", p.showFleetUsage)
	get("/usage/export", p.exportFleetUsage)
	get("/team", p.showTeam)
	post("/team", p.addStaff)
	post("/team/totp", p.requireTOTPOfStaff)
	post("/team/:id/role", p.setStaffRole)
	post("/team/:id/remove", p.removeStaff)
	get("/operator-keys", p.showOperatorKeys)
	post("/operator-keys", p.createOperatorKey, page.WhileSecretWorks(p.hasOperatorKey))
	post("/operator-keys/:id/revoke", p.revokeOperatorKey)
	get("/audit", p.listAllActivity)
	get("/audit/export", p.exportAllActivity)
}
