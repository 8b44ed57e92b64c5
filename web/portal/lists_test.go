package portal_test

import (
	"encoding/csv"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/browser"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

// skippedMany writes n skipped deliveries of a type, a second apart.
func (s scene) skippedMany(endpointID, eventType string, n int) {
	s.Exec(`WITH event AS (
			INSERT INTO events (id, account_id, sequence, type, payload, created_at)
			SELECT 'evt_' || $2 || n, 'acme', -n - (SELECT count(*) FROM events), $2, '1', now() - n * interval '1 second' FROM generate_series(1, $3::int) n RETURNING *
		)
		INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, created_at)
		SELECT 'dlv_' || id, account_id, id, $1, type, 1, created_at FROM event`, endpointID, eventType, n)
	s.Exec("INSERT INTO undelivered SELECT * FROM undelivered_source ON CONFLICT DO NOTHING")
}

func TestDeliveriesAreCountedUpToACapAndAReplayOfAllHasNone(t *testing.T) {
	s := newScene(t)
	orders := s.Named("Orders")
	s.skippedMany(orders, "many", 1000)
	s.skippedMany(orders, "some", 70)
	s.PublishPast(s.Scope, orders, "some", "1", time.Hour, site.FailedAt(time.Hour))
	for query, want := range map[string]string{
		"": "1,000+ deliveries", "state=skipped": "1,000+ deliveries", "event_type=many": "1,000 deliveries",
		"event_type=some": "71 deliveries", "event_type=some&state=skipped": "70 deliveries", "cause=502": "1 delivery",
	} {
		page := s.Owner.Get("/a/acme/deliveries?" + query)
		if older, paged := page.Find("[rel=next]").Attr("href"); paged {
			page = s.Owner.Get(older)
		}
		if got := page.Text("[data-count]"); got != want {
			t.Errorf("%q counts %q, want %s", query, got, want)
		}
	}

	confirm := s.Owner.Get(s.Owner.Get("/a/acme/deliveries?state=skipped").Find("[data-replay-all]").AttrOr("href", ""))
	site.WantText(t, confirm, "#replay-all", "1,070 deliveries to replay")
	site.WantText(t, confirm.Form("#replay-all").Submit().Follow(), "#replay", "Replaying 1,070 deliveries")
	const gaps = "(SELECT due_at - lag(due_at) OVER (ORDER BY created_at, delivery_id) AS gap FROM owed_sends JOIN deliveries d ON d.id = delivery_id) gaps"
	s.WantCount(s.Count("owed_sends")-1, gaps+" WHERE gap = interval '20 milliseconds'")
	s.Exec("UPDATE owed_sends SET due_at = due_at + interval '1 hour'")
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/dlv_evt_many1000"), "#verdict", "one of many")
}

func TestReplayOfAllTakesWhatItCountedAndIsLoggedOnce(t *testing.T) {
	s := newScene(t)
	orders, paused, other := s.Named("Orders"), s.Named("Paused"), s.Account("other")
	fail := func(scope auth.Scope, endpointID, eventType string, ago time.Duration) string {
		return s.PublishPast(scope, endpointID, eventType, "1", ago, site.FailedAt(ago))
	}
	fail(s.Scope, orders, "a", time.Hour)
	fail(s.Scope, orders, "a", time.Hour)
	mended := fail(s.Scope, orders, "a", time.Hour)
	fail(s.Scope, orders, "b", time.Hour)
	fail(s.Scope, paused, "a", time.Hour)
	fail(other, s.Endpoint(other, s.Receiver.URL).ID, "a", time.Hour)
	s.SetStatus(s.Scope, paused, endpoint.Paused)

	const path = "/a/acme/deliveries?confirm=replay&event_type=a&state=failed"
	confirm := s.Owner.Get(path)
	site.WantText(t, confirm, "#replay-all", "3 deliveries to replay", "3 failed", "1 is left out")
	viewer := s.Member(s.Scope, "viewer@example.com", auth.Viewer)
	viewer.Get(path).Want(403)
	viewer.Post("/a/acme/deliveries/replay", confirm.Form("#replay-all").Values).Want(403)

	s.AddPast(mended, site.PassedAt(0))
	fail(s.Scope, orders, "a", 0)
	progress := confirm.Form("#replay-all").Submit().Follow()
	site.WantText(t, progress, "#replay", "Replaying 3 deliveries", "Passed over1", "Remaining2")
	site.WantText(t, s.Owner.Get(progress.Find(".back").AttrOr("href", "")), "#state [selected]", "Failed")
	site.WantText(t, s.Owner.Get("/a/acme/activity"), "#activity", "replayed 3 deliveries", "state failed, event type a")
	if queued, logged := s.Count("owed_sends"), s.Count("audit_log WHERE action = 'replayed'"); queued != 2 || logged != 1 {
		t.Errorf("%d replays are queued and %d entries logged", queued, logged)
	}
}

func TestRowsShowTheirPayloadAndReplayStaysOnTheFilteredList(t *testing.T) {
	s := newScene(t)
	orders := s.Named("Orders")
	large := s.PublishPast(s.Scope, orders, "a", "{\n  \"name\": \"Zo\\u00eb <b>\",\n  \"text\": \""+strings.Repeat("é", rig.MaxPayloadBytes/2-100)+`"}`, time.Hour, site.FailedAt(time.Hour))
	page := s.Owner.Get("/a/acme/deliveries?state=failed&range=3d")
	if got := page.Find(".row-payload").Text(); !strings.HasPrefix(got, `{ "name": "Zoë <b>", "text": "éé`) || len(page.Body) > 20_000 {
		t.Errorf("a page of %d bytes previews %.100q", len(page.Body), got)
	}

	opened := s.Owner.Get(page.Find(".delivery-row").AttrOr("href", ""))
	after := page.Form(".row-action").Submit().Follow()
	site.WantText(t, after, "#state [selected], #range [selected], .notice", "Failed", "The last 3 days", "The replay is queued")
	site.WantText(t, after, "[data-key="+large+"]", "Replay queued")

	for _, delivery := range []site.Response{opened, opened.Form("form:has(#replay)").Submit().Follow()} {
		if back := delivery.Find(".back").AttrOr("href", ""); back != "/a/acme/deliveries?range=3d&state=failed" {
			t.Errorf("the way back is %s", back)
		}
	}
}

func TestNamedRangeAndExactTimesBothApply(t *testing.T) {
	s := newScene(t)
	orders := s.Named("Orders")
	for eventType, ago := range map[string]time.Duration{"old": 100 * time.Hour, "middle": 30 * time.Hour, "new": time.Minute} {
		s.PublishPast(s.Scope, orders, eventType, "1", ago)
	}
	until := url.QueryEscape(time.Now().Add(-2 * time.Hour).Format(time.RFC3339))
	for _, list := range []string{"/a/acme/deliveries", "/a/acme/events"} {
		if got := s.Owner.Get(list + "?range=3d&since=2020-01-01&until=" + until).Text(".row-title"); got != "middle" {
			t.Errorf("%s lists %q", list, got)
		}
		page := s.Owner.Get(list + "?range=1h&until=" + until).Want(422)
		if site.WantText(t, page, "#range-note", "outside the exact times"); page.Find(".empty").Length() > 0 {
			t.Errorf("a refused filter is shown as an empty list: %s", page)
		}
	}
}

func TestEventRowsShowHowTheirDeliveriesFared(t *testing.T) {
	s := newScene(t)
	s.Named("Orders", "order.*")
	s.Named("Shipping", "order.*")
	s.Named("Billing", "order.*", "invoice.*")
	order, invoice, refund := s.Publish(s.Scope, "order.made", "1"), s.Publish(s.Scope, "invoice.paid", "1"), s.Publish(s.Scope, "refund.made", "1")
	s.Exec("DELETE FROM owed_sends WHERE event_id = $1", order.ID)
	for i, past := range []rig.Past{site.PassedAt(0), site.FailedAt(0), site.PassedAt(0)} {
		s.AddPast(order.Deliveries[i].ID, past)
	}
	page := s.Owner.Get("/a/acme/events")
	for id, want := range map[string]string{order.ID: "1 failed 2 delivered", invoice.ID: "Pending", refund.ID: "Went to no endpoint"} {
		if got := page.Text("[data-key=" + id + "] .fared"); got != want {
			t.Errorf("an event fared %q, want %q", got, want)
		}
	}
}

func TestRowsStayUnderThePointerAndALostConnectionIsShown(t *testing.T) {
	s := newScene(t)
	orders := s.Named("Orders")
	fail := func(ago time.Duration) string {
		return s.PublishPast(s.Scope, orders, "a", "1", ago, site.FailedAt(ago))
	}
	mended, pointed := fail(time.Hour), fail(2*time.Hour)
	r := s.Browse(t)
	r.Go(r.Home + "/deliveries?state=failed")
	row := "[data-key=" + pointed + "]"
	top := func() float64 {
		return browser.Eval[float64](r.Page, `document.querySelector("`+row+`").getBoundingClientRect().top`)
	}
	r.Click(row + " .tick")
	r.Click(row + " .tick") // the tick is gone, and the pointer stays
	before, token := top(), `document.querySelector("#selection [name=form_token]").value`
	firstToken := browser.Eval[string](r.Page, token)

	s.AddPast(mended, site.PassedAt(0))
	fail(time.Minute)
	newest := fail(0)
	r.Returns()
	r.Sees("[data-held]", "This list has changed")
	if top() != before || r.Count(".delivery") != 2 || r.Count(".gone") != 1 {
		t.Errorf("the row moved from %v to %v, in a list of %d", before, top(), r.Count(".delivery"))
	}
	r.Click("h1")
	r.WaitFor("[data-key=" + newest + "]")
	if r.Count(".gone, [data-held]") > 0 || browser.Eval[string](r.Page, token) != firstToken {
		t.Error("the update left something behind, or changed a form's token")
	}

	browser.Eval[bool](r.Page, `window.online = fetch, fetch = () => Promise.reject(new TypeError("offline")), true`)
	r.Returns()
	r.Sees("[data-stale]", "The connection was lost. This page is as it was at")
	browser.Eval[bool](r.Page, `fetch = online, dispatchEvent(new Event("online"))`)
	testenv.Eventually(t, "the message to go", func() bool { return r.Count("[data-stale]") == 0 })
}

// export reads a CSV export, each row by the names of its columns.
func (s scene) export(path string) (rows []map[string]string) {
	records, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(s.Owner.Get(path).Want(200).Body, "\ufeff"))).ReadAll()
	s.Must(err)
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestExportLeavesNullsEmptyAndTextAsText(t *testing.T) {
	s := newScene(t)
	orders := s.Named("Orders")
	s.PublishPast(s.Scope, orders, "-1+1", "1", 2*time.Hour)
	tried := s.PublishPast(s.Scope, orders, "=cmd()", "1", time.Hour, site.FailedAt(time.Hour), rig.Past{Failure: attempt.Interrupted, Ago: time.Minute})
	s.Exec(`INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, number, total, requested_by, url, sent_at, duration_ms, failure_kind, error)
		SELECT 'att_1', account_id, event_id, endpoint_id, id, 'automatic', 1, 10, '@ann', 'http://a.example/', now(), 0, 'tls', $2 FROM deliveries WHERE id = $1`,
		tried, " =1,\"two\"\n=3'; --")

	want := []map[string]string{
		{"event_type": "'=cmd()", "state": "failed", "status": "502", "failure_kind": "", "error": "", "number": "", "of": ""},
		{"status": "", "failure_kind": "interrupted", "duration_ms": ""},
		{"status": "", "duration_ms": "0", "number": "1", "of": "10", "requested_by": "'@ann", "error": "' =1,\"two\"\n=3'; --"},
		{"event_type": "'-1+1", "state": "skipped", "attempt_id": "", "sent_at": "", "status": "", "duration_ms": ""},
	}
	rows := s.export("/a/acme/deliveries/export")
	if len(rows) != len(want) {
		t.Fatalf("the export is %q", rows)
	}
	for i, cells := range want {
		for name, value := range cells {
			if got, known := rows[i][name]; !known || got != value {
				t.Errorf("row %d has %s %q, want %q", i, name, got, value)
			}
		}
	}
}

func TestListsExportIsThePlainOneAfterAByteOrderMark(t *testing.T) {
	s := newScene(t)
	s.PublishPast(s.Scope, s.Named("Orders"), "Zoë", "1", time.Hour)
	plain := s.Owner.Get("/a/acme/deliveries/export").Body
	marked := s.Owner.Get(s.Owner.Get("/a/acme/deliveries").Find("a[data-download]").AttrOr("href", "")).Body
	if !strings.HasPrefix(plain, "delivery_id,") || !strings.Contains(plain, ",Zoë,") || marked != "\xef\xbb\xbf"+plain {
		t.Errorf("the exports are %q and %q", plain, marked)
	}
}

func TestExportHoldsEveryPageOfTheFilteredListAndNothingElse(t *testing.T) {
	s := newScene(t)
	other := s.Account("other")
	s.Endpoint(other, s.Receiver.URL)
	s.Publish(other, "a", "1")
	for range 26 {
		s.Named("Orders")
	}
	for _, eventType := range strings.Fields("a a a a a b a a a a a") {
		s.Publish(s.Scope, eventType, "1")
	}
	older := s.Owner.Get(s.Owner.Get("/a/acme/deliveries?event_type=a&range=1h").Find("[rel=next]").AttrOr("href", ""))
	rows, seen := s.export(older.Find("a[data-download]").AttrOr("href", "")), map[string]bool{}
	for _, row := range rows {
		if row["event_type"] == "a" {
			seen[row["delivery_id"]] = true
		}
	}
	if len(rows) != 260 || len(seen) != 260 {
		t.Errorf("%d rows hold %d deliveries of the type, want 260", len(rows), len(seen))
	}
	if rows := s.export("/a/acme/deliveries/export?state=failed"); len(rows) > 0 {
		t.Errorf("nothing has failed, and the export is %q", rows)
	}
	for query, cause := range map[string]string{"state=lost": "is not one of", "cause=9000": "failure kind", "since=soon": "is not a time"} {
		page := s.Owner.Get("/a/acme/deliveries/export?" + query).Want(422)
		site.WantText(t, page, "main", cause)
		if h := page.Header; !strings.HasPrefix(h.Get("Content-Type"), "text/html") || h.Get("Content-Disposition") != "" {
			t.Errorf("%s is answered with %v", query, h)
		}
	}
}

func TestEventBeforeASkippedMidnightIsListedUnderItsOwnDay(t *testing.T) {
	s := newScene(t)
	lateOnTheFifth := time.Date(2026, time.September, 6, 3, 30, 0, 0, time.UTC)
	s.PublishPast(s.Scope, s.Named("Orders"), "a", "1", time.Since(lateOnTheFifth))
	for days, want := range map[string]bool{"since=2026-09-05&until=2026-09-06": true, "since=2026-09-06&until=2026-09-07": false} {
		page := s.Owner.Get("/a/acme/events?tz=America/Santiago&" + days).Want(200)
		if listed := page.Find("main a[href*='/events/evt_']").Length() > 0; listed != want {
			t.Errorf("with %s it is listed: %v", days, listed)
		}
	}
}
