package portal_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestEndpointForAlertsIsAddedFromSettingsAndStaysOneWhenEdited(t *testing.T) {
	s, acme := site.Acme(t)
	owner, url := s.Member(acme, "own@example.com", auth.Owner), rig.NewReceiver(t).URL
	s.Publish(acme, "invoice.paid", `{"n": 1}`)
	link, _ := owner.Get("/a/acme/settings").Find(`a[href*="alerts=1"]`).Attr("href")
	page := owner.Get(link)
	if n := page.Find("[name=filter], [name=event_types], [name=channels]").Length(); n != 0 {
		t.Errorf("the form has %d fields that choose events", n)
	}
	preview := page.Form("main form").To("/a/acme/endpoints?try=body").Submit("url", url, "format", "slack", "description", "On-call")
	site.WantText(t, preview, "[data-body-preview]", "This is only a test")
	made := preview.Form("main form").Submit()
	site.WantText(t, made.Follow(), "[data-for-alerts]", "no events")

	id := made.Follow().Find("dd .mono").Last().Text()
	owner.Get("/a/acme/endpoints/"+id+"/edit").Form("main form").Submit("format", "teams").Want(303)
	s.WantCount(1, "endpoints WHERE alerts AND format = 'teams'")
	s.WantCount(1, "audit_log WHERE detail LIKE '%It gets alerts%'")
	if settings := owner.Get("/a/acme/settings"); settings.Find("[data-alerts=no_mail]").Length() > 0 {
		t.Error("Settings says that nobody is told")
	}
}

func TestFormChoosesEd25519AndAnEditKeepsTheKey(t *testing.T) {
	s, acme := site.Acme(t)
	owner, url := s.Member(acme, "own@example.com", auth.Owner), rig.NewReceiver(t).URL
	for _, choice := range [][2]string{{"signature", "ed25519"}, {"secret", "whsk_nWGxne/9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A="}} {
		page := owner.Get("/a/acme/endpoints/new").Form("main form").Submit("url", url, choice[0], choice[1]).Follow()
		site.WantText(t, page, "#public-key", "whpk_")
		path := "/a/acme/endpoints/" + page.Find("dd .mono").Last().Text()
		site.WantText(t, owner.Get(path+"/edit").Form("main form").Submit("description", "Edited").Follow(), "#public-key", page.Text("#public-key"))

		refused := owner.Get(path+"/rotate").Form("main form").Submit("secret", "sixteen bytes or more").Want(422)
		site.WantText(t, refused, "main form", "be an Ed25519 private key")
		site.WantText(t, refused.Form("main form").Submit("signature", "hmac"), "#shown-once", "sixteen bytes or more")
		site.WantText(t, owner.Get(path), "[data-earlier-key]", page.Text("#public-key"))
	}
}
