package svix_test

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/catalog/eventtype"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/svixapi"
)

const (
	root = "/svix/api/v1"
	acme = root + "/app/acme"
)

type identified struct{ ID string }

func TestPayloadKeepsItsBytesAndItsReceiverGetsSvixsHeadersAndRetries(t *testing.T) {
	t.Parallel()
	s, receiver := site.New(t), rig.NewReceiver(t)
	s.Account("acme")
	s.StartWorker()
	// Older clients end each path with a slash, and send these fields.
	made := s.API.Do("POST", acme+"/endpoint/", `{"url": "`+receiver.URL+`", "version": 1, "filterTypes": ["a"], "rateLimit": 9, "uid": null}`).Want(201)
	e := site.JSON[svixapi.Endpoint](made)
	if len(e.EventTypes) != 1 || e.PerSecond() != 9 {
		t.Errorf("got %s", made)
	}
	const payload = "{ \"z\": 1e400,\n \"a\": \"\\u0000<é>\", \"payload\":{} }"
	sent := s.API.Do("POST", acme+"/msg/", `{"payload": `+payload+` , "eventType": "a", "payloadRetentionPeriod": 90, "tags": null}`).Want(202)

	request := receiver.Wait(1)[0]
	site.WantSigned(t, request, site.JSON[svixapi.Secret](s.API.Get(acme+"/endpoint/"+e.ID+"/secret")).Key, payload)
	s.WantCount(1, "endpoints WHERE retry_policy = 'svix'")
	if request.Header.Get("Svix-Id") != request.Header.Get("Webhook-Id") || request.Header.Get("Webhook-Id") != site.JSON[identified](sent).ID {
		t.Errorf("the receiver got the headers %v", request.Header)
	}
	for _, got := range []site.Response{sent, s.API.Get(acme + "/msg"), s.API.Get(acme + "/endpoint/" + e.ID + "/msg?event_types[0]=a")} {
		if !strings.Contains(got.Body, payload) {
			t.Errorf("the payload changed: %s", got)
		}
	}
	for _, body := range []string{"", "[]", "{", `{"eventType": "a", "payload": 1, "payload": 2}`, `{"eventType": "a", "payload": 1, "payloads": 2}`} {
		s.API.Do("POST", acme+"/msg", body).Want(422)
	}
}

func TestRepeatThatIsTooLateForTheFirstAnswerIsAConflict(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.API.Do("POST", root+"/app", `{"name": "Acme", "uid": "acme"}`, "Idempotency-Key", "k").Want(201)
	s.Exec("UPDATE form_submissions SET created_at = now() - interval '11 minutes'")
	s.API.Do("POST", root+"/app", `{"name": "Other"}`, "Idempotency-Key", "k").Want(409)

	s.Exec(`INSERT INTO events (id, account_id, sequence, type, payload, idempotency_key, request_hash, created_at)
		VALUES ('evt_OLD', 'acme', -1, 'a', '1', 'k', 'x', now() - interval '13 hours')`)
	s.API.Do("POST", acme+"/msg", `{"eventType": "a", "payload": 2}`, "Idempotency-Key", "k").Want(409)
}

func TestLimitedKeysKeepTheirLimitsThroughAliasesAndInlineApplications(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	limited := func(limit auth.Limit) *site.Client {
		_, key, err := apikey.CreateLimited(t.Context(), s.DB, auth.CommandLine(), "a test", limit)
		s.Must(err)
		return s.Visitor().WithKey(key)
	}
	prefixed, publisher := limited(auth.Limit{Prefix: "test_"}), limited(auth.Limit{Only: auth.Publish})
	const message, inline = `{"eventType": "a", "payload": {}}`, `{"eventType": "a", "payload": {}, "application": {"name": "New"}}`

	publisher.Do("POST", root+"/app/test_a/msg", inline).Want(403)
	prefixed.Do("POST", root+"/app/live/msg", inline).Want(404)
	prefixed.Do("POST", root+"/app/test_a/msg", inline).Want(202)
	publisher.Do("POST", root+"/app/test_a/msg", inline).Want(202)
	prefixed.Do("POST", root+"/app", `{"name": "No uid"}`).Want(403)
	s.API.Do("PATCH", root+"/app/test_a", `{"throttleRate": 5}`).Want(200)
	prefixed.Do("PATCH", root+"/app/test_a", `{"throttleRate": 6}`).Want(403)
	if got := prefixed.Do("PUT", root+"/app/test_a", `{"name": "Renamed"}`).Want(200); site.JSON[svixapi.Application](got).PerSecond() != 5 {
		t.Errorf("a limited key cleared a limit: %s", got)
	}

	s.Exec("UPDATE accounts SET alias = 'app_imported' WHERE id = 'test_a'")
	prefixed.Do("POST", root+"/app/app_imported/msg", message).Want(202)
	s.API.Do("PUT", root+"/app/app_outside", `{"name": "Outside", "uid": "test_b"}`).Want(201)
	for _, got := range []site.Response{prefixed.Get(root + "/app/test_b"), prefixed.Do("POST", root+"/app/test_b/msg", message)} {
		if strings.Contains(got.Want(404).Body, "app_outside") {
			t.Errorf("a refusal names an account outside the prefix: %s", got)
		}
	}
	prefixed.Do("POST", root+"/app?get_if_exists=true", `{"name": "B", "uid": "test_b"}`).Want(409)
	s.API.Do("PATCH", root+"/app/app_outside", `{"uid": "test_a"}`).Want(409)
	s.API.Do("PUT", root+"/app/app_third", `{"name": "Third", "uid": "test_b"}`).Want(409)
	if got := prefixed.Get(root + "/app"); len(site.JSON[svixapi.List[identified]](got).Data) != 1 {
		t.Errorf("got %s", got)
	}
}

func TestReplacingKeepsWhatSvixHasNoFieldFor(t *testing.T) {
	s, scope := site.Acme(t)
	e := s.Endpoint(scope, "https://example.com/hook", endpoint.Fields{Status: new("paused"), Filter: new("true")})
	s.API.Do("PUT", acme+"/endpoint/"+e.ID, `{"url": "https://example.com/new", "disabled": false}`).Want(200)
	if got, err := s.Endpoints.Get(t.Context(), scope, e.ID); err != nil || got.Status != endpoint.Paused || got.Filter != "true" {
		t.Errorf("got %+v, %v", got, err)
	}

	_, _, err := eventtype.Put(t.Context(), s.DB, s.Operator, "a", eventtype.Spec{Example: []byte("{}"), RetryPolicy: new("fixed"), Validation: new(eventtype.Reject)})
	s.Must(err)
	s.API.Do("PUT", root+"/event-type/a", `{"description": "New", "schemas": {"1": {"type": "object"}}}`).Want(200)
	if got, err := eventtype.Get(t.Context(), s.DB, "a"); err != nil || got.Example == nil || got.RetryPolicy == nil || got.Validation != eventtype.Reject {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestStatsCountEachStateAndAReplyCanBeExpunged(t *testing.T) {
	s, scope := site.Acme(t)
	e := s.Endpoint(scope, rig.NewReceiver(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "private", http.StatusBadGateway) }).URL,
		endpoint.Fields{CaptureBytes: new(100)})
	stop := s.StartWorker()
	retrying := s.WaitAttempts(scope, s.PublishOne(scope), 1)
	stop()
	s.PublishPast(scope, e.ID, "a", "1", time.Hour, rig.Past{Status: 200})
	s.PublishPast(scope, e.ID, "a", "1", time.Hour, rig.Past{Status: 500})
	s.PublishPast(scope, e.ID, "a", "1", time.Hour)
	s.PublishPast(scope, e.ID, "a", "1", 29*24*time.Hour, rig.Past{Status: 200})
	s.Withdraw(scope, s.PublishOne(scope))
	s.PublishOne(scope)
	if got := s.API.Get(acme + "/endpoint/" + e.ID + "/stats"); got.Body != `{"canceled":2,"fail":1,"pending":1,"sending":1,"success":1}` {
		t.Errorf("got %s", got)
	}

	attempt := acme + "/msg/" + retrying.EventID + "/attempt/" + retrying.Attempts[0].ID
	before := s.API.Get(attempt)
	s.API.Do("DELETE", attempt+"/content", "").Want(204)
	if after := s.API.Get(attempt).Want(200); !strings.Contains(before.Body, "private") || strings.Contains(after.Body, "private") || s.Count("audit_log WHERE action = 'erased'") != 1 {
		t.Errorf("before, %s; after, %s", before, after)
	}
}

func TestAccessLinkHasTheRoleThatWasAskedFor(t *testing.T) {
	s, _ := site.Acme(t)
	for body, status := range map[string]int{
		`{}`: 200, `{"capabilities": ["ViewBase", "ManageEndpoint", "CreateAttempts"], "sessionId": "ann|1"}`: 200,
		`{"readOnly": true}`: 403, `{"capabilities": ["ViewBase"]}`: 403,
	} {
		link := site.JSON[struct{ URL string }](s.API.Do("POST", root+"/auth/app-portal-access/acme", body).Want(200))
		visitor := s.Visitor()
		visitor.Use(strings.TrimPrefix(link.URL, s.URL)).Want(303)
		visitor.Get("/a/acme/endpoints/new").Want(status)
	}
}

func TestUIDCanBeChangedAndRemovedAndNeverReachesItsFormerApplication(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	const message = `{"eventType": "a", "payload": {}}`
	s.API.Do("POST", root+"/app", `{"name": "Acme", "uid": "acme"}`).Want(201)
	s.API.Do("POST", root+"/app", `{"name": "Other", "uid": "other"}`).Want(201)
	s.API.Do("PATCH", acme, `{"uid": "other"}`).Want(409)

	s.API.Do("PATCH", acme, `{"uid": "renamed"}`).Want(200).WantBody(`"id":"acme","uid":"renamed"`)
	s.API.Do("PUT", "/api/v1/accounts/renamed", `{"name": "New"}`).Want(409)
	s.API.Do("POST", root+"/app/renamed/msg", message).Want(202)
	s.API.Do("POST", acme+"/msg", message).Want(202)
	s.API.Do("POST", root+"/app?get_if_exists=true", `{"name": "New", "uid": "renamed"}`).Want(200).WantBody(`"id":"acme"`)
	s.API.Do("PATCH", root+"/app/other", `{"uid": "renamed"}`).Want(409)
	s.API.Do("POST", root+"/app?get_if_exists=true", `{"name": "New", "uid": "acme"}`).Want(409)
	s.API.Do("POST", acme+"/msg", `{"eventType": "a", "payload": {}, "application": {"name": "New", "uid": "acme"}}`).Want(409)
	s.WantCount(2, "events WHERE account_id = 'acme'")

	s.API.Do("PATCH", root+"/app/renamed", `{"uid": null}`).Want(200).WantBody(`"id":"acme","uid":null`)
	s.API.Get(root + "/app/renamed").Want(404)
	s.API.Do("PATCH", root+"/app/other", `{"uid": null}`).Want(200)
	s.API.Do("PUT", acme, `{"name": "Acme", "uid": "acme"}`).Want(200).WantBody(`"uid":"acme"`)
	s.API.Do("POST", root+"/app?get_if_exists=true", `{"name": "New", "uid": "acme"}`).Want(200)
}

func TestWhatSvixTakesIsTakenAndARateIsLowered(t *testing.T) {
	t.Parallel()
	s, receiver := site.New(t, func(s *config.Settings) { s.DefaultPolicy = "standard" }), rig.NewReceiver(t)
	s.API.Do("PUT", acme, `{"name": "Acme", "throttleRate": 20000, "metadata": {"a": "`+strings.Repeat("x", 2000)+`"}}`).Want(201).WantBody(`"throttleRate":10000`)
	s.API.Do("PATCH", acme, `{"throttleRate": 5, "metadata": {"a": "`+strings.Repeat("x", 5000)+`"}}`).Want(422)
	s.API.Do("PATCH", acme, `{"throttleRate": 5}`).Want(200)
	s.API.Do("POST", acme+"/endpoint", `{"url": "`+receiver.URL+`", "throttleRate": 50}`).Want(201).WantBody(`"throttleRate":5,`)
	s.WantCount(1, "endpoints WHERE retry_policy IS NULL")

	const tuple = `{"1":{"items":[{"type":"string"}]}}`
	s.API.Do("POST", root+"/event-type", `{"name": "a", "description": "", "schemas": `+tuple+`}`).Want(201).WantBody(tuple)
	s.API.Do("PUT", "/api/v1/event-types/a", `{"validation": "reject"}`).Want(200)
	s.API.Do("POST", acme+"/msg", `{"eventType": "a", "payload": [1]}`).Want(422)
	s.API.Do("POST", acme+"/msg", `{"eventType": "a", "payload": ["a", 1]}`).Want(202)
}

func TestEventIDIsUniqueForADayAndTheMessagesIDIsSigned(t *testing.T) {
	t.Parallel()
	s, receiver := site.New(t), rig.NewReceiver(t)
	scope := s.Account("acme")
	s.Account("other")
	for _, app := range []string{"acme", "other"} {
		s.API.Do("POST", root+"/app/"+app+"/endpoint", `{"url": "`+receiver.URL+`"}`).Want(201)
	}
	send := func(app, eventID string) site.Response {
		return s.API.Do("POST", root+"/app/"+app+"/msg", `{"eventType": "a", "payload": {}, "eventId": "`+eventID+`"}`)
	}
	// An eventId that was stored by an earlier release is a webhook_id.
	s.Exec(`INSERT INTO events (id, account_id, sequence, type, payload, svix_event_id, webhook_id, created_at) VALUES
		('evt_A', 'acme', -1, 'a', '1', 'inv-1', NULL, now() - interval '25 hours'), ('evt_B', 'acme', -2, 'a', '1', 'inv-2', NULL, now() - interval '23 hours'),
		('evt_C', 'acme', -3, 'a', '1', NULL, 'inv-3', now() - interval '25 hours'), ('evt_D', 'acme', -4, 'a', '1', NULL, 'inv-4', now() - interval '23 hours')`)
	send("acme", "inv-2").Want(409)
	send("acme", "inv-4").Want(409)
	s.API.Get(acme + "/msg/inv-4").Want(200).WantBody(`"id":"evt_D","eventId":"inv-4"`)

	var ids []string
	for _, message := range [][2]string{{"acme", "inv-1"}, {"acme", "inv-3"}, {"other", "inv-1"}} {
		app, eventID := message[0], message[1]
		ids = append(ids, site.JSON[identified](send(app, eventID).Want(202)).ID)
		send(app, eventID).Want(409)
		s.API.Get(root + "/app/" + app + "/msg/" + eventID).Want(200).WantBody(`"id":"` + ids[len(ids)-1] + `","eventId":"` + eventID + `"`)
	}
	s.StartWorker()
	var signed []string
	for _, request := range receiver.Wait(len(ids)) {
		signed = append(signed, request.Header.Get("Svix-Id"))
	}
	if !slices.Equal(slices.Sorted(slices.Values(signed)), slices.Sorted(slices.Values(ids))) {
		t.Errorf("the messages %v were signed as %v", ids, signed)
	}

	s.API.Get("/api/v1/accounts/acme/events?q=inv-1").Want(200).WantBody(ids[0])
	site.WantText(t, s.Member(scope, "owner@example.com", auth.Owner).Get("/a/acme/events/"+ids[0]), "[data-event-id]", "inv-1")
}

func TestMessagesAtOnceWithOneEventIDMakeOne(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Account("acme")
	var group sync.WaitGroup
	for range 4 {
		publisher := s.NewPublisher() // as in four processes
		for range 4 {
			group.Go(func() {
				_, err := publisher.Publish(s.Operator, "acme", publish.Event{Type: "a", Payload: []byte("{}"), SvixEventID: "one"})
				if err != nil && !fault.Is(err, fault.KindConflict) {
					t.Error(err)
				}
			})
		}
	}
	group.Wait()
	s.WantCount(1, "events")
}
