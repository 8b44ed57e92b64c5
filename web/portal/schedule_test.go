package portal_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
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

func TestCalculatorAndCatalogueNameTheTypesThatGoStale(t *testing.T) {
	s := newScene(t)
	for name, settings := range map[string]string{
		"code.sent": `{"ttl_seconds": 300}`, "quote.made": `{"ttl_seconds": 3000}`, "offer.made": `{"ttl_seconds": 86400}`,
		"code.fixed": `{"ttl_seconds": 300, "retry_policy": "fixed"}`, "code.beta": `{"ttl_seconds": 300, "features": ["beta"]}`, "unwanted": `{"ttl_seconds": 300}`,
	} {
		s.API.Do("PUT", "/api/v1/event-types/"+name, settings).Want(201)
	}
	s.API.Do("POST", "/api/v1/accounts/acme/endpoints", `{"url": "https://example.com", "event_types": ["code.*", "quote.*", "offer.*"]}`).Want(201)
	ask := func(down string) site.Response { return s.Owner.Get("/a/acme/schedule?down=" + url.QueryEscape(down)) }

	wantNoText(t, ask("1 min"), "#calculator", "stale")
	// The first attempt after 45 minutes comes at 63, and quote.made lasts for 50.
	site.WantText(t, ask("45 min"), "[data-chance=arrives]", "The exception is code.sent, quote.made events")
	site.WantText(t, ask("45 min"), "[data-chance=fails]", "The exception is code.fixed events")
	site.WantText(t, ask("2 days"), "#calculator", "The exception is code.sent, offer.made, quote.made events")
	site.WantText(t, s.Owner.Get("/a/acme/event-types?name=code.sent"), "[data-ttl]", "stale after 5 min")
}

func TestOperatorsPolicyIsPrivateUnlessItIsPublic(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	const policy, schedule = "/api/v1/retry-policies/bigbank-contract", `"delays_seconds": [7], "max_attempts": 3`
	s.API.Do("PUT", policy, "{"+schedule+"}").Want(201)
	bank, acme := s.Account("bank"), s.Account("acme")
	theirs := s.Endpoint(bank, "https://example.com/bank", endpoint.Fields{RetryPolicy: new("bigbank-contract")})
	ours := s.Endpoint(acme, "https://example.com/acme")
	banker, other := s.Member(bank, "bank@example.com", auth.Owner), s.Member(acme, "acme@example.com", auth.Owner)
	key := other.WithKey(site.JSON[struct{ Key string }](s.API.Do("POST", "/api/v1/accounts/acme/keys", `{"name": "Ours"}`).Want(201)).Key)
	const endpoints, choice = "/api/v1/accounts/acme/endpoints", `{"url": "https://example.com", "retry_policy": "bigbank-contract"}`

	for _, path := range []string{"/endpoints/new", "/endpoints/" + ours.ID + "/edit", "/schedule"} {
		if body := other.Get("/a/acme" + path).Want(200).Body; strings.Contains(body, "bigbank") || !strings.Contains(body, "exponential") {
			t.Errorf("%s shows the private policy, or no built-in one", path)
		}
	}
	unknown := key.Do("POST", endpoints, strings.Replace(choice, "bigbank", "nobank", 1)).Want(422).Body
	for _, refusal := range []site.Response{key.Do("POST", endpoints, choice), key.Do("PATCH", endpoints+"/"+ours.ID, choice)} {
		if !strings.Contains(refusal.Want(422).Body, "no retry policy is named") || !strings.Contains(unknown, "no retry policy is named") {
			t.Errorf("a private policy gets %s, and an unknown one %s", refusal.Body, unknown)
		}
	}
	other.Get("/a/acme/endpoints/new").Form("main form").Submit("url", "https://example.com", "retry_policy", "bigbank-contract").Want(422)

	banker.Get("/a/bank/endpoints/"+theirs.ID+"/edit").Form("main form").Submit("description", "Edited").Want(303)
	site.WantText(t, banker.Get("/a/bank/schedule"), "[data-policy=bigbank-contract]", "7 s")

	s.API.Do("PUT", policy, `{"public": true, `+schedule+"}").Want(200)
	if !site.JSON[struct{ Public bool }](s.API.Do("PUT", policy, "{"+schedule+"}")).Public {
		t.Error("an edit without the field made it private")
	}
	site.WantText(t, other.Get("/a/acme/endpoints/new"), "#retry_policy", "bigbank-contract")
	first := key.Do("POST", endpoints, choice, "Idempotency-Key", "k").Want(201)
	s.API.Do("PUT", policy, `{"public": false, `+schedule+"}").Want(200)
	if repeat := key.Do("POST", endpoints, choice, "Idempotency-Key", "k").Want(201); repeat.Body != first.Body {
		t.Errorf("the repeat got %s", repeat.Body)
	}
}
