package portal_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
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
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+deliveryID), "#verdict", parts...)
	site.WantText(t, s.Owner.Get("/a/acme/events/"+s.Delivery(s.Scope, deliveryID).EventID), "[data-key="+deliveryID+"]", parts...)
	site.WantText(t, staff.Get("/staff/accounts/acme?focus="+deliveryID), "#reply", parts...)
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
	sam, billing := s.support(), s.Named("Billing", "invoice.*")
	s.PublishPast(s.Scope, billing, "invoice.paid", "1", time.Minute, site.PassedAt(time.Minute))
	site.WantText(t, sam.Get("/staff/accounts/acme"), "[data-verdict=all_delivered]", "was delivered")
	for range 5 {
		s.Publish(s.Scope, "order.created", "1")
	}
	page := sam.Get("/staff/accounts/acme")
	site.WantText(t, page, "[data-verdict=not_subscribed]", "5 events since", "went to no endpoint")
	site.WantText(t, page, "#reply", "no endpoint of yours was subscribed to them (order.created)")
	wantNoText(t, page, "#reply", "was delivered")
}

func TestFilterThatFailsIsNeverCalledHealthy(t *testing.T) {
	s := newScene(t)
	sam, e := s.support(), s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Filter: new("payload.amount > 100")})
	s.AddPast(s.Publish(s.Scope, "paid", `{"amount": 500}`).Deliveries[0].ID, site.PassedAt(0))
	for range 3 {
		s.Publish(s.Scope, "paid", `{"total": 500}`)
	}
	// However much is published afterwards.
	s.Exec(`INSERT INTO events (id, account_id, sequence, type, payload, created_at)
		SELECT 'evt_' || n, 'acme', 100 + n, 'other', '1', now() FROM generate_series(1, 600) n`)
	for _, path := range []string{"/a/acme", "/a/acme/endpoints/" + e.ID} {
		page := s.Owner.Get(path)
		site.WantText(t, page, "[data-finding=filter_failing]", "dropping events", "3 events", "amount")
		wantNoText(t, page, "main", "is healthy", "Healthy", "No endpoint needs")
	}
	site.WantText(t, sam.Get("/staff/accounts/acme"), "#reply", "dropping events", "amount")
	said := site.JSON[struct {
		Health struct{ State, Message string }
	}](s.API.Get("/api/v1/accounts/acme/endpoints/" + e.ID)).Health
	if said.State != "healthy" || !strings.Contains(said.Message, "dropping events") {
		t.Errorf("the API says %+v", said)
	}
	s.API.Do("PATCH", "/api/v1/accounts/acme/endpoints/"+e.ID, `{"filter": "has(payload.amount)"}`).Want(200)
	wantNoText(t, s.Owner.Get("/a/acme/endpoints/"+e.ID), "#health", "is healthy", "dropping events")
}

func TestRetryThatCannotSucceedNeedsAFixOnEveryScreen(t *testing.T) {
	s := newScene(t)
	sam := s.support()
	retrying := func(to string, past ...rig.Past) string {
		id := s.PublishPast(s.Scope, to, "a", "1", past[0].Ago, past...)
		s.Owe(id, len(past)+1)
		return id
	}
	got := func(status int, ago time.Duration) rig.Past { return rig.Past{Status: status, Ago: ago} }
	down, busy := s.Named("Down"), s.Named("Busy")
	s.PublishPast(s.Scope, down, "a", "1", 73*time.Hour, site.FailedAt(73*time.Hour))
	outage := retrying(down, site.FailedAt(time.Minute))
	s.wantEverywhere(t, sam, outage, "needs a fix from you", "three days")

	s.PublishPast(s.Scope, busy, "a", "1", time.Hour, site.PassedAt(5*time.Minute))
	s.PublishPast(s.Scope, busy, "a", "1", time.Hour, site.PassedAt(0))
	large, poison := retrying(busy, got(413, time.Minute)), retrying(busy, got(422, 9*time.Minute), got(422, time.Minute))
	mended := retrying(busy, got(401, 20*time.Minute), got(401, 10*time.Minute))
	s.wantEverywhere(t, sam, large, "needs a fix from you", "larger than your server accepts")
	s.wantEverywhere(t, sam, poison, "needs a fix from you", "accepted other events between")
	s.wantEverywhere(t, sam, mended, "nothing to do", "accepted another event since")
	overview := s.Owner.Get("/a/acme")
	if overview.Find("#act [data-key="+large+"], #act [data-key="+poison+"], [data-key="+mended+"]").Length() != 2 {
		t.Error(overview)
	}
	wantNoText(t, overview, "[data-backlog]", "you may wait")

	s.StartWorker()
	s.Owner.Get("/a/acme/endpoints/" + down).Form("#test form").Submit().Want(303)
	testenv.Eventually(t, "the test to pass", func() bool { return s.Count("attempts WHERE test") == 1 })
	s.wantEverywhere(t, sam, outage, "nothing to do", "A test has passed")
	overview = s.Owner.Get("/a/acme")
	site.WantText(t, overview, "main", "Working again")
	wantNoText(t, overview, "main", "Never succeeded", "Failing")
}

func TestUndeliveredEventsAreGivenTheirRealReason(t *testing.T) {
	s := newScene(t)
	sam, orders := s.support(), s.Named("Orders")
	s.SetStatus(s.Scope, orders, endpoint.Disabled)
	skipped := s.PublishOne(s.Scope)
	s.SetStatus(s.Scope, orders, endpoint.Active)
	page := sam.Get("/staff/accounts/acme")
	site.WantText(t, page, "[data-verdict=switched_off]", "not sent, because the endpoint was disabled")
	s.wantEverywhere(t, sam, skipped, "Never sent, because the endpoint was disabled.")

	s.AddPast(skipped, site.PassedAt(0))
	s.PublishPast(s.Scope, orders, "a", "1", 0, rig.Past{Status: 400})
	s.PublishPast(s.Scope, orders, "a", "1", 0, site.PassedAt(0))
	page = sam.Get("/staff/accounts/acme")
	site.WantText(t, page, "[data-verdict=theirs]", "It was rejected with 400 Bad Request")
	wantNoText(t, page, "#reply", "down", "Working again")
	wantNoText(t, s.Owner.Get("/a/acme/endpoints/"+orders), "#health", "retried on its schedule")

	cancelled := s.PublishOne(s.Scope)
	s.SetStatus(s.Scope, orders, endpoint.Deleted)
	s.wantEverywhere(t, sam, cancelled, "Never sent, because the endpoint was deleted first.")
}

func TestFailureAtADeletedEndpointIsSentElsewhere(t *testing.T) {
	s := newScene(t)
	s.Receiver.Script(rig.Status(500))
	sam, orders := s.support(), s.Named("Orders")
	s.StartWorker()
	d := s.WaitState(s.Scope, s.PublishOne(s.Scope), history.Retrying)
	s.SetStatus(s.Scope, orders, endpoint.Deleted)
	s.Named("New")
	s.wantEverywhere(t, sam, d.ID, "cannot be replayed", "send it to another endpoint")
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+d.ID), "#verdict", "deleted the endpoint at", "which cancelled its retries")
	wantNoText(t, sam.Get("/staff/accounts/acme"), "#reply", "use Replay")
	if overview := s.Owner.Get("/a/acme"); overview.Find("[data-key="+d.ID+"]").Length() > 0 {
		t.Errorf("it still needs action: %s", overview)
	}
}

func TestBlockedQueueIsNamedOnTheOverviewAndToSupport(t *testing.T) {
	s := newScene(t)
	s.Receiver.Script(rig.Status(200), rig.Status(500))
	sam, e := s.support(), s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Ordered: new(true)})
	s.PublishOne(s.Scope)
	head := s.PublishOne(s.Scope)
	for range 27 {
		s.PublishOne(s.Scope)
	}
	s.StartWorker()
	event := s.WaitState(s.Scope, head, history.Retrying).EventID
	for _, path := range []string{"/a/acme", "/a/acme/endpoints/" + e.ID} {
		site.WantText(t, s.Owner.Get(path), "[data-finding=queue_blocked]", "blocked, with 27 events waiting", event)
	}
	site.WantText(t, sam.Get("/staff/accounts/acme"), "[data-verdict=theirs]", "27 events waiting", event)

	s.SetStatus(s.Scope, e.ID, endpoint.Paused)
	s.Owner.Post("/a/acme/deliveries/"+head+"/skip", nil).Want(303)
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+head), "#verdict", "owner@example.com skipped it at")
}

func TestReplayAndTestThatWaitAreQueuedAndSayWhy(t *testing.T) {
	s := newScene(t)
	sam, orders := s.support(), s.Named("Orders")
	failed := s.PublishPast(s.Scope, orders, "a", "1", time.Hour, site.FailedAt(time.Hour))
	s.Owner.Post("/a/acme/deliveries/"+failed+"/replay", nil).Want(303)
	s.Owner.Post("/a/acme/endpoints/"+orders+"/test", nil).Want(303)
	s.SetStatus(s.Scope, orders, endpoint.Paused)
	s.wantEverywhere(t, sam, failed, "A replay is queued", "once you resume the endpoint.")
	s.API.Do("PUT", "/api/v1/accounts/acme", `{"suspended": true}`).Want(200)
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+failed), "#verdict", "once you resume the endpoint, and the hold on sending has ended.")
	s.API.Do("PUT", "/api/v1/accounts/acme", `{"suspended": false}`).Want(200)
	wantNoText(t, s.Owner.Get("/a/acme/deliveries/"+failed), "main", "No more attempts")
	site.WantText(t, s.Owner.Get("/a/acme/endpoints/"+orders), "#test", "is queued", "because the endpoint is paused")
}

func TestEndpointThatPassedATestHasReceivedSomething(t *testing.T) {
	s := newScene(t)
	s.StartWorker()
	orders := s.Named("Orders")
	s.test(orders, 200)
	site.WantText(t, s.Owner.Get("/a/acme/endpoints/"+orders), "#health", "nothing but tests", "200 OK")
}

func TestDismissHidesNoFailureThatComesLater(t *testing.T) {
	s := newScene(t)
	orders := s.Named("Orders")
	retrying := s.PublishPast(s.Scope, orders, "a", "1", 3*time.Hour, site.FailedAt(3*time.Hour))
	s.Owe(retrying, 10)
	s.PublishPast(s.Scope, orders, "a", "1", 2*time.Hour, site.FailedAt(2*time.Hour))
	works := func() { s.PublishPast(s.Scope, orders, "a", "1", 0, site.PassedAt(0)) }
	works()
	s.Owner.Get("/a/acme").Form("[data-backlog] form").Submit().Want(303)
	s.wantBacklog(t, orders, "once dismissed", "")

	s.Exec("DELETE FROM owed_sends")
	s.AddPast(retrying, site.FailedAt(0))
	works()
	s.wantBacklog(t, orders, "after its last attempt failed", "Working again. 1 event since")

	opened := s.Owner.Get("/a/acme").Form("[data-backlog] form")
	s.PublishPast(s.Scope, orders, "a", "1", 0, site.FailedAt(0))
	works()
	opened.Submit().Want(303)
	s.wantBacklog(t, orders, "after a failure that the page had not shown", "Working again. 1 event since")
}

func TestRunningRecoveryIsLinkedWhileTheEndpointStillFails(t *testing.T) {
	s := newScene(t)
	orders := s.Named("Orders")
	s.PublishPast(s.Scope, orders, "a", "1", time.Hour, site.FailedAt(time.Hour))
	progress := s.Owner.Post("/a/acme/endpoints/"+orders+"/recover", url.Values{"since": {"2020-01-01"}}).Want(303).Location()
	for _, path := range []string{"/a/acme", "/a/acme/endpoints/" + orders} {
		if page := s.Owner.Get(path); page.Find(`.banners a[href="`+progress+`"]`).Length() != 1 {
			t.Error(page)
		}
	}
}

func TestOverviewOpensWithTotalsAndTwoBannersAtMost(t *testing.T) {
	s := newScene(t)
	s.PublishPast(s.Scope, s.Named("Good"), "a", "1", time.Hour, site.PassedAt(time.Hour))
	for range 10 {
		s.PublishPast(s.Scope, s.Named("Bad"), "a", "1", time.Hour, site.FailedAt(time.Hour))
	}
	page := s.Owner.Get("/a/acme")
	site.WantText(t, page, "[data-totals]", "11 attempts", "1 succeeded", "10 got an error status", "0 got no response")
	if banners, lines := page.Find(".banner").Length(), page.Find(".briefs li").Length(); banners != 2 || lines != 8 {
		t.Errorf("it has %d banners and %d lines", banners, lines)
	}
	site.WantText(t, page, "#more-concerns summary", "3 more")
}

func TestCalculatorAllowsForRetentionAndTheSevenDayRule(t *testing.T) {
	s := newScene(t)
	ask := func(down string) site.Response { return s.Owner.Get("/a/acme/schedule?down=" + url.QueryEscape(down)) }
	site.WantText(t, ask("2 days"), "[data-chance]", "None is lost if you use Recover within 30 d")
	site.WantText(t, ask("45 days"), "[data-chance]", "disabled on the seventh day", "leaves out the events from its start")
	wantNoText(t, ask("45 days"), "[data-chance]", "None is lost")
	site.WantText(t, ask("100 days"), "[data-chance]", "deleted after 90 d", "are lost")

	s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{RetryPolicy: s.Policy("fortnight", 15, 86400)})
	site.WantText(t, ask("6 days"), "[data-chance=arrives]", "Yes, on attempt 7 of 15")
	site.WantText(t, ask("10 days"), "#calculator", "No. After seven days of failures the endpoint is disabled")
	wantNoText(t, ask("10 days"), "#calculator", "Yes")
}

func TestEachVerdictFollowsFromItsEvidence(t *testing.T) {
	s := newScene(t)
	sam := s.Staff("Sam", "sam@example.com", auth.Support)
	const day = 24 * time.Hour
	var in auth.Scope
	var to string
	past := func(ago time.Duration, attempts ...rig.Past) string {
		return s.PublishPast(in, to, "invoice.paid", "1", ago, attempts...)
	}
	switched := func(status endpoint.Status) func() string {
		return func() string {
			s.SetStatus(in, to, status)
			return s.PublishOne(in)
		}
	}
	overdue := func(id string) string {
		s.Exec("UPDATE owed_sends SET due_at = now() - interval '1 minute' WHERE delivery_id = $1", id)
		s.Exec("UPDATE endpoints SET enabled_at = now() - interval '1 hour' WHERE account_id = $1", in.Account())
		return id
	}
	for i, c := range []struct {
		name string
		// arrange returns the id to focus on.
		arrange          func() string
		focused, account diagnosis.Verdict
		says             string
	}{
		{"no event", func() string { return to }, diagnosis.NothingPublished, diagnosis.NothingPublished, "No event has been published"},
		{"a success", func() string { return past(time.Hour, site.PassedAt(time.Hour)) }, diagnosis.AllDelivered, diagnosis.AllDelivered, "200 OK"},
		{"a success, and then many tests", func() string {
			id := past(time.Hour, site.PassedAt(time.Hour))
			for range 11 {
				s.API.Do("POST", "/api/v1/accounts/"+in.Account()+"/endpoints/"+to+"/test", "").Want(202)
			}
			s.Exec("DELETE FROM owed_sends WHERE endpoint_id = $1", to)
			return id
		}, diagnosis.AllDelivered, diagnosis.AllDelivered, "200 OK"},
		{"a failure at an endpoint that was deleted", func() string {
			defer s.SetStatus(in, to, endpoint.Deleted)
			return past(time.Hour, site.FailedAt(time.Hour))
		}, diagnosis.Theirs, diagnosis.Theirs, "No more attempts"},
		{"a quiet account", func() string { return past(2*day, site.PassedAt(2*day)) }, diagnosis.AllDelivered, diagnosis.NothingPublished, "was delivered"},
		{"an error status", func() string { return past(time.Hour, site.FailedAt(time.Hour)) }, diagnosis.Theirs, diagnosis.Theirs, "502 Bad Gateway"},
		{"a timeout, then a success", func() string {
			return past(time.Hour, rig.Past{Ago: time.Hour, Failure: attempt.ReadTimeout}, site.PassedAt(time.Minute))
		}, diagnosis.AllDelivered, diagnosis.AllDelivered, "2 times"},
		{"no response, with a retry to come", func() string {
			id := past(time.Hour, rig.Past{Ago: time.Hour, Failure: attempt.ReadTimeout})
			s.Owe(id, 2)
			return id
		}, diagnosis.Theirs, diagnosis.Theirs, "Attempt 2 of 10 is due"},
		{"an interruption", func() string {
			return past(time.Hour, rig.Past{Ago: time.Hour, Failure: attempt.Interrupted})
		}, diagnosis.Ours, diagnosis.Ours, "interrupted on our side"},
		{"a pause", switched(endpoint.Paused), diagnosis.SwitchedOff, diagnosis.SwitchedOff, "paused"},
		{"a disabled endpoint", switched(endpoint.Disabled), diagnosis.SwitchedOff, diagnosis.SwitchedOff, "disabled"},
		{"another type", func() string { return s.Publish(in, "user.created", "1").ID }, diagnosis.NotSubscribed, diagnosis.NotSubscribed, "no endpoint of yours"},
		{"a send that is not yet due", func() string {
			id := past(0)
			s.Owe(id, 1)
			return id
		}, diagnosis.OnItsWay, diagnosis.OnItsWay, "On its way"},
		{"pruned history", func() string {
			s.Exec("UPDATE installation SET history_pruned_before = now() - interval '30 days'")
			return past(40 * day)
		}, diagnosis.Unknown, diagnosis.NothingPublished, "no longer know"},
		{"an overdue send", func() string { return overdue(s.PublishOne(in)) }, diagnosis.Ours, diagnosis.Ours, "The delay is ours"},
		{"an overdue callback", func() string {
			s.SetStatus(in, to, endpoint.Deleted)
			return overdue(s.PublishTo(in, s.Receiver.URL))
		}, diagnosis.Ours, diagnosis.Ours, "The delay is ours"},
	} {
		in = s.Account(fmt.Sprint("case", i))
		to = s.Endpoint(in, s.Receiver.URL, endpoint.Fields{EventTypes: &[]string{"invoice.*"}}).ID
		path := "/staff/accounts/" + in.Account()
		focused, whole := sam.Get(path+"?focus="+c.arrange()).Want(200), sam.Get(path).Want(200)
		site.WantText(t, focused, "#reply", c.says, s.URL+"/a/"+in.Account()+"/")
		for page, want := range map[*site.Response]diagnosis.Verdict{&focused: c.focused, &whole: c.account} {
			if got := page.Find("[data-verdict]").AttrOr("data-verdict", ""); got != string(want) {
				t.Errorf("%s: the verdict is %s, want %s: %s", c.name, got, want, page)
			}
		}
	}
	site.WantText(t, sam.Get("/staff"), "[data-queue=late]", "2 endpoints are waiting on us")
}
