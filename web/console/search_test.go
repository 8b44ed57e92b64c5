package console_test

import (
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/PuerkitoBio/goquery"

	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/audit"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// foundIn gives the value of an attribute of each match.
func foundIn(page site.Response, selector, attribute string) []string {
	return page.Find(selector).Map(func(_ int, s *goquery.Selection) string { return s.AttrOr(attribute, "") })
}

func TestOrderNumberBesideAnAccountOrAnAddressSearchesThatAccount(t *testing.T) {
	s := site.NewScene(t)
	sam := s.Staff("Sam", "sam@example.com", auth.Support)
	s.API.Do("PUT", site.AcmeAPI, `{"name": "Acme Widgets"}`).Want(200)
	s.Account("acme-test")
	s.API.Do("PUT", site.AcmeAPI+"-test", `{"name": "Acme Widgets Test"}`).Want(200)
	s.Account("studio")
	s.API.Do("PUT", "/api/v1/accounts/disco", `{"name": "Studio 5454"}`).Want(201)
	hook := s.Endpoint(s.Scope, "https://hooks.acme.example/in") // no worker runs
	order := s.Delivery(s.Scope, s.PublishPast(s.Scope, hook.ID, "order.paid", `{"order": 10482, "name": "Ann Lee"}`, time.Hour, site.FailedAt(time.Hour))).EventID
	longer := s.Publish(s.Scope, "order.made", `{"order": 104821}`).ID
	s.PublishEvent("studio", publish.Event{Type: "a", Payload: []byte("10482"), IdempotencyKey: "10482"})
	search := func(text string) site.Response { return sam.Get("/staff?q=" + url.QueryEscape(text)) }

	for text, want := range map[string][]string{
		"acme 10482": {longer, order}, "#10482 ACME": {longer, order}, "acme: order 10482": {longer, order}, "Acme Widgets 10482": {longer, order},
		"owner@example.com 10482": {longer, order}, "Ann <Owner@example.com> asks about order 10482": {longer, order},
		"https://hooks.acme.example/in [10482]": {longer, order}, "acme Ann Lee": {order}, "acme 77777": nil,
	} {
		page := search(text).Follow().Want(200)
		site.WantText(t, page, "h1", "Events of Acme Widgets acme")
		if got := foundIn(page, "#events [data-key]", "data-key"); !slices.Equal(got, want) {
			t.Errorf("%q finds %v, want %v", text, got, want)
		}
	}
	site.WantText(t, search("Acme Widgets Test 10482").Follow(), "main", "acme-test", "No match for 10482 in all the events that we keep")

	// A guess is offered, and no account is searched until it is chosen.
	for text, want := range map[string]string{"widgets 104821": "acme-test acme", "did acme get 104821 today": "acme", "Studio 5454": "disco", "104821": ""} {
		s.StoresNothing(text, func() {
			got := foundIn(search(text).Want(200), "[data-account]", "data-account")
			if slices.Sort(got); !slices.Equal(got, slices.Sorted(strings.FieldsSeq(want))) {
				t.Errorf("%q lists %v, want %s", text, got, want)
			}
		}, "sessions")
	}
	site.WantText(t, search("104821"), "main", "as in acme 10482")
	site.WantText(t, sam.Get(search("widgets 104821").Find("[data-account=acme]").AttrOr("href", "")), "[data-searched]", "Found 1 event with 104821")

	box := sam.Get("/staff/accounts/acme").Find("#event-search").AttrOr("action", "") + "?q="
	page := sam.Get(box + "10482").Want(200)
	site.WantText(t, page, "[data-key="+order+"]", "order.paid", "In the payload Failed")
	site.WantText(t, page, "[data-key="+longer+"]", "inside a longer word or number")
	if strings.Contains(page.Body, "Ann Lee") {
		t.Error("staff read a payload without impersonating")
	}
	site.WantText(t, sam.Get(page.Find("[data-key="+order+"] a").AttrOr("href", "")), "[data-verdict=theirs]", "502")
	site.WantText(t, sam.Get(box+order).Land(), ".heading", "About "+order)
	site.WantText(t, sam.Get(box+strings.Repeat("a", 501)).Want(422), "#event-search", "limit is 500")
	sam.Get("/staff/accounts/nobody/events?q=10482").Want(404)
}

func TestSubjectKeyOrWebhookIDAloneIsFoundInEveryAccount(t *testing.T) {
	s := site.NewScene(t)
	sam := s.Staff("Sam", "sam@example.com", auth.Support)
	s.Account("other")
	add := func(account string, e publish.Event) string {
		e.Type, e.Payload = "a", []byte("1")
		return s.PublishEvent(account, e).ID
	}
	keyed, own := add("acme", publish.Event{IdempotencyKey: "10482"}), add("other", publish.Event{WebhookID: "inv.7/b-2027"})
	first, second := add("acme", publish.Event{Subject: "Ann Lee"}), add("acme", publish.Event{Subject: "Ann Lee"})
	add("acme", publish.Event{Subject: "usr_7"})
	add("other", publish.Event{IdempotencyKey: "usr_7"})
	search := func(text string) site.Response { return sam.Get("/staff?q=" + url.QueryEscape(text)) }

	for text, want := range map[string]string{
		"10482": "acme?focus=" + keyed, "order #10482": "acme?focus=" + keyed, "[10482]": "acme?focus=" + keyed,
		`ERROR could not handle "inv.7/b-2027" after 3 tries`: "other?focus=" + own, `"Ann Lee"`: "acme/events?q=Ann+Lee",
	} {
		if got := search(text).Location(); got != "/staff/accounts/"+want {
			t.Errorf("%q leads to %q, want %s", text, got, want)
		}
	}
	page := search("Ann Lee").Follow()
	if got := foundIn(page, "#events [data-key]", "data-key"); !slices.Equal(got, []string{second, first}) {
		t.Errorf("the subject has the events %v", got)
	}
	site.WantText(t, page, "[data-key="+first+"]", "It is the subject")
	site.WantText(t, search("usr_7"), "[data-account=acme]", "Events have this subject")
	site.WantText(t, search("usr_7"), "[data-account=other]", "An event has this idempotency key")
}

func TestStaffSearchIsLoggedWithoutItsText(t *testing.T) {
	s := site.NewScene(t)
	sam := s.Staff("Sam", "sam@example.com", auth.Support)
	sam.Get("/staff?q=acme+Zebedee").Follow().Want(200)
	sam.Get("/staff/accounts/acme/events?q=Zebedee%20Lee").Want(200)
	s.WantCount(2, "audit_log WHERE action = $1 AND account_id = 'acme'", audit.Searched)
	site.WantText(t, s.Owner.Get("/a/acme/activity"), "[data-entry]:first-child", "Sam", "searched the account's events")

	sam.Impersonate("acme", "T-1", auth.ReadMode)
	sam.Get("/a/acme/search?q=Zebedee").Follow().Want(200)
	sam.Get("/a/acme/events?type=a&%71=Zebedee%20Lee").Want(200)
	s.WantCount(2, "audit_log WHERE action = $1 AND reason = 'T-1'", audit.Searched)
	sam.Get("/a/acme/deliveries?q=Zebedee&state=failed").Want(200)
	s.WantCount(1, "audit_log WHERE action = 'viewed' AND subject_name = '/deliveries?state=failed'")
	sam.Get("/a/acme/events/evt_none?q=Zebedee").Want(404)
	if tables := s.TablesHolding("Zebedee"); tables != nil {
		t.Errorf("the text is in %v", tables)
	}

	s.Publish(s.Scope, "order.paid", `"Zebedee"`)
	s.Exec("ALTER TABLE audit_log ADD CHECK (false) NOT VALID")
	sam.Get("/staff/accounts/acme/events?q=Zebedee").Want(500)
}
