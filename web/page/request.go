package page

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/views/ui"
)

// Request is an authenticated request, with what every page needs to know about it.
type Request struct {
	echo.Context
	Ctx context.Context
	ui.Page

	log *slog.Logger
}

// BarePage is what a page knows before anybody is logged in.
func (s *Site) BarePage(c echo.Context) ui.Page {
	return ui.Page{
		Brand: s.Brand, Zone: time.UTC, Demo: s.Demo, Sources: s.Settings.SourceIPs.Strings(), BaseURL: s.Settings.BaseURL,
		Home: homeOf(c), CanMail: s.CanMail, OffersSignOn: s.Settings.Issuer != "", StaffPasswords: s.Settings.StaffPasswords,
	}
}

// Paging is the part of a list that the request asks for.
func (req Request) Paging() keyset.Request { return keyset.Request{Cursor: req.QueryParam("cursor")} }

// Show answers with a page, and status 200.
func (req Request) Show(page templ.Component) error { return Render(req, http.StatusOK, page) }

// Render buffers the whole page, so that an error halfway can still become an error page.
func Render(c echo.Context, status int, page templ.Component) error {
	buffer := templ.GetBuffer()
	defer templ.ReleaseBuffer(buffer)
	ctx := c.Request().Context()
	if err := fair.Compute(ctx, fair.AccountOf(ctx), func() error { return page.Render(ctx, buffer) }); err != nil {
		return fmt.Errorf("rendering the page: %w", err)
	}
	return c.HTMLBlob(status, buffer.Bytes())
}
