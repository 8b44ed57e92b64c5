package web

import (
	"context"
	"log/slog"
	"net/http"
	"regexp"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/platform/metrics"
)

const requestIDHeader = "X-Request-Id"

type requestIDKey struct{}

// A proxy's request id is kept if it matches, so that its log and ours can be joined.
var validRequestID = regexp.MustCompile(`^[\w.:/+=-]{1,200}$`)

// logRequests gives each request an id, counts it, and logs refusals and
// failures, and at debug level everything. The query is left out, for it may
// hold a token or a customer's data.
func logRequests(log *slog.Logger, counts *metrics.Metrics) echo.MiddlewareFunc {
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			start, r := time.Now(), c.Request()
			requestID := r.Header.Get(requestIDHeader)
			if !validRequestID.MatchString(requestID) {
				requestID = id.Request.New()
			}
			c.Response().Header().Set(requestIDHeader, requestID)
			r = r.WithContext(context.WithValue(r.Context(), requestIDKey{}, requestID))
			c.SetRequest(r)
			if err := next(c); err != nil {
				c.Error(err)
			}
			level, status := slog.LevelDebug, c.Response().Status
			counts.Request(c.Path(), status)
			if status >= http.StatusBadRequest {
				level = slog.LevelInfo
			}
			method := r.Method
			if audit.IsUnseen(r.Context()) {
				method = http.MethodHead // serveHead made it a GET
			}
			log.LogAttrs(r.Context(), level, "request", slog.String("method", method), slog.String("path", r.URL.Path),
				slog.Int("status", status), slog.Int64("duration_ms", time.Since(start).Milliseconds()))
			return nil
		}
	}
}

// withRequestID adds the id to whatever is logged under a request's context.
type withRequestID struct{ slog.Handler }

func (h withRequestID) Handle(ctx context.Context, record slog.Record) error {
	if requestID, ok := ctx.Value(requestIDKey{}).(string); ok {
		record.AddAttrs(slog.String("request_id", requestID))
	}
	return h.Handler.Handle(ctx, record)
}
