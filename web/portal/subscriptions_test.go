package portal_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func (s scene) describeTypes(names ...string) {
	for _, name := range names {
		s.API.Do("PUT", "/api/v1/event-types/"+name, `{}`).Want(201)
	}
}

func TestEventTypeCheckboxesAreGroupedByFamily(t *testing.T) {
	s := newScene(t)
	s.describeTypes("invoice.paid", "ping", "invoice-old.paid", "Invoice.sent", "order.line.added", "audit")
	var got []string
	for _, family := range s.Owner.Get("/a/acme/endpoints/new").Find("[data-family]").EachIter() {
		got = append(got, strings.Join(strings.Fields(family.Text()), " "))
	}
	slices.Sort(got)
	want := []string{"In no family audit ping", "invoice-old.* invoice-old.paid", "invoice.* invoice.paid Invoice.sent", "order.* order.line.added"}
	if !slices.Equal(got, want) {
		t.Errorf("the groups are %q, want %q", got, want)
	}
}

func TestTypeThatMatchesNothingKnownIsSavedWithAWarning(t *testing.T) {
	s := newScene(t)
	add := func(typed string) (warning, path string) {
		added := s.Owner.Get("/a/acme/endpoints/new").Form("main form").Submit("url", s.Receiver.URL, "events", "choose", "event_types", typed)
		path, _, _ = strings.Cut(added.Location(), "?")
		return added.Follow().Want(200).Text("[data-unknown-types] code"), path
	}
	if got, _ := add("anything"); got != "" {
		t.Errorf("with no type known, it warns of %s", got)
	}
	s.describeTypes("invoice.paid")
	s.Publish(s.Scope, "Order.Created", "1")
	s.Publish(s.Scope, "refund.made", "1")
	s.Publish(s.Account("other"), "private.type", "1")
	for typed, want := range map[string]string{
		"INVOICE.paid, order.created, refund.*, *": "",
		"invoice.payd": "invoice.payd" + "invoice.paid",
		"orders.*":     "orders.*" + "order.*",
		"invoice":      "invoice" + "invoice.*",
		"private.typo": "private.typo",
	} {
		got, path := add(typed)
		if inForm := s.Owner.Get(path + "/edit").Text("[data-unknown-types] code"); got != want || inForm != want {
			t.Errorf("%q warns of %q, and its form of %q, want %q", typed, got, inForm, want)
		}
	}
}

func TestCatalogSaysWhereATypeGoesAndWhereItDoesNot(t *testing.T) {
	s := newScene(t)
	s.describeTypes("invoice.paid")
	s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Description: new("Picky"), Filter: new("false")})
	s.SetStatus(s.Scope, s.Named("Resting"), endpoint.Paused)
	s.SetStatus(s.Scope, s.Named("Gone"), endpoint.Disabled)
	s.Named("Orders", "order.*")
	site.WantText(t, s.Owner.Get("/a/acme/event-types"), "#type",
		"It goes to Picky (if its filter lets it through). It is held for Resting, while paused. It is skipped for Gone, while disabled. See events")
}

func TestDocsHaveATabOfTheirOwn(t *testing.T) {
	s := newScene(t)
	for path, want := range map[string]string{"/a/acme/docs": "/api/v1/accounts/acme/feed", "/a/acme/api": "createEndpoint"} {
		page := s.Owner.Get(path).Want(200)
		if page.Text(".tabs [aria-current]") != "Docs" || page.Find(".subtabs a").Length() != 4 || !strings.Contains(page.Body, want) {
			t.Errorf("want the Docs tab and %s, but %s", want, page)
		}
	}
}
