// Package api is the JSON API under /api/v1. Its OpenAPI document is generated
// from the operations that are registered here.
package api

import (
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/delivery/wakeup"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/consent"
	"github.com/waybill-project/waybill/internal/identity/loginlink"
	"github.com/waybill-project/waybill/internal/platform/tracing"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/store"
)

// Prefix is the path under which the API lives.
const Prefix = "/api/v1"

// Config is what the API needs.
type Config struct {
	DB        *store.DB
	Keys      *auth.Keys
	Endpoints endpoint.Registry
	Publisher *publish.Publisher
	Links     loginlink.Links
	Consent   consent.Desk
	Waker     *wakeup.Waker
	Log       *slog.Logger
	// Tracer may be nil.
	Tracer *tracing.Tracer

	Sources         diagnosis.Sources
	DefaultPolicy   string
	MaxPayloadBytes int
	EventRetention  time.Duration
}

type api struct {
	Config
	huma huma.API
}

// Mount adds the API's routes to e, and returns the document that describes them.
func Mount(e *echo.Echo, config Config) *huma.OpenAPI {
	settings := huma.DefaultConfig("Waybill", "1")
	settings.Info.Description = "Publish events, manage the endpoints that they go to, and read every attempt."
	settings.Servers = []*huma.Server{{URL: Prefix}}
	settings.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}}
	settings.Security = []map[string][]string{{"key": {}}}
	// The default docs page loads from another host, and the schema links
	// would add a field to every reply.
	settings.DocsPath, settings.SchemasPath, settings.CreateHooks = "", "", nil
	settings.RejectUnknownQueryParameters = true
	settings.Formats = map[string]huma.Format{"application/json": jsonFormat, "json": jsonFormat}
	settings.Transformers = []huma.Transformer{tidyProblem, streamEvents}

	a := &api{Config: config, huma: humago.NewWithPrefix(router{e, http.NewServeMux()}, Prefix, settings)}
	a.huma.UseMiddleware(a.authenticate)
	a.accounts()
	a.users()
	a.endpoints()
	a.publishing()
	a.batches()
	a.broadcasts()
	a.events()
	a.feed()
	a.deliveries()
	a.policies()
	a.eventTypes()
	a.schemas()
	a.versions()
	a.catalog()
	a.keys()
	a.me()
	a.recoveries()
	a.filters()
	a.transforms()
	a.holds()
	a.withdrawals()
	a.bulkActions()
	a.erasures()
	a.usage()
	a.auditLog()
	return a.huma.OpenAPI()
}

// router registers each of huma's routes with Echo too, so that e.Routes lists
// every route of the server, and 404 and 405 are answered in one place.
type router struct {
	echo *echo.Echo
	*http.ServeMux
}

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

func (r router) HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request)) {
	r.ServeMux.HandleFunc(pattern, handler)
	method, path, _ := strings.Cut(pattern, " ")
	r.echo.Add(method, pathParameter.ReplaceAllString(path, ":$1"), func(c echo.Context) error {
		// The API reads nothing but JSON, and curl labels any body as a form.
		c.Request().Header.Del("Content-Type")
		r.ServeHTTP(c.Response(), c.Request())
		return nil
	})
}
