package portal_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

func TestEventPageAccountsForEveryEndpointAndSendsToOneThatMissedIt(t *testing.T) {
	s := newScene(t)
	off, unsubscribed, changed := s.Named("Off"), s.Named("Billing", "invoice.*"), s.Named("Changed", "invoice.*")
	s.SetStatus(s.Scope, off, endpoint.Disabled)
	const payload = `{"z":1,  "amount":1.10}`
	request := publish.Event{Type: "order.created", Payload: []byte(payload), IdempotencyKey: "once"}
	event := s.PublishEvent("acme", request)
	later := s.Named("Later")
	s.Edit(s.Scope, changed, endpoint.Fields{EventTypes: &[]string{}})

	path := "/a/acme/events/" + event.ID
	page := s.Owner.Get(path).Want(200)
	site.WantText(t, page, ".trace-row[data-state=skipped]", "Off", "Never sent, because the endpoint was disabled")
	site.WantText(t, page, "[data-key="+unsubscribed+"]", "not subscribed to this type", "invoice.*")
	site.WantText(t, page, "[data-key="+changed+"]", "At the time it took invoice.*. Its present subscriptions and channels would take it.")
	site.WantText(t, page, "[data-key="+later+"]", "after the event")

	form := page.Form("[data-key=" + unsubscribed + "] form")
	if first, second := form.Submit().Want(303).Location(), form.Submit().Want(303).Location(); first != second {
		t.Errorf("two clicks made %s and %s", first, second)
	}
	s.StartWorker()
	s.WaitIdle()
	secret, err := s.Endpoints.Reveal(t.Context(), s.Scope, unsubscribed)
	s.Must(err)
	got := s.Receiver.Wait(1)
	site.WantSigned(t, got[0], secret, payload)
	if len(got) != 1 || got[0].Header.Get("webhook-id") != event.ID {
		t.Errorf("the receiver got %+v", got)
	}
	site.WantText(t, s.Owner.Get(path), ".trace-row[data-state=delivered]", "Billing")
	if again, err := s.Publisher.Publish(s.Operator, "acme", request); err != nil || len(again.Deliveries) != len(event.Deliveries) {
		t.Errorf("the same publish now answers %+v, %v", again, err)
	}

	s.SetStatus(s.Scope, later, endpoint.Paused)
	site.WantText(t, page.Form("[data-key="+later+"] form").Submit().Want(409), "main", "resume it")
	s.Owner.Post(path+"/send", url.Values{"endpoint_id": {s.Endpoint(s.Account("other"), s.Receiver.URL).ID}}).Want(404)

	test, err := s.Publisher.Test(t.Context(), s.Scope, changed, "")
	s.Must(err)
	site.WantText(t, s.Owner.Get("/a/acme/events/"+test.ID), "[data-key="+later+"]", "a test of another endpoint")
}

func TestEventPageCountsTheCopiesThatMayHaveArrived(t *testing.T) {
	s := newScene(t)
	orders := s.Named("Orders")
	page := func(past ...rig.Past) site.Response {
		return s.Owner.Get("/a/acme/events/" + s.Delivery(s.Scope, s.PublishPast(s.Scope, orders, "a", "1", time.Hour, past...)).EventID)
	}
	refused := rig.Past{Failure: attempt.Connect, Ago: 4 * time.Minute}
	site.WantText(t, page(refused, rig.Past{Failure: attempt.ReadTimeout, Ago: 3 * time.Minute}, site.FailedAt(2*time.Minute), site.PassedAt(0)),
		"[data-copies]", "Your server may have received this 3 times", "got no response", "answered with 502", "accepted with 200")
	if text := page(refused, refused, site.PassedAt(0)).Text("[data-copies]"); text != "" {
		t.Errorf("requests that never connected count as copies: %s", text)
	}
}

func TestSearchGoesStraightToAnIDOrAnIdempotencyKeyOfTheAccount(t *testing.T) {
	s := newScene(t)
	orders, other := s.Named("Orders"), s.Account("other")
	event := s.PublishEvent("acme", publish.Event{Type: "a", Payload: []byte("1"), IdempotencyKey: "Order_10482/paid"})
	foreign := s.PublishEvent(other.Account(), publish.Event{Type: "a", Payload: []byte(`"theirs"`), IdempotencyKey: "theirs"})
	delivery := s.PublishPast(s.Scope, orders, "a", "1", time.Hour)
	time.Sleep(time.Millisecond) // the ids of one millisecond differ only at their ends
	s.AddPast(delivery, site.FailedAt(0))
	host := s.Delivery(s.Scope, s.PublishTo(s.Scope, s.Receiver.URL)).Destination.ID
	recovery := s.Owner.Post("/a/acme/endpoints/"+orders+"/recover", url.Values{"since": {"2020-01-01"}}).Want(303).Location()

	for typed, want := range map[string]string{
		event.ID:                                     "/events/" + event.ID,
		` "` + strings.ToLower(event.ID) + `",`:      "/events/" + event.ID,
		"POST /hook webhook-id=" + event.ID + " 500": "/events/" + event.ID,
		delivery[:len(delivery)-2] + "…":             "/deliveries/" + delivery,
		delivery:                                     "/deliveries/" + delivery,
		s.Delivery(s.Scope, delivery).Latest().ID:    "/deliveries/" + delivery,
		orders: "/endpoints/" + orders,
		host:   "/callbacks/" + host,
		strings.TrimPrefix(recovery, "/a/acme/recoveries/"): strings.TrimPrefix(recovery, "/a/acme"),
	} {
		for _, box := range []string{"/a/acme/search?q=", "/a/acme/events?q="} {
			if got := s.Owner.Get(box + url.QueryEscape(typed)).Location(); got != "/a/acme"+want {
				t.Errorf("%s%s leads to %q, want %s", box, typed, got, want)
			}
		}
	}
	if got := s.Owner.Get("/a/acme/search?q=Order_10482/paid").Follow().Location(); got != "/a/acme/events/"+event.ID {
		t.Errorf("a key that nothing else mentions leads to %q", got)
	}
	for _, typed := range []string{foreign.ID, foreign.ID[:len(foreign.ID)-1], "theirs"} {
		site.WantText(t, s.Owner.Get("/a/acme/search?q="+typed).Follow().Want(200), "[data-searched]", "No match for "+typed)
	}
}

func TestSearchShowsEveryMatchOfAKeyOrOfACutOffID(t *testing.T) {
	s := newScene(t)
	orders := s.Named("Orders")
	keyed := s.PublishEvent("acme", publish.Event{Type: "order.made", Payload: []byte("1"), IdempotencyKey: "10482"})
	failed := s.Delivery(s.Scope, s.PublishPast(s.Scope, orders, "order.paid", `{"id":10482}`, time.Hour, site.FailedAt(time.Hour))).EventID
	for _, typed := range []string{"10482", "#10482", "order 10482", `"10482"`} {
		page := s.Owner.Get("/a/acme/search?q=" + url.QueryEscape(typed)).Follow().Want(200)
		site.WantText(t, page, "[data-searched]", "Found 2 events with 10482 in all the events that we keep")
		site.WantText(t, page, "[data-key="+keyed.ID+"]", "Idempotency key 10482", "Pending")
		site.WantText(t, page, "[data-key="+failed+"]", `{"id":10482}`, "Failed")
	}

	s.skippedMany(orders, "ABCDEFGH", 2)
	site.WantText(t, s.Owner.Get("/a/acme/search?q=evt_abcdefgh").Follow(), "[data-searched]", "Found 2 events")
	s.Exec(`WITH a AS (INSERT INTO actions (id, kind, account_id, state) VALUES ('act_1', 'recover', 'acme', 'finished'))
		INSERT INTO recoveries (id, action_id, account_id, endpoint_id, ending, ended_at)
		SELECT 'rcv_ABCDEFGH' || n, 'act_1', 'acme', $1, 'finished', now() FROM generate_series(1, 2) n`, orders)
	site.WantText(t, s.Owner.Get("/a/acme/search?q=rcv_ABCDEFGH").Follow(), "[data-similar]", "rcv_ABCDEFGH1", "rcv_ABCDEFGH2")
}

func TestSearchTakesABoundedStepAndSaysHowFarItLooked(t *testing.T) {
	s := newScene(t)
	s.PublishPast(s.Scope, s.Named("Orders", "none"), "rare.type", `{"order":10482}`, 100*time.Hour)
	// One event of 1 MiB an hour. Blanks are the quickest to search.
	s.Exec(`INSERT INTO events (id, account_id, sequence, type, payload, created_at)
		SELECT 'evt_' || n, 'acme', 100 - n, 'a', (SELECT rpad('1', 1 << 20)::bytea), now() - n * interval '1 hour' FROM generate_series(1, 65) n`)
	step, err := history.GetEvent(t.Context(), s.DB, s.Scope, "evt_64")
	s.Must(err)

	page := s.Owner.Get("/a/acme/events?q=10482").Want(200)
	site.WantText(t, page, "[data-searched]", "No match for 10482 in the events published between", "Older events have not been searched")
	if reached, err := time.Parse(time.RFC3339, page.Find("[data-searched] time").AttrOr("datetime", "")); err != nil || !reached.Equal(step.CreatedAt.Truncate(time.Millisecond)) {
		t.Errorf("it looked back to %s (%v), want %s", reached, err, step.CreatedAt)
	}
	page = s.Owner.Get(page.Find("[data-searched] a").AttrOr("href", "")).Want(200)
	site.WantText(t, page, "[data-searched]", "Found 1 event", "in all the events that we keep")
	site.WantText(t, page, "mark", "10482")
	site.WantText(t, s.Owner.Get("/a/acme/events?q=Rare.Type"), "[data-older]", "rare.type", "10482", "Skipped")

	// A browser takes the next step by itself.
	r := s.Browse(t)
	r.Go(r.Home + "/events?q=10482")
	r.Sees("p[data-searched]", "Found 1 event with 10482 in all the events that we keep")
}
