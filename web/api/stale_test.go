package api_test

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

type timed struct {
	ID         string
	CreatedAt  time.Time  `json:"created_at"`
	StaleAt    *time.Time `json:"stale_at"`
	Key        *string    `json:"ordering_key"`
	Deliveries []struct{ ID string }
}

func publishTimed(s site.Scene, fields string) timed {
	return site.JSON[timed](s.API.Do("POST", site.AcmeAPI+"/events", `{"type": "code", "payload": 1, `+fields+`}`).Want(202))
}

// outlive moves every deadline into the past.
func outlive(s site.Scene) {
	s.Exec("SET LOCAL session_replication_role = replica;" + `
		UPDATE events SET stale_at = now() WHERE stale_at > now(); UPDATE deliveries SET stale_at = now() WHERE stale_at > now();
		UPDATE owed_sends SET stale_at = now() WHERE stale_at > now(); UPDATE undelivered SET stale_at = now() WHERE stale_at > now()`)
}

func TestEveryWayToPublishTakesAKeyAndATimeToLive(t *testing.T) {
	s := site.NewScene(t)
	s.Endpoint(s.Scope, s.Receiver.URL)
	const timing = `"payload": 1, "ordering_key": " k ", "ttl_seconds": 60`
	s.API.Do("POST", site.AcmeAPI+"/events", `{"type": "a", `+timing+`}`).Want(202)
	s.API.Do("POST", "/api/v1/events/batch", `{"events": [{"account": "acme", "type": "a", `+timing+`}]}`).Want(200)
	s.API.Do("POST", "/api/v1/broadcasts", `{"type": "a", `+timing+`}`).Want(202)
	s.API.Do("POST", "/svix/api/v1/app/acme/msg", `{"eventType": "a", `+timing+`}`).Want(202)
	s.API.Do("POST", "/svix/api/v1/app/acme/msg", `{"eventType": "a", "payload": {}}`, "webhook-ordering-key", "k", "webhook-ttl-seconds", "60").Want(202)
	s.Must(s.Jobs().Once(t.Context()))
	s.WantCount(5, "owed_sends WHERE ordering_key = 'k' AND stale_at BETWEEN now() AND now() + interval '60 seconds'")

	for _, bad := range []string{`"ttl_seconds": 0`, `"ttl_seconds": 1.5`, `"ttl_seconds": 1e12`, fmt.Sprintf(`"ordering_key": "%0129d"`, 0)} {
		s.API.Do("POST", site.AcmeAPI+"/events", `{"type": "a", "payload": 1, `+bad+`}`).Want(422).WantBody(bad[1:12])
	}
}

func TestATypesTimeToLiveHoldsForEventsThatNameNone(t *testing.T) {
	s := site.NewScene(t)
	lifetime := func(fields string) string {
		if e := site.JSON[timed](s.API.Get(site.AcmeAPI + "/events/" + publishTimed(s, fields).ID)); e.StaleAt != nil {
			return e.StaleAt.Sub(e.CreatedAt).String()
		}
		return "none"
	}
	got := []string{lifetime(`"ttl_seconds": null`)}
	s.API.Do("PUT", "/api/v1/event-types/Code", `{"ttl_seconds": 300}`).Want(201)
	got = append(got, lifetime(`"ttl_seconds": null`), lifetime(`"ttl_seconds": 3600`))
	s.API.Do("PUT", "/api/v1/event-types/Code", `{"ttl_seconds": null}`).Want(200)
	testenv.WantIn(t, "the lifetimes", fmt.Sprint(append(got, lifetime(`"ttl_seconds": null`))), "[none 5m0s 1h0m0s none]")
}

func TestNothingButAReplaySendsAStaleEvent(t *testing.T) {
	for name, c := range map[string]struct {
		stop    func(site.Scene, string) (goOn func())
		finding string
	}{
		"a first attempt": {func(site.Scene, string) func() { return func() {} }, "waiting for its turn"},
		"a resume": {func(s site.Scene, id string) func() {
			s.SetStatus(s.Scope, id, endpoint.Paused)
			return func() { s.SetStatus(s.Scope, id, endpoint.Active) }
		}, "the endpoint was paused"},
		"a recovery": {func(s site.Scene, id string) func() {
			s.SetStatus(s.Scope, id, endpoint.Disabled)
			return func() {
				s.SetStatus(s.Scope, id, endpoint.Active)
				s.API.Do("POST", site.AcmeAPI+"/endpoints/"+id+"/recover", `{"since": "2020-01-01"}`)
			}
		}, "the endpoint was disabled"},
		"a release": {func(s site.Scene, _ string) func() {
			s.API.Do("PUT", "/api/v1/holds/all", `{"reason": "a test"}`).Want(201)
			return func() { s.API.Do("DELETE", "/api/v1/holds/all", "") }
		}, "we held sending"},
	} {
		t.Run(name, func(t *testing.T) {
			s := site.NewScene(t)
			goOn := c.stop(s, s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{Ordered: new(true)}).ID)
			stale := publishTimed(s, `"ttl_seconds": 60`).Deliveries[0].ID
			fresh := s.PublishOne(s.Scope)
			outlive(s)
			goOn()
			s.StartWorker()
			s.WaitState(s.Scope, fresh, history.Delivered)
			s.WaitIdle()
			s.Must(sendqueue.DropStale(t.Context(), s.DB))
			s.CheckCaches()
			s.WantCount(1, "attempts")
			s.API.Get(site.AcmeAPI + "/deliveries?state=stale").Want(200).WantBody(stale)

			page := s.Owner.Get("/a/acme/deliveries/" + stale)
			if name != "a first attempt" {
				site.WantText(t, page, "#verdict", "went stale", c.finding)
			}
			page.Form("form[data-confirm]:has(#replay)").Submit().Want(303)
			s.WaitState(s.Scope, stale, history.Delivered)
			s.CheckCaches()
		})
	}
}

func TestNoRetryIsPlannedPastTheDeadline(t *testing.T) {
	s := site.NewScene(t)
	s.Receiver.Script(rig.Status(500))
	s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{RetryPolicy: s.Policy("own", 10, 1000)})
	s.StartWorker()
	long, short := publishTimed(s, `"ttl_seconds": 2500`).Deliveries[0].ID, publishTimed(s, `"ttl_seconds": 500`).Deliveries[0].ID
	if plan := s.WaitState(s.Scope, long, history.Retrying).Forecast(); len(plan) != 2 {
		t.Errorf("the forecast has %d attempts, want 2", len(plan))
	}
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+long), "#verdict", "goes stale at")
	s.WaitState(s.Scope, short, history.Failed)
	site.WantText(t, s.Owner.Get("/a/acme/deliveries/"+short), "#verdict", "before another attempt would be due")

	outlive(s)
	s.Must(sendqueue.DropStale(t.Context(), s.DB))
	s.WantCount(0, "owed_sends")
	s.WantCount(2, "undelivered WHERE kind = 'stale' AND stale_at IS NULL")
	s.API.Get(site.AcmeAPI + "/deliveries/" + long).Want(200).WantBody(`"kind":"stale"`)
	s.CheckCaches()
}

func TestAStaleDeliverySaysWhatItWaitedBehind(t *testing.T) {
	s := site.NewScene(t)
	s.Receiver.Script(rig.Status(500))
	s.Endpoint(s.Scope, s.Receiver.URL, endpoint.Fields{OrderBy: new("key"), RetryPolicy: s.Policy("own", 5, 3600)})
	s.API.Do("PUT", "/api/v1/event-types/code", `{}`).Want(201)
	s.API.Do("PUT", "/api/v1/versions/"+site.Spring, `{"changes": {"code": {"downgrade": "payload.missing"}}}`).Want(201)
	s.StartWorker()
	publishOne := func(fields string) string { return publishTimed(s, fields).Deliveries[0].ID }
	s.WaitState(s.Scope, publishOne(`"ordering_key": "a"`), history.Retrying)
	s.WaitState(s.Scope, publishOne(`"ordering_key": "b", "version": "`+site.Spring+`"`), history.Held)
	behindTheirs, behindOurs := publishOne(`"ordering_key": "a", "ttl_seconds": 600`), publishOne(`"ordering_key": "b", "ttl_seconds": 600`)
	testenv.Eventually(t, "both to be blocked", func() bool { return s.Count("owed_sends WHERE state = 'blocked'") == 2 })
	s.API.Get(site.AcmeAPI + "/deliveries/" + behindOurs).WantBody("could not convert that one")
	outlive(s)
	s.Must(sendqueue.DropStale(t.Context(), s.DB))
	s.API.Get(site.AcmeAPI + "/deliveries/" + behindTheirs).WantBody("an earlier event, which had failed")
	s.API.Get(site.AcmeAPI + "/deliveries/" + behindOurs).WantBody("That is our fault")
}

func TestNoPageSendsAStaleEventWithoutAWarning(t *testing.T) {
	s := site.NewScene(t)
	id := s.Endpoint(s.Scope, s.Receiver.URL).ID
	s.SetStatus(s.Scope, id, endpoint.Disabled)
	event := publishTimed(s, `"ttl_seconds": 60`)
	s.SetStatus(s.Scope, id, endpoint.Active)
	s.Endpoint(s.Scope, s.Receiver.URL)
	replay := s.Owner.Get("/a/acme/deliveries/" + event.Deliveries[0].ID).Form("form:has(#replay)")
	send := s.Owner.Get("/a/acme/events/" + event.ID).Form("form[action$=send]")
	outlive(s)

	site.WantText(t, replay.Submit().Follow(), "main", "has gone stale in the meantime")
	again := send.Submit().Follow()
	site.WantText(t, again, "main", "has gone stale in the meantime")
	site.WantText(t, s.Owner.Post("/a/acme/deliveries/replay", url.Values{"delivery": {event.Deliveries[0].ID}}).Follow(), "main", "stale, and sent only by")
	s.WantCount(0, "owed_sends")
	again.Form("form[action$=send][data-confirm]").Submit().Want(303)
	s.WantCount(1, "owed_sends")
}

func TestRecoverySaysWhatWentStaleBeforeItsTurn(t *testing.T) {
	s := site.NewScene(t)
	id := s.Endpoint(s.Scope, s.Receiver.URL).ID
	s.SetStatus(s.Scope, id, endpoint.Disabled)
	s.PublishOne(s.Scope)
	publishTimed(s, `"ttl_seconds": 60`)
	publishTimed(s, `"ttl_seconds": 60`)
	s.SetStatus(s.Scope, id, endpoint.Active)
	run := site.JSON[struct{ ID string }](s.API.Do("POST", site.AcmeAPI+"/endpoints/"+id+"/recover", `{"since": "2020-01-01"}`).Want(202))
	outlive(s)
	s.StartWorker()
	s.WaitIdle()
	s.Must(s.Jobs().Once(t.Context()))
	site.WantText(t, s.Owner.Get("/a/acme/recoveries/"+run.ID), "main", "Finished, but undelivered events went stale")
}

func TestExpiredHistoryOfAStaleEventAdvisesNoReplay(t *testing.T) {
	s := site.NewScene(t)
	s.Endpoint(s.Scope, s.Receiver.URL)
	delivery := publishTimed(s, `"ttl_seconds": 60`).Deliveries[0].ID
	outlive(s)
	s.Must(sendqueue.DropStale(t.Context(), s.DB))
	s.Exec("DELETE FROM undelivered; UPDATE installation SET history_pruned_before = now()")
	s.API.Get(site.AcmeAPI + "/deliveries/" + delivery).WantBody("whether it arrived. The event went stale at")
}
