package web

import (
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/web/admit"
	"github.com/waybill-project/waybill/web/api"
	"github.com/waybill-project/waybill/web/svix"
)

// beginExchange comes first, so that every reply has a write deadline.
func beginExchange(gate *admit.Gate) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			exchange := gate.Begin(c.Response().Writer)
			defer exchange.End()
			c.Response().Writer = exchange
			return next(c)
		}
	}
}

// readAhead reads the start of a form before the caller is looked up, so a client
// that announces a body and withholds it uses no budget. API writes are left
// alone, because their key is checked before their body is read.
func readAhead(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		r := c.Request()
		if r.ContentLength == 0 || r.Method != http.MethodGet && (strings.HasPrefix(r.URL.Path, api.Prefix+"/") || svix.Serves(r.URL.Path)) {
			return next(c)
		}
		if err := admit.From(c.Response()).ReadAhead(r); err != nil {
			return err
		}
		return next(c)
	}
}
