package console_test

import (
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

const withdrawAll = `{"action": "withdraw", "since": "2020-01-01", "reason": "Wrong totals"}`

func TestNoPageOffersToSendWhatARunningWithdrawalCovers(t *testing.T) {
	s := newOperatorScene(t)
	orders := s.Named("Orders")
	past := func(status int) string {
		return s.PublishPast(s.Scope, orders, "a", "1", time.Hour, rig.Past{Status: status, Ago: time.Hour})
	}
	failed, replayed, delivered, waiting := past(500), past(500), past(200), s.PublishOne(s.Scope)
	s.API.Do("POST", site.AcmeAPI+"/deliveries/"+replayed+"/replay", "").Want(202)
	a := site.JSON[bulkAction](s.API.Do("POST", "/api/v1/bulk-actions", withdrawAll).Want(202))
	for id, want := range map[string]string{
		failed:    "We are withdrawing this event, so it cannot be sent again.",
		replayed:  "Held, because we are withdrawing this event.",
		waiting:   "Held, because we are withdrawing this event.",
		delivered: "Delivered",
	} {
		page := s.Owner.Get("/a/acme/deliveries/" + id)
		site.WantText(t, page, "#verdict", want)
		if verdict := page.Text("#verdict"); page.Find("#replay").Length() > 0 || strings.Contains(verdict, "use Replay") || strings.Contains(verdict, "is sent") {
			t.Errorf("a send is offered or promised beside %q", verdict)
		}
	}
	site.WantText(t, s.admin.Get("/staff/bulk-actions/"+a.ID), "#bulk", "leaves out the 4 remaining events", "listed once its events have had their turn")
}

func TestReplyAboutADeliveredEventSaysThatItWasWithdrawn(t *testing.T) {
	s := newOperatorScene(t)
	delivered := s.PublishPast(s.Scope, s.Named("Orders"), "a", "1", time.Hour, site.PassedAt(time.Hour))
	s.finish(s.API.Do("POST", "/api/v1/bulk-actions", withdrawAll))
	site.WantText(t, s.admin.Get("/staff/accounts/acme?focus="+delivered), "#reply", "Delivered", "We withdrew this event", "Wrong totals")
}

func TestListsTellAnErasedPayloadFromNull(t *testing.T) {
	s := newOperatorScene(t)
	s.Named("Orders")
	erased, null := s.Publish(s.Scope, "a", "1"), s.Publish(s.Scope, "a", "null")
	s.API.Do("DELETE", site.AcmeAPI+"/events/"+erased.ID+"/payload", "")
	deliveries, events := s.Owner.Get("/a/acme/deliveries"), s.Owner.Get("/a/acme/events")
	site.WantText(t, deliveries, "[data-key="+erased.Deliveries[0].ID+"]", "The payload was erased.")
	site.WantText(t, deliveries, "[data-key="+null.Deliveries[0].ID+"]", "null")
	site.WantText(t, events, "[data-key="+erased.ID+"]", "The payload was erased.")
	site.WantText(t, events, "[data-key="+null.ID+"]", "null")
}

func TestBroadcastThatPublishedNothingOffersNoRest(t *testing.T) {
	s := newOperatorScene(t)
	s.Named("Orders")
	b := site.JSON[bulkAction](s.API.Do("POST", "/api/v1/broadcasts", `{"type": "a", "payload": 1}`).Want(202))
	page := s.admin.Get("/staff/broadcasts/" + b.ID).Form("#bulk form").Submit().Follow()
	site.WantText(t, page, "#bulk", "Cancelled", "broadcast it again")
	if page.Find("[data-rest]").Length() > 0 {
		t.Error("it offers to go on with a payload that is gone")
	}
}

func TestSuspensionIsNamedInItsVerdictAndItsFormSaysThatTheFeedWaits(t *testing.T) {
	s := newOperatorScene(t)
	s.API.Do("PUT", site.AcmeAPI, `{"name": "acme", "suspended": true}`).Want(200)
	page := s.admin.Get("/staff/accounts/acme")
	site.WantText(t, page, "[data-verdict]", "skipped or suspended.")
	site.WantText(t, page, "#plan", "its feed are held")
}
