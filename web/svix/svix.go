// Package svix serves Svix's API, so that Svix's own clients work with Waybill. An
// application is an account, and a message is an event. Each operation translates
// its request, and calls the functions that Waybill's own API calls.
package svix

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/delivery/wakeup"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/identity/loginlink"
	"github.com/waybill-project/waybill/internal/identity/submission"
	"github.com/waybill-project/waybill/internal/platform/tracing"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/web/admit"
)

// Prefix is the path of the server URL that clients are given. They add the rest of root.
const (
	Prefix = "/svix"
	root   = Prefix + "/api/v1"
)

// Config is what the adapter needs.
type Config struct {
	DB          *store.DB
	Keys        *auth.Keys
	Endpoints   endpoint.Registry
	Publisher   *publish.Publisher
	Links       loginlink.Links
	Submissions submission.Log
	Waker       *wakeup.Waker
	Log         *slog.Logger
	// Tracer may be nil.
	Tracer *tracing.Tracer
	// Ready is the check behind /readyz. Anybody may read its error.
	Ready func(context.Context) error

	DefaultPolicy   string
	MaxPayloadBytes int
	EventRetention  time.Duration
}

type server struct{ Config }

// operation is one route. Whatever it does not list is refused.
type operation struct {
	// pattern is a method and a path. The path's :account is an application's id or uid.
	pattern string
	handle  func(*call) (reply, error)
	// query lists its query parameters, with spaces between them.
	query string
	size  admit.Size
	// creates is true if the application in the path need not exist yet.
	creates bool
	// publishes marks the one operation that a publish-only key may use.
	publishes bool
	// fullKey is true if a key with a prefix may not use it.
	fullKey bool
}

func (op operation) allows(limit auth.Limit) bool {
	switch limit.Only {
	case "":
		return !limit.Set() || !op.fullKey
	case auth.Publish:
		return op.publishes
	case auth.Catalog:
		return strings.Contains(op.pattern, " /event-type")
	default:
		return false
	}
}

func (s *server) operations() []operation {
	const (
		app      = " /app/:account"
		hook     = app + "/endpoint/:endpoint"
		msg      = app + "/msg/:msg"
		kind     = " /event-type/:name"
		paging   = "limit iterator "
		messages = paging + "before after channel event_types with_content "
		attempts = messages + "status status_code_class with_msg expanded_statuses "
	)
	return []operation{
		{pattern: "GET /app", handle: s.listApplications, query: paging + "order", size: admit.Page},
		{pattern: "POST /app", handle: withBody(s.createApplication), query: "get_if_exists"},
		{pattern: "GET" + app, handle: s.getApplication},
		{pattern: "PUT" + app, handle: withBody(s.putApplication), creates: true},
		{pattern: "PATCH" + app, handle: withBody(s.patchApplication)},
		{pattern: "DELETE" + app, handle: s.deleteApplication},
		{pattern: "POST /auth/app-portal-access/:account", handle: withBody(s.portalAccess), creates: true},

		{pattern: "GET" + app + "/endpoint", handle: s.listEndpoints, query: paging + "order", size: admit.Page},
		{pattern: "POST" + app + "/endpoint", handle: withBody(s.createEndpoint)},
		{pattern: "GET" + hook, handle: s.onEndpoint(getEndpoint)},
		{pattern: "PUT" + hook, handle: withBody(s.putEndpoint)},
		{pattern: "PATCH" + hook, handle: s.onEndpoint(s.patchEndpoint)},
		{pattern: "DELETE" + hook, handle: s.onEndpoint(s.deleteEndpoint)},
		{pattern: "GET" + hook + "/secret", handle: s.onEndpoint(s.getSecret)},
		{pattern: "POST" + hook + "/secret/rotate", handle: s.onEndpoint(s.rotateSecret)},
		{pattern: "GET" + hook + "/headers", handle: s.onEndpoint(getHeaders)},
		{pattern: "PUT" + hook + "/headers", handle: s.onEndpoint(s.putHeaders)},
		{pattern: "PATCH" + hook + "/headers", handle: s.onEndpoint(s.patchHeaders)},
		{pattern: "POST" + hook + "/recover", handle: s.onEndpoint(s.recoverEndpoint)},
		{pattern: "POST" + hook + "/send-example", handle: s.onEndpoint(s.sendExample)},
		{pattern: "GET" + hook + "/stats", handle: s.onEndpoint(s.endpointStats), query: "since until"},
		{pattern: "GET" + hook + "/msg", handle: s.onEndpoint(s.listEndpointMessages), query: messages + "status expanded_statuses", size: admit.Page},

		{pattern: "POST" + app + "/msg", handle: s.createMessage, query: "with_content", publishes: true},
		{pattern: "GET" + app + "/msg", handle: s.listMessages, query: messages, size: admit.Page},
		{pattern: "GET" + msg, handle: s.onMessage(s.getMessage), query: "with_content", size: admit.OnePayload},
		{pattern: "DELETE" + msg + "/content", handle: s.onMessage(s.expungeMessage), size: admit.OnePayload, fullKey: true},
		{pattern: "GET" + msg + "/endpoint", handle: s.onMessage(s.listDestinations), query: paging, size: admit.Page},
		{pattern: "POST" + msg + "/endpoint/:endpoint/resend", handle: s.onMessage(s.resendMessage)},

		{pattern: "GET" + app + "/attempt/endpoint/:endpoint", handle: s.onEndpoint(s.listEndpointAttempts), query: attempts, size: admit.Page},
		{pattern: "GET" + app + "/attempt/msg/:msg", handle: s.onMessage(s.listMessageAttempts), query: attempts + "endpoint_id", size: admit.Page},
		{pattern: "GET" + msg + "/attempt/:attempt", handle: s.onMessage(s.getAttempt), query: "expanded_statuses"},
		{pattern: "DELETE" + msg + "/attempt/:attempt/content", handle: s.onMessage(s.expungeAttempt), fullKey: true},

		{pattern: "GET /event-type", handle: s.listEventTypes, query: paging + "order include_archived with_content", size: admit.Page},
		{pattern: "POST /event-type", handle: withBody(s.createEventType), fullKey: true},
		{pattern: "GET" + kind, handle: s.getEventType},
		{pattern: "PUT" + kind, handle: withBody(s.putEventType), fullKey: true},
		{pattern: "PATCH" + kind, handle: withBody(s.patchEventType), fullKey: true},
		{pattern: "DELETE" + kind, handle: s.deleteEventType, query: "expunge", fullKey: true},
	}
}

// Mount adds the routes to e.
func Mount(e *echo.Echo, config Config) {
	s := &server{config}
	e.Pre(trimSlash)
	e.GET(root+"/health", s.health)
	for _, op := range s.operations() {
		method, path, _ := strings.Cut(op.pattern, " ")
		e.Add(method, root+path, s.serve(op))
	}
}

// Serves reports whether a path is under Prefix.
func Serves(path string) bool { return strings.HasPrefix(path+"/", Prefix+"/") }

// trimSlash lets older clients end each path with a slash.
func trimSlash(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if address := c.Request().URL; Serves(address.Path) && strings.HasSuffix(address.EscapedPath(), "/") {
			address.Path, address.RawPath = strings.TrimSuffix(address.Path, "/"), strings.TrimSuffix(address.RawPath, "/")
		}
		return next(c)
	}
}

func (s *server) health(c echo.Context) error {
	if err := s.Ready(c.Request().Context()); err != nil {
		return fault.Busy(err.Error())
	}
	return c.NoContent(http.StatusNoContent)
}
