package alert_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/base/keyset"
	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/webhook/transform"
)

// onCall adds an endpoint for alerts.
func (s *scene) onCall(format transform.Format, script ...http.HandlerFunc) (string, *rig.Receiver) {
	to := rig.NewReceiver(s.t, script...)
	return s.Endpoint(s.scope, to.URL, endpoint.Fields{Alerts: new(true), Format: new(string(format)), RateLimit: new(0), RetryPolicy: new("twice")}).ID, to
}

func TestEndpointForAlertsGetsWhatIsMailedAndNoEvent(t *testing.T) {
	s := newScene(t)
	_, plain := s.onCall("")
	stranger := rig.NewReceiver(t)
	s.Endpoint(s.Account("other"), stranger.URL, endpoint.Fields{Alerts: new(true)})
	s.answered(500, 2*time.Hour, time.Minute)
	s.wantAlerts("is failing", "endpoint.failing")
	s.WaitState(s.scope, s.PublishOne(s.scope), history.Delivered)
	s.wantAlerts("works again", "endpoint.recovered")

	got, mails := plain.Requests(), s.box.Messages()
	if len(got) != 2 || len(s.customer.Requests()) != 1 || len(stranger.Requests()) != 0 {
		t.Fatalf("on-call got %d requests, the endpoint %d and another account %d", len(got), len(s.customer.Requests()), len(stranger.Requests()))
	}
	for i, kind := range []string{"endpoint.failing", "endpoint.recovered"} {
		var a transform.Alert
		s.Must(json.Unmarshal(got[i].Body, &a))
		if a.Type != kind || got[i].Header.Get("webhook-event-type") != kind || a.EndpointID != s.endpoint || a.Title != mails[i].Subject || a.FailingSince.IsZero() ||
			!strings.Contains(strings.Join(strings.Fields(mails[i].Text), " "), strings.Join(strings.Fields(a.Message), " ")) || strings.Contains(string(got[i].Body), "hunter2") {
			t.Errorf("on-call got %s, and the mail was %+v", got[i].Body, mails[i])
		}
	}
}

func TestAlertReadsAsAMessageInChatAndQuotesNoPayload(t *testing.T) {
	s := newScene(t)
	s.loop.Mailer = nil
	slackID, slack := s.onCall(transform.Slack)
	_, teams := s.onCall(transform.Teams)
	_, discord := s.onCall(transform.Discord)
	s.Edit(s.scope, s.endpoint, endpoint.Fields{Description: new("Billing <!channel>"), Filter: new(`type == "a" || payload[payload.card] == 1`)})
	s.Publish(s.scope, "b", `{"card": "4242-planted"}`)
	s.answered(500, 2*time.Hour, time.Minute)
	s.runJobs()

	link := "https://portal.example.com/a/acme/endpoints/" + s.endpoint
	for to, want := range map[*rig.Receiver][]string{
		slack:   {`"text":"A webhook endpoint is failing: Billing &lt;!channel&gt;"`, `"<` + link + `|Open the endpoint>"`},
		teams:   {`"text":"A webhook endpoint is failing: Billing <!channel>"`, `"Action.OpenUrl","title":"Open the endpoint","url":"` + link},
		discord: {"A webhook endpoint is failing", "```\\n" + link},
	} {
		body := to.Wait(1)[0].Body
		t.Logf("%s", body)
		testenv.WantIn(t, "the message", string(body), append(want, "Failing since", "filter")...)
		if !json.Valid(body) || strings.Contains(string(body), "planted") || strings.Contains(string(body), "account_id") {
			t.Errorf("the message is %s", body)
		}
	}
	sent, err := history.ListDeliveries(t.Context(), s.DB, s.scope, history.DeliveryFilter{EndpointID: slackID}, keyset.Request{})
	s.Must(err)
	again, err := history.BodyOf(t.Context(), s.DB, s.scope, sent.Items[0].ID, sent.Items[0].Attempts[0].ID)
	if err != nil || !slices.Equal(again, slack.Requests()[0].Body) {
		t.Errorf("the history has the body %s, %v", again, err)
	}
	if _, err := s.Publisher.Send(t.Context(), s.scope, sent.Items[0].EventID, s.endpoint); !fault.Is(err, fault.KindConflict) {
		t.Errorf("sending the alert to an endpoint for events got %v", err)
	}
}

func TestNothingRaisesAnAlertAboutAnEndpointForAlerts(t *testing.T) {
	s := newScene(t)
	failingID, failing := s.onCall("", rig.Status(500))
	_, gone := s.onCall("", rig.Status(410))
	_, working := s.onCall("")
	s.Exec("UPDATE endpoints SET enabled_at = now() - interval '20 days'")
	s.answered(500, 2*time.Hour, time.Minute)
	s.wantAlerts("is failing", "endpoint.failing")
	sent, err := history.ListDeliveries(t.Context(), s.DB, s.scope, history.DeliveryFilter{EndpointID: failingID}, keyset.Request{})
	s.Must(err)
	for days := range 9 {
		s.AddPast(sent.Items[0].ID, rig.Past{Status: 500, Ago: time.Duration(days)*day + time.Hour})
	}
	s.wantAlerts("")
	s.Exec("UPDATE alert_states SET warned_at = now() - interval '4 days' WHERE endpoint_id = $1", failingID)
	s.Must(s.loop.AllEndpoints(t.Context()))
	s.wantAlerts("")
	if len(failing.Requests()) != 2 || len(gone.Requests()) != 1 || len(working.Requests()) != 1 {
		t.Errorf("they got %d, %d and %d requests", len(failing.Requests()), len(gone.Requests()), len(working.Requests()))
	}
	s.WantCount(1, "events WHERE alert")
	s.WantCount(1, "endpoints WHERE id = $1 AND status = 'active'", failingID)
}

func TestAccountWithNoEndpointForAlertsStoresNone(t *testing.T) {
	s := newScene(t)
	s.answered(500, 2*time.Hour, time.Minute)
	s.wantAlerts("is failing", "endpoint.failing")
	s.WantCount(0, "events WHERE alert")
}

func TestWarningOfAPauseGoesToTheEndpointForAlertsAndIsNeverAboutOne(t *testing.T) {
	s := newScene(t)
	_, onCall := s.onCall("")
	pausedID, _ := s.onCall("")
	for _, id := range []string{s.endpoint, pausedID} {
		s.SetStatus(s.scope, id, endpoint.Paused)
		s.Owe(s.PublishPast(s.scope, id, "a", "1", 84*day), 1)
	}
	s.runJobsInPairs()
	testenv.WantIn(t, "the alert", string(onCall.Wait(1)[0].Body), `"type":"endpoint.events_expiring"`, `"expires_at":"`, s.endpoint)
	s.WantCount(1, "events WHERE alert")
}

func TestAlertTakesNothingFromATypeThatHasItsName(t *testing.T) {
	s := newScene(t)
	s.Exec("INSERT INTO event_types (name, description, ttl_seconds, retry_policy) VALUES ('endpoint.failing', '', 1, 'twice')")
	id := s.Endpoint(s.scope, rig.NewReceiver(t).URL, endpoint.Fields{Alerts: new(true)}).ID
	s.answered(500, 2*time.Hour, time.Minute)
	s.wantAlerts("is failing", "endpoint.failing")
	s.WantCount(0, "events WHERE stale_at IS NOT NULL")
	s.WantCount(1, "deliveries d JOIN retry_policy_versions v ON v.id = d.policy_version_id WHERE d.endpoint_id = $1 AND v.name <> 'twice'", id)
}
