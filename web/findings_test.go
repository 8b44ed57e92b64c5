package web_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func wantNoText(t *testing.T, page site.Response, selector string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if got := page.Text(selector); strings.Contains(got, part) {
			t.Errorf("%s reads %.1000q, want no %q in it", selector, got, part)
		}
	}
}

// wantEverywhere checks that a delivery's page, its event's page, the API and
// the reply that support pastes all say the same.
func (s scene) wantEverywhere(t *testing.T, staff *site.Client, deliveryID string, parts ...string) {
	t.Helper()
	wantText(t, s.owner.Get("/a/acme/deliveries/"+deliveryID), "#verdict", parts...)
	wantText(t, s.owner.Get("/a/acme/events/"+s.Delivery(s.scope, deliveryID).EventID), "[data-key="+deliveryID+"]", parts...)
	wantText(t, staff.Get("/staff/accounts/acme?focus="+deliveryID), "#reply", parts...)
	message := site.JSON[struct{ Finding struct{ Message string } }](s.API.Get("/api/v1/accounts/acme/deliveries/" + deliveryID)).Finding.Message
	for _, part := range parts {
		if !strings.Contains(message, part) {
			t.Errorf("the API says %q, want %q in it", message, part)
		}
	}
}

func (s scene) support() *site.Client { return s.Staff("Sam", "sam@example.com", auth.Support) }

func TestSupportIsToldOfEventsThatWentToNoEndpoint(t *testing.T) {
	s := newScene(t)
	sam, billing := s.support(), s.named("Billing", "invoice.*")
	s.PublishPast(s.scope, billing, "invoice.paid", "1", time.Minute, passedAt(time.Minute))
	wantText(t, sam.Get("/staff/accounts/acme"), "[data-verdict=all_delivered]", "was delivered")
	for range 5 {
		s.Publish(s.scope, "order.created", "1")
	}
	page := sam.Get("/staff/accounts/acme")
	wantText(t, page, "[data-verdict=not_subscribed]", "5 events since", "went to no endpoint")
	wantText(t, page, "#reply", "no endpoint of yours was subscribed to them (order.created)")
	wantNoText(t, page, "#reply", "was delivered")
}

func TestFilterThatFailsIsNeverCalledHealthy(t *testing.T) {
	s := newScene(t)
	sam, e := s.support(), s.Endpoint(s.scope, s.receiver.URL, endpoint.Fields{Filter: new("payload.amount > 100")})
	s.AddPast(s.Publish(s.scope, "paid", `{"amount": 500}`).Deliveries[0].ID, passedAt(0))
	for range 3 {
		s.Publish(s.scope, "paid", `{"total": 500}`)
	}
	// However much is published afterwards.
	s.Exec(`INSERT INTO events (id, account_id, sequence, type, payload, created_at)
		SELECT 'evt_' || n, 'acme', 100 + n, 'other', '1', now() FROM generate_series(1, 600) n`)
	for _, path := range []string{"/a/acme", "/a/acme/endpoints/" + e.ID} {
		page := s.owner.Get(path)
		wantText(t, page, "[data-finding=filter_failing]", "dropping events", "3 events", "amount")
		wantNoText(t, page, "main", "is healthy", "Healthy", "No endpoint needs")
	}
	wantText(t, sam.Get("/staff/accounts/acme"), "#reply", "dropping events", "amount")
	said := site.JSON[struct {
		Health struct{ State, Message string }
	}](s.API.Get("/api/v1/accounts/acme/endpoints/" + e.ID)).Health
	if said.State != "healthy" || !strings.Contains(said.Message, "dropping events") {
		t.Errorf("the API says %+v", said)
	}
	s.API.Do("PATCH", "/api/v1/accounts/acme/endpoints/"+e.ID, `{"filter": "has(payload.amount)"}`).Want(200)
	wantText(t, s.owner.Get("/a/acme/endpoints/"+e.ID), "#health", "is healthy")
}

func TestRetryThatCannotSucceedNeedsAFixOnEveryScreen(t *testing.T) {
	s := newScene(t)
	sam := s.support()
	retrying := func(to string, past ...rig.Past) string {
		id := s.PublishPast(s.scope, to, "a", "1", past[0].Ago, past...)
		s.Owe(id, len(past)+1)
		return id
	}
	got := func(status int, ago time.Duration) rig.Past { return rig.Past{Status: status, Ago: ago} }
	down, busy := s.named("Down"), s.named("Busy")
	s.PublishPast(s.scope, down, "a", "1", 73*time.Hour, failedAt(73*time.Hour))
	outage := retrying(down, failedAt(time.Minute))
	s.wantEverywhere(t, sam, outage, "needs a fix from you", "three days")

	s.PublishPast(s.scope, busy, "a", "1", time.Hour, passedAt(5*time.Minute))
	s.PublishPast(s.scope, busy, "a", "1", time.Hour, passedAt(0))
	large, poison := retrying(busy, got(413, time.Minute)), retrying(busy, got(422, 9*time.Minute), got(422, time.Minute))
	mended := retrying(busy, got(401, 20*time.Minute), got(401, 10*time.Minute))
	s.wantEverywhere(t, sam, large, "needs a fix from you", "larger than your server accepts")
	s.wantEverywhere(t, sam, poison, "needs a fix from you", "accepted other events between")
	s.wantEverywhere(t, sam, mended, "nothing to do", "accepted another event since")
	overview := s.owner.Get("/a/acme")
	if overview.Find("#act [data-key="+large+"], #act [data-key="+poison+"], #wait [data-key="+mended+"]").Length() != 3 {
		t.Error(overview)
	}
	wantNoText(t, overview, "[data-backlog]", "you may wait")

	s.StartWorker()
	s.owner.Get("/a/acme/endpoints/" + down).Form("#test form").Submit().Want(303)
	testenv.Eventually(t, "the test to pass", func() bool { return s.Count("attempts WHERE test") == 1 })
	s.wantEverywhere(t, sam, outage, "nothing to do", "A test has passed")
	overview = s.owner.Get("/a/acme")
	wantText(t, overview, "main", "Working again")
	wantNoText(t, overview, "main", "Never succeeded", "Failing")
}

func TestUndeliveredEventsAreGivenTheirRealReason(t *testing.T) {
	s := newScene(t)
	sam, orders := s.support(), s.named("Orders")
	s.SetStatus(s.scope, orders, endpoint.Disabled)
	skipped := s.PublishOne(s.scope)
	s.SetStatus(s.scope, orders, endpoint.Active)
	page := sam.Get("/staff/accounts/acme")
	wantText(t, page, "[data-verdict=switched_off]", "not sent, because the endpoint was disabled")
	s.wantEverywhere(t, sam, skipped, "Never sent, because the endpoint was disabled.")

	s.AddPast(skipped, passedAt(0))
	s.PublishPast(s.scope, orders, "a", "1", 0, rig.Past{Status: 400})
	s.PublishPast(s.scope, orders, "a", "1", 0, passedAt(0))
	page = sam.Get("/staff/accounts/acme")
	wantText(t, page, "[data-verdict=theirs]", "It was rejected with 400 Bad Request")
	wantNoText(t, page, "#reply", "down", "Working again")
	wantNoText(t, s.owner.Get("/a/acme/endpoints/"+orders), "#health", "retried on its schedule")

	cancelled := s.PublishOne(s.scope)
	s.SetStatus(s.scope, orders, endpoint.Deleted)
	s.wantEverywhere(t, sam, cancelled, "Never sent, because the endpoint was deleted first.")
}

func TestFailureAtADeletedEndpointIsSentElsewhere(t *testing.T) {
	s := newScene(t)
	s.receiver.Script(rig.Status(500))
	sam, orders := s.support(), s.named("Orders")
	s.StartWorker()
	d := s.WaitState(s.scope, s.PublishOne(s.scope), history.Retrying)
	s.SetStatus(s.scope, orders, endpoint.Deleted)
	s.named("New")
	s.wantEverywhere(t, sam, d.ID, "cannot be replayed", "send it to another endpoint")
	wantText(t, s.owner.Get("/a/acme/deliveries/"+d.ID), "#verdict", "deleted the endpoint at", "which cancelled its retries")
	wantNoText(t, sam.Get("/staff/accounts/acme"), "#reply", "use Replay")
	if overview := s.owner.Get("/a/acme"); overview.Find("[data-key="+d.ID+"]").Length() > 0 {
		t.Errorf("it still needs action: %s", overview)
	}
}

func TestBlockedQueueIsNamedOnTheOverviewAndToSupport(t *testing.T) {
	s := newScene(t)
	s.receiver.Script(rig.Status(200), rig.Status(500))
	sam, e := s.support(), s.Endpoint(s.scope, s.receiver.URL, endpoint.Fields{Ordered: new(true)})
	s.PublishOne(s.scope)
	head := s.PublishOne(s.scope)
	for range 27 {
		s.PublishOne(s.scope)
	}
	s.StartWorker()
	event := s.WaitState(s.scope, head, history.Retrying).EventID
	for _, path := range []string{"/a/acme", "/a/acme/endpoints/" + e.ID} {
		wantText(t, s.owner.Get(path), "[data-finding=queue_blocked]", "blocked, with 27 events waiting", event)
	}
	wantText(t, sam.Get("/staff/accounts/acme"), "[data-verdict=theirs]", "27 events waiting", event)

	s.SetStatus(s.scope, e.ID, endpoint.Paused)
	s.owner.Post("/a/acme/deliveries/"+head+"/skip", nil).Want(303)
	wantText(t, s.owner.Get("/a/acme/deliveries/"+head), "#verdict", "owner@example.com skipped it at")
}

func TestReplayAndTestThatWaitAreQueuedAndSayWhy(t *testing.T) {
	s := newScene(t)
	sam, orders := s.support(), s.named("Orders")
	failed := s.PublishPast(s.scope, orders, "a", "1", time.Hour, failedAt(time.Hour))
	s.owner.Post("/a/acme/deliveries/"+failed+"/replay", nil).Want(303)
	s.owner.Post("/a/acme/endpoints/"+orders+"/test", nil).Want(303)
	s.SetStatus(s.scope, orders, endpoint.Paused)
	s.wantEverywhere(t, sam, failed, "A replay is queued", "once you resume the endpoint")
	wantNoText(t, s.owner.Get("/a/acme/deliveries/"+failed), "main", "No more attempts")
	wantText(t, s.owner.Get("/a/acme/endpoints/"+orders), "#test", "is queued", "because the endpoint is paused")
}

func TestEndpointThatPassedATestHasReceivedSomething(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	orders := s.named("Orders")
	s.test(orders, 200)
	wantText(t, s.owner.Get("/a/acme/endpoints/"+orders), "#health", "nothing but tests", "200 OK")
}

func TestDismissHidesNoFailureThatComesLater(t *testing.T) {
	s := newScene(t)
	orders := s.named("Orders")
	retrying := s.PublishPast(s.scope, orders, "a", "1", 3*time.Hour, failedAt(3*time.Hour))
	s.Owe(retrying, 10)
	s.PublishPast(s.scope, orders, "a", "1", 2*time.Hour, failedAt(2*time.Hour))
	works := func() { s.PublishPast(s.scope, orders, "a", "1", 0, passedAt(0)) }
	works()
	s.owner.Get("/a/acme").Form("[data-backlog] form").Submit().Want(303)
	s.wantBacklog(t, orders, "once dismissed", "")

	s.Exec("DELETE FROM owed_sends")
	s.AddPast(retrying, failedAt(0))
	works()
	s.wantBacklog(t, orders, "after its last attempt failed", "Working again. 1 event since")

	opened := s.owner.Get("/a/acme").Form("[data-backlog] form")
	s.PublishPast(s.scope, orders, "a", "1", 0, failedAt(0))
	works()
	opened.Submit().Want(303)
	s.wantBacklog(t, orders, "after a failure that the page had not shown", "Working again. 1 event since")
}

func TestRunningRecoveryIsLinkedWhileTheEndpointStillFails(t *testing.T) {
	s := newScene(t)
	orders := s.named("Orders")
	s.PublishPast(s.scope, orders, "a", "1", time.Hour, failedAt(time.Hour))
	progress := s.owner.Post("/a/acme/endpoints/"+orders+"/recover", url.Values{"since": {"2020-01-01"}}).Want(303).Location()
	for _, path := range []string{"/a/acme", "/a/acme/endpoints/" + orders} {
		if page := s.owner.Get(path); page.Find(`.banners a[href="`+progress+`"]`).Length() != 1 {
			t.Error(page)
		}
	}
}

func TestOverviewOpensWithTotalsAndTwoBannersAtMost(t *testing.T) {
	s := newScene(t)
	s.PublishPast(s.scope, s.named("Good"), "a", "1", time.Hour, passedAt(time.Hour))
	for range 10 {
		s.PublishPast(s.scope, s.named("Bad"), "a", "1", time.Hour, failedAt(time.Hour))
	}
	page := s.owner.Get("/a/acme")
	wantText(t, page, "[data-totals]", "11 attempts", "1 succeeded", "10 got an error status", "0 got no response")
	if banners, lines := page.Find(".banner").Length(), page.Find(".briefs li").Length(); banners != 2 || lines != 8 {
		t.Errorf("it has %d banners and %d lines", banners, lines)
	}
	wantText(t, page, "#more-concerns summary", "3 more")
}

func TestCalculatorAllowsForRetentionAndTheSevenDayRule(t *testing.T) {
	s := newScene(t)
	ask := func(down string) site.Response { return s.owner.Get("/a/acme/schedule?down=" + url.QueryEscape(down)) }
	wantText(t, ask("2 days"), "[data-chance]", "None is lost if you use Recover within 30 d")
	wantText(t, ask("45 days"), "[data-chance]", "disabled on the seventh day", "leaves out the events from its start")
	wantNoText(t, ask("45 days"), "[data-chance]", "None is lost")
	wantText(t, ask("100 days"), "[data-chance]", "deleted after 90 d", "are lost")

	s.Endpoint(s.scope, s.receiver.URL, endpoint.Fields{RetryPolicy: s.Policy("fortnight", 15, 86400)})
	wantText(t, ask("6 days"), "[data-chance=arrives]", "Yes, on attempt 7 of 15")
	wantText(t, ask("10 days"), "#calculator", "No. After seven days of failures the endpoint is disabled")
	wantNoText(t, ask("10 days"), "#calculator", "Yes")
}
