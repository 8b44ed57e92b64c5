package web

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/a-h/templ"
	"github.com/gorilla/sessions"
	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/brand"
	"github.com/waybill-project/waybill/internal/endpoint"
	"github.com/waybill-project/waybill/internal/fault"
	"github.com/waybill-project/waybill/internal/keyset"
	"github.com/waybill-project/waybill/internal/publish"
	"github.com/waybill-project/waybill/views"
)

// portal serves the pages.
type portal struct {
	Config
	brand     brand.Brand
	publisher *publish.Publisher
	endpoints endpoint.Registry
	cookies   *sessions.CookieStore
}

// visit is a request from a member to a page of their account.
type visit struct {
	echo.Context
	ctx context.Context
	views.Page
}

func (p *portal) mount(e *echo.Echo) error {
	forms, err := guardForms(p.Settings.BaseURL)
	if err != nil {
		return err
	}
	e.GET("/", p.home)
	e.GET("/login", p.showLogin)
	e.POST("/login", p.logIn, forms)
	e.POST("/logout", p.logOut, forms)

	// A handler of an account's page can be registered only through these two,
	// because it takes a visit and nothing else makes one.
	get := func(path string, handle func(visit) error) { e.GET("/a/:account"+path, p.scoped(handle)) }
	post := func(path string, handle func(visit) error) { e.POST("/a/:account"+path, p.scoped(handle), forms) }

	get("", p.overview)
	get("/endpoints", p.listEndpoints)
	get("/endpoints/new", p.newEndpoint)
	post("/endpoints", p.createEndpoint)
	get("/endpoints/:id", p.showEndpoint)
	post("/endpoints/:id", p.revealSecret)
	get("/endpoints/:id/edit", p.editEndpoint)
	post("/endpoints/:id/edit", p.updateEndpoint)
	post("/endpoints/:id/status", p.switchEndpoint)
	get("/endpoints/:id/delete", p.confirmDelete)
	post("/endpoints/:id/delete", p.deleteEndpoint)
	post("/endpoints/:id/test", p.sendTest)
	get("/endpoints/:id/recover", p.planRecovery)
	post("/endpoints/:id/recover", p.startRecovery)
	post("/endpoints/:id/dismiss", p.dismissBacklog)
	get("/recoveries/:id", p.showRecovery)
	post("/recoveries/:id/cancel", p.cancelRecovery)
	get("/callbacks", p.listCallbacks)
	post("/callbacks", p.revealCallbackSecret)
	get("/callbacks/:id", p.showCallbackHost)
	get("/schedule", p.showSchedule)
	get("/deliveries", p.listDeliveries)
	get("/deliveries/export", p.exportDeliveries)
	post("/deliveries/replay", p.replaySelection)
	get("/deliveries/:id", p.showDelivery)
	post("/deliveries/:id/replay", p.replay)
	get("/events", p.listEvents)
	get("/events/:id", p.showEvent)
	get("/events/:id/payload", p.downloadPayload)
	post("/events/:id/send", p.sendEvent)
	get("/event-types", p.listEventTypes)
	get("/search", p.search)
	get("/activity", p.listActivity)
	return nil
}

const pageKey = "page"

// scoped lets through a member of the account in the path, and nobody else.
func (p *portal) scoped(handle func(visit) error) echo.HandlerFunc {
	return func(c echo.Context) (err error) {
		v := visit{Context: c, ctx: c.Request().Context(), Page: p.barePage()}
		// An error page shows as much of the frame as is known by then.
		defer func() { c.Set(pageKey, v.Page) }()
		if v.Person, err = p.person(c); fault.Is(err, fault.KindUnauthenticated) {
			return toLogin(c)
		} else if err != nil {
			return err
		}
		if v.Scope, err = v.Person.Scope(c.Param("account")); err != nil {
			return err
		}
		if v.Now, err = p.DB.Now(v.ctx); err != nil {
			return err
		}
		if v.Zone, err = readersZone(c); err != nil {
			return err
		}
		v.Notice = noticeIn(c)
		return handle(v)
	}
}

func (p *portal) barePage() views.Page {
	return views.Page{Brand: p.brand, Zone: time.UTC, Demo: len(p.SampleLogins) > 0}
}

func toLogin(c echo.Context) error {
	next := c.Request().URL.RequestURI()
	if c.Request().Method != http.MethodGet {
		next = views.Link(c.Param("account"))
	}
	return c.Redirect(http.StatusSeeOther, "/login?next="+url.QueryEscape(next))
}

func (v visit) paging() keyset.Request { return keyset.Request{Cursor: v.QueryParam("cursor")} }

func (v visit) show(page templ.Component) error { return render(v, http.StatusOK, page) }

// render writes nothing until the whole page is made, so that a fault halfway
// can still become an error page.
func render(c echo.Context, status int, page templ.Component) error {
	buffer := templ.GetBuffer()
	defer templ.ReleaseBuffer(buffer)
	if err := page.Render(c.Request().Context(), buffer); err != nil {
		return err
	}
	return c.HTMLBlob(status, buffer.Bytes())
}
