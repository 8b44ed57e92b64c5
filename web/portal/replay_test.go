package portal_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func (s scene) wantEachOnce(t *testing.T, events int) {
	t.Helper()
	s.WaitIdle()
	seen := map[string]bool{}
	for _, request := range s.Receiver.Requests() {
		seen[request.Header.Get("webhook-id")] = true
	}
	if requests := len(s.Receiver.Requests()); requests != events || len(seen) != events {
		t.Errorf("the receiver got %d requests for %d events, want %d once each", requests, len(seen), events)
	}
}

func TestSecondReplayOfAllSendsNothingTwice(t *testing.T) {
	s := newScene(t)
	orders := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{MaxInFlight: new(2)}).ID
	s.failedAs(orders, 200, 12)
	gate, open := rig.Hold(200)
	s.Receiver.Script(rig.Status(200), rig.Status(200), gate, rig.Status(200))
	s.StartWorker()
	confirm := func() site.Response { return s.Owner.Get("/a/acme/deliveries?confirm=replay&endpoint_id=" + orders) }
	otherTab := confirm().Form("#replay-all")
	first := confirm().Form("#replay-all").Submit().Location()
	s.Receiver.Wait(3)

	site.WantText(t, confirm(), "#replay-all", "Nothing to replay", "12 are left out: part of a replay")
	second := otherTab.Submit().Location()
	open()
	// A replay that passed over all of a step has nothing queued, and only the background job takes it further.
	testenv.Eventually(t, "both replays to end", func() bool {
		s.Must(s.Jobs().Once(t.Context()))
		return s.Count("recoveries WHERE ending IS NULL") == 0
	})
	s.wantEachOnce(t, 12)
	var delivered int
	for _, path := range []string{first, second} {
		var n int
		_, err := fmt.Sscan(s.Owner.Get(path).Text("[data-replay=finished] [data-tally=Delivered] dd"), &n)
		s.Must(err)
		delivered += n
	}
	if delivered != 12 {
		t.Errorf("the two tallies add up to %d", delivered)
	}
}

func TestReplayButtonsSendNoCopyOfWhatWasDeliveredSinceThePageWasDrawn(t *testing.T) {
	s := newScene(t)
	orders := s.Named("Orders")
	past := func(attempt rig.Past) string { return s.PublishPast(s.Scope, orders, "a", "1", time.Hour, attempt) }
	failed, mended, withdrawn, wanted := past(site.FailedAt(time.Hour)), past(site.FailedAt(time.Hour)), past(site.FailedAt(time.Hour)), past(site.PassedAt(time.Hour))
	list, delivery := s.Owner.Get("/a/acme/deliveries"), s.Owner.Get("/a/acme/deliveries/"+mended)
	s.AddPast(mended, site.PassedAt(0))
	s.Withdraw(s.Scope, withdrawn)
	s.StartWorker()

	site.WantText(t, delivery.Form("form:has(#replay)").Submit().Follow(), ".notice", "delivered in the meantime")
	site.WantText(t, list.Form("#"+mended+" .row-action").Submit().Follow(), "#replay", "Nothing was sent", "1 is left out: delivered in the meantime")
	selection := list.Form("#selection")
	for _, input := range list.Find("input[form=selection]").EachIter() {
		selection.Add(input.AttrOr("name", ""), input.AttrOr("value", ""))
	}
	progress := selection.Submit().Location()
	s.wantEachOnce(t, 2)
	site.WantText(t, s.Owner.Get(progress), "#replay", "Finished. 2 were delivered", "1 is left out: delivered in the meantime", "1 is left out: withdrawn")
	s.WantCount(2, "attempts WHERE recovery_id IS NOT NULL AND trigger = 'replay' AND delivery_id IN ($1, $2)", failed, wanted)
	site.WantText(t, s.Owner.Get("/a/acme/deliveries?confirm=replay&event_type=a"), "#replay-all", "3 deliveries to replay", "1 is left out: withdrawn")
}

func TestCancelledReplayGoesOnWithTheRestAndOneThatFailsIsNotGreen(t *testing.T) {
	s := newScene(t)
	one, other := s.Named("One"), s.Named("Other")
	s.failedAs(one, 500, 3)
	s.failedAs(other, 500, 2)
	progress := s.Owner.Get("/a/acme/deliveries?confirm=replay&state=failed").Form("#replay-all").Submit().Follow()
	cancelled := progress.Form("#replay form").Submit().Follow()
	site.WantText(t, cancelled, "[data-replay=cancelled]", "5 deliveries were not sent")
	s.WantCount(0, "owed_sends")

	s.StartWorker()
	rest := cancelled.Form("[data-rest]").Submit().Location()
	s.wantEachOnce(t, 5)
	site.WantText(t, s.Owner.Get(rest), "#replay .banner.bad", "None was accepted")
	site.WantText(t, s.Owner.Get("/a/acme/activity"), "#activity", "cancelled the replay of 5 deliveries")
}

func TestOutageThatBeganWithAResumeOffersAllItsEvents(t *testing.T) {
	s := newScene(t)
	orders := s.Named("Orders")
	s.PublishPast(s.Scope, orders, "before", "1", 30*time.Hour, site.FailedAt(30*time.Hour))
	s.PublishPast(s.Scope, orders, "a", "1", 29*time.Hour, site.PassedAt(29*time.Hour))
	// After the pause, the newest of the waiting events happened to go first.
	for i := range 11 {
		s.PublishPast(s.Scope, orders, "a", "1", time.Duration(10+i)*time.Hour, site.FailedAt(2*time.Hour-time.Duration(i)*time.Minute))
	}
	s.PublishPast(s.Scope, orders, "a", "1", time.Hour, site.PassedAt(time.Hour))
	outage := s.Owner.Get("/a/acme/endpoints/"+orders+"/recover").Find("[data-outage]").AttrOr("href", "")
	preview := s.Owner.Get(outage)
	site.WantText(t, preview, "#preview", "11 events to send")
	s.StartWorker()
	site.WantText(t, s.recovers(preview.Form("#preview")), ".tally", "Delivered11")
}

func TestRecoverySendsWhatAFilterFailedOnAndTheCorrectedOneTakes(t *testing.T) {
	s := newScene(t)
	orders := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Filter: new("payload.totl > 2")}).ID
	for total := range 6 {
		s.Publish(s.Scope, "order.created", fmt.Sprintf(`{"total": %d}`, total))
	}
	path := "/a/acme/endpoints/" + orders + "/recover"
	site.WantText(t, s.Owner.Get(path), "#preview", "Nothing to send", "6 are left out: the endpoint's filter still fails")

	s.Edit(s.Scope, orders, endpoint.Fields{Filter: new("payload.total > 1"), Ordered: new(true)})
	preview := s.Owner.Get(path)
	site.WantText(t, preview, "#preview", "4 events to send", "2 are left out: an earlier filter failed, and the present one does not take")
	s.WantCount(0, "deliveries")
	s.StartWorker()
	site.WantText(t, s.recovers(preview.Form("#preview")), "[data-recovery=finished]", "Every event was delivered")
	var got string
	for _, request := range s.Receiver.Requests() {
		got += string(request.Body)
	}
	if got != `{"total": 2}{"total": 3}{"total": 4}{"total": 5}` {
		t.Errorf("the receiver got %s", got)
	}
	s.WantCount(0, "filter_failures")
	s.CheckCaches()
}

func TestRecoveryThatWaitsSaysWhy(t *testing.T) {
	s := newScene(t)
	orders := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{RetryPolicy: new("standard")}).ID
	s.Receiver.Script(rig.Status(503, "Retry-After", "600"))
	s.StartWorker()
	s.WaitState(s.Scope, s.PublishOne(s.Scope), history.Retrying)
	progress := s.Owner.Get("/a/acme/endpoints/" + orders + "/recover").Form("#preview").Submit().Location()
	site.WantText(t, s.Owner.Get(progress), ".banner", "your server answered with a Retry-After", "It goes on by itself at")

	s.API.Do("PUT", "/api/v1/holds/all", `{"reason": "A test"}`).Want(201)
	s.Exec("UPDATE endpoints SET retry_after_until = NULL")
	testenv.Eventually(t, "the send to be set aside", func() bool { return s.Count("owed_sends WHERE held_by IS NOT NULL AND recovery_id IS NOT NULL") == 1 })
	site.WantText(t, s.Owner.Get(progress), ".banner", "we are holding its next events")
	refused := s.Owner.Get("/a/acme/endpoints/" + orders + "/recover")
	site.WantText(t, refused, "#preview", "We are holding all events, so you cannot recover")
	if refused.Find("#preview .primary").Length() > 0 {
		t.Error("a button that would be refused is offered")
	}
}
