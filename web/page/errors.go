package page

import (
	"context"
	"errors"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/problem"
)

// ShowError answers with the error page, which has the account's navigation if the account is known.
func (s *Site) ShowError(c echo.Context, refusal problem.Problem) error {
	page, known := c.Get(pageKey).(ui.Page)
	if !known {
		page = s.BarePage(c)
	}
	page.Embedded = embedToken(c) != ""
	// A body that stalled has cancelled the context, and its sender may still be listening.
	c.SetRequest(c.Request().WithContext(context.WithoutCancel(c.Request().Context())))
	return Render(c, refusal.Status, ui.ErrorPage(page, refusal.Status, refusal.Detail()))
}

// FormFault picks out the refusals that a form can show beside what was typed.
func FormFault(err error) (form ui.Form, status int, ok bool) {
	refusal, ok := errors.AsType[*fault.Error](err)
	if !ok || refusal.Kind == fault.KindNotFound || refusal.Kind == fault.KindForbidden {
		return form, 0, false
	}
	p := problem.Refusal(refusal)
	return ui.Form{Field: p.Field, Error: p.Message}, p.Status, true
}

// OptionalFormFault is FormFault that also accepts a nil error, as status 200. A
// bad cursor has no field to be shown beside, so it is left to the error page.
func OptionalFormFault(err error) (form ui.Form, status int, ok bool) {
	if err == nil {
		return form, http.StatusOK, true
	}
	form, status, ok = FormFault(err)
	return form, status, ok && form.Field != "cursor"
}
