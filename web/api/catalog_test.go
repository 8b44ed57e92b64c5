package api_test

import (
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestTypeThatNeedsAFeatureIsHiddenUntilTheAccountHasItOrIsSentIt(t *testing.T) {
	s := newScene(t, func(c *config.Settings) { c.PublicCatalog = true })
	s.AddVersions()
	s.API.Do("PUT", base+"/event-types/invoice.financed", `{"features": [" Beta "], "example": {"secret": 1}, "retry_policy": "`+*s.Policy("slow", 2, 60)+`"}`).Want(201)
	s.API.Do("PUT", base+"/versions/"+autumn, `{"changes": {"invoice.financed": {"downgrade": "payload"}}}`).Want(200)
	s.API.Do("PUT", base+"/event-types/invoice.old", `{"deprecated": true, "replaced_by": "invoice.financed"}`).Want(201)
	s.API.Do("PUT", base+"/holds/beta", `{"reason": "x", "event_types": ["invoice.financed"]}`).Want(201)
	id, _ := s.endpointIn("", endpoint.Fields{EventTypes: &[]string{"invoice.*", "invoice.old", "invoice.finances"}})
	owner, page := s.Member(s.scope, "owner@example.com", auth.Owner), "/a/acme/endpoints/"+id
	paths := []string{"/a/acme/event-types", "/a/acme/event-types/openapi.json", "/a/acme/schedule", "/a/acme/endpoints/new", page, page + "/edit", page + "/version", "/a/acme"}
	wantShown := func(when string, shown bool) {
		t.Helper()
		bodies := map[string]string{"the API's document": s.API.Get(acme + "/event-types/openapi.json").Body}
		for _, path := range paths {
			bodies[path] = owner.Get(path).Want(200).Body
		}
		for path, body := range bodies {
			if strings.Contains(body, "invoice.financed") != shown {
				t.Errorf("%s, whether %s shows it is %t", when, path, !shown)
			}
		}
		for _, path := range []string{"/catalog", "/catalog?name=invoice.old", "/catalog/openapi.json"} {
			if body := s.Visitor().Get(path).Want(200).Body; strings.Contains(body, "financed") || !strings.Contains(body, "invoice.paid") {
				t.Errorf("%s, %s is %s", when, path, body)
			}
		}
	}
	wantShown("without the feature", false)
	owner.Get("/a/acme/event-types?name=invoice.financed").Want(404)
	s.API.Do("PUT", acme, `{"features": ["BETA"]}`).Want(200)
	wantShown("with the feature", true)
	s.API.Do("PUT", acme, `{"features": null}`).Want(200)

	test := site.JSON[receiptJSON](s.API.Do("POST", acme+"/endpoints/"+id+"/test", `{"type": "invoice.financed"}`).Want(202))
	if body := s.API.Get(acme + "/events/" + test.ID).Body; strings.Contains(body, "secret") {
		t.Errorf("a test gave the example away: %s", body)
	}
	owner.Get("/a/acme/event-types?name=invoice.financed").Want(404)
	s.publish("invoice.financed", "1")
	wantShown("once it is sent", true)
	s.Must(s.Jobs().Once(t.Context()))
	s.DeleteEvents("true")
	wantShown("once that event has expired", true)
}

func TestDeprecatedTypeWarnsItsSubscribersAndIsOfferedToNoOther(t *testing.T) {
	s := newScene(t)
	s.API.Do("PUT", base+"/event-types/order.old", `{"deprecated": true, "replaced_by": "order.new"}`).Want(201)
	named := s.addEndpoint(object{"url": s.receiver.URL, "event_types": []string{"Order.Old"}}).ID
	wildcard := s.addEndpoint(object{"url": s.receiver.URL, "event_types": []string{"order.*"}}).ID
	s.addEndpoint(object{"url": s.receiver.URL, "event_types": []string{"other"}})
	owner := s.Member(s.scope, "owner@example.com", auth.Owner)
	const warning, box = "[data-finding=type_deprecated]", `[value="order.old"]`
	site.WantText(t, owner.Get("/a/acme"), warning, "order.old", "replaced by order.new")
	for path, want := range map[string]int{"/new": 0, "/" + wildcard + "/edit": 0, "/" + named + "/edit": 1} {
		if got := owner.Get("/a/acme/endpoints" + path).Find(box).Length(); got != want {
			t.Errorf("%s offers it %d times", path, got)
		}
	}
	if owner.Get("/a/acme/endpoints/"+wildcard).Find(warning).Length() != 0 {
		t.Error("an endpoint that has never had it is warned")
	}
	s.StartWorker()
	s.publish("order.old", "1")
	s.WaitIdle()
	site.WantText(t, owner.Get("/a/acme/endpoints/"+wildcard), warning, "order.old")
	subscribers := site.JSON[struct{ Data []object }](s.API.Get(base + "/event-types/order.old/subscribers").Want(200)).Data
	if len(subscribers) != 2 || subscribers[0]["endpoint_id"] != wildcard || subscribers[0]["account_id"] != "acme" || subscribers[0]["last_delivered_at"] == nil {
		t.Errorf("its subscribers are %v", subscribers)
	}
	staff := s.Staff("Sam", "sam@example.com", auth.Support)
	site.WantText(t, staff.Get("/staff/event-types"), "#deprecated", "order.old", "2 endpoints")
	site.WantText(t, staff.Get("/staff/event-types/subscribers?type=order.old"), "[data-subscriber]", "Last delivered at")
	s.Visitor().Get("/catalog").Want(404)
}
