package portal_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestOwnerReplacesALeakedIntegrationKeyInSettings(t *testing.T) {
	s := site.NewScene(t)
	const settings = "/a/acme/settings"
	create := func(fields ...string) *site.Client {
		return s.Visitor().WithKey(s.Owner.Get(settings).Form("#new-key").Submit(fields...).Want(200).Text("#shown-once"))
	}
	leaked := create("name", "Automation", "role", "integration", "expires_at", "90 days")
	made := site.JSON[struct{ ID string }](leaked.Do("POST", site.AcmeAPI+"/endpoints", `{"url": "`+s.Receiver.URL+`"}`).Want(201))
	site.WantText(t, s.Owner.Get(settings), "[data-api-key]", "Integration", "Works until", "by owner@example.com")

	after := s.Owner.Get(settings).Form("[data-api-key] form").Submit().Follow()
	testenv.WantIn(t, "the page", after.Body, "the endpoints that it made are disabled")
	site.WantText(t, s.Owner.Get("/a/acme/endpoints/"+made.ID), "[data-health]", "the integration key that made it was revoked")
	choice := after.Find("#key-role option").Last()
	testenv.WantIn(t, "the last role", choice.Text(), "Replace Automation (1 endpoint, key revoked)")
	create("name", "Automation 2", "role", choice.AttrOr("value", "")).Get(site.AcmeAPI + "/endpoints/" + made.ID).Want(200)

	refused := s.Owner.Post(settings+"/keys", map[string][]string{"name": {"Kept"}, "role": {"key_gone"}}).Want(422)
	site.WantText(t, refused, "#new-key .field-error", "no such key to replace")
	if refused.Find(".field-error").Length() != 1 || refused.Find("#name").AttrOr("value", "") != "Kept" {
		t.Errorf("the error shows twice, or the name is lost: %s", refused)
	}
}

func TestSettingsSayWhenAKeyWasUsedAndThatItExpires(t *testing.T) {
	s := site.NewScene(t)
	s.API.Do("POST", site.AcmeAPI+"/keys", `{"name": "Poller", "expires_at": "30 days"}`).Want(201)
	shows := func(pill string, parts ...string) {
		t.Helper()
		page := s.Owner.Get("/a/acme/settings")
		site.WantText(t, page, "[data-api-key]", parts...)
		if got := page.Text("[data-api-key] .pill"); got != pill {
			t.Errorf("the key is marked %q, want %q", got, pill)
		}
	}
	shows("", "Member", "no use recorded", "Works until")
	s.Exec("UPDATE api_keys SET created_at = now() - interval '24 days', expires_at = now() + interval '6 days', last_used_at = now()")
	shows("Expires soon", "last used", "Revoke")
	s.Exec("UPDATE api_keys SET expires_at = now()")
	shows("Expired", "Worked until", "Remove")
}

func TestCallbackSecretIsNotRotatedFromAnOldPage(t *testing.T) {
	s := site.NewScene(t)
	s.API.Get(site.AcmeAPI + "/callback-secret").Want(200)
	first, second := s.Owner.Get("/a/acme/callbacks/rotate").Form("main form"), s.Owner.Get("/a/acme/callbacks/rotate").Form("main form")
	secret := first.Submit("overlap", "2 H").Want(200).Text("#shown-once")
	site.WantText(t, second.Submit().Want(409), ".form-error", "was replaced after you opened this page")
	page := s.Owner.Get("/a/acme/callbacks").Form("#secret form").Submit().Want(200)
	site.WantText(t, page, "#secret-value", secret)
	site.WantText(t, page, "[data-overlap]", "An earlier secret signs too")
}
