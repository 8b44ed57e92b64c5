package api_test

import (
	"io"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

type refusal struct {
	name, request, body string
	status              int
	cause               string
}

func (s scene) refusesAll(table []refusal) {
	s.t.Helper()
	for _, r := range table {
		method, path, _ := strings.Cut(r.request, " ")
		s.refuses(r.name, r.status, r.cause, func() site.Response { return s.API.Do(method, path, r.body) })
	}
}

func event(payload string) string { return `{"type": "a", "payload": ` + payload + `}` }

// text is a JSON string of so many bytes, with its quotes.
func text(bytes int) string { return `"` + strings.Repeat("x", bytes-2) + `"` }

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestBadPublishNamesItsCauseAndStoresNothing(t *testing.T) {
	s := newScene(t)
	s.addEndpoint(object{"url": s.receiver.URL})
	const publish = "POST " + acme + "/events"
	s.refusesAll([]refusal{
		{"no body", publish, "", 400, "body"},
		{"cut short", publish, `{"type": "a", "payload": {`, 400, "ends too soon"},
		{"a trailing comma", publish, "{\n\"type\": \"a\",\n}", 400, "line 3, column 1"},
		{"a form", publish, "type=a&payload=1", 400, "not valid JSON"},
		{"two events in a row", publish, event("1") + event("2"), 400, "more text follows"},
		{"a list of events", publish, "[" + event("1") + "]", 400, "cannot be a JSON array"},
		{"a payload twice", publish, `{"type": "a", "payload": 1, "payload": 2}`, 400, "twice"},
		{"NaN", publish, event("NaN"), 400, "line 1, column 26"},
		{"a misspelt field", publish, `{"type": "a", "paylod": 1}`, 400, `"paylod"`},
		{"a long unknown field", publish, `{` + text(50_000) + `: 1}`, 400, "unknown field"},
		{"no payload", publish, `{"type": "a"}`, 422, "payload: is required"},
		{"no type", publish, `{"payload": 1}`, 422, "type: is required"},
		{"a type that is a number", publish, `{"type": 1, "payload": 1}`, 400, "type cannot be a JSON number"},
		{"a type with a newline", publish, `{"type": "a\nb", "payload": 1}`, 422, "type: must be one line"},
		{"a type with NUL", publish, `{"type": "a\u0000", "payload": 1}`, 422, "NUL"},
		{"a long type", publish, `{"type": ` + text(258) + `, "payload": 1}`, 422, "limit is 255"},
		{"an unknown account", "POST " + base + "/accounts/absent/events", event("1"), 404, `account "absent" was not found`},
		{"a payload one byte too large", publish, event(text(rig.MaxPayloadBytes + 1)), 413, "limit is 1048576"},
		{"a payload far too large", publish, event(text(rig.MaxPayloadBytes + 100_000)), 413, "limit is 1048576"},
		{"a payload one level too deep", publish, event(nested(201)), 422, "200 deep"},
		{"a payload far too deep", publish, event(nested(20_000)), 422, "200 deep"},
	})
	s.refuses("an oversized payload of unknown length", 413, "limit is 1048576", func() site.Response {
		return s.API.Stream("POST", acme+"/events", io.MultiReader(strings.NewReader(event(text(rig.MaxPayloadBytes+100_000)))))
	})
	s.refuses("a long idempotency key", 422, "Idempotency-Key", func() site.Response {
		return s.API.Do("POST", acme+"/events", event("1"), "Idempotency-Key", strings.Repeat("k", 256))
	})
}

func TestBadEndpointNamesItsCauseAndStoresNothing(t *testing.T) {
	s := newScene(t)
	update := "PATCH " + acme + "/endpoints/" + s.addEndpoint(object{"url": s.receiver.URL}).ID
	const create = "POST " + acme + "/endpoints"
	with := func(field string) string { return `{"url": "` + s.receiver.URL + `/new", ` + field + `}` }
	for _, request := range []string{create, update} {
		s.refusesAll([]refusal{
			{"malformed JSON", request, `{"url": "https://ann:hunter2@example.com",}`, 400, "not valid JSON at line 1"},
			{"no scheme", request, `{"url": "example.com/hook"}`, 422, "url: must start with https://"},
			{"another scheme", request, `{"url": "ftp://ann:hunter2@example.com"}`, 422, "ftp:// is not supported"},
			{"no host", request, `{"url": "https:///hook"}`, 422, "host"},
			{"a bad port", request, `{"url": "https://example.com:99999"}`, 422, "port"},
			{"a space in the URL", request, `{"url": "https://example.com/a b"}`, 422, "%20"},
			{"an empty URL", request, `{"url": ""}`, 422, "url: is required"},
			{"a long URL", request, `{"url": "https://example.com/` + strings.Repeat("x", 2048) + `"}`, 422, "limit is 2,048"},
			{"a misspelt field", request, with(`"secrets": "hunter2"`), 422, "secrets"},
			{"a long unknown field", request, with(text(50_000) + `: 1`), 422, "unexpected property"},
			{"event types that are no list", request, with(`"event_types": "invoice.paid"`), 422, "event_types: expected array"},
			{"a wildcard out of place", request, with(`"event_types": ["*.paid"]`), 422, "out of place"},
			{"a secret that is not base64", request, with(`"secret": "whsec_hunter2!"`), 422, "secret"},
			{"an unknown policy", request, with(`"retry_policy": "often"`), 422, `no retry policy is named "often"`},
			{"no requests in flight", request, with(`"max_in_flight": 0`), 422, "between 1 and 256"},
			{"a fraction in flight", request, with(`"max_in_flight": 1.5`), 422, "max_in_flight"},
			{"a whole number with a point", request, with(`"max_in_flight": 4.0`), 422, "body: max_in_flight cannot be 4.0; write a whole number"},
			{"NUL in the description", request, with(`"description": "\u0000"`), 422, "NUL"},
		})
	}
	s.refusesAll([]refusal{
		{"a body of too many values", create, `{"event_types": [` + strings.Repeat("0,", 70_000) + `0]}`, 400, "too many values"},
		{"a body over 1 MiB", create, with(`"description": ` + text(1<<20)), 413, "limit is 1048576"},
		{"no URL", create, `{}`, 422, "url"},
		{"an unknown account", "POST " + base + "/accounts/absent/endpoints", with(`"description": ""`), 404, `account "absent"`},
		{"an unknown status", update, `{"status": "deleted"}`, 422, "active, paused, disabled"},
	})
}

func TestEndpointPastTheOperatorsRulesIsRefused(t *testing.T) {
	s := newScene(t, func(s *config.Settings) { s.AllowNetworks, s.RequireHTTPS, s.MaxEndpoints = nil, true, 1 })
	const create = "POST " + acme + "/endpoints"
	s.refusesAll([]refusal{
		{"plain HTTP", create, `{"url": "http://example.com"}`, 422, "does not allow plain HTTP"},
		{"loopback", create, `{"url": "` + strings.Replace(s.receiver.URL, "http", "https", 1) + `"}`, 422, "WAYBILL_ALLOW_NETWORKS"},
	})
	s.addEndpoint(object{"url": "https://example.com/1"})
	s.refusesAll([]refusal{{"one too many", create, `{"url": "https://example.com/2"}`, 409, "limit of 1 endpoint;"}})
}

func TestOtherBadRequestsNameTheirCauseAndStoreNothing(t *testing.T) {
	s := newScene(t)
	const users, policy = "POST " + acme + "/users", "PUT " + base + "/retry-policies/"
	s.API.Do("POST", acme+"/users", `{"email": "ann@example.com", "name": "Ann", "role": "owner"}`).Want(201)
	s.refusesAll([]refusal{
		{"an unknown path", "GET " + base + "/nowhere", "", 404, "nothing is served"},
		{"a wrong method", "DELETE " + acme + "/events", "", 405, "DELETE"},
		{"NUL in the path", "GET " + acme + "/events/%00", "", 400, "NUL"},
		{"an account id with a space", "PUT " + base + "/accounts/a%20b", `{"name": "A"}`, 422, "letters, digits"},
		{"the reserved account", "PUT " + base + "/accounts/_operator", `{"name": "A"}`, 422, "reserved"},
		{"a blank name", "PUT " + acme, `{"name": " "}`, 422, "name: is required"},
		{"no body", "PUT " + acme, "", 400, "body"},
		{"a bad address", users, `{"email": "bob", "name": "Bob", "role": "owner"}`, 422, "not an e-mail address"},
		{"an unknown role", users, `{"email": "bob@example.com", "name": "Bob", "role": "operator"}`, 422, "owner, member, viewer"},
		{"a short password", users, `{"email": "bob@example.com", "name": "Bob", "role": "owner", "password": "hunter2"}`, 422, "password: must have 8"},
		{"a member twice", users, `{"email": " Ann@Example.com", "name": "Ann", "role": "viewer", "password": "a new password"}`, 409, "already a member"},
		{"too many attempts", policy + "own", `{"delays_seconds": [1], "max_attempts": 51}`, 422, "max_attempts"},
		{"a negative delay", policy + "own", `{"delays_seconds": [1, -1], "max_attempts": 3}`, 422, "delays_seconds[1]"},
		{"a built-in policy", policy + "fixed", `{"delays_seconds": [1], "max_attempts": 3}`, 409, "built"},
		{"a misspelt filter", "GET " + acme + "/deliveries?status=failed", "", 422, "status"},
		{"an unknown state", "GET " + acme + "/deliveries?state=broken", "", 422, `state: "broken"`},
		{"a time without a zone", "GET " + acme + "/events?since=2027-01-04T10:00:00", "", 422, "no time zone"},
		{"a limit too high", "GET " + acme + "/events?limit=251", "", 422, "250"},
		{"a made-up cursor", "GET " + acme + "/events?cursor=2", "", 422, "cursor"},
	})
	s.refuses("no key", 401, "Authorization: Bearer", func() site.Response { return s.Visitor().Get(acme) })
	s.refuses("a wrong key", 401, "not valid", func() site.Response { return s.Visitor().WithKey("hunter2").Get(acme) })
}

func TestServerWithoutAKeyAcceptsNone(t *testing.T) {
	s := newScene(t, func(s *config.Settings) { s.APIKey = "" })
	s.refuses("an empty key", 401, "set WAYBILL_API_KEY", func() site.Response { return s.Visitor().Do("GET", acme, "", "Authorization", "Bearer ") })
}
