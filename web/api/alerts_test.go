package api_test

import (
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/identity/apikey"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestAlertsAreInNoFeedListOfEventsOrUsage(t *testing.T) {
	s := newControlScene(t)
	owner, onCall := s.Member(s.scope, "owner@example.com", auth.Owner), rig.NewReceiver(t, rig.Status(500), rig.Status(200))
	id := s.addEndpoint(object{"url": onCall.URL, "alerts": true, "description": "On-call", "retry_policy": *s.Policy("twice", 2, 0.02)}).ID
	s.addEndpoint(object{"url": s.receiver.URL})
	site.WantText(t, owner.Get("/a/acme/endpoints/"+id), "#health", "It gets no events")
	site.WantText(t, owner.Get("/a/acme/settings"), "[data-alert-endpoint]", "On-call")
	s.receiver.Script(rig.Status(410))
	event := s.Publish(s.scope, "invoice.paid", "1")
	s.WaitState(s.scope, event.Deliveries[0].ID, history.Failed)
	s.Must(s.Jobs().Once(t.Context()))
	alertID := onCall.Wait(2)[1].Header.Get("webhook-id")
	s.API.Do("POST", acme+"/endpoints/"+id+"/test", "").Want(202)
	testenv.WantIn(t, "the test", string(onCall.Wait(3)[2].Body), `"title":"A test of webhook alerts"`)
	s.WaitIdle()
	s.Must(s.Jobs().Once(t.Context()))

	for _, list := range []site.Response{
		s.API.Get(acme + "/feed?cursor="), s.API.Get(acme + "/events"), s.API.Get("/svix/api/v1/app/acme/msg"), owner.Get("/a/acme/events"),
	} {
		if !strings.Contains(list.Body, event.ID) || strings.Contains(list.Body, alertID) {
			t.Errorf("want the event and not the alert in %s", list)
		}
	}
	var events, attempts float64
	for _, day := range site.JSON[struct{ Data []object }](s.API.Get(acme + "/usage").Want(200)).Data {
		events, attempts = events+day["events"].(float64), attempts+day["attempts"].(float64)
	}
	if events != 1 || attempts != 1 {
		t.Errorf("usage has %v events and %v attempts", events, attempts)
	}
	testenv.WantIn(t, "the deliveries", s.API.Get(acme+"/deliveries").Body, alertID)
	for _, eventID := range []string{event.ID, alertID} {
		if page := owner.Get("/a/acme/events/" + eventID).Want(200); strings.Contains(page.Body, "Where it did not go") {
			t.Errorf("the page of %s names an endpoint that missed it", eventID)
		}
	}
	if _, err := s.Publisher.Send(t.Context(), s.scope, event.ID, id); err == nil {
		t.Error("an event was sent to the endpoint for alerts")
	}
}

func TestWhatAnEndpointForAlertsCannotHaveIsRefused(t *testing.T) {
	s := newControlScene(t)
	url := `"url": "` + s.receiver.URL + `"`
	forAlerts := acme + "/endpoints/" + s.addEndpoint(object{"url": s.receiver.URL, "alerts": true}).ID
	forEvents := acme + "/endpoints/" + s.addEndpoint(object{"url": s.receiver.URL}).ID
	for _, c := range [][4]string{
		{"POST", acme + "/endpoints", url + `, "alerts": true, "event_types": ["a"]`, "does not apply"},
		{"POST", acme + "/endpoints", url + `, "alerts": true, "version": "2026-01-01"`, "does not apply"},
		{"POST", "/api/v1/accounts/_operator/endpoints", url + `, "alerts": true`, "is for a customer's account"},
		{"PATCH", forAlerts, `"channels": ["a"]`, "does not apply"},
		{"PATCH", forAlerts, `"filter": "true"`, "does not apply"},
		{"PATCH", forAlerts, `"alerts": false`, "cannot be changed"},
		{"PATCH", forEvents, `"alerts": true`, "cannot be changed"},
		{"POST", forAlerts + "/test", `"type": "invoice.paid"`, "must be left out"},
	} {
		testenv.WantIn(t, c[2], s.API.Do(c[0], c[1], "{"+c[2]+"}").Want(422).Body, c[3])
	}
	s.API.Do("PATCH", forAlerts, `{"alerts": true, "event_types": [], "channels": null, "filter": null, "version": null}`).Want(200)

	_, key, err := apikey.OfAccount(s.DB, s.scope).Create(t.Context(), "Zap", apikey.Terms{Role: new("integration")})
	s.Must(err)
	integration := s.API.WithKey(key)
	testenv.WantIn(t, "the refusal", integration.Do("POST", acme+"/endpoints", `{`+url+`, "alerts": true}`).Want(403).Body, "an integration key cannot")
	own := site.JSON[signer](integration.Do("POST", acme+"/endpoints", `{`+url+`, "alerts": false}`).Want(201)).ID
	integration.Do("PATCH", acme+"/endpoints/"+own, `{"alerts": true}`).Want(422)
	s.WantCount(1, "endpoints WHERE alerts")
}
