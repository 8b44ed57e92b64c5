package web

import (
	"net/http"

	"github.com/labstack/echo/v4"
)

func (p *portal) brandStyle(c echo.Context) error {
	c.Response().Header().Set("Cache-Control", "public, max-age=300")
	return c.Blob(http.StatusOK, "text/css", []byte(p.brand.Style))
}

func (p *portal) brandLogo(c echo.Context) error {
	if p.brand.Logo == nil {
		return echo.ErrNotFound
	}
	h := c.Response().Header()
	h.Set("Cache-Control", "public, max-age=300")
	h.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; sandbox") // an SVG may style itself, and nothing more
	return c.Blob(http.StatusOK, p.brand.LogoType, p.brand.Logo)
}
