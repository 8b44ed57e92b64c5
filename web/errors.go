package web

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/web/api"
	"github.com/waybill-project/waybill/web/page"
	"github.com/waybill-project/waybill/web/problem"
	"github.com/waybill-project/waybill/web/svix"
)

// renderError answers every error that a handler or the router returns: as a
// problem document under the API's prefix, in Svix's shape under that one, and as a page elsewhere.
func renderError(site *page.Site, c echo.Context, err error) {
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
		refusal = problem.From(r.Context(), site.Log, err)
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
		err = site.ShowError(c, refusal)
	}
	if err != nil {
		site.Log.Debug("could not send an error", "error", err)
	}
}
