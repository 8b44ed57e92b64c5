package portal_test

import (
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestCustomerReadsTheBannerComparesTestsUpgradesAndGoesBack(t *testing.T) {
	s := site.NewScene(t)
	id := s.Named("Billing", "invoice.*")
	path := "/a/acme/endpoints/" + id
	if body := s.Owner.Get(path).Body + s.Owner.Get(path+"/edit").Find("label").Text(); strings.Contains(body, "Version") {
		t.Error("versions are shown before there is one")
	}
	s.AddVersions()
	s.StartWorker()
	event := s.PublishInvoice(site.Autumn, strings.Replace(site.InvoiceIn[site.Autumn], `"n":7`, `"n":4242`, 1))
	s.Receiver.Wait(1)
	wantNext := func(n int, version string) {
		t.Helper()
		if got := s.Receiver.Wait(n)[n-1]; string(got.Body) != site.InvoiceIn[version] || got.Header.Get("webhook-event-version") != version {
			t.Errorf("request %d is %s, want it in %q", n, got.Body, version)
		}
	}

	r := s.Browse(t)
	r.Go(s.URL + path)
	r.Sees("[data-finding=newer_version]", "Version "+site.Autumn+" of our events is available", "invoice.paid")
	r.Submit("[data-compare]")
	r.Sees(`[data-release="`+site.Spring+`"]`, "The notes of", "total is removed", "amount is new")
	r.Sees("[data-pair]", event.ID, "4242", `"total": 19.90`, `"amount": 19.90`)
	r.Submit("#test button")
	r.WaitFor("[data-test=delivered]")
	wantNext(2, site.Autumn)
	if problems := r.Violations(); len(problems) > 0 {
		t.Errorf("axe finds %q", problems)
	}
	for i, c := range [][2]string{{"Upgrade to version " + site.Autumn, site.Autumn}, {"Go back to the original version", ""}} {
		r.Sees("#move", c[0])
		r.Submit("#move")
		r.Sees(".notice", "The version was changed")
		s.PublishInvoice(site.Autumn, site.InvoiceIn[site.Autumn])
		wantNext(3+i, c[1])
	}
	site.WantText(t, s.Owner.Get("/a/acme/activity"), "main", "Version: original → "+site.Autumn)
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+event.Deliveries[0].ID), "[data-body]", "The payload in the original version", `"total": 19.90`)
}

func TestUpgradeWarnsOfAFilterOrATransformThatItWouldBreak(t *testing.T) {
	s := site.NewScene(t)
	pathOf := func(f endpoint.Fields) string {
		return "/a/acme/endpoints/" + s.Endpoint(s.Scope, s.Receiver.URL, f).ID
	}
	failing := pathOf(endpoint.Fields{Filter: new("payload.total > 1"), Transform: new(`{"to": payload.email}`)})
	silent := pathOf(endpoint.Fields{Filter: new("has(payload.total)"), Transform: new(`has(payload.email) ? payload.email : ""`)})
	unharmed := pathOf(endpoint.Fields{Filter: new("payload.paid"), Transform: new(`payload.n`)})
	other := pathOf(endpoint.Fields{EventTypes: &[]string{"order.*"}})
	s.AddVersions()
	const warnings = "[data-finding=would_break]"
	site.WantText(t, s.Owner.Get(silent+"/version"), warnings, "would take other events", "would make another body")
	if s.Owner.Get(unharmed+"/version").Find(warnings).Length()+s.Owner.Get(other).Find("[data-compare]").Length() != 0 {
		t.Error("an endpoint that the version does not harm is bothered")
	}
	page := s.Owner.Get(failing + "/version")
	site.WantText(t, page, warnings, "Your filter would fail", `there is no key "total"`, "Your transform would fail")
	site.WantText(t, page, "[data-pair]", "An example")

	// The form saves the version together with the expressions that fit it. That makes the open page stale.
	s.Owner.Get(page.Find("[data-edit]").AttrOr("href", "")).Form("main form").Submit("filter", "payload.amount > 1", "transform", "").Want(303)
	s.WantCount(1, "endpoints WHERE version = $1 AND filter = 'payload.amount > 1'", site.Autumn)
	site.WantText(t, page.Form(`[action$="/version"]`).Submit("to", site.Spring).Want(409), "main", "changed after you opened")
}
