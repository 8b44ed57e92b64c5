package portal_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/platform/hide"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestChoosingNoTypeIsRefusedAndAllDropsWhatWasTicked(t *testing.T) {
	s := newScene(t)
	form := s.Owner.Get("/a/acme/endpoints/new").Form("main form").Fill("url", s.Receiver.URL)
	site.WantText(t, form.Submit("events", "choose").Want(422), ".field-error", "one type at least")
	site.WantText(t, form.Submit("events", "all", "event_types", "a.b").Follow(), "#settings", "Every type")
}

func TestOneClickKeepsRepliesAndReplays(t *testing.T) {
	s := newScene(t)
	s.Receiver.Script(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "no such table", http.StatusInternalServerError)
	})
	s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{RetryPolicy: s.Policy("once", 1, 1)})
	s.StartWorker()
	id := s.PublishOne(s.Scope)
	s.WaitState(s.Scope, id, history.Failed)
	page := s.Owner.Get("/a/acme/deliveries/" + id)
	if n := strings.Count(page.Text("main"), "Look in its logs"); n != 1 {
		t.Errorf("the advice stands %d times", n)
	}
	page.Form("form:has(#keep-replies)").Submit().Want(303)
	s.WaitAttempts(s.Scope, id, 2)
	page = s.Owner.Get("/a/acme/deliveries/" + id)
	if site.WantText(t, page, "[data-reply]", "no such table"); page.Find("#keep-replies").Length() > 0 {
		t.Error("it is offered again")
	}
}

func TestPayloadIsColouredAndStaysText(t *testing.T) {
	s := newScene(t)
	page := s.Owner.Get("/a/acme/events/" + s.Publish(s.Scope, "a", `{"<b>\":": "<i>: 1", "n": -1.5e3}`).ID)
	site.WantText(t, page, "#payload-text", `{ "<b>\":": "<i>: 1", "n": -1.5e3 }`)
	if keys, literal := page.Find("#payload-text .key").Length(), page.Text("#payload-text .literal"); keys != 2 || literal != "-1.5e3" {
		t.Errorf("it has %d keys, and the literals %q", keys, literal)
	}
}

func TestWhatIsHiddenIsNeitherShownNorAllowedAndWhatIsSetStays(t *testing.T) {
	s := site.NewScene(t, func(s *config.Settings) { s.PortalHide = hide.Parts{"usage", "filters"} })
	s.API.Do("PUT", site.AcmeAPI, `{"hide": ["filter"]}`).Want(422)
	s.API.Do("PUT", site.AcmeAPI, `{"hide": [" Transforms", "credentials", "destinations", "ordering", "retry_policy", "keys", "members"]}`).Want(200)
	made := site.JSON[struct{ ID string }](s.API.Do("POST", site.AcmeAPI+"/endpoints",
		`{"url": "`+s.Receiver.URL+`", "filter": "true", "format": "slack", "order_by": "key", "retry_policy": "fixed"}`).Want(201))

	const hidden = "#filter, #format, #oauth2, #certificates, .kinds, [name=ordered], #retry_policy, #new-key, #invite, [href$=usage]"
	for _, path := range []string{"/endpoints/new", "/endpoints/" + made.ID + "/edit", "/settings"} {
		if shown := s.Owner.Get("/a/acme" + path).Want(200).Find(hidden); shown.Length() > 0 {
			t.Errorf("%s shows %v", path, shown.Get(0).Attr)
		}
	}
	s.Owner.Get("/a/acme/endpoints/"+made.ID+"/edit").Form("main form").Submit("description", "Edited").Want(303)
	s.WantCount(1, "endpoints WHERE description = 'Edited' AND filter = 'true' AND format = 'slack' AND by_key AND retry_policy = 'fixed'")

	s.Owner.Get("/a/acme/usage").Want(403)
	s.Owner.Post("/a/acme/settings/keys", url.Values{"name": {"a"}}).Want(403)
	s.Owner.Post("/a/acme/settings/invitations", url.Values{"email": {"a@example.com"}, "role": {"viewer"}}).Want(403)
	_, text, err := apikey.OfAccount(s.DB, s.Scope).Create(t.Context(), "a test")
	s.Must(err)
	key := s.Visitor().WithKey(text)
	key.Get(site.AcmeAPI + "/usage").Want(403)
	key.Do("POST", site.AcmeAPI+"/filter-trials", `{"filter": "true"}`).Want(403)
	key.Do("POST", site.AcmeAPI+"/endpoints", `{"url": "`+s.Receiver.URL+`", "alerts": true, "format": "slack"}`).Want(201)
	s.Owner.Post("/a/acme/endpoints", url.Values{"url": {s.Receiver.URL}, "max_in_flight": {"1"}, "capture_response_bytes": {"0"}, "filter": {"true"}}).Want(403)
	for _, change := range []string{
		`"filter": null`, `"format": "teams"`, `"ordered": false`, `"retry_policy": null`,
		`"oauth2": {"token_url": "` + s.Receiver.URL + `", "client_id": "a", "client_secret": "b"}`,
	} {
		key.Do("PATCH", site.AcmeAPI+"/endpoints/"+made.ID, "{"+change+"}").Want(403).WantBody("we do not offer")
	}
	key.Do("POST", site.AcmeAPI+"/endpoints", `{"url": "`+s.Receiver.URL+`"}`).Want(201)
	s.API.Get(site.AcmeAPI + "/usage").Want(200)
}

func TestSubscribingByAPIToAnUnknownNameGetsAWarning(t *testing.T) {
	s := newScene(t)
	s.API.Do("PUT", "/api/v1/event-types/invoice.paid", `{}`).Want(201)
	s.API.Do("POST", site.AcmeAPI+"/endpoints", `{"url": "`+s.Receiver.URL+`", "event_types": ["invoice.payd"]}`).Want(201).WantBody("Did you mean invoice.paid?")
}

func TestWayBackFromAnEventKeepsTheSearch(t *testing.T) {
	s := newScene(t)
	s.Publish(s.Scope, "a", `"order 77"`)
	link := s.Owner.Get("/a/acme/events?q=77&range=since-yesterday").Want(200).Find(".event-row").AttrOr("href", "")
	if back := s.Owner.Get(link).Find(".back").AttrOr("href", ""); back != "/a/acme/events?q=77&range=since-yesterday" {
		t.Errorf("it leads back to %s", back)
	}
}

func TestBlockedQueueOffersReplayOnceTheReceiverWorks(t *testing.T) {
	s := newScene(t)
	e := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Ordered: new(true)})
	head, path := s.BlockQueue(s.Scope, e.ID), "/a/acme/endpoints/"+e.ID
	if s.Owner.Get(path).Find("[data-replay-head]").Length() > 0 {
		t.Error("Replay is offered while the receiver fails")
	}
	s.PublishPast(s.Scope, e.ID, "a", "1", time.Minute, rig.Past{Status: 200})
	s.Owner.Get(path).Form("form:has([data-replay-head])").Submit().Want(303)
	s.WantCount(1, "owed_sends WHERE delivery_id = $1 AND trigger = 'replay'", head)
}

func TestChartOfAMonthCountsEachAttemptOnceThroughFoldingAndARebuild(t *testing.T) {
	s := newScene(t)
	const day = 24 * time.Hour
	orders := s.Named("Orders")
	for _, ago := range []time.Duration{time.Hour, 2 * day, 95 * time.Hour, 98 * time.Hour, 20 * day, 40 * day} {
		s.PublishPast(s.Scope, orders, "a", "1", ago, site.FailedAt(ago), site.PassedAt(ago-time.Minute))
	}
	fold := func() { s.Must(s.DB.FoldTallies(t.Context())) }
	rebuild := func() {
		s.Must(s.DB.Write(t.Context(), func(q *store.Queries) error { return sendqueue.RebuildCaches(t.Context(), q) }))
	}
	for _, step := range []func(){func() {}, fold, fold, rebuild, fold} {
		step()
		for span, want := range map[string]string{"day": "1", "": "2", "month": "5"} {
			site.WantText(t, s.Owner.Get("/a/acme/endpoints/"+orders+"?chart="+span), "#past .legend", want+" succeeded", want+" error status")
		}
	}
}

func TestOverviewTellsARefusedEventOnceBesideAnEndpointThatIsDown(t *testing.T) {
	s := newScene(t)
	busy, down := s.Named("Busy"), s.Named("Down")
	refusal := func(ago time.Duration) rig.Past { return rig.Past{Status: 422, Ago: ago} }
	poison := s.PublishPast(s.Scope, busy, "a", "1", time.Hour, refusal(9*time.Minute), refusal(2*time.Minute))
	s.Owe(poison, 3)
	for _, ago := range []time.Duration{5 * time.Minute, time.Minute} {
		s.PublishPast(s.Scope, busy, "a", "1", ago, site.PassedAt(ago))
	}
	for range 6 {
		s.Owe(s.PublishPast(s.Scope, down, "a", "1", 30*time.Minute, site.FailedAt(30*time.Minute)), 2)
	}
	page := s.Owner.Get("/a/acme")
	if page.Find("#act [data-key]").Length() != 1 || page.Find("#act [data-key="+poison+"]").Length() != 1 || page.Find("[data-backlog]").Length() > 0 {
		t.Errorf("it reads %s", page.Text("#overview"))
	}
}

func TestOverviewKeepsTheFirstStepsUntilAnEventComesWhateverIsForAlerts(t *testing.T) {
	s := site.NewScene(t)
	want := func(done int, button string) {
		t.Helper()
		page := s.Owner.Get("/a/acme")
		site.WantText(t, page, "#first-steps .button", button)
		if page.Find("#first-steps [data-done]").Length() != done || page.Find("[data-health]").Length() > 0 {
			t.Errorf("with %d steps done, it reads %s", done, page.Text("#overview"))
		}
	}
	s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Alerts: new(true)})
	want(0, "Add endpoint")
	id := s.Endpoint(s.Scope, s.Receiver.URL).ID
	want(1, "Open the endpoint")
	s.StartWorker()
	s.API.Do("POST", site.AcmeAPI+"/endpoints/"+id+"/test", "{}").Want(202)
	s.WaitIdle()
	want(2, "Open the endpoint")
	s.WaitState(s.Scope, s.PublishOne(s.Scope), history.Delivered)
	site.WantText(t, s.Owner.Get("/a/acme"), "#overview", "No endpoint needs your attention")
}

func TestFindingThatNeedsAHiddenPartLeadsToSupportOnce(t *testing.T) {
	s := site.NewScene(t)
	s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Filter: new("payload.total > 0")})
	s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Transform: new("payload.total")})
	s.API.Do("PUT", site.AcmeAPI, `{"hide": ["filters", "transforms"]}`).Want(200)
	s.StartWorker()
	s.WaitState(s.Scope, s.Publish(s.Scope, "a", `{"total": 1}`).Deliveries[1].ID, history.Delivered)
	failed := s.Publish(s.Scope, "a", "{}").Deliveries[0].ID
	s.WaitAttempts(s.Scope, failed, 1)
	page := s.Owner.Get("/a/acme")
	site.WantText(t, page, "#overview", "Only our support can change the filter", "Only our support can change the transform")
	if page.Find("#act, [href$=edit]").Length() > 0 {
		t.Errorf("it reads %s", page.Text("#overview"))
	}
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+failed), "#verdict", "Only our support can change the transform")
}
