package portal_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/message"
)

func TestEveryControlCanBeSetInTheFormAndIsLoggedWithoutItsSecrets(t *testing.T) {
	s := newScene(t)
	s.API.Do("PUT", "/api/v1/event-types/invoice.paid", `{}`).Want(201)
	e := s.Endpoint(s.Scope, s.Receiver.URL)
	edit := func() site.Form { return s.Owner.Get("/a/acme/endpoints/" + e.ID + "/edit").Form("main form") }
	if edit().Has("legacy_signature") {
		t.Error("an account with no legacy signature is offered one")
	}
	s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{EventTypes: &[]string{"other"}, Legacy: &message.Legacy{Header: "X-Other"}})
	form := edit()
	form.Set("subscribe", "invoice.*")
	form.Set("ordered", "on")
	page := form.Submit("events", "choose", "event_types", "order.created", "filter", "payload.invoice > 0", "rate_limit_per_second", "1,000",
		"headers", "X-Key: hunter2\r\n\r\n X-Url : https://example.com \r\n", "legacy_signature", "X-Old", "legacy_prefix", "sha256=").Follow()
	site.WantText(t, page, "main", "invoice.*, order.created", "payload.invoice > 0", "X-Key, X-Url", "X-Old, in hex", "in order, and at most 1,000 a second")

	s.StoresNothing("trying a filter", func() {
		s.Owner.Post("/a/acme/endpoints/"+e.ID+"/edit?try=1", edit().Values).Want(200)
	})
	entries := s.Count("audit_log")
	edit().Submit().Want(303) // with its masked headers
	if s.Count("audit_log") != entries {
		t.Error("saving the form as it was changed something")
	}
	s.StartWorker()
	delivery := s.PublishOne(s.Scope)
	if got := s.Receiver.Wait(1)[0].Header; got.Get("X-Key") != "hunter2" || got.Get("X-Url") != "https://example.com" || got.Get("X-Old") == "" {
		t.Errorf("the receiver got %v", got)
	}
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+delivery), "#headers", "X-Key: ****", "X-Old: sha256=")

	rotated := s.Owner.Get("/a/acme/endpoints/"+e.ID+"/rotate").Form("main form").Submit("overlap", "2 Hours").Want(200)
	site.WantText(t, rotated, "main", "whsec_", "An earlier secret signs too")
	log := s.Owner.Get("/a/acme/activity")
	site.WantText(t, log, "#activity", "Filter: none → payload.invoice > 0", "Rate limit: none → 1000 a second", "Ordered: false → true",
		"Custom headers: none → X-Key, X-Url", "Legacy signature: none", "rotated the secret", "signs too, for 2 h")
	if strings.Contains(log.Body, "hunter2") || strings.Contains(log.Body, "whsec_") {
		t.Error("the log holds a secret")
	}
}

func TestFilterIsPreviewedOnRecentEventsAndTheEventPageSaysWhatItDid(t *testing.T) {
	s := newScene(t)
	s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Filter: new("payload.amount > 100")})
	small, odd := s.Publish(s.Scope, "paid", `{"amount": 5}`), s.Publish(s.Scope, "paid", `{}`)
	site.WantText(t, s.Owner.Get("/a/acme/events/"+small.ID), "[data-missed]", "filtered out: payload.amount > 100 was false")
	site.WantText(t, s.Owner.Get("/a/acme/events/"+odd.ID), "[data-missed]", "failed on this event", "amount")

	try := func(filter string) site.Response {
		return s.Owner.Post("/a/acme/endpoints?try=1", url.Values{"filter": {filter}})
	}
	site.WantText(t, try("payload.amount < 10").Want(200), "[data-trial]", "Would send", "Error")
	site.WantText(t, try("payload.amount = 10").Want(422), ".field-error", "==")
}

func TestPreviewsLeaveOutEventsOfOtherChannels(t *testing.T) {
	s := newScene(t)
	for _, name := range []string{"red", "blue"} {
		s.API.Do("POST", "/api/v1/accounts/acme/events", `{"type": "in.`+name+`", "payload": {}, "channels": ["`+name+`"]}`).Want(202)
	}
	for what, got := range map[string]site.Response{
		"a filter in the form":    s.Owner.Post("/a/acme/endpoints?try=1", url.Values{"filter": {"true"}, "channels": {" red "}}),
		"a transform in the form": s.Owner.Post("/a/acme/endpoints?try=body", url.Values{"transform": {"type"}, "channels": {" red "}}),
		"a filter in the API":     s.API.Do("POST", "/api/v1/accounts/acme/filter-trials", `{"filter": "true", "channels": [" red "]}`),
		"a transform in the API":  s.API.Do("POST", "/api/v1/accounts/acme/transform-trials", `{"transform": "type", "channels": [" red "]}`),
	} {
		if !strings.Contains(got.Want(200).Body, "in.red") || strings.Contains(got.Body, "in.blue") {
			t.Errorf("%s: %v", what, got)
		}
	}
	none := s.Owner.Post("/a/acme/endpoints?try=1", url.Values{"filter": {"true"}, "channels": {"green"}})
	site.WantText(t, none.Want(200), "#filtering", "one of these channels, so there was nothing to try")
}

func TestPagesShowWhatBlocksAnOrderedQueueAndSkipIt(t *testing.T) {
	s := newScene(t)
	s.Receiver.Script(rig.Status(500), rig.Status(200))
	e := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Ordered: new(true)})
	front, behind := s.PublishOne(s.Scope), s.PublishOne(s.Scope)
	s.StartWorker()
	s.WaitState(s.Scope, front, history.Retrying)

	waiting := s.Owner.Get("/a/acme/deliveries/" + behind)
	if site.WantText(t, waiting, "#verdict", "Waiting in the queue"); waiting.Find(`[data-in-line] a[href$="`+front+`"]`).Length() != 1 || waiting.Find("[data-countdown]").Length() > 0 {
		t.Error(waiting)
	}
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+front), "[data-line]", "later ones are waiting behind this")
	s.Owner.Get("/a/acme/endpoints/" + e.ID).Form("[data-line] form").Submit().Want(303)
	s.WaitState(s.Scope, behind, history.Delivered)
	site.WantText(t, s.Owner.Get("/a/acme/activity"), "#activity", "owner@example.com skipped")
}

func TestCountdownSaysWhichLimitHoldsASend(t *testing.T) {
	s := newScene(t)
	s.Receiver.Script(rig.Hang)
	for words, fields := range map[string]endpoint.Fields{"rate limit of 1 a second": {RateLimit: new(1)}, "as many requests in flight": {MaxInFlight: new(1)}} {
		fields.EventTypes = &[]string{words}
		s.Endpoint(s.Scope, s.Receiver.URL, fields)
		var last string
		for range 40 {
			last = s.Publish(s.Scope, words, "1").Deliveries[0].ID
		}
		s.StartWorker()
		testenv.Eventually(t, "the page to say "+words, func() bool {
			return strings.Contains(s.Owner.Get("/a/acme/deliveries/"+last).Text("[data-overdue]"), words)
		})
	}
}

func TestReferenceListsEveryOperationOfTheAPI(t *testing.T) {
	s := newScene(t)
	page := s.Owner.Get("/a/acme/api").Want(200)
	if got, want := page.Find("[data-operation]").Length(), strings.Count(s.API.Get("/api/v1/openapi.json").Body, `"operationId"`); got != want {
		t.Errorf("the page has %d operations, and the document %d", got, want)
	}
	site.WantText(t, page, "#createEndpoint", "rate_limit_per_second", "Idempotency-Key", "Answers 201")
	site.WantText(t, page, "#shape-Attempt", "Null when there was no response")
	for _, link := range page.Find(`a[href^="#"]`).EachIter() {
		if target := link.AttrOr("href", ""); page.Find(target).Length() != 1 {
			t.Errorf("nothing is at %s", target)
		}
	}
}

func TestEditFormKeepsATypeWithACommaAndEndsWhatWasReplaced(t *testing.T) {
	s := newScene(t)
	e := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{
		EventTypes: &[]string{"paid, late"}, Legacy: &message.Legacy{Header: "X-Old", Prefix: "sha256="},
	})
	s.API.Do("POST", "/api/v1/accounts/acme/endpoints/"+e.ID+"/rotate-secret", "").Want(200)
	s.API.Do("PATCH", "/api/v1/accounts/acme/endpoints/"+e.ID, `{"secret": "the customer's own secret"}`).Want(200)
	s.Owner.Get("/a/acme/endpoints/"+e.ID+"/edit").Form("main form").Submit("legacy_signature", "").Want(303)

	s.StartWorker()
	s.Publish(s.Scope, "paid, late", "1")
	if got := s.Receiver.Wait(1)[0].Header; len(strings.Fields(got.Get("Webhook-Signature"))) != 1 || got.Get("X-Old") != "" {
		t.Errorf("want one signature and no legacy header, got %v", got)
	}
}

func TestEndpointWithNoTrafficMentionsItsFilter(t *testing.T) {
	s := newScene(t)
	e := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Filter: new("payload.amount > 100")})
	s.Publish(s.Scope, "paid", `{"amount": 5}`)
	site.WantText(t, s.Owner.Get("/a/acme/endpoints/"+e.ID), "[data-health]", "its filter has let none through")
}
