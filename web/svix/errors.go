package svix

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/waybill-project/waybill/web/problem"
)

// refusal is the body of every error but a 422.
type refusal struct {
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

// invalid is the body of a 422.
type invalid struct {
	Detail []cause `json:"detail"`
}

type cause struct {
	Location []string `json:"loc"`
	Message  string   `json:"msg"`
	Type     string   `json:"type"`
}

var codes = map[int]string{
	http.StatusBadRequest:            "bad_request",
	http.StatusUnauthorized:          "authentication_failed",
	http.StatusForbidden:             "insufficient_access",
	http.StatusNotFound:              "not_found",
	http.StatusMethodNotAllowed:      "method_not_allowed",
	http.StatusRequestTimeout:        "request_timeout",
	http.StatusConflict:              "conflict",
	http.StatusRequestEntityTooLarge: "payload_too_large",
	http.StatusTooManyRequests:       "too_many_requests",
}

// svixFields gives Svix's names for the fields that refusals from internal name.
var svixFields = map[string]string{
	"account": "uid", "external_id": "uid", "type": "eventType", "event_types": "eventTypes",
	"rate_limit_per_second": "throttleRate", "overlap_seconds": "gracePeriodSeconds", "expires_in_seconds": "expiry",
	"schema": "schemas", "example": "schemas", "cursor": inQuery + "iterator",
}

// Refuse answers with a problem, in the shape that Svix's clients parse.
func Refuse(c echo.Context, p problem.Problem) error {
	p.Field = fmt.Sprintf("%.100s", cmp.Or(svixFields[p.Field], p.Field))
	if p.Status == http.StatusNotImplemented { // clients retry a 5xx, and do not parse its body
		return c.JSON(http.StatusBadRequest, refusal{"not_implemented", p.Message})
	}
	if p.Message == errEventTypeExists.Error() {
		return c.JSON(p.Status, refusal{"event_type_exists", p.Message})
	}
	if p.Status != http.StatusUnprocessableEntity {
		return c.JSON(p.Status, refusal{cmp.Or(codes[p.Status], "server_error"), p.Detail()})
	}
	location := []string{"body"}
	if name, ok := strings.CutPrefix(p.Field, inQuery); ok {
		location = []string{"query", name}
	} else if p.Field == "Idempotency-Key" {
		location = []string{"header", "idempotency-key"}
	} else if p.Field != "" {
		location = append(location, strings.Split(p.Field, ".")...)
	}
	return c.JSON(p.Status, invalid{[]cause{{location, p.Message, "value_error"}}})
}
