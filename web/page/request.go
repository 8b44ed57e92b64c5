package page

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/csvtext"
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
		CustomerPasswords: s.Settings.CustomerPasswords,
	}
}

// Paging is the part of a list that the request asks for.
func (req Request) Paging() keyset.Request { return keyset.Request{Cursor: req.QueryParam("cursor")} }

// Given is a form's field, or nil if it was left empty.
func (req Request) Given(field string) *string {
	if typed := strings.TrimSpace(req.FormValue(field)); typed != "" {
		return &typed
	}
	return nil
}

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

// SendCSV answers with a download, named with today's date. A button's link has for=excel, and a script's does not.
func (req Request) SendCSV(name string, write func(io.Writer) error) error {
	return req.SendFile(name+"-"+req.Now.In(req.Zone).Format(time.DateOnly)+".csv", "text/csv; charset=utf-8", func(to io.Writer) error {
		if req.QueryParam("for") == "excel" {
			to = csvtext.ForExcel(to)
		}
		return write(to)
	})
}

// SendFile answers with a download that is written as it is read.
func (req Request) SendFile(name, contentType string, write func(io.Writer) error) (err error) {
	h := req.Response().Header()
	h.Set("Content-Type", contentType)
	h.Set("Content-Disposition", `attachment; filename="`+name+`"`)
	if err = write(req.Response()); err == nil {
		return nil
	}
	if req.Response().Committed {
		req.log.Info("an export was cut short", "error", err)
		panic(http.ErrAbortHandler) // breaks the connection, so that the client sees that the file is incomplete
	}
	h.Del("Content-Type")
	h.Del("Content-Disposition")
	return err
}
