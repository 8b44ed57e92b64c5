package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func (s scene) callback(url string, headers ...string) site.Response {
	s.t.Helper()
	return s.API.Do("POST", acme+"/events", `{"type": "report.ready", "payload": [1,  2], "callback_url": "`+url+`"}`, headers...)
}

func TestCallbackIsSignedRetriedAndLoggedLikeAnyDelivery(t *testing.T) {
	s := newScene(t)
	s.receiver.Script(rig.Status(500), rig.Status(200))
	s.API.Do("PUT", base+"/event-types/report.ready", `{"retry_policy": "`+*s.Policy("quick", 3, 0)+`"}`).Want(201)
	s.StartWorker()

	answer := s.callback(" " + s.receiver.URL + "/job/7?token=hunter2 ").Want(202)
	listed := site.JSON[struct{ Deliveries []object }](answer).Deliveries
	if endpointID, present := listed[0]["endpoint_id"]; len(listed) != 1 || !present || endpointID != nil {
		t.Fatalf("want one delivery with a null endpoint_id, but %s", answer)
	}
	id := listed[0]["id"].(string)
	s.WaitState(s.scope, id, history.Delivered)

	secret := site.JSON[endpointJSON](s.API.Get(acme + "/callback-secret").Want(200)).Secret
	for _, request := range s.receiver.Wait(2) {
		site.WantSigned(t, request, secret, "[1,  2]")
		if request.URI != "/job/7?token=hunter2" {
			t.Errorf("the receiver got %s", request.URI)
		}
	}
	got := s.API.Get(acme + "/deliveries/" + id).Want(200)
	if d := site.JSON[object](got); d["endpoint_id"] != nil || d["callback_url"] != s.receiver.URL+"/job/7?token=****" ||
		len(d["attempts"].([]any)) != 2 || strings.Contains(got.Body, "hunter2") {
		t.Error(got)
	}
	s.API.Do("POST", acme+"/deliveries/"+id+"/replay", "").Want(202)
	site.WantSigned(t, s.receiver.Wait(3)[2], secret, "[1,  2]")

	s.Account("other")
	if site.JSON[endpointJSON](s.API.Get(base+"/accounts/other/callback-secret").Want(200)).Secret == secret {
		t.Error("two accounts share a callback secret")
	}
}

func TestCallbackHostIsNotAnEndpoint(t *testing.T) {
	s := newScene(t, func(c *config.Settings) { c.MaxEndpoints = 1 })
	host := s.Delivery(s.scope, s.PublishTo(s.scope, s.receiver.URL+"/one")).Destination.ID
	if again := s.Delivery(s.scope, s.PublishTo(s.scope, s.receiver.URL+"/two")).Destination; again.ID != host || again.URL != s.receiver.URL+"/two" {
		t.Errorf("a second URL on the host went to %+v", again)
	}
	if later := s.publish("report.ready", "1"); len(later.Deliveries) != 0 {
		t.Errorf("an event without a callback has the deliveries %v", later.Deliveries)
	}
	for _, method := range []string{"GET", "PATCH", "DELETE"} {
		s.API.Do(method, acme+"/endpoints/"+host, "{}").Want(404)
	}
	s.addEndpoint(object{"url": s.receiver.URL})
	if list := site.JSON[struct{ Data []object }](s.API.Get(acme + "/endpoints")); len(list.Data) != 1 {
		t.Errorf("the endpoints are %v", list.Data)
	}
}

func TestGoneEndsOneCallbackAndNotItsHost(t *testing.T) {
	s := newScene(t)
	s.receiver.Script(rig.Status(410), rig.Status(200))
	s.StartWorker()
	s.WaitState(s.scope, s.PublishTo(s.scope, s.receiver.URL+"/old"), history.Failed)
	s.WaitState(s.scope, s.PublishTo(s.scope, s.receiver.URL+"/new"), history.Delivered)
}

func TestCallbacksAreCappedByHost(t *testing.T) {
	s := newScene(t)
	hold, release := rig.Hold(200)
	s.receiver.Script(hold)
	for n := range 40 {
		s.PublishTo(s.scope, fmt.Sprint(s.receiver.URL, "/", n))
	}
	s.StartWorker()
	s.receiver.Wait(endpoint.DefaultMaxInFlight)
	s.WaitState(s.scope, s.PublishTo(s.scope, rig.NewReceiver(t).URL), history.Delivered)
	if n := len(s.receiver.Requests()); n != endpoint.DefaultMaxInFlight {
		t.Errorf("the host has %d requests in flight", n)
	}
	release()
	s.receiver.Wait(40)
}

func TestCallbackIsPartOfTheIdempotentRequest(t *testing.T) {
	s := newScene(t)
	s.addEndpoint(object{"url": s.receiver.URL})
	first := s.callback(s.receiver.URL, "Idempotency-Key", "k").Want(202)
	if again := s.callback(s.receiver.URL, "Idempotency-Key", "k").Want(202); again.Body != first.Body {
		t.Errorf("first %s, then %s", first, again)
	}
	s.refuses("another host", 409, "different request", func() site.Response { return s.callback("https://other.test/", "Idempotency-Key", "k") })
	s.refuses("no scheme", 422, "callback_url: must start with https://", func() site.Response { return s.callback("example.com/hook") })
	s.refuses("a private address", 422, "callback_url", func() site.Response { return s.callback("http://10.1.2.3/?token=hunter2") })
}
