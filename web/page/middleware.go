package page

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/input"
)

const (
	// A policy ends with who may frame the page.
	policyStart = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors "
	contentPolicy = policyStart + "'none'"
)

// SecureHeaders forbids framing, caching and any content from another site.
func SecureHeaders(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		h := c.Response().Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		return next(c)
	}
}

// RefuseUnstorable refuses a path or a query with a NUL or invalid UTF-8, which
// Postgres cannot take as text.
func RefuseUnstorable(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		address := c.Request().URL
		if !input.Storable(address.Path) {
			return fault.Malformed("path", "must be UTF-8 text without NUL characters")
		}
		// URL.Query would silently drop a malformed pair, and a list would come back unfiltered.
		query, err := url.ParseQuery(address.RawQuery)
		if err != nil {
			return fault.Malformed("query", "%v", err)
		}
		if err := storable(query); err != nil {
			return err
		}
		return next(c)
	}
}

func storable(values url.Values) error {
	for name, all := range values {
		for _, value := range all {
			if !input.Storable(value) {
				return fault.Malformed(name, "must be UTF-8 text without NUL characters")
			}
		}
	}
	return nil
}

// refuseCrossOrigin is the CSRF protection of forms.
func refuseCrossOrigin(baseURL string) (echo.MiddlewareFunc, error) {
	origins := http.NewCrossOriginProtection()
	// Behind a proxy, the Host header may not be the name that browsers use.
	if err := origins.AddTrustedOrigin(baseURL); err != nil {
		return nil, fmt.Errorf("trusting WAYBILL_BASE_URL as the origin of forms: %w", err)
	}
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			if origins.Check(c.Request()) != nil {
				return fault.Forbidden("this form was sent from another site")
			}
			return next(c)
		}
	}, nil
}
