// Package page is what every page shares: who is asking, their session, forms that act once, and
// errors. A room's handler takes a Request, so it can be mounted only through one of Site's checks.
package page

import (
	"log/slog"

	"github.com/gorilla/sessions"
	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/identity/submission"
	"github.com/waybill-project/waybill/internal/platform/brand"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/store"
)

// Config is what a Site needs.
type Config struct {
	Settings    config.Settings
	DB          *store.DB
	Box         *seal.Box
	Log         *slog.Logger
	Brand       brand.Brand
	Submissions submission.Log
	// Demo is true in `waybill demo`, and CanMail if a mail server is set up.
	Demo, CanMail bool
}

// Site authorizes the requests for pages, and keeps their sessions.
type Site struct {
	Config
	// Cookies signs and encrypts the cookies of sessions and of logins in progress.
	Cookies *sessions.CookieStore
	// SameOrigin goes before every route that takes a form. It is the CSRF protection.
	SameOrigin echo.MiddlewareFunc
}

// New returns a Site.
func New(c Config) (*Site, error) {
	sameOrigin, err := refuseCrossOrigin(c.Settings.BaseURL)
	if err != nil {
		return nil, err
	}
	return &Site{Config: c, Cookies: newCookies(c.Box, c.Settings.BaseURL), SameOrigin: sameOrigin}, nil
}
