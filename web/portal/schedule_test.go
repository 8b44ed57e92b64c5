package portal_test

import (
	"net/url"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestSchedulePageShowsThePoliciesInForceAndNoOthers(t *testing.T) {
	s := newScene(t)
	s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Description: new("Billing"), RetryPolicy: s.Policy("own", 8, 60, 300, 1800)})
	s.Endpoint(s.Account("other"), s.Receiver.URL, endpoint.Fields{RetryPolicy: s.Policy("theirs", 2, 1)})
	s.API.Do("PUT", "/api/v1/event-types/invoice.paid", `{"retry_policy": "fixed"}`).Want(201)

	page := s.Owner.Get("/a/acme/schedule").Want(200)
	if n := page.Find("[data-policy]").Length(); n != 3 {
		t.Errorf("the page shows %d policies", n)
	}
	site.WantText(t, page, "[data-policy=exponential]", "The default", "27 s to 33 s", "3 h 3 min 30 s")
	site.WantText(t, page, "[data-policy=fixed]", "invoice.paid", "Retry-After is not followed")
	site.WantText(t, page, "[data-policy=own]", "Billing", "8 attempts over 2 h 36 min")
	s.Policy("own", 3, 10)
	site.WantText(t, s.Owner.Get("/a/acme/schedule"), "[data-policy=own]", "3 attempts over 20 s")
}

func TestCalculatorSaysWhetherAnEventOutlastsAnOutage(t *testing.T) {
	s := newScene(t)
	ask := func(down string) site.Response { return s.Owner.Get("/a/acme/schedule?down=" + url.QueryEscape(down)) }
	for down, answer := range map[string]string{
		"0":          "Yes, on the first attempt.",
		"45 minutes": "Yes, on attempt 8 of 10, about 1 h 3 min after the event.",
		"3h":         "Perhaps.",
		"2 days":     "No. The last attempt is about 3 h 3 min after the event.",
	} {
		site.WantText(t, ask(down).Want(200), "[data-chance]", answer)
	}
	refused := ask("a while").Want(422)
	if site.WantText(t, refused, ".field-error", "not a length of time"); refused.Find("#down").AttrOr("value", "") != "a while" {
		t.Error("the form lost what was typed")
	}
}
