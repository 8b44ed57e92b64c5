package portal_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/seed"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// world plays a random history against real workers. What it expects of the
// pages comes from what it did and what its receiver saw, and never from Waybill's tables.
type world struct {
	scene
	t         *testing.T
	random    *rand.Rand
	endpoints []*playedEndpoint
	events    []*playedEvent

	mu  sync.Mutex
	log []answered
}

type answered struct {
	to      *playedEndpoint
	eventID string
	status  int
}

type playedEndpoint struct {
	id, prefix string
	// retries is true if a failure leaves a retry that falls due after the test has ended.
	retries, filtered bool
	status            endpoint.Status
	answers           int
	dropped           int
}

type playedEvent struct {
	id         string
	deliveries []*playedDelivery
}

type playedDelivery struct {
	id, eventID string
	to          *playedEndpoint
	// cancelledBy is the status that the endpoint was given while a send was still to come.
	cancelledBy endpoint.Status
}

func TestEveryScreenAgreesWithTheReceiversLog(t *testing.T) {
	t.Parallel()
	runSeed := seed.Read(t)
	for round := range uint64(8) {
		t.Run(fmt.Sprint("round ", round), func(t *testing.T) {
			w := &world{scene: newScene(t), t: t, random: rand.New(rand.NewPCG(round, runSeed))}
			w.setUp()
			staff := w.support()
			for step := range 24 {
				w.play()
				w.settle()
				if step%6 == 5 {
					w.checkAccount(staff)
				}
			}
			for _, e := range w.events {
				w.checkEvent(staff, e)
			}
		})
	}
}

func (w *world) setUp() {
	policies := map[bool]*string{true: w.Policy("patient", 20, 3600), false: w.Policy("once", 1, 1)}
	for i := range 3 {
		e := &playedEndpoint{
			prefix: []string{"invoice.", "order.", "order."}[i], retries: i == 1 || w.random.IntN(2) == 0,
			filtered: w.random.IntN(4) == 0, status: endpoint.Active, answers: 200,
		}
		fields := endpoint.Fields{EventTypes: &[]string{e.prefix + "*"}, RetryPolicy: policies[e.retries]}
		if e.filtered {
			fields.Filter = new("payload.amount > 100")
		}
		e.id = w.Endpoint(w.Scope, fmt.Sprint(w.Receiver.URL, "/", i), fields).ID
		w.endpoints = append(w.endpoints, e)
	}
	w.Receiver.Script(func(reply http.ResponseWriter, req *http.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		e := w.endpoints[req.URL.Path[1]-'0']
		w.log = append(w.log, answered{e, req.Header.Get("webhook-id"), e.answers})
		reply.WriteHeader(e.answers)
	})
	w.StartWorker()
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func (w *world) play() {
	e := pick(w.random, w.endpoints...)
	switch n := w.random.IntN(20); {
	case n < 9 || len(w.events) == 0:
		w.publish(pick(w.random, "invoice.paid", "invoice.paid", "order.created", "order.created", "order.created", "user.created"),
			pick(w.random, `{"amount": 500}`, `{"amount": 500}`, `{"amount": 500}`, `{"amount": 5}`, `{}`))
	case n < 14:
		w.mu.Lock()
		defer w.mu.Unlock()
		e.answers = pick(w.random, 200, 200, 400, 401, 413, 503)
	case n < 17 && e.status != endpoint.Deleted:
		w.switchTo(e, pick(w.random, endpoint.Active, endpoint.Active, endpoint.Paused, endpoint.Paused, endpoint.Disabled, endpoint.Disabled, endpoint.Deleted))
	default:
		for _, d := range pick(w.random, w.events...).deliveries {
			if d.to.status == endpoint.Active {
				w.Owner.Post("/a/acme/deliveries/"+d.id+"/replay", nil).Want(303)
				w.settle()
			}
		}
	}
}

func (w *world) publish(eventType, payload string) {
	receipt := w.Publish(w.Scope, eventType, payload)
	event := &playedEvent{id: receipt.ID}
	for _, e := range w.endpoints {
		if e.status == endpoint.Deleted || !strings.HasPrefix(eventType, e.prefix) {
			continue
		}
		if e.filtered && payload == `{}` {
			e.dropped++
		}
		if e.filtered && payload != `{"amount": 500}` {
			continue
		}
		d := &playedDelivery{eventID: receipt.ID, to: e}
		if e.status == endpoint.Disabled {
			d.cancelledBy = e.status
		}
		for _, made := range receipt.Deliveries {
			if made.EndpointID == e.id {
				d.id = made.ID
			}
		}
		event.deliveries = append(event.deliveries, d)
	}
	if len(event.deliveries) != len(receipt.Deliveries) {
		w.t.Fatalf("%s %s got %d deliveries, want %d", eventType, payload, len(receipt.Deliveries), len(event.deliveries))
	}
	w.events = append(w.events, event)
}

func (w *world) deliveries() (all []*playedDelivery) {
	for _, e := range w.events {
		all = append(all, e.deliveries...)
	}
	return all
}

func (w *world) switchTo(e *playedEndpoint, status endpoint.Status) {
	for _, d := range w.deliveries() {
		if d.to == e && status.Off() && w.owed(d) {
			d.cancelledBy = status
		}
	}
	e.status = status
	w.SetStatus(w.Scope, e.id, status)
	w.Waker.Wake(e.id)
}

func (w *world) settle() {
	testenv.Eventually(w.t, "what is due to be recorded", func() bool {
		return w.Count("owed_sends o JOIN endpoints e ON e.id = o.endpoint_id WHERE e.status <> 'paused' AND o.due_at < now() + interval '1 minute'") == 0
	})
}

// answersTo lists the statuses that the receiver gave a delivery.
func (w *world) answersTo(d *playedDelivery) (statuses []int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range w.log {
		if a.to == d.to && a.eventID == d.eventID {
			statuses = append(statuses, a.status)
		}
	}
	return statuses
}

func (w *world) arrived(d *playedDelivery) bool { return slices.Contains(w.answersTo(d), 200) }

// owed reports whether an automatic attempt is still to come.
func (w *world) owed(d *playedDelivery) bool {
	return !w.arrived(d) && d.cancelledBy == "" && (d.to.retries || len(w.answersTo(d)) == 0)
}

// waitingHelps reports whether a retry can be expected to succeed with no change to the receiver.
func (w *world) waitingHelps(d *playedDelivery) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	var last int
	// since is whether others were accepted after the last refusal, and between whether that was so between two of them.
	var since, between bool
	for _, a := range w.log {
		switch {
		case a.to != d.to:
		case a.eventID == d.eventID:
			between = a.status == last && (between || since)
			last, since = a.status, false
		case a.status == 200:
			since = true
		}
	}
	return last == 503 || last != 413 && !between && (since || last == 400)
}

type expected struct{ kind, step, verdict, words string }

func (w *world) expect(d *playedDelivery) expected {
	resend := map[endpoint.Status]string{endpoint.Active: "replay", endpoint.Paused: "resume", endpoint.Disabled: "enable", endpoint.Deleted: "send_elsewhere"}[d.to.status]
	switch tries := len(w.answersTo(d)); {
	case w.arrived(d):
		return expected{"delivered", "nothing", "all_delivered", "Delivered"}
	case w.owed(d) && d.to.status == endpoint.Paused:
		return expected{"held", "resume", "switched_off", "because the endpoint is paused"}
	case w.owed(d) && w.waitingHelps(d):
		return expected{"retrying", "wait", "theirs", "nothing to do"}
	case w.owed(d):
		return expected{"needs_fix", "fix", "theirs", "needs a fix"}
	case tries == 0:
		return expected{"skipped", resend, "switched_off", "Never sent, because the endpoint was " + string(d.cancelledBy)}
	default:
		return expected{"failed", resend, "theirs", fmt.Sprint("Failed after ", tries)}
	}
}

func (w *world) checkEvent(staff *site.Client, e *playedEvent) {
	eventPage := w.Owner.Get("/a/acme/events/" + e.id).Want(200)
	if unsent := eventPage.Find("[data-finding=unsent]").Length() == 1; unsent != (len(e.deliveries) == 0) {
		w.t.Errorf("the event has %d deliveries: %s", len(e.deliveries), eventPage)
	}
	for _, d := range e.deliveries {
		want := w.expect(d)
		page, ticket := w.Owner.Get("/a/acme/deliveries/"+d.id).Want(200), staff.Get("/staff/accounts/acme?focus="+d.id).Want(200)
		api := site.JSON[struct {
			Finding struct {
				Kind, Message string
				NextStep      string `json:"next_step"`
			}
		}](w.API.Get("/api/v1/accounts/acme/deliveries/" + d.id)).Finding
		row, banner, verdict := eventPage.Find("[data-key="+d.id+"] [data-finding]"), page.Find("#verdict"), ticket.Find("[data-verdict]")
		for screen, got := range map[string]expected{
			"its page":    {banner.AttrOr("data-finding", ""), banner.AttrOr("data-step", ""), want.verdict, page.Text("#verdict")},
			"its event's": {row.AttrOr("data-finding", ""), want.step, want.verdict, row.Text()},
			"the reply":   {verdict.AttrOr("data-finding", ""), want.step, verdict.AttrOr("data-verdict", ""), ticket.Text("#reply")},
			"the API":     {api.Kind, api.NextStep, want.verdict, api.Message},
		} {
			if got.kind != want.kind || got.step != want.step || got.verdict != want.verdict || !strings.Contains(got.words, want.words) {
				w.t.Errorf("the receiver answered %v, so want %+v, but %s says %+v", w.answersTo(d), want, screen, got)
			}
		}
		if got := page.Find("[data-attempt]").Length(); got != len(w.answersTo(d)) {
			w.t.Errorf("the receiver answered %v, and the page has %d attempts", w.answersTo(d), got)
		}
	}
}

func (w *world) checkAccount(staff *site.Client) {
	overview, ticket := w.Owner.Get("/a/acme").Want(200), staff.Get("/staff/accounts/acme").Want(200)
	verdict, refused, missed := ticket.Find("[data-verdict]").AttrOr("data-verdict", ""), false, map[*playedEndpoint]int{}
	complete := !slices.ContainsFunc(w.events, func(e *playedEvent) bool { return len(e.deliveries) == 0 })
	for _, d := range w.deliveries() {
		want, tries := w.expect(d), w.answersTo(d)
		complete, refused = complete && w.arrived(d), refused || slices.ContainsFunc(tries, func(status int) bool { return status != 200 })
		if !w.arrived(d) && (len(tries) > 0 || !w.owed(d)) {
			missed[d.to]++
		}
		acts, waits := overview.Find("#act [data-key="+d.id+"]").Length() > 0, overview.Find("#wait [data-key="+d.id+"]").Length() > 0
		if acts && !slices.Contains([]string{"fix", "replay", "resume", "enable"}, want.step) || waits && want.step != "wait" {
			w.t.Errorf("the overview puts %+v in the wrong list: %s", want, overview)
		}
	}
	if verdict == "all_delivered" && !complete || verdict == "theirs" && !refused || verdict == "ours" {
		w.t.Errorf("all arrived: %t; any refused: %t; but %s", complete, refused, ticket)
	}
	var unsent int
	for _, e := range w.events {
		if len(e.deliveries) == 0 {
			unsent++
		}
	}
	if reply := ticket.Text("#reply"); strings.Contains(reply, "went to no endpoint") && !strings.Contains(reply, fmt.Sprint(unsent, " events since")) {
		w.t.Errorf("%d events went nowhere, but the reply is %s", unsent, reply)
	}
	w.mu.Lock()
	sent := len(w.log)
	w.mu.Unlock()
	if sent > 0 {
		site.WantText(w.t, overview, "[data-totals]", fmt.Sprint(sent, " attempt"))
	}
	for _, e := range w.endpoints {
		if e.status != endpoint.Deleted {
			w.checkEndpoint(e, missed[e])
		}
	}
}

func (w *world) checkEndpoint(e *playedEndpoint, missed int) {
	page := w.Owner.Get("/a/acme/endpoints/" + e.id).Want(200)
	if failing := page.Find("[data-finding=filter_failing]").Length() > 0; failing != (e.dropped > 0) {
		w.t.Errorf("its filter failed on %d events: %s", e.dropped, page)
	}
	if missed > 0 && e.status != endpoint.Paused {
		site.WantText(w.t, page, "#health", fmt.Sprint(missed, " event"))
	} else if missed == 0 {
		wantNoText(w.t, page, "#health", "undelivered")
	}
	if missed+e.dropped > 0 {
		wantNoText(w.t, page, "#health", "is healthy")
	}
}
