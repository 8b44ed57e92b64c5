package portal_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
	"github.com/waybill-project/waybill/internal/webhook/attempt"
)

func (w *world) note(words ...string) { w.script = append(w.script, strings.Join(words, " ")) }

// play makes one move.
func (w *world) play() {
	e := pick(w.random, w.endpoints...)
	switch n := w.random.IntN(100); {
	case n < 24 || len(w.events) == 0:
		w.publish(w.newEvent())
	case n < 29:
		w.publish(w.newEvent(), w.newEvent())
	case n < 41:
		w.answerWith(e, pick(w.random, 200, 200, 200, 400, 401, 413, 503, hungUp))
	case n < 59:
		w.edit(e)
	case n < 67:
		w.switchStatus(e)
	case n < 73:
		w.replay(pick(w.random, w.events...))
	case n < 77:
		w.recover(e)
	case n < 84:
		w.switchHold()
	case n < 87:
		w.switchSuspension()
	case n < 93:
		w.endIncident()
	case n < 97:
		w.withdraw(pick(w.random, w.events...))
	default:
		w.dismiss(e)
	}
}

func (w *world) newEvent() *playedEvent {
	return &playedEvent{
		eventType: pick(w.random, "invoice.paid", "invoice.paid", "order.created", "order.created", "order.created", "user.created"),
		channel:   pick(w.random, "", "eu", "eu", "us"),
		payload:   pick(w.random, largeAmount, largeAmount, largeAmount, `{"amount": 5}`, noAmount),
	}
}

// members are those of the event's request.
func (e *playedEvent) members() string {
	return fmt.Sprintf(`"type": %q, "payload": %s, "channels": %s`, e.eventType, e.payload, listOf(e.channel))
}

// listOf is a JSON list of one name, or of none if that is empty.
func listOf(name string) string {
	if name == "" {
		return "[]"
	}
	return fmt.Sprintf("[%q]", name)
}

type receipt struct {
	ID         string
	Deliveries []struct {
		ID         string
		EndpointID string `json:"endpoint_id"`
	}
}

// publish sends several events as a batch.
func (w *world) publish(events ...*playedEvent) {
	if len(events) == 1 {
		w.fanOut(events[0], site.JSON[receipt](w.API.Do("POST", site.AcmeAPI+"/events", "{"+events[0].members()+"}").Want(202)))
		return
	}
	var members []string
	for _, e := range events {
		members = append(members, `{"account": "acme", `+e.members()+"}")
	}
	batch := w.API.Do("POST", "/api/v1/events/batch", `{"events": [`+strings.Join(members, ",")+"]}").Want(200)
	for i, result := range site.JSON[struct{ Results []struct{ Event receipt } }](batch).Results {
		w.fanOut(events[i], result.Event)
	}
}

func (w *world) fanOut(event *playedEvent, got receipt) {
	w.note("publish", got.ID, event.members())
	event.id = got.ID
	for _, e := range w.endpoints {
		if e.status == endpoint.Deleted {
			continue
		}
		if why := e.misses(event); why != taken {
			event.misses = append(event.misses, &playedMiss{to: e, then: e.selection, why: why, stops: map[string]bool{}})
			continue
		}
		d := &playedDelivery{event: event, to: e, retries: e.retries, stops: map[string]bool{}}
		if e.status == endpoint.Disabled {
			d.cancelledBy = e.status
		}
		for _, made := range got.Deliveries {
			if made.EndpointID == e.id {
				d.id = made.ID
			}
		}
		event.deliveries = append(event.deliveries, d)
	}
	if len(event.deliveries) != len(got.Deliveries) {
		w.t.Fatalf("%s got %d deliveries, want %d", event.members(), len(got.Deliveries), len(event.deliveries))
	}
	w.events = append(w.events, event)
}

func (w *world) answerWith(e *playedEndpoint, status int) {
	w.note(e.path, "answers", fmt.Sprint(status))
	w.locked(func() { e.answers = status })
}

func (w *world) switchStatus(e *playedEndpoint) {
	status := endpoint.Active
	switch e.status {
	case endpoint.Deleted:
		return
	case endpoint.Active:
		status = pick(w.random, endpoint.Paused, endpoint.Paused, endpoint.Paused, endpoint.Disabled, endpoint.Disabled, endpoint.Deleted)
	}
	w.note(e.path, "is", string(status))
	for _, d := range w.deliveriesTo(e) {
		if status.Off() && w.owed(d) {
			d.cancelledBy = status
		}
	}
	e.status = status
	w.SetStatus(w.Scope, e.id, status)
}

func (w *world) replay(event *playedEvent) {
	for _, d := range event.deliveries {
		if d.to.status != endpoint.Active || event.withdrawn || w.onHold(d) {
			continue
		}
		w.note("replay", event.id, "to", d.to.path)
		w.locked(func() { w.replaying = d })
		w.Owner.Post("/a/acme/deliveries/"+d.id+"/replay", nil).Want(303)
		w.settle()
		w.locked(func() { w.replaying = nil })
	}
}

// recover mends the receiver, and has all that it missed sent to it.
func (w *world) recover(e *playedEndpoint) {
	if e.status != endpoint.Active || w.held != nil || w.suspended {
		return
	}
	if e.filter == brokenFilter {
		w.setFilter(e, pick(w.random, "", soundFilter))
	}
	w.answerWith(e, http.StatusOK)
	w.note("recover", e.path)
	w.API.Do("POST", site.AcmeAPI+"/endpoints/"+e.id+"/recover", `{"since": "2020-01-01", "per_second": 1000}`).Want(202)
	testenv.Eventually(w.t, "the recovery to end", func() bool { return w.Count("recoveries WHERE ending IS NULL") == 0 })
	failures := w.filterFailures(e)
	for _, event := range w.events {
		i := slices.IndexFunc(event.misses, func(m *playedMiss) bool { return slices.Contains(failures, m) })
		if i >= 0 && e.filter == soundFilter {
			event.misses[i].refusedBy = e.filter
		} else if i >= 0 {
			made := site.JSON[struct{ Data []struct{ ID string } }](w.API.Get(site.AcmeAPI + "/deliveries?event_id=" + event.id + "&endpoint_id=" + e.id)).Data
			if len(made) != 1 {
				w.t.Fatalf("the recovery made %d deliveries of %s", len(made), event.id)
			}
			event.deliveries = append(event.deliveries, &playedDelivery{id: made[0].ID, event: event, to: e, stops: event.misses[i].stops})
			event.misses = slices.Delete(event.misses, i, i+1)
		}
	}
}

func (w *world) switchHold() {
	if w.held != nil {
		w.note("release")
		w.held = nil
		w.API.Do("DELETE", "/api/v1/holds/played", "").Want(204)
		return
	}
	w.held = new(pick(w.random, "invoice.", "order.", "refund.", ""))
	w.note("hold", *w.held+"*")
	reach := fmt.Sprintf(`"event_types": %s, "accounts": %s`, typesWith(*w.held), listOf(pick(w.random, "acme", "")))
	w.API.Do("PUT", "/api/v1/holds/played", `{"reason": "A test", `+reach+"}").Want(201)
}

func (w *world) switchSuspension() {
	w.suspended = !w.suspended
	w.note("suspended is", fmt.Sprint(w.suspended))
	w.API.Do("PUT", site.AcmeAPI, fmt.Sprintf(`{"suspended": %t}`, w.suspended)).Want(200)
}

// beginIncident has many accounts reject a type or, with none, stop responding. Most of the endpoints fail with them.
func (w *world) beginIncident(rejected string) {
	w.note("an incident begins", rejected)
	// So long passes that the endpoints' earlier failures are no part of it.
	w.Exec("UPDATE recent_failures SET first_at = first_at - interval '20 minutes'")
	failure, status := rig.Past{Status: http.StatusBadRequest}, http.StatusBadRequest
	if rejected == "" {
		failure, status = rig.Past{Failure: attempt.Connect}, hungUp
	}
	others := w.crowdFails(w.t, "order.created", failure)
	w.locked(func() { w.incident = &playedIncident{crowd: others, rejected: rejected} })
	for _, e := range w.endpoints {
		// Whom it covers depends on the order of requests, which the log has only for one at a time.
		if e.status != endpoint.Deleted {
			w.patch(e, `"max_in_flight": 1`)
		}
		if w.random.IntN(5) > 0 {
			w.answerWith(e, status)
		}
	}
	w.publish(
		&playedEvent{eventType: "order.created", channel: "eu", payload: largeAmount},
		&playedEvent{eventType: "invoice.paid", channel: "eu", payload: largeAmount},
	)
}

func (w *world) endIncident() {
	if w.incident == nil || w.incident.ended {
		return
	}
	w.note("the incident ends")
	w.incident.mend()
	w.locked(func() { w.incident.ended = true })
	for _, e := range w.endpoints {
		if w.random.IntN(3) > 0 {
			w.answerWith(e, http.StatusOK)
		}
	}
}

func (w *world) withdraw(event *playedEvent) {
	event.withdrawn = true
	if w.random.IntN(2) == 0 {
		w.note("erase", event.id)
		w.API.Do("DELETE", site.AcmeAPI+"/events/"+event.id+"/payload", "").Want(204)
		return
	}
	w.note("withdraw", event.id)
	w.API.Do("POST", site.AcmeAPI+"/events/"+event.id+"/withdraw", `{"reason": "A mistake"}`).Want(200)
}

func (w *world) dismiss(e *playedEndpoint) {
	if e.status == endpoint.Deleted {
		return
	}
	w.note("dismiss", e.path)
	w.Owner.Post("/a/acme/endpoints/"+e.id+"/dismiss", nil).Want(303)
	for _, d := range w.deliveriesTo(e) {
		d.dismissedAfter = new(len(w.answersTo(d)))
	}
	for _, m := range w.filterFailures(e) {
		m.dismissed = true
	}
}
