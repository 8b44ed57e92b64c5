// Package web is the HTTP server. It mounts the three rooms of pages (portal, console and login), the
// API and the probes. A handler reads its request, calls into internal, and renders.
package web

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"github.com/redis/go-redis/v9"

	"github.com/waybill-project/waybill/internal/base/seal"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/delivery/wakeup"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/internal/identity/loginlink"
	"github.com/waybill-project/waybill/internal/identity/sso"
	"github.com/waybill-project/waybill/internal/identity/submission"
	"github.com/waybill-project/waybill/internal/identity/throttle"
	"github.com/waybill-project/waybill/internal/identity/totp"
	"github.com/waybill-project/waybill/internal/platform/awssts"
	"github.com/waybill-project/waybill/internal/platform/brand"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/platform/mail"
	"github.com/waybill-project/waybill/internal/platform/metrics"
	"github.com/waybill-project/waybill/internal/platform/tracing"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/static"
	loginviews "github.com/waybill-project/waybill/views/login"
	"github.com/waybill-project/waybill/views/ui"
	"github.com/waybill-project/waybill/web/admit"
	"github.com/waybill-project/waybill/web/api"
	"github.com/waybill-project/waybill/web/console"
	"github.com/waybill-project/waybill/web/login"
	"github.com/waybill-project/waybill/web/page"
	"github.com/waybill-project/waybill/web/portal"
	"github.com/waybill-project/waybill/web/svix"
)

// Config is what the server needs.
type Config struct {
	Settings config.Settings
	DB       *store.DB
	// Redis holds the counters of login attempts.
	Redis *redis.Client
	Box   *seal.Box
	Waker *wakeup.Waker
	Log   *slog.Logger
	// Metrics may be nil.
	Metrics *metrics.Metrics
	// Tracer may be nil.
	Tracer *tracing.Tracer
	// Probes may be nil, for a server that never drains.
	Probes *Probes
	// Outbox is nil if there is none.
	Outbox *outbox.Outbox
	// SampleLogins are offered on the login page. Only the demo has any.
	SampleLogins []loginviews.SampleLogin
}

// New returns the handler of every route.
func New(c Config) (*echo.Echo, error) {
	c.Log = slog.New(withRequestID{c.Log.Handler()})
	look, err := brand.Load(c.Settings)
	if err != nil {
		return nil, err
	}
	mailer, err := mail.New(c.Settings.SMTPURL, c.Settings.MailFrom, c.Settings.SMTPTLSVerify)
	if err != nil {
		return nil, err
	}
	site, err := page.New(page.Config{
		Settings: c.Settings, DB: c.DB, Box: c.Box, Log: c.Log, Brand: look,
		Submissions: submission.Log{DB: c.DB, Box: c.Box}, Demo: len(c.SampleLogins) > 0, CanMail: mailer != nil,
	})
	if err != nil {
		return nil, err
	}

	e := echo.New()
	e.HTTPErrorHandler = func(err error, c echo.Context) { renderError(site, c, err) }
	gate := admit.New(admit.Config{MaxPayloadBytes: c.Settings.MaxPayloadBytes, RateLimit: c.Settings.AccountRateLimit})
	e.Pre(serveHead)
	e.Use(beginExchange(gate), logRequests(c.Log, c.Metrics), page.SecureHeaders, readAhead, page.RefuseUnstorable, site.KeepFramesApart, middleware.RecoverWithConfig(middleware.RecoverConfig{
		LogErrorFunc: func(_ echo.Context, err error, stack []byte) error { return fmt.Errorf("panic: %w\n%s", err, stack) },
	}))

	probes := cmp.Or(c.Probes, &Probes{DB: c.DB})
	e.GET("/healthz", echo.WrapHandler(http.HandlerFunc(probes.ServeAlive)))
	e.GET("/readyz", echo.WrapHandler(http.HandlerFunc(probes.ServeReady)))
	e.GET(static.Prefix+":name", func(c echo.Context) error {
		static.Serve(c.Response(), c.Request(), c.Param("name"))
		return nil
	})
	mountBrand(e, look)

	urls := ui.URLs{Base: c.Settings.BaseURL}
	keys := auth.NewKeys(c.DB, c.Settings.APIKey)
	limiter := throttle.New(c.Redis, c.Log)
	factors := totp.Factors{DB: c.DB, Box: c.Box, Product: look.Name, BaseURL: c.Settings.BaseURL}
	links := loginlink.Links{
		DB: c.DB, Mailer: mailer, URLs: urls, Product: look.Name, Log: c.Log, TOTP: factors,
		Embeddable: len(c.Settings.EmbedOrigins) > 0, NoPasswords: !c.Settings.CustomerPasswords,
	}
	desk := consent.Desk{DB: c.DB, URLs: urls, Product: look.Name, CanMail: mailer != nil}
	endpoints := endpoint.Registry{DB: c.DB, Box: c.Box, Network: c.Settings.Network(), MaxPerAccount: c.Settings.MaxEndpoints, Probe: c.Waker.Probe}
	endpoints.STS, endpoints.Hide = awssts.New(c.Settings.AWS, c.Log), c.Settings.PortalHide
	publisher := publish.New(publish.Config{
		DB: c.DB, Endpoints: endpoints, Wake: c.Waker.Wake, Probe: c.Waker.Probe, DefaultPolicy: c.Settings.DefaultPolicy, MaxPayloadBytes: c.Settings.MaxPayloadBytes,
	})
	svix.Mount(e, svix.Config{
		DB: c.DB, Keys: keys, Endpoints: endpoints, Publisher: publisher, Links: links, Submissions: site.Submissions, Waker: c.Waker, Log: c.Log,
		Ready: probes.ready, Tracer: c.Tracer, DefaultPolicy: c.Settings.DefaultPolicy, MaxPayloadBytes: c.Settings.MaxPayloadBytes, EventRetention: c.Settings.EventRetention,
	})
	document := api.Mount(e, api.Config{
		DB: c.DB, Keys: keys, Endpoints: endpoints, Waker: c.Waker, Log: c.Log,
		DefaultPolicy: c.Settings.DefaultPolicy, MaxPayloadBytes: c.Settings.MaxPayloadBytes, EventRetention: c.Settings.EventRetention,
		Publisher: publisher, Links: links, Consent: desk, Tracer: c.Tracer, Sources: c.Settings.SourceIPs.Strings(),
	})
	login.Mount(e, &login.Pages{
		Site: site, Links: links, Factors: factors, Limiter: limiter, SampleLogins: c.SampleLogins,
		Provider: sso.Provider{Settings: c.Settings.OIDC, RedirectURL: c.Settings.BaseURL + login.SignOnCallback},
	})
	portal.Mount(e, site, &portal.Pages{
		Settings: c.Settings, DB: c.DB, Endpoints: endpoints, Publisher: publisher, Waker: c.Waker, Links: links, Limiter: limiter, Consent: desk,
		APIURL: c.Settings.BaseURL + api.Prefix, Reference: portal.ReferenceOf(document),
	})
	console.Mount(e, site, &console.Pages{
		DB: c.DB, Redis: c.Redis, Box: c.Box, Endpoints: endpoints, Waker: c.Waker, URLs: urls, Consent: desk, Outbox: c.Outbox, EventRetention: c.Settings.EventRetention,
	})
	return e, nil
}
