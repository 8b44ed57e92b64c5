package api_test

import (
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestEndpointsPolicyWinsOverTheEventTypesAndThatOverTheDefault(t *testing.T) {
	s := newScene(t)
	s.addEndpoint(object{"url": s.receiver.URL})
	s.addEndpoint(object{"url": s.receiver.URL, "retry_policy": "standard"})
	s.API.Do("PUT", base+"/event-types/Invoice.Paid", `{"retry_policy": " Fixed "}`).Want(201)
	want := func(eventType string, names ...string) {
		t.Helper()
		for i, d := range s.publish(eventType, "1").Deliveries {
			if got := s.Delivery(s.scope, d.ID).Policy.Name; got != names[i] {
				t.Errorf("delivery %d of %s is on %s, want %s", i, eventType, got, names[i])
			}
		}
	}
	want("invoice.paid", "fixed", "standard")
	want("invoice.voided", "exponential", "standard")
	s.API.Do("PUT", base+"/event-types/invoice.paid", `{"retry_policy": null}`).Want(200)
	want("invoice.paid", "exponential", "standard")
}

func TestEventTypeKeepsItsExampleAndItsPolicy(t *testing.T) {
	s := newScene(t)
	const path = base + "/event-types/invoice.paid"
	s.API.Do("PUT", path, `{}`).Want(201)
	s.API.Do("PUT", path, `{"example": {"z":12345678901234567890,"a":1.10}, "retry_policy": "`+*s.Policy("own", 2, 1)+`"}`).Want(200)
	s.API.Get(path).Want(200).WantBody(`{"z":12345678901234567890,"a":1.10}`)
	s.refuses("a policy in use", 409, "event type", func() site.Response { return s.API.Do("DELETE", base+"/retry-policies/own", "") })
	s.refuses("an unknown policy", 422, "retry_policy", func() site.Response { return s.API.Do("PUT", path, `{"retry_policy": "none"}`) })
	s.refuses("a wildcard", 422, "name", func() site.Response { return s.API.Do("PUT", base+"/event-types/invoice.*", `{}`) })
}

func TestForecastListsEveryAttemptToComeAndSaysWhyItWaits(t *testing.T) {
	s := newScene(t)
	s.receiver.Script(rig.Status(503, "Retry-After", "120"))
	e := s.addEndpoint(object{"url": s.receiver.URL, "retry_policy": *s.Policy("own", 4, 60, 300)})
	s.StartWorker()
	id := s.PublishOne(s.scope)
	s.WaitState(s.scope, id, history.Retrying)

	type delivery struct {
		Next *time.Time `json:"next_attempt_at"`
		Last *time.Time `json:"last_attempt_at"`
		Gap  struct {
			Seconds float64
			Reason  string
		}
		Forecast []struct {
			Number   int
			Expected time.Time `json:"expected_at"`
		}
	}
	got := s.API.Get(acme + "/deliveries/" + id).Want(200)
	d := site.JSON[delivery](got)
	if len(d.Forecast) != 3 || d.Last.Sub(*d.Next) != 600*time.Second || int(d.Gap.Seconds) != 120 || !strings.Contains(d.Gap.Reason, "Retry-After") {
		t.Fatal(got)
	}
	for i, planned := range d.Forecast {
		if planned.Number != i+2 || planned.Expected.Sub(*d.Next) != time.Duration(i)*300*time.Second {
			t.Errorf("entry %d is %+v", i, planned)
		}
	}
	s.SetStatus(s.scope, e.ID, endpoint.Paused)
	if held := site.JSON[delivery](s.API.Get(acme + "/deliveries/" + id)); len(held.Forecast) > 0 || held.Last != nil {
		t.Errorf("a held delivery has the forecast %+v", held)
	}
}
