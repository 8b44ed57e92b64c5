package worker_test

import (
	"fmt"
	"strings"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestFirstTryRetryAndReplayCarryTheExactBytesAndVerify(t *testing.T) {
	s := newScene(t, 3, soon)
	s.StartWorker()
	secret, err := s.Endpoints.Reveal(t.Context(), s.scope, s.endpoint)
	s.Must(err)
	verifier, err := standardwebhooks.NewWebhook(secret)
	s.Must(err)

	for i, payload := range []string{
		`{"id": 12345678901234567890, "amount": 1.10}`,
		"{\"z\":1,  \"a\":2}\r\n",
		`{"name":"Zoë 東京 😀","escaped":"\u00eb\u0000"}`,
		`[1,2]`, `"text"`, `null`,
	} {
		s.receiver.Script(rig.Status(500), rig.Status(204))
		receipt := s.Publish(s.scope, "invoice.paid", payload)
		id := receipt.Deliveries[0].ID
		s.WaitState(s.scope, id, history.Delivered)
		s.replay(id)
		d := s.WaitAttempts(s.scope, id, 3)
		wantStory(t, d, "delivered: 1/3 500, 2/3 204, replay 204")

		for n, got := range s.receiver.Requests()[3*i:] {
			if string(got.Body) != payload {
				t.Errorf("request %d carried %q, want %q", n, got.Body, payload)
			}
			if err := verifier.Verify(got.Body, got.Header); err != nil {
				t.Errorf("request %d for %q does not verify: %v", n, payload, err)
			}
			for name, want := range map[string]string{
				"webhook-id": receipt.ID, "webhook-event-type": "invoice.paid",
				"webhook-timestamp": fmt.Sprint(d.Attempts[n].SentAt.Unix()),
			} {
				if got.Header.Get(name) != want {
					t.Errorf("request %d has %s %q, want %q", n, name, got.Header.Get(name), want)
				}
			}
		}
		s.wantRequests(3 * (i + 1))
	}
}

func TestURLSecretsReachTheReceiverAndNotTheHistory(t *testing.T) {
	s := newScene(t, 1, never)
	s.edit(endpoint.Fields{URL: new(strings.Replace(s.receiver.URL, "//", "//ann:hunter2@", 1) + "/in?token=sesame")})
	s.StartWorker()
	a := s.WaitState(s.scope, s.PublishOne(s.scope), history.Delivered).Attempts[0]

	if got := s.receiver.Requests()[0]; got.URI != "/in?token=sesame" || got.Header.Get("Authorization") != "Basic YW5uOmh1bnRlcjI=" {
		t.Errorf("the receiver got %s with %v", got.URI, got.Header)
	}
	if want := strings.Replace(s.receiver.URL, "//", "//****@", 1) + "/in?token=****"; a.URL != want {
		t.Errorf("the attempt's URL is %s, want %s", a.URL, want)
	}
	if a.Duration == nil || a.RemoteAddress == nil || a.Phases.FirstByte == nil || a.NextAttemptAt != nil {
		t.Errorf("the attempt is %+v", a)
	}
}

func TestStatusZeroDoesNotHarmResultsRecordedWithIt(t *testing.T) {
	s := newScene(t, 1, never)
	broken := receiver.NewRaw(t, receiver.Reply("HTTP/1.1 000 \r\nContent-Length: 0\r\nConnection: close\r\n\r\n"))
	s.Endpoint(s.scope, broken.URL, endpoint.Fields{RetryPolicy: new("own")})
	s.publishMany(40)
	s.StartWorker()
	s.WaitIdle()

	good, bad := s.Count("attempts WHERE status = 200"), s.Count("attempts WHERE failure_kind = 'invalid_response'")
	if all := s.Count("attempts"); good != 40 || bad != 40 || all != 80 {
		t.Errorf("of %d attempts %d succeeded and %d were invalid responses, want 40 of each", all, good, bad)
	}
}

func TestResultThatPostgresRefusesDoesNotHarmTheOthers(t *testing.T) {
	hold, release := rig.Hold(200)
	s := newScene(t, 1, never, hold)
	poisoned := s.PublishOne(s.scope)
	s.Exec("ALTER TABLE attempts ADD CHECK (delivery_id <> '" + poisoned + "')")
	s.publishMany(20)
	stop := s.StartWorker(patient)
	s.receiver.Wait(21)
	release()
	stop()

	if recorded, left := s.Count("successes"), s.Count("owed_sends WHERE lease_token IS NOT NULL"); recorded != 20 || left != 1 {
		t.Errorf("%d were recorded and %d left for the reaper, want 20 and 1", recorded, left)
	}
}
