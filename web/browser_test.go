package web_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/browser"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// reader is the owner, in a browser.
type reader struct {
	*browser.Page
	t      *testing.T
	home   string
	clicks int
}

// browse logs in, after the given preparations, and opens the overview.
func (s scene) browse(t *testing.T, prepare ...func(*browser.Page)) *reader {
	t.Helper()
	r := &reader{Page: browser.Open(t), t: t, home: s.URL + "/a/acme"}
	for _, step := range prepare {
		step(r.Page)
	}
	r.Go(s.URL + "/login")
	r.Fill("#email", "owner@example.com")
	r.Fill("#password", rig.Password)
	r.Submit("main form button")
	return r
}

// restart goes back to the overview, and resets the count of clicks.
func (r *reader) restart() {
	r.t.Helper()
	r.Go(r.home)
	r.clicks = 0
}

// follow clicks, and fails the test on the fourth click since the overview.
func (r *reader) follow(selector string) {
	r.t.Helper()
	if r.clicks++; r.clicks > 3 {
		r.t.Errorf("%s is click %d from the overview", selector, r.clicks)
	}
	r.Submit(selector)
}

func (r *reader) search(text string) {
	r.t.Helper()
	r.restart()
	r.Fill("#search", text)
	r.follow(".search button")
}

func (r *reader) sees(selector string, parts ...string) {
	r.t.Helper()
	got := strings.Join(strings.Fields(r.Text(selector)), " ")
	for _, part := range parts {
		if !strings.Contains(got, part) {
			r.t.Errorf("%s reads %.1000q, want %q in it", selector, got, part)
		}
	}
}

// staysPut returns a check that the page has not been loaded again.
func (r *reader) staysPut() (check func()) {
	r.t.Helper()
	browser.Eval[bool](r.Page, "window.stayed = true")
	return func() {
		r.t.Helper()
		if !browser.Eval[bool](r.Page, "window.stayed === true") {
			r.t.Error("the page was loaded again")
		}
		if problems := r.ConsoleErrors(); len(problems) > 0 {
			r.t.Errorf("the console has %q", problems)
		}
	}
}

// returns acts as a reader who comes back to the tab, which refreshes it at once.
func (r *reader) returns() {
	r.t.Helper()
	browser.Eval[bool](r.Page, `document.dispatchEvent(new Event("visibilitychange")) && new Promise((done) => setTimeout(done, 0, true))`)
}

func failedAt(ago time.Duration) rig.Past { return rig.Past{Status: 502, Ago: ago} }
func passedAt(ago time.Duration) rig.Past { return rig.Past{Status: 200, Ago: ago} }

func (s scene) named(description string, eventTypes ...string) string {
	return s.Endpoint(s.scope, s.receiver.URL, endpoint.Fields{Description: &description, EventTypes: &eventTypes}).ID
}

func TestReaderLearnsWhatIsWrongAndWhyAnOrderDidNotArriveInThreeClicks(t *testing.T) {
	s := newScene(t)
	orders := s.named("Orders", "order.*")
	s.PublishPast(s.scope, s.named("Billing", "invoice.*"), "invoice.paid", "1", time.Hour, passedAt(time.Hour))
	s.PublishPast(s.scope, orders, "order.created", `{"order":10481}`, 9*time.Hour, passedAt(9*time.Hour))
	r := s.browse(t)
	r.sees(".banners", "No endpoint needs your attention")

	stayed := r.staysPut()
	s.PublishPast(s.scope, orders, "order.created", `{"order":10482}`, 5*time.Hour, failedAt(5*time.Hour), failedAt(2*time.Hour))
	r.returns()
	r.sees("[data-health=failing]", "failed every delivery for 5 hours", "Orders", "1 event undelivered", "502")
	stayed()

	r.search("10482")
	r.sees("mark", "10482")
	r.follow(".event-row")
	r.sees(".trace-row[data-state=failed]", "Orders", "Failed after 2 attempts. No more attempts are coming", "502")
	r.follow(".trace-row")
	r.sees("#replay.primary", "Replay now")

	s.Publish(s.scope, "refund.made", `{"order":10483}`)
	r.search("10483")
	r.follow(".event-row")
	r.sees("#trace", "This event was not sent anywhere", "It is not subscribed to this type. By today's settings it gets order.*")

	r.search("10484")
	r.sees("[data-searched]", "No match for 10484 in all the events that we keep.")
}

func TestNextTryIsRightWhenTheReadersClockIsTenMinutesOff(t *testing.T) {
	s := newScene(t)
	delivery := s.PublishPast(s.scope, s.named("Orders"), "order.created", "1", time.Minute, failedAt(time.Minute))
	s.Owe(delivery, 2)
	s.Exec("UPDATE owed_sends SET due_at = now() + interval '5 hours 29 minutes'")
	r := s.browse(t, func(p *browser.Page) { p.ShiftClock(10 * time.Minute) })
	if ahead := time.Until(time.UnixMilli(browser.Eval[int64](r.Page, "Date.now()"))); ahead < 5*time.Minute {
		t.Fatalf("the reader's clock is only %s ahead", ahead)
	}
	// A countdown by the reader's clock would say "5 h 18 min".
	r.sees(".delivery-row[data-state=retrying]", "Attempt 2 of 10 in 5 h 2")
	r.follow(".delivery-row[data-state=retrying]")
	browser.Eval[string](r.Page, `document.querySelector("[data-countdown]").textContent = ""`)
	r.WaitFor("[data-countdown]:not(:empty)")
	r.sees("#verdict", "Attempt 2 of 10 in 5 h 2", "The last attempt is at about")

	// The attempt then appears by itself, and what the reader opened stays open.
	stayed := r.staysPut()
	r.Click("#payload summary")
	s.Exec("UPDATE owed_sends SET due_at = now()")
	r.returns()
	testenv.Eventually(t, "the countdown to end", func() bool { return r.Text("[data-countdown]") == "Sending" })
	s.StartWorker()
	r.sees("#delivery[data-state=delivered]", "Delivered on attempt 2 of 10")
	r.WaitFor("#payload[open]")
	stayed()
}

func TestReaderResendsYesterdaysOutageInThreeClicksAndWatchesIt(t *testing.T) {
	s := newScene(t)
	orders := s.Endpoint(s.scope, s.receiver.URL, endpoint.Fields{MaxInFlight: new(2)}).ID
	for _, e := range []struct {
		payload string
		ago     time.Duration
		status  int
	}{
		{"0", 200 * time.Hour, 500}, {"1", 30 * time.Hour, 200},
		{"2", 26 * time.Hour, 502}, {"3", 25 * time.Hour, 502}, {"4", 24 * time.Hour, 502}, {"5", 23 * time.Hour, 200},
	} {
		s.PublishPast(s.scope, orders, "order.created", e.payload, e.ago, rig.Past{Status: e.status, Ago: e.ago})
	}
	hold, release := rig.Hold(200)
	s.receiver.Script(rig.Status(200), hold)
	r := s.browse(t)
	r.sees("[data-backlog]", "Working again. 4 events since")
	r.follow("[data-backlog] [data-recover]")
	r.sees("#preview", "4 events to send")
	r.follow("[data-outage]")
	r.sees("#preview", "3 events to send", "3 failed", "They arrive after newer events")
	r.follow("#preview button")

	stayed := r.staysPut()
	r.sees("[data-recovery=running] .tally", "Total 3 Delivered 0 Failed 0 Remaining 3")
	s.StartWorker()
	r.WaitFor(`progress[max="3"][value="1"]`)
	r.sees(".tally", "Delivered 1 Failed 0 Remaining 2")
	release()
	r.sees("[data-recovery=finished]", "Finished with no failure", "Undelivered to this endpoint now: 1 event", "Total 3 Delivered 3 Failed 0 Remaining 0")
	stayed()
	var got string
	for _, request := range s.receiver.Requests() {
		got += string(request.Body)
	}
	if got != "234" {
		t.Errorf("the receiver got the events %s, want 234", got)
	}
}

func TestReplayWorksWithoutScript(t *testing.T) {
	s := newScene(t)
	s.PublishPast(s.scope, s.named("Orders"), "order.created", "1", time.Hour, failedAt(time.Hour))
	r := s.browse(t, (*browser.Page).DisableScript)
	r.follow(".delivery-row[data-state=failed]")
	r.follow("#replay")
	r.WaitFor("#delivery[data-state=failed]")
	s.StartWorker()
	r.sees("#delivery[data-state=delivered]", "Delivered by a replay", "owner@example.com")
	if r.Count("[data-copy]:not([hidden])") > 0 || len(s.receiver.Requests()) != 1 {
		t.Errorf("script ran, or the receiver got %d requests", len(s.receiver.Requests()))
	}
}

func TestLivePagesShowATestsResultAndKeepWhatTheReaderDid(t *testing.T) {
	s := newScene(t)
	orders := s.named("Orders")
	failed := s.PublishPast(s.scope, orders, "order.created", "1", time.Hour, failedAt(time.Hour))
	r := s.browse(t)
	r.follow(".banner-subject a")
	r.follow("#test button")
	stayed := r.staysPut()
	r.sees("[data-test=pending]", "is on its way")
	r.Click("#past details summary")
	s.StartWorker()
	r.sees("[data-test=delivered]", "200")
	r.sees("[data-backlog]", "Working again. 1 event since")
	r.WaitFor("#past details[open]")
	stayed()

	// A row is ticked while a refresh is on its way, and a new row lands above it.
	r.Go(r.home + "/deliveries")
	stayed = r.staysPut()
	tick := `document.querySelector("input[value=` + failed + `]")`
	first := s.PublishPast(s.scope, orders, "order.created", "2", 0)
	browser.Eval[bool](r.Page, `{ const plain = fetch; fetch = (url) => (window.fetches = (window.fetches ?? 0) + 1, fetches > 1 || `+tick+`.click(), plain(url)); true }`)
	r.returns()
	r.WaitFor("[data-key=" + first + "]")
	r.WaitFor("[data-key=" + failed + "] input:checked")

	// While it stays ticked, no row moves.
	second := s.PublishPast(s.scope, orders, "order.created", "3", 0)
	r.returns()
	if fetches := browser.Eval[int](r.Page, "fetches"); fetches != 1 {
		t.Errorf("the list was fetched %d times under a ticked row", fetches-1)
	}
	stayed()
	r.Submit("#selection button")
	r.sees(".notice", "Replaying the 1 selected")
	r.WaitFor("[data-key=" + second + "]")
	r.returns()
	r.WaitFor("[data-key=" + failed + "] [data-state=delivered]")
}

func TestTodayIsTheDayOfAReaderInAuckland(t *testing.T) {
	s := newScene(t)
	auckland, err := time.LoadLocation("Pacific/Auckland")
	s.Must(err)
	orders := s.named("Orders")
	r := s.browse(t, func(p *browser.Page) { p.Zone(auckland.String()) })
	midnight := func() time.Time {
		year, month, day := time.Now().In(auckland).Date()
		return time.Date(year, month, day, 0, 0, 0, 0, auckland)
	}
	began := midnight()
	s.PublishPast(s.scope, orders, "before.midnight", "1", time.Since(began)+10*time.Minute)
	s.PublishPast(s.scope, orders, "after.midnight", "1", time.Since(began)-10*time.Minute)

	r.Go(r.home + "/deliveries")
	r.Fill("#range", "today")
	r.Submit(".filters button")
	today, rows := r.Text("#deliveries"), r.Count(".delivery-row")
	r.sees("footer", "Times are in Pacific/Auckland")
	shared, err := url.Parse(r.URL())
	s.Must(err)
	// The link means the same to a colleague whose zone we do not know.
	yesterday := s.owner.Get(strings.Replace(shared.RequestURI(), "today", "yesterday", 1)).Text(".delivery-row .row-title")
	if midnight().Equal(began) && (rows != 1 || !strings.Contains(today, "after.midnight") || !strings.Contains(today, "00:10:") || yesterday != "before.midnight") {
		t.Errorf("today has %q, and yesterday has %q", today, yesterday)
	}
}
