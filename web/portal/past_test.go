package portal_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

func (s scene) patch(endpointID, body string) {
	s.API.Do("PATCH", site.AcmeAPI+"/endpoints/"+endpointID, body).Want(200)
}

func (s scene) holdTypes(eventTypes string) {
	s.API.Do("PUT", "/api/v1/holds/a-hold", `{"reason": "A test", "event_types": `+eventTypes+"}").Want(201)
}

func (s scene) release() { s.API.Do("DELETE", "/api/v1/holds/a-hold", "").Want(204) }

// old adds an endpoint that was made a week ago.
func (s scene) old() string {
	endpointID := s.Named("Orders")
	s.Exec(`SELECT set_config('waybill.redacting', 'on', true); UPDATE endpoints SET created_at = now() - interval '7 days' WHERE id = '` + endpointID + `';
		UPDATE endpoint_revisions SET began_at = now() - interval '7 days' WHERE endpoint_id = '` + endpointID + `'`)
	return endpointID
}

// switchedAgo gives an endpoint a status some time ago.
func (s scene) switchedAgo(endpointID string, status endpoint.Status, ago time.Duration) {
	s.Exec("UPDATE endpoints SET status = $2, updated_at = now() - $3::interval WHERE id = $1", endpointID, string(status), ago)
}

func TestEventIsExplainedByTheSettingsOfItsTime(t *testing.T) {
	s := newScene(t)
	e := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{EventTypes: &[]string{"ship.*"}, Channels: &[]string{"eu"}}).ID
	sam, event := s.support(), s.Publish(s.Scope, "ship.sent", "1").ID
	s.patch(e, `{"channels": []}`)

	page := s.Owner.Get("/a/acme/events/" + event)
	site.WantText(t, page, "[data-missed]", "This event is in no channel. At the time the endpoint took only the channel eu.", "would take it")
	wantNoText(t, page, "main", "not subscribed", "no endpoint of yours was subscribed")
	site.WantText(t, s.Owner.Get("/a/acme/endpoints/"+e), "#health", "published before its settings were last saved")
	s.SetStatus(s.Scope, e, endpoint.Deleted)
	site.WantText(t, sam.Get("/staff/accounts/acme"), "#reply", "an endpoint was subscribed to it (ship.sent), but took only other channels")
}

func TestEventFromBeforeTheRecordsSaysThatWeDoNotKnow(t *testing.T) {
	s := newScene(t)
	e := s.Named("Orders", "order.*")
	event := s.Publish(s.Scope, "ship.sent", "1").ID
	s.patch(e, `{"event_types": ["invoice.*"]}`)
	s.Exec("DELETE FROM endpoint_revisions WHERE ended_at IS NOT NULL")

	page := s.Owner.Get("/a/acme/events/" + event)
	site.WantText(t, page, "[data-missed]", "no record of its settings at that time, so we do not know")
	site.WantText(t, page, "[data-finding=unsent]", "we do not know")
	wantNoText(t, page, "main", "invoice.*", "was subscribed")
}

func TestHoldIsTheVerdictOnlyWhereItKeepsSomethingBack(t *testing.T) {
	s := newScene(t)
	sam, orders := s.support(), s.Named("Orders", "order.*")
	s.PublishPast(s.Scope, orders, "order.created", "1", time.Hour, site.PassedAt(time.Hour))
	s.holdTypes(`["invoice.paid"]`)
	want := func(verdict string, holding bool) {
		t.Helper()
		page := sam.Get("/staff/accounts/acme")
		if page.Find("[data-verdict="+verdict+"]").Length() != 1 || strings.Contains(page.Text("#reply"), "holding") != holding {
			t.Errorf("want the verdict %s: %s", verdict, page.Text("[data-verdict], #reply"))
		}
	}
	want("all_delivered", false)
	s.PublishPast(s.Scope, orders, "order.created", "1", time.Minute, rig.Past{Status: 500, Ago: time.Minute})
	want("theirs", false)
	s.Named("Billing", "invoice.*")
	want("theirs", false)
	s.PublishOne(s.Scope)
	want("ours", true)
}

func TestIncidentIsOursBehindAnOrderedQueueAndAfterItsEnd(t *testing.T) {
	s := newScene(t)
	s.Receiver.Script(rig.Status(200), func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	sam := s.support()
	e := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Ordered: new(true), RetryPolicy: s.Policy("patient", 5, 3600)}).ID
	s.StartWorker()
	s.WaitState(s.Scope, s.PublishOne(s.Scope), history.Delivered)
	others := s.crowdFails(t, "invoice.paid", rig.Past{Failure: attempt.Connect})
	head, behind := s.PublishOne(s.Scope), s.PublishOne(s.Scope)
	s.WaitState(s.Scope, head, history.Retrying)
	s.judge(t)
	for _, focus := range []string{"", e, head, behind} {
		site.WantText(t, sam.Get("/staff/accounts/acme?focus="+focus), "[data-verdict=ours]", "many unrelated endpoints stopped responding")
	}

	s.holdTypes("[]")
	s.Receiver.Script(rig.Status(200))
	others.mend()
	s.release()
	s.Owner.Post("/a/acme/deliveries/"+head+"/replay", nil).Want(303)
	s.WaitState(s.Scope, behind, history.Delivered)
	s.wantEverywhere(t, sam, head, "probably our fault, and not your server's")
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+head), "#verdict", "we held sending for")
	wantNoText(t, s.Owner.Get("/a/acme/deliveries/"+head), "main", "was down", "Look for a crash")
}

func TestIncidentExcusesOnlyItsOwnTypeAndThoseWhoWereWorking(t *testing.T) {
	s := newScene(t)
	sam, all, broken := s.support(), s.Named("All"), s.Named("Broken")
	s.PublishPast(s.Scope, all, "order.created", "1", time.Hour, site.PassedAt(time.Hour))
	s.PublishPast(s.Scope, broken, "order.created", "1", time.Hour, rig.Past{Status: 404, Ago: time.Hour})
	s.crowdFails(t, "invoice.paid", rig.Past{Status: 400, Ago: time.Minute})
	otherType := s.PublishPast(s.Scope, all, "order.created", "1", 0, rig.Past{Status: 401})
	brokenBefore := s.PublishPast(s.Scope, broken, "invoice.paid", "1", 0, rig.Past{Status: 404})
	s.judge(t)
	for _, focus := range []string{"", all, otherType, broken, brokenBefore} {
		page := sam.Get("/staff/accounts/acme?focus=" + focus)
		site.WantText(t, page, "[data-verdict]", "Theirs")
		wantNoText(t, page, "#reply", "probably")
	}
	wantNoText(t, s.Owner.Get("/a/acme"), "main", "probably")
	site.WantText(t, sam.Get("/staff/accounts/shop1"), "[data-verdict=ours]", "began to reject our invoice.paid events")
}

func TestHoldDoesNotPromiseToSendWhatRanOutOfAttempts(t *testing.T) {
	s := newScene(t)
	sam, orders := s.support(), s.Named("Orders")
	failed := s.PublishPast(s.Scope, orders, "a", "1", time.Hour, site.FailedAt(time.Hour))
	s.PublishPast(s.Scope, orders, "a", "1", time.Minute, site.PassedAt(time.Minute))
	s.holdTypes("[]")

	overview := s.Owner.Get("/a/acme")
	site.WantText(t, overview, "[data-backlog]", "Recover has to wait, because we are holding all events")
	s.wantEverywhere(t, sam, failed, "The end of the hold does not send it")
	wantNoText(t, s.Owner.Get("/a/acme/endpoints/"+orders), "main", "Send test")
}

func TestEventThatIsBeingWithdrawnIsNotPromised(t *testing.T) {
	s := newScene(t)
	s.Named("Orders")
	sam, delivery := s.support(), s.PublishOne(s.Scope)
	s.API.Do("POST", "/api/v1/bulk-actions", `{"action": "withdraw", "since": "2020-01-01", "reason": "A mistake"}`).Want(202)
	s.wantEverywhere(t, sam, delivery, "Held, because we are withdrawing this event.")
	wantNoText(t, s.Owner.Get("/a/acme/deliveries/"+delivery), "#verdict", "is sent", "its turn")
	site.WantText(t, sam.Get("/staff/accounts/acme"), "[data-verdict=withdrawn]", "we are withdrawing")
}

func TestPauseIsNotTimeSpentDown(t *testing.T) {
	s := newScene(t)
	const pause = 20 * time.Hour
	orders := s.old()
	s.PublishPast(s.Scope, orders, "a", "1", 2*pause, site.PassedAt(2*pause))
	delivery := s.PublishPast(s.Scope, orders, "a", "1", pause+11*time.Minute, site.FailedAt(pause+10*time.Minute+30*time.Second), site.FailedAt(pause+time.Minute))
	s.switchedAgo(orders, endpoint.Paused, pause)
	page := s.Owner.Get("/a/acme/endpoints/" + orders)
	site.WantText(t, page, "[data-outage]", "Down for 10 min", "Not counted: the endpoint was paused for 20 h")
	wantNoText(t, page, "[data-outage]", "until now")

	s.SetStatus(s.Scope, orders, endpoint.Active)
	site.WantText(t, s.Owner.Get("/a/acme/endpoints/"+orders), "#health", "failed every delivery for 10 minutes, not counting 20 hours")
	s.Must(s.Jobs().Once(t.Context()))
	if s.Count("alert_states") > 0 {
		t.Error("ten minutes of failures raised the alert for an hour's")
	}

	s.AddPast(delivery, site.PassedAt(0))
	page = s.Owner.Get("/a/acme/endpoints/" + orders)
	site.WantText(t, page, "[data-outage]", "Down for 10 min")
	if listed := s.Owner.Get(page.Find("[data-outage] a").AttrOr("href", "")); listed.Find("[data-key="+delivery+"]").Length() == 0 {
		t.Errorf("the outage leads to a list without its first event: %s", listed.Text("main"))
	}
	page = s.Owner.Get("/a/acme/deliveries/" + delivery)
	site.WantText(t, page, "#verdict", "2 attempts failed first.", "the endpoint was paused for 20 h")
	wantNoText(t, page, "#verdict", "was down")
}

func TestSilenceAfterTheLastFailureIsNotTimeSpentDown(t *testing.T) {
	s := newScene(t)
	orders := s.old()
	s.PublishPast(s.Scope, orders, "a", "1", 21*time.Hour, site.FailedAt(20*time.Hour+630*time.Second), site.FailedAt(20*time.Hour))
	s.PublishPast(s.Scope, orders, "a", "1", 0, site.PassedAt(0))
	site.WantText(t, s.Owner.Get("/a/acme/endpoints/"+orders), "[data-outage]", "Down for 10 min", "Nothing was sent for 20 h")
}

func TestReceiverThatAcceptedOthersWasNotDown(t *testing.T) {
	s := newScene(t)
	orders := s.Named("Orders")
	poison := s.PublishPast(s.Scope, orders, "a", "1", time.Hour, site.FailedAt(time.Hour), site.FailedAt(20*time.Minute), site.PassedAt(0))
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+poison), "#verdict", "down for up to 1 h")
	s.PublishPast(s.Scope, orders, "a", "1", 30*time.Minute, site.PassedAt(30*time.Minute))
	wantNoText(t, s.Owner.Get("/a/acme/deliveries/"+poison), "#verdict", "down")
}

func TestLateAttemptSaysWhatHeldItAfterTheHoldHasGone(t *testing.T) {
	s := newScene(t)
	orders := s.old()
	s.holdTypes(`["a"]`)
	s.Exec("UPDATE hold_periods SET began_at = now() - interval '3 hours'")
	held, other := s.PublishPast(s.Scope, orders, "a", "1", 2*time.Hour), s.PublishPast(s.Scope, orders, "b", "1", 2*time.Hour)
	s.release()
	s.Owe(held, 1)
	s.Owe(other, 1)
	s.Exec("UPDATE owed_sends SET due_at = now()")
	s.StartWorker()
	s.WaitIdle()
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+held), ".timeline", "It left 2 h after its due time: we held sending for 2 h")
	wantNoText(t, s.Owner.Get("/a/acme/deliveries/"+other), "main", "held")
}

func TestShortHoldIsNotGivenAsTheWholeCauseOfALongDelay(t *testing.T) {
	s := newScene(t)
	orders := s.old()
	s.holdTypes(`["a"]`)
	s.Exec("UPDATE hold_periods SET began_at = now() - interval '1 hour'")
	late := s.PublishPast(s.Scope, orders, "a", "1", 2*time.Hour)
	s.release()
	s.Owe(late, 1)
	s.Exec("UPDATE owed_sends SET due_at = now()")
	s.StartWorker()
	s.WaitIdle()
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+late), ".timeline", "2 h after its due time. For part of that time it could not be sent: we held sending for 1 h")
}

func TestEditAfterAFailureIsNotAskedForAgain(t *testing.T) {
	s := newScene(t)
	sam, orders := s.support(), s.Named("Orders")
	refused := s.PublishPast(s.Scope, orders, "a", "1", time.Minute, rig.Past{Status: 401, Ago: time.Minute})
	s.Owe(refused, 2)
	s.patch(orders, `{"description": "Another name"}`)
	s.wantEverywhere(t, sam, refused, "needs a fix from you")
	s.patch(orders, `{"headers": {"X-Api-Key": "the right one"}}`)
	s.wantEverywhere(t, sam, refused, "nothing to do", "credentials have changed since the last attempt")
	site.WantText(t, s.Owner.Get("/a/acme/endpoints/"+orders), "#health", "credentials have changed since the last attempt")
}

func TestDeliveryNamesTheURLThatItWentTo(t *testing.T) {
	s := newScene(t)
	e := s.Endpoint(s.Scope, s.Receiver.URL+"/old").ID
	delivery := s.PublishPast(s.Scope, e, "a", "1", time.Minute, site.PassedAt(time.Minute))
	s.patch(e, `{"url": "`+s.Receiver.URL+`/new"}`)
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+delivery), ".heading", "/old (its URL then)")
	site.WantText(t, s.support().Get("/staff/accounts/acme?focus="+delivery), "#reply", "/old:")
}

func TestEventsThatAFilterFailedOnAreUndeliveredOnceItIsCorrected(t *testing.T) {
	s := newScene(t)
	sam, e := s.support(), s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Filter: new("payload.amount > 100")}).ID
	s.StartWorker()
	s.WaitState(s.Scope, s.Publish(s.Scope, "paid", `{"amount": 500}`).Deliveries[0].ID, history.Delivered)
	for _, total := range []string{"5", "5", "500", "500", "500", "500"} {
		s.Publish(s.Scope, "paid", `{"total": `+total+"}")
	}
	s.patch(e, `{"filter": "payload.total > 100"}`)
	for _, path := range []string{"/a/acme", "/a/acme/endpoints/" + e} {
		page := s.Owner.Get(path)
		site.WantText(t, page, "[data-backlog]", "6 events since", "are undelivered", "its filter failed on them", "Recover")
		wantNoText(t, page, "main", "Healthy", "is healthy", "No endpoint needs")
	}
	site.WantText(t, sam.Get("/staff/accounts/acme"), "[data-verdict=not_subscribed]", "6 events since")
	type health struct {
		Message  string
		Findings []apiFinding
	}
	if said := site.JSON[struct{ Health health }](s.API.Get(site.AcmeAPI + "/endpoints/" + e)).Health; !strings.Contains(said.Message, "undelivered") || said.Findings[0].NextStep != "recover" {
		t.Errorf("the API says %+v", said)
	}

	s.Owner.Get("/a/acme/endpoints/" + e + "/recover").Form("#preview").Submit().Want(303)
	s.Receiver.Wait(5)
	s.WaitIdle()
	site.WantText(t, s.Owner.Get("/a/acme/endpoints/"+e), "#health", "is healthy")
	if got := len(s.Receiver.Requests()); got != 5 {
		t.Errorf("%d requests, want the first event and the four that the new filter takes", got)
	}
}

func TestEndpointSaysWhyItsRecoveryWaits(t *testing.T) {
	s := newScene(t)
	orders := s.Named("Orders")
	for range 3 {
		s.PublishPast(s.Scope, orders, "a", "1", time.Hour, site.FailedAt(time.Hour))
	}
	s.Receiver.Script(rig.Status(503, "Retry-After", "600"))
	s.StartWorker()
	s.WaitState(s.Scope, s.PublishOne(s.Scope), history.Retrying)
	s.API.Do("POST", site.AcmeAPI+"/endpoints/"+orders+"/recover", `{"since": "2020-01-01"}`).Want(202)
	want := func(reason string) {
		t.Helper()
		site.WantText(t, s.Owner.Get("/a/acme/endpoints/"+orders), "[data-finding=recovering]", reason)
	}
	want("because the endpoint asked for that with Retry-After")
	s.holdTypes(`["a"]`)
	want("because we are holding a events")
	s.SetStatus(s.Scope, orders, endpoint.Paused)
	want("until the endpoint is resumed")
}

func TestRecoveryBehindARateLimitSaysSo(t *testing.T) {
	s := newScene(t)
	orders := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{RateLimit: new(1)}).ID
	for range 60 {
		s.PublishPast(s.Scope, orders, "a", "1", time.Hour, site.FailedAt(time.Hour))
	}
	s.StartWorker()
	s.API.Do("POST", site.AcmeAPI+"/endpoints/"+orders+"/recover", `{"since": "2020-01-01", "per_second": 50}`).Want(202)
	testenv.Eventually(t, "the rate limit to be named", func() bool {
		return strings.Contains(s.Owner.Get("/a/acme/endpoints/"+orders).Text("#health"), "waits its turn: the endpoint's rate limit of 1 a second")
	})
}

func TestOverviewIsCalmOnlyWithNoRowThatNeedsAction(t *testing.T) {
	s := newScene(t)
	s.Receiver.Script(rig.Status(410), rig.Status(200))
	s.StartWorker()
	failed := s.WaitState(s.Scope, s.PublishTo(s.Scope, s.Receiver.URL), history.Failed).ID
	for range 10 { // enough for the host to be healthy
		s.WaitState(s.Scope, s.PublishTo(s.Scope, s.Receiver.URL), history.Delivered)
	}
	page := s.Owner.Get("/a/acme")
	site.WantText(t, page, "[data-backlog]", "1 event since", "is undelivered")
	wantNoText(t, page, "main", "No endpoint needs")
	if page.Find("[data-key="+failed+"]").Length() != 0 {
		t.Errorf("it is told twice: %s", page.Text("#overview"))
	}

	page.Form("[data-backlog] form").Submit().Want(303)
	page = s.Owner.Get("/a/acme")
	site.WantText(t, page, "main", "No endpoint needs your attention")
}

func TestCalculatorAnswersForEachEndpointByName(t *testing.T) {
	s := newScene(t)
	s.API.Do("PUT", "/api/v1/event-types/invoice.paid", `{"retry_policy": "fixed"}`).Want(201)
	s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Description: new("Billing"), RetryPolicy: new("standard")})
	want := func(answers map[string]string) {
		t.Helper()
		page := s.Owner.Get("/a/acme/schedule?" + url.Values{"down": {"3h"}}.Encode())
		for chance, whom := range answers {
			site.WantText(t, page, "[data-chance="+chance+"]", whom)
		}
		if page.Find("[data-chance]").Length() != len(answers) {
			t.Errorf("want %d answers: %s", len(answers), page.Text("#calculator"))
		}
	}
	want(map[string]string{"arrives": "For Billing."})
	s.Named("Ledger", "invoice.paid")
	want(map[string]string{"arrives": "For Billing.", "fails": "For Ledger (invoice.paid events)."})
	s.Named("Orders", "order.*")
	s.Named("Archive")
	want(map[string]string{"arrives": "For Billing.", "fails": "Archive (invoice.paid events) and Ledger", "perhaps": "For Archive (except invoice.paid events) and Orders."})
}
