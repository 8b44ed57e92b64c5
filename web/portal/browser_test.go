package portal_test

import (
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/browser"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestReaderLearnsWhatIsWrongAndWhyAnOrderDidNotArriveInThreeClicks(t *testing.T) {
	s := newScene(t)
	orders := s.Named("Orders", "order.*")
	s.PublishPast(s.Scope, s.Named("Billing", "invoice.*"), "invoice.paid", "1", time.Hour, site.PassedAt(time.Hour))
	s.PublishPast(s.Scope, orders, "order.created", `{"order":10481}`, 9*time.Hour, site.PassedAt(9*time.Hour))
	r := s.Browse(t)
	r.Sees(".banners", "No endpoint needs your attention")

	stayed := r.StaysPut()
	s.PublishPast(s.Scope, orders, "order.created", `{"order":10482}`, 5*time.Hour, site.FailedAt(5*time.Hour), site.FailedAt(2*time.Hour))
	r.Returns()
	r.Sees("[data-health=failing]", "failed every delivery for 5 hours", "Orders", "1 event undelivered", "502")
	stayed()

	r.Search("10482")
	r.Sees("mark", "10482")
	r.Follow(".event-row")
	r.Sees(".trace-row[data-state=failed]", "Orders", "Failed after 2 attempts. No more attempts are coming", "502")
	r.Follow(".trace-row")
	r.Sees("#replay.primary", "Replay now")

	s.Publish(s.Scope, "refund.made", `{"order":10483}`)
	r.Search("10483")
	r.Follow(".event-row")
	r.Sees("#trace", "This event was not sent anywhere", "It was not subscribed to this type. At the time it took order.*")

	r.Search("10484")
	r.Sees("[data-searched]", "No match for 10484 in all the events that we keep.")
}

func TestNextTryIsRightWhenTheReadersClockIsTenMinutesOff(t *testing.T) {
	s := newScene(t)
	delivery := s.PublishPast(s.Scope, s.Named("Orders"), "order.created", "1", time.Minute, site.FailedAt(time.Minute))
	s.Owe(delivery, 2)
	s.Exec("UPDATE owed_sends SET due_at = now() + interval '5 hours 29 minutes'")
	r := s.Browse(t, func(p *browser.Page) { p.ShiftClock(10 * time.Minute) })
	if ahead := time.Until(time.UnixMilli(browser.Eval[int64](r.Page, "Date.now()"))); ahead < 5*time.Minute {
		t.Fatalf("the reader's clock is only %s ahead", ahead)
	}
	r.Follow(".banner-subject a")
	// A countdown by the reader's clock would say "5 h 18 min".
	r.Sees(".delivery-row[data-state=retrying]", "Attempt 2 of 10 in 5 h 2")
	r.Follow(".delivery-row[data-state=retrying]")
	browser.Eval[string](r.Page, `document.querySelector("[data-countdown]").textContent = ""`)
	r.WaitFor("[data-countdown]:not(:empty)")
	r.Sees("#verdict", "Attempt 2 of 10 in 5 h 2", "The last attempt is at about")

	// The attempt then appears by itself, and what the reader opened stays open.
	stayed := r.StaysPut()
	r.Click("#headers summary")
	s.Exec("UPDATE owed_sends SET due_at = now()")
	r.Returns()
	testenv.Eventually(t, "the countdown to end", func() bool { return r.Text("[data-countdown]") == "Sending" })
	s.StartWorker()
	r.Sees("#delivery[data-state=delivered]", "Delivered on attempt 2 of 10")
	r.WaitFor("#headers[open]")
	stayed()
}

func TestReaderResendsYesterdaysOutageInThreeClicksAndWatchesIt(t *testing.T) {
	s := newScene(t)
	orders := s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{MaxInFlight: new(2)}).ID
	for _, e := range []struct {
		payload string
		ago     time.Duration
		status  int
	}{
		{"0", 200 * time.Hour, 500}, {"1", 30 * time.Hour, 200},
		{"2", 26 * time.Hour, 502}, {"3", 25 * time.Hour, 502}, {"4", 24 * time.Hour, 502}, {"5", 23 * time.Hour, 200},
	} {
		s.PublishPast(s.Scope, orders, "order.created", e.payload, e.ago, rig.Past{Status: e.status, Ago: e.ago})
	}
	hold, release := rig.Hold(200)
	s.Receiver.Script(rig.Status(200), hold)
	r := s.Browse(t)
	r.Sees("[data-backlog]", "Working again. 4 events since")
	r.Follow("[data-backlog] [data-recover]")
	r.Sees("#preview", "4 events to send")
	r.Follow("[data-outage]")
	r.Sees("#preview", "3 events to send", "3 failed", "They arrive after newer events")
	r.Follow("#preview button")

	stayed := r.StaysPut()
	r.Sees("[data-recovery=running] .tally", "Total 3 Delivered 0 Failed 0 Remaining 3")
	s.StartWorker()
	r.WaitFor(`progress[max="3"][value="1"]`)
	r.Sees(".tally", "Delivered 1 Failed 0 Remaining 2")
	release()
	r.Sees("[data-recovery=finished]", "Finished with no failure", "Undelivered to this endpoint now: 1 event", "Total 3 Delivered 3 Failed 0 Remaining 0")
	stayed()
	var got string
	for _, request := range s.Receiver.Requests() {
		got += string(request.Body)
	}
	if got != "234" {
		t.Errorf("the receiver got the events %s, want 234", got)
	}
}

func TestReplayWorksWithoutScript(t *testing.T) {
	s := newScene(t)
	s.PublishPast(s.Scope, s.Named("Orders"), "order.created", "1", time.Hour, site.FailedAt(time.Hour))
	r := s.Browse(t, (*browser.Page).DisableScript)
	r.Follow(".banner-subject a")
	r.Follow(".delivery-row[data-state=failed]")
	r.Follow("#replay")
	r.WaitFor("#delivery[data-state=failed]")
	s.StartWorker()
	r.Sees("#delivery[data-state=delivered]", "Delivered by a replay", "owner@example.com")
	if r.Count("[data-copy]:not([hidden])") > 0 || len(s.Receiver.Requests()) != 1 {
		t.Errorf("script ran, or the receiver got %d requests", len(s.Receiver.Requests()))
	}
}

func TestLivePagesShowATestsResultAndKeepWhatTheReaderDid(t *testing.T) {
	s := newScene(t)
	orders := s.Named("Orders")
	failed := s.PublishPast(s.Scope, orders, "order.created", "1", time.Hour, site.FailedAt(time.Hour))
	r := s.Browse(t)
	r.Follow(".banner-subject a")
	r.Follow("#test button")
	stayed := r.StaysPut()
	r.Sees("[data-test=pending]", "is on its way")
	r.Click("#past details summary")
	s.StartWorker()
	r.Sees("[data-test=delivered]", "200")
	r.Sees("[data-backlog]", "Working again. 1 event since")
	r.WaitFor("#past details[open]")
	stayed()

	// A row is ticked while a refresh is on its way, and a new row lands above it.
	r.Go(r.Home + "/deliveries")
	stayed = r.StaysPut()
	tick := `document.querySelector("input[value=` + failed + `]")`
	first := s.PublishPast(s.Scope, orders, "order.created", "2", 0)
	browser.Eval[bool](r.Page, `{ const plain = fetch; fetch = (url) => (window.fetches = (window.fetches ?? 0) + 1, fetches > 1 || `+tick+`.click(), plain(url)); true }`)
	r.Returns()
	r.WaitFor("[data-key=" + first + "]")
	r.WaitFor("[data-key=" + failed + "] input:checked")

	// While it stays ticked, no row moves.
	second := s.PublishPast(s.Scope, orders, "order.created", "3", 0)
	r.Returns()
	if fetches := browser.Eval[int](r.Page, "fetches"); fetches != 1 {
		t.Errorf("the list was fetched %d times under a ticked row", fetches-1)
	}
	stayed()
	r.Submit("#selection button")
	r.Sees(".notice", "The replay is queued.")
	r.WaitFor("[data-key=" + second + "]")
	r.Returns()
	r.WaitFor("[data-key=" + failed + "] [data-state=delivered]")
}

func TestTodayIsTheDayOfAReaderInAuckland(t *testing.T) {
	s := newScene(t)
	auckland, err := time.LoadLocation("Pacific/Auckland")
	s.Must(err)
	orders := s.Named("Orders")
	r := s.Browse(t, func(p *browser.Page) { p.Zone(auckland.String()) })
	midnight := func() time.Time {
		year, month, day := time.Now().In(auckland).Date()
		return time.Date(year, month, day, 0, 0, 0, 0, auckland)
	}
	began := midnight()
	s.PublishPast(s.Scope, orders, "before.midnight", "1", time.Since(began)+10*time.Minute)
	s.PublishPast(s.Scope, orders, "after.midnight", "1", time.Since(began)-10*time.Minute)

	r.Go(r.Home + "/deliveries")
	r.Fill("#range", "today")
	r.Submit(".filters button")
	today, rows := r.Text("#deliveries"), r.Count(".delivery-row")
	r.Sees("footer", "Times are in Pacific/Auckland")
	shared := testenv.URL(t, r.URL())
	// The link means the same to a colleague whose zone we do not know.
	yesterday := s.Owner.Get(strings.Replace(shared.RequestURI(), "today", "yesterday", 1)).Text(".delivery-row .row-title")
	if midnight().Equal(began) && (rows != 1 || !strings.Contains(today, "after.midnight") || !strings.Contains(today, "00:10:") || yesterday != "before.midnight") {
		t.Errorf("today has %q, and yesterday has %q", today, yesterday)
	}
}
