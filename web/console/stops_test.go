package console_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

type feedPage struct {
	Data    []struct{ Payload int }
	Next    string `json:"next_cursor"`
	HasMore bool   `json:"has_more"`
	Held    struct{ Reason, Message string }
}

// wantFeed reads the feed after a cursor, and compares its payloads, has_more and the reason that it waits.
func (s operatorScene) wantFeed(cursor, want string) feedPage {
	s.t.Helper()
	page := site.JSON[feedPage](s.API.Get(site.AcmeAPI + "/feed?cursor=" + cursor).Want(200))
	if got := strings.TrimSpace(fmt.Sprint(page.Data, " ", page.HasMore, " ", page.Held.Reason)); got != want {
		s.t.Errorf("the feed is %q, want %q", got, want)
	}
	return page
}

func TestNothingLeavesOnceAWithdrawalIsAcceptedAndCancelLetsTheRestGo(t *testing.T) {
	s := newOperatorScene(t)
	ordered := rig.NewReceiver(t)
	hook := s.Endpoint(s.Scope, s.Receiver.URL).ID
	s.Endpoint(s.Scope, ordered.URL, endpoint.Fields{Ordered: new(true)})
	s.Publish(s.Scope, "good", "1")
	bad := s.Publish(s.Scope, "bad", "2")
	s.Publish(s.Scope, "bad", "3")
	s.Publish(s.Scope, "good", "4")
	a := site.JSON[bulkAction](s.API.Do("POST", "/api/v1/bulk-actions", `{"action": "withdraw", "since": "2020-01-01", "event_types": ["bad"], "reason": "r"}`).Want(202))

	// No worker has done a step of it.
	s.StartWorker()
	s.awaitSetAside(3)
	s.Receiver.Wait(2)
	if got := fmt.Sprint(len(s.Receiver.Requests()), bodiesAt(ordered)); got != "2 [1]" {
		t.Errorf("the receivers got %s", got)
	}
	cursor := s.wantFeed("", "[{1}] false withdrawal").Next
	s.API.Do("POST", site.AcmeAPI+"/deliveries/"+bad.Deliveries[0].ID+"/replay", "").Want(409)
	s.Owner.Post("/a/acme/events/"+bad.ID+"/send", map[string][]string{"endpoint_id": {hook}}).Want(409)

	s.API.Do("POST", "/api/v1/bulk-actions/"+a.ID+"/cancel", "").Want(200)
	s.wantFeed(cursor, "[{2} {3} {4}] false")
	s.round()
	s.WaitIdle()
	if got := fmt.Sprint(len(s.Receiver.Requests()), bodiesAt(ordered)); got != "4 [1 2 3 4]" {
		t.Errorf("after Cancel the receivers got %s", got)
	}
	site.WantText(t, s.admin.Get("/staff/bulk-actions/"+a.ID), "#bulk", "Cancelled", "Remaining2", "no longer stopped")
	if rest := s.finish(s.API.Do("POST", "/api/v1/bulk-actions/"+a.ID+"/continue", "")); rest.Done != 2 {
		t.Errorf("the rest is %+v", rest)
	}
	s.wantFeed(cursor, "[{4}] false")
}

func TestFeedWaitsBeforeTheFirstHeldEventAndMissesNothing(t *testing.T) {
	s := newOperatorScene(t)
	s.Publish(s.Scope, "order.created", "1")
	bad := s.Publish(s.Scope, "invoice.paid", "2")
	s.Publish(s.Scope, "order.created", "3")
	s.Publish(s.Scope, "invoice.paid", "4")
	s.API.Do("PUT", "/api/v1/holds/bad", `{"reason": "For staff", "notice": "We are checking.", "event_types": ["invoice.*"]}`).Want(201)
	first := s.wantFeed("", "[{1}] false hold")
	if m := first.Held.Message; !strings.HasSuffix(m, "We are checking.") || strings.Contains(m, "For staff") {
		t.Errorf("it says %q", m)
	}
	s.wantFeed("&limit=1", "[{1}] false")
	s.wantFeed(first.Next, "[] false hold")
	s.API.Do("POST", site.AcmeAPI+"/events/"+bad.ID+"/withdraw", `{"reason": "r"}`).Want(200)
	s.wantFeed(first.Next+"&include_withdrawn=true", "[] false hold")
	second := s.wantFeed(first.Next, "[{3}] false hold")

	// A poll that waits is woken by the release, though nothing is published.
	release := time.AfterFunc(200*time.Millisecond, func() { _, _ = s.DB.DeleteHold(t.Context(), "bad") })
	defer release.Stop()
	began := time.Now()
	last := s.wantFeed(second.Next+"&wait=25", "[{4}] false")
	if time.Since(began) > 20*time.Second {
		t.Error("the poll waited out its time")
	}

	s.API.Do("PUT", site.AcmeAPI, `{"name": "Acme", "suspended": true}`).Want(200)
	s.wantFeed(last.Next, "[] false")
	s.Publish(s.Scope, "order.created", "5")
	s.wantFeed(last.Next, "[] false suspension")
	s.API.Do("PUT", site.AcmeAPI, `{"name": "Acme", "suspended": false}`).Want(200)
	s.wantFeed(last.Next, "[{5}] false")
}

func TestReleaseWaitsForNoOtherAccountsErasureAndForNoEarlierRelease(t *testing.T) {
	s := newOperatorScene(t)
	hook := s.Endpoint(s.Scope, s.Receiver.URL).ID
	s.Account("other")
	s.API.Do("POST", "/api/v1/accounts/other/events", `{"type": "a", "payload": 1, "subject": "somebody"}`).Want(202)
	s.API.Do("POST", "/api/v1/accounts/other/erasures", `{"subject": "somebody"}`).Want(202)
	s.Exec(`WITH event AS (
			INSERT INTO events (id, account_id, sequence, type, payload, created_at) SELECT 'evt_' || n, 'acme', -n, 'a', '1', now() FROM generate_series(1, 1200) n RETURNING *
		), delivery AS (
			INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, created_at)
			SELECT 'dlv_' || id, account_id, id, $1, type, 1, created_at FROM event RETURNING *
		)
		INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, number, due_at, state, held_by)
		SELECT account_id, event_id, endpoint_id, id, 'automatic', 1, now(), 'held', 'hld_ended' FROM delivery`, hook)
	s.Must(sendqueue.Release(t.Context(), s.DB))
	s.WantCount(1199, "(SELECT due_at - lag(due_at) OVER (ORDER BY id) AS gap FROM owed_sends) gaps WHERE gap = interval '10 milliseconds'")
	s.WantCount(0, "releases")
	s.Exec("UPDATE owed_sends SET due_at = due_at + interval '1 hour'")

	s.API.Do("PUT", "/api/v1/holds/later", `{"reason": "r"}`).Want(201)
	s.StartWorker()
	single := s.PublishOne(s.Scope)
	s.awaitSetAside(1)
	s.API.Do("DELETE", "/api/v1/holds/later", "").Want(204)
	s.Must(sendqueue.Release(t.Context(), s.DB))
	s.WantCount(0, "owed_sends WHERE delivery_id = $1 AND due_at > now() + interval '1 second'", single)
	s.WaitState(s.Scope, single, history.Delivered)
	s.WantCount(1, "events_being_withdrawn")
}

func TestRowOffersNoReplayOfAHeldType(t *testing.T) {
	s := newOperatorScene(t)
	orders := s.Named("Orders")
	s.PublishPast(s.Scope, orders, "bad", "1", time.Hour, site.FailedAt(time.Hour))
	free := s.PublishPast(s.Scope, orders, "good", "2", time.Hour, site.FailedAt(time.Hour))
	s.API.Do("PUT", "/api/v1/holds/bad", `{"reason": "r", "event_types": ["bad"]}`).Want(201)
	for _, path := range []string{"/deliveries", "/endpoints/" + orders} {
		if buttons := s.Owner.Get("/a/acme" + path).Find(".row-action button"); buttons.Length() != 1 || buttons.AttrOr("value", "") != free {
			t.Errorf("%q has %d Replay buttons, want one for the type that is not held", path, buttons.Length())
		}
	}
}
