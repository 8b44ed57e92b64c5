package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/views"
	"github.com/waybill-project/waybill/web/api"
	"github.com/waybill-project/waybill/web/problem"
	"github.com/waybill-project/waybill/web/svix"
)

// renderError answers every error that a handler or the router returns: as a
// problem document under the API's prefix, in Svix's shape under that one, and as a page elsewhere.
func (p *portal) renderError(err error, c echo.Context) {
	if c.Response().Committed {
		return
	}
	r := c.Request()
	var refusal problem.Problem
	switch unrouted := errors.Is(err, echo.ErrNotFound) || errors.Is(err, echo.ErrMethodNotAllowed); {
	case unrouted && svix.Unserved(r) != "":
		refusal = problem.Problem{Status: http.StatusNotImplemented, Message: "this operation is not supported: " + svix.Unserved(r)}
	case errors.Is(err, echo.ErrNotFound):
		refusal = problem.Problem{Status: http.StatusNotFound, Message: "nothing is served at this address"}
	case errors.Is(err, echo.ErrMethodNotAllowed):
		refusal = problem.Problem{Status: http.StatusMethodNotAllowed, Message: fmt.Sprintf("this address does not take %.20s", r.Method)}
	default:
		refusal = problem.From(r.Context(), p.Log, err)
	}
	if problem.Temporary(refusal.Status) && c.Response().Header().Get("Retry-After") == "" {
		c.Response().Header().Set("Retry-After", "1")
	}
	switch {
	case strings.HasPrefix(r.URL.Path, api.Prefix):
		c.Response().Header().Set("Content-Type", "application/problem+json")
		err = c.JSON(refusal.Status, api.Model(refusal))
	case svix.Serves(r.URL.Path):
		err = svix.Refuse(c, refusal)
	default:
		page, known := c.Get(pageKey).(views.Page)
		if !known {
			page = p.barePage(c)
		}
		page.Embedded = embedToken(c) != ""
		// A body that stalled has cancelled the context, and its sender may still be listening.
		c.SetRequest(r.WithContext(context.WithoutCancel(r.Context())))
		err = render(c, refusal.Status, views.ErrorPage(page, refusal.Status, refusal.Detail()))
	}
	if err != nil {
		p.Log.Debug("could not send an error", "error", err)
	}
}

// formFault picks out the refusals that a form can show beside what was typed.
func formFault(err error) (form views.Form, status int, ok bool) {
	refusal, ok := errors.AsType[*fault.Error](err)
	if !ok || refusal.Kind == fault.KindNotFound || refusal.Kind == fault.KindForbidden {
		return form, 0, false
	}
	p := problem.Refusal(refusal)
	return views.Form{Field: p.Field, Error: p.Message}, p.Status, true
}

// optionalFormFault is formFault that also accepts a nil error, as status 200. A
// bad cursor has no field to be shown beside, so it is left to the error page.
func optionalFormFault(err error) (form views.Form, status int, ok bool) {
	if form, status, ok = formFault(err); err == nil {
		return form, http.StatusOK, true
	}
	return form, status, ok && form.Field != "cursor"
}
