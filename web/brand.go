package web

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/platform/brand"
)

func mountBrand(e *echo.Echo, look brand.Brand) {
	e.GET("/brand/style.css", func(c echo.Context) error {
		c.Response().Header().Set("Cache-Control", "public, max-age=300")
		return c.Blob(http.StatusOK, "text/css", []byte(look.Style))
	})
	e.GET("/brand/logo", func(c echo.Context) error {
		if look.Logo == nil {
			return echo.ErrNotFound
		}
		h := c.Response().Header()
		h.Set("Cache-Control", "public, max-age=300")
		h.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; sandbox") // an SVG may style itself, and nothing more
		return c.Blob(http.StatusOK, look.LogoType, look.Logo)
	})
}
