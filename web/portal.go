package web

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/a-h/templ"
	"github.com/gorilla/sessions"
	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/loginlink"
	"github.com/waybill-project/waybill/internal/identity/sso"
	"github.com/waybill-project/waybill/internal/identity/submission"
	"github.com/waybill-project/waybill/internal/identity/throttle"
	"github.com/waybill-project/waybill/internal/identity/totp"
	"github.com/waybill-project/waybill/internal/platform/brand"
	"github.com/waybill-project/waybill/views"
)

// portal serves the pages.
type portal struct {
	Config
	brand       brand.Brand
	publisher   *publish.Publisher
	endpoints   endpoint.Registry
	links       loginlink.Links
	factors     totp.Factors
	provider    sso.Provider
	urls        views.URLs
	reference   func() views.Reference
	limiter     *throttle.Limiter
	cookies     *sessions.CookieStore
	submissions submission.Log
}

// request is an authenticated request, with what every page needs to know about it.
type request struct {
	echo.Context
	ctx context.Context
	views.Page
}

func (p *portal) barePage(c echo.Context) views.Page {
	return views.Page{
		Brand: p.brand, Zone: time.UTC, Demo: len(p.SampleLogins) > 0, Sources: p.Settings.SourceIPs.Strings(), BaseURL: p.Settings.BaseURL,
		Home: homeOf(c), CanMail: p.links.Mailer != nil, OffersSignOn: p.Settings.Issuer != "", StaffPasswords: p.Settings.StaffPasswords,
	}
}

func (req request) paging() keyset.Request { return keyset.Request{Cursor: req.QueryParam("cursor")} }

func (req request) show(page templ.Component) error { return render(req, http.StatusOK, page) }

// render buffers the whole page, so that an error halfway can still become an error page.
func render(c echo.Context, status int, page templ.Component) error {
	buffer := templ.GetBuffer()
	defer templ.ReleaseBuffer(buffer)
	ctx := c.Request().Context()
	if err := fair.Compute(ctx, fair.AccountOf(ctx), func() error { return page.Render(ctx, buffer) }); err != nil {
		return fmt.Errorf("rendering the page: %w", err)
	}
	return c.HTMLBlob(status, buffer.Bytes())
}
