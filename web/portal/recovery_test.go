package portal_test

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// recovers sends a recovery's form, and returns its page once it has ended.
func (s scene) recovers(form site.Form, fields ...string) site.Response {
	progress := form.Submit(fields...).Want(303).Location()
	s.WaitIdle()
	return s.Owner.Get(progress).Want(200)
}

// failedAs writes n failed deliveries that the receiver will answer with the status, older than any written later.
func (s scene) failedAs(endpointID string, status, n int) {
	s.Receiver.Script(func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.Header.Get("webhook-event-type"))
		w.WriteHeader(status)
	})
	for range n {
		s.PublishPast(s.Scope, endpointID, strconv.Itoa(status), "1", time.Hour, site.FailedAt(time.Hour))
	}
}

func TestRecoveryGoesOnPastRejectionsAndItsPageAndTheAPICountThem(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	orders := s.Named("Orders")
	s.failedAs(orders, 422, 40)
	s.failedAs(orders, 200, 60)
	page := s.recovers(s.Owner.Get("/a/acme/endpoints/"+orders+"/recover").Form("#preview"), "per_second", "1,000")

	site.WantText(t, page, "[data-recovery=finished] .banner", "the endpoint rejected 40 events", "Undelivered to this endpoint now: 40 events")
	site.WantText(t, page, ".tally", "Delivered60", "Rejected40", "Failed0")
	site.WantText(t, page, "[data-rejected]", "422")
	site.WantText(t, s.Owner.Get(page.Find("[data-rejected] a").AttrOr("href", "")), "[data-count]", "40 deliveries")
	type tally struct {
		Delivered, Failed, Rejected int
		With                        [1]int `json:"rejected_with"`
	}
	if got := site.JSON[struct{ Data [1]tally }](s.API.Get("/api/v1/accounts/acme/recoveries")).Data[0]; got != (tally{60, 40, 40, [1]int{422}}) {
		t.Errorf("the API has %+v", got)
	}
}

func TestStoppedRecoveryGoesOnWithTheRestOfABatch(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	orders := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{MaxInFlight: new(2)}).ID
	s.failedAs(orders, 500, 22)
	s.failedAs(orders, 200, 3)
	s.Exec("SET session_replication_role = replica; UPDATE deliveries SET created_at = (SELECT max(created_at) FROM deliveries); UPDATE undelivered SET created_at = (SELECT max(created_at) FROM deliveries); RESET session_replication_role")
	page := s.recovers(s.Owner.Get("/a/acme/endpoints/"+orders+"/recover").Form("#preview"), "per_second", "1000")
	site.WantText(t, page, "[data-recovery=still_down]", "20 failures in a row", "5 events were not sent")

	otherTab := page.Form("[data-rest]")
	rest := s.recovers(page.Form("[data-rest]"))
	site.WantText(t, rest, "[data-recovery=finished]", "2 events were not accepted", "Total5Delivered3")
	site.WantText(t, s.Owner.Post(otherTab.Action(), nil).Follow(), "h1", rest.Text("h1 .id"))
	if sent := len(s.Receiver.Requests()); sent != 25 {
		t.Errorf("the receiver got %d requests, want each of 25 once", sent)
	}
}

func TestEnableAndSendTakesWhatWasSkippedWhileThePageWasOpen(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	orders := s.Named("Orders")
	s.SetStatus(s.Scope, orders, endpoint.Disabled)
	s.PublishOne(s.Scope)
	form := s.Owner.Get("/a/acme/endpoints/" + orders + "/recover").Form("#preview")
	s.PublishOne(s.Scope)
	site.WantText(t, s.recovers(form), "[data-recovery=finished]", "Every event was delivered", "Total2Delivered2")
}

func TestSendWithChangedOptionsCountsAgainAndItsEndSaysWhatIsLeft(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	orders := s.Named("Orders")
	for eventType, ago := range map[string]time.Duration{"order.old": 30 * time.Hour, "order.new": time.Hour, "invoice.new": time.Hour} {
		s.PublishPast(s.Scope, orders, eventType, "1", ago, site.FailedAt(ago))
	}
	auckland, err := time.LoadLocation("Pacific/Auckland")
	s.Must(err)
	typed := []string{"event_types", " Order.* ", "since", time.Now().Add(-2 * time.Hour).In(auckland).Format("2006-01-02T15:04"), "per_second", "7"}
	page := s.Owner.Get("/a/acme/endpoints/" + orders + "/recover?tz=" + url.QueryEscape(auckland.String()))
	site.WantText(t, page, "#preview", "3 events to send")

	counted := page.Form("#preview")
	for i := 0; i < len(typed); i += 2 {
		counted.Set(typed[i], typed[i+1])
	}
	site.WantText(t, s.Owner.Post(page.Find("#count").AttrOr("formaction", ""), counted.Values).Follow(), "#preview", "1 event to send", "7 a second")
	recounted := page.Form("#preview").Submit(typed...).Want(409)
	site.WantText(t, recounted, "#preview", "Nothing was done", "1 event to send")
	end := s.recovers(recounted.Form("#preview"))
	site.WantText(t, end, "[data-recovery=finished]", "has other events undelivered", "now: 2 events", "Total1Delivered1", "7 a second")
	site.WantText(t, s.Owner.Get(end.Find("[data-left] a").AttrOr("href", "")), "#preview", "2 events to send")
}

// test sends a test from an endpoint's page, and waits for its result.
func (s scene) test(endpointID string, status int) {
	s.Receiver.Script(rig.Status(status))
	s.Owner.Get("/a/acme/endpoints/" + endpointID).Form("#test form").Submit().Want(303)
	s.WaitIdle()
}

func (s scene) wantBacklog(t *testing.T, endpointID, when, want string) {
	t.Helper()
	for _, path := range []string{"/a/acme", "/a/acme/endpoints/" + endpointID} {
		if got := s.Owner.Get(path).Want(200).Text("[data-backlog] h2"); !strings.HasPrefix(got, want) || (got == "") != (want == "") {
			t.Errorf("%s, %s offers %q, want %q", when, path, got, want)
		}
	}
}

func TestWorkingAgainShowsAfterAPassingTestOrASuccessUntilRecoveredOrDismissed(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	orders := s.Named("Orders")
	fail := func(ago time.Duration) string {
		return s.PublishPast(s.Scope, orders, "a", "1", ago, site.FailedAt(ago))
	}
	fail(3 * time.Hour)
	fail(2 * time.Hour)
	s.wantBacklog(t, orders, "while it fails", "")
	s.test(orders, 500)
	s.wantBacklog(t, orders, "after a failed test", "")
	s.test(orders, 200)
	s.wantBacklog(t, orders, "after a passing test", "Working again. 2 events since")
	fail(0)
	s.wantBacklog(t, orders, "after a later failure", "")
	s.WaitState(s.Scope, s.PublishOne(s.Scope), history.Delivered)
	s.wantBacklog(t, orders, "after a success", "Working again. 3 events since")

	progress := s.Owner.Get("/a/acme/endpoints/" + orders + "/recover").Form("#preview").Submit().Want(303).Location()
	testenv.Eventually(t, "the recovery to finish", func() bool { return s.Owner.Get(progress).Find("[data-recovery=finished]").Length() > 0 })
	s.wantBacklog(t, orders, "after a recovery", "")

	dismissed := fail(0)
	s.WaitState(s.Scope, s.PublishOne(s.Scope), history.Delivered)
	s.wantBacklog(t, orders, "after another outage", "Working again. 1 event since")
	site.WantText(t, s.Owner.Get("/a/acme").Form("[data-backlog] form").Submit().Follow(), ".notice", "no longer offered")
	s.wantBacklog(t, orders, "once dismissed", "")
	site.WantText(t, s.Owner.Get("/a/acme/endpoints/"+orders+"/recover"), "#preview", "1 event to send")
	if state := s.Delivery(s.Scope, dismissed).State; state != history.Failed {
		t.Errorf("a dismissed delivery is %s", state)
	}
}

func TestFailingEndpointWarnsOfDisablingAndATestDoesNotResetIt(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	orders := s.Named("Orders")
	s.Exec("UPDATE endpoints SET enabled_at = now() - interval '20 days'")
	s.PublishPast(s.Scope, orders, "a", "1", 73*time.Hour, site.FailedAt(73*time.Hour), site.FailedAt(37*time.Hour), site.FailedAt(time.Hour))
	page := s.Owner.Get("/a/acme")
	site.WantText(t, page, "[data-health=never_succeeded]", "failed every delivery for three days", "If deliveries keep failing, it will be disabled")
	at := page.Find("[data-disable-warning] time").AttrOr("datetime", "")

	// The test does not count for health, so the endpoint is still due to be disabled, and the page must still warn.
	s.test(orders, 200)
	for _, path := range []string{"/a/acme", "/a/acme/endpoints/" + orders} {
		if got := s.Owner.Get(path).Find("[data-disable-warning] time").AttrOr("datetime", ""); got != at {
			t.Errorf("after a passing test, %s warns of %q, want %q", path, got, at)
		}
	}
}

func TestRecoverEnablesADisabledEndpointOnlyWithAFormThatIsAccepted(t *testing.T) {
	s := newScene(t)
	orders := s.Named("Orders")
	s.SetStatus(s.Scope, orders, endpoint.Disabled)
	skipped := s.PublishOne(s.Scope)
	page := s.Owner.Get("/a/acme/endpoints/" + orders + "/recover")
	site.WantText(t, page, "#preview", "1 skipped", "Enable the endpoint and send 1 event")
	s.StoresNothing("a refused recovery", func() {
		site.WantText(t, page.Form("#preview").Submit("per_second", "5000").Want(422), ".field-error", "between 1 and 1000")
	})
	s.StartWorker()
	page.Form("#preview").Submit().Want(303)
	s.WaitState(s.Scope, skipped, history.Delivered)
}

func TestCancelOnTheProgressPageSaysWhatWasNotSent(t *testing.T) {
	s := newScene(t)
	orders := s.Named("Orders")
	s.PublishPast(s.Scope, orders, "a", "1", time.Hour, site.FailedAt(time.Hour))
	open := func() site.Form { return s.Owner.Get("/a/acme/endpoints/" + orders + "/recover").Form("#preview") }
	otherTab := open()
	progress := open().Submit().Follow()
	site.WantText(t, otherTab.Submit().Want(409), ".form-error", "still sending")
	site.WantText(t, progress.Form("#recovery form").Submit().Follow(), "[data-recovery=cancelled]", "1 event was not sent")
}

func TestReplayOfASelectionLeavesAnotherAccountsDeliveriesAlone(t *testing.T) {
	s := newScene(t)
	other, paused := s.Account("other"), s.Named("Paused")
	ours := s.PublishPast(s.Scope, s.Named("Orders"), "a", "1", time.Hour, site.FailedAt(time.Hour))
	held := s.PublishPast(s.Scope, paused, "a", "2", time.Hour, site.FailedAt(time.Hour))
	theirs := s.PublishPast(other, s.Endpoint(other, s.Receiver.URL).ID, "a", "3", time.Hour, site.FailedAt(time.Hour))
	s.SetStatus(s.Scope, paused, endpoint.Paused)

	page := s.Owner.Post("/a/acme/deliveries/replay?state=failed", url.Values{"delivery": {theirs, ours, held, "dlv_absent"}}).Follow()
	site.WantText(t, page, "#replay", "Replaying 1 delivery", "1 is left out: for an endpoint that is paused")
	site.WantText(t, s.Owner.Get(page.Find(".back").AttrOr("href", "")), "#state [selected]", "Failed")
	if s.Count("owed_sends") != 1 || s.Delivery(s.Scope, ours).Replay == nil || s.Count("audit_log WHERE action = 'replayed'") != 1 {
		t.Errorf("%d sends are queued, want the one replay", s.Count("owed_sends"))
	}
	unticked := s.Owner.Post("/a/acme/deliveries/replay?state=failed", nil).Follow().Want(200)
	site.WantText(t, unticked, ".notice, #state [selected]", "No delivery was selected", "Failed")
}

func TestRecoveryThatIsRefusedAsASecondResumesNothing(t *testing.T) {
	s := newScene(t)
	e := s.Endpoint(s.Scope, s.Receiver.URL)
	s.PublishPast(s.Scope, e.ID, "invoice.paid", "1", time.Hour, site.FailedAt(time.Hour))
	path, form := "/a/acme/endpoints/"+e.ID+"/recover", url.Values{"since": {"2020-01-01"}, "enable": {"on"}}
	s.Owner.Post(path, form).Want(303)
	s.SetStatus(s.Scope, e.ID, endpoint.Paused)
	s.Owner.Post(path, form).Want(409)
	if s.Count("endpoints WHERE status = 'paused'") != 1 {
		t.Error("the endpoint was resumed")
	}
}

func TestStoppedRecoveryAsksForNoRepairOnceNothingIsUndelivered(t *testing.T) {
	s := newScene(t)
	stop := s.StartWorker()
	orders := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{MaxInFlight: new(2)}).ID
	s.failedAs(orders, 500, 25)
	plan := "/a/acme/endpoints/" + orders + "/recover"
	stopped := s.recovers(s.Owner.Get(plan).Form("#preview"), "per_second", "1000")
	site.WantText(t, stopped, "#recovery .banner.bad", "Repair the endpoint")

	stop()
	s.Receiver.Script(rig.Status(200))
	s.Owner.Get("/a/acme/deliveries?confirm=replay&state=failed").Form("#replay-all").Submit().Want(303)
	site.WantText(t, s.Owner.Get(plan), "#preview", "25 are left out", "No other event that matches")
	s.StartWorker()
	s.WaitIdle()
	page := s.Owner.Get("/a/acme/recoveries/" + stopped.Text("h1 .id"))
	site.WantText(t, page, "#recovery", "nothing undelivered now")
	wantNoText(t, page, "#recovery", "Repair")
}
