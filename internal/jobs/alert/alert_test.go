package alert_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/jobs"
	"github.com/waybill-project/waybill/internal/report/history"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/mailbox"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const day = 24 * time.Hour

// scene is an account with one old endpoint, an endpoint of _operator, and a worker.
type scene struct {
	*rig.Rig
	t                  *testing.T
	scope, alerts      auth.Scope
	endpoint           string
	customer, operator *rig.Receiver
	box                *mailbox.Mailbox
	loop               jobs.Loop
	mails, hooks       int
}

func newScene(t *testing.T) *scene {
	t.Helper()
	t.Parallel()
	s := &scene{Rig: rig.New(t), t: t, customer: rig.NewReceiver(t), operator: rig.NewReceiver(t), box: mailbox.New(t)}
	s.scope, s.loop = s.Account("acme"), s.Jobs()
	s.Must(account.SetAlertEmails(t.Context(), s.DB, s.scope, []string{"ops@example.com"}))
	s.mailThrough(s.box.URL)
	var err error
	s.alerts, err = s.Operator.Scope(t.Context(), account.OperatorID)
	s.Must(err)
	twice := endpoint.Fields{RetryPolicy: s.Policy("twice", 2, 0.02)}
	s.Endpoint(s.alerts, s.operator.URL, twice)
	s.endpoint = s.Endpoint(s.scope, s.customer.URL+"/hook?token=hunter2", twice).ID
	s.Exec("UPDATE endpoints SET enabled_at = now() - interval '20 days'")
	s.StartWorker()
	return s
}

func (s *scene) answered(status int, ago ...time.Duration) {
	s.t.Helper()
	for _, ago := range ago {
		s.PublishPast(s.scope, s.endpoint, "a", "1", ago, rig.Past{Status: status, Ago: ago})
	}
}

// runJobs is runJobsInPairs, and waits until the alerts are sent.
func (s *scene) runJobs() {
	s.t.Helper()
	s.runJobsInPairs()
	s.WaitIdle()
}

// runJobsInPairs runs the jobs of two workers at once, twice over. The second round sends the mail.
func (s *scene) runJobsInPairs() {
	s.t.Helper()
	for range 2 {
		var both errgroup.Group
		for range 2 {
			both.Go(func() error { return s.loop.Once(s.t.Context()) })
		}
		s.Must(both.Wait())
	}
}

// wantAlerts runs the jobs, and wants a mail with the subject, if there is one, and alerts of these types.
func (s *scene) wantAlerts(subject string, types ...string) (last map[string]any) {
	s.t.Helper()
	s.runJobs()
	mails, hooks := s.box.Messages()[s.mails:], s.operator.Requests()[s.hooks:]
	s.mails, s.hooks = s.mails+len(mails), s.hooks+len(hooks)
	if len(mails) != min(len(subject), 1) {
		s.t.Fatalf("want a mail about %q, got %+v", subject, mails)
	}
	for _, m := range mails {
		if !strings.Contains(m.Subject, subject) || m.To[0] != "ops@example.com" || strings.Contains(m.Subject+m.Text, "hunter2") ||
			!strings.Contains(m.Text, "https://portal.example.com/a/acme/endpoints/"+s.endpoint) {
			s.t.Errorf("want a mail about %q, got %+v", subject, m)
		}
	}
	var got []string
	for _, hook := range hooks {
		last = nil
		s.Must(json.Unmarshal(hook.Body, &last))
		if got = append(got, hook.Header.Get("webhook-event-type")); last["account_id"] != "acme" || strings.Contains(string(hook.Body), "hunter2") {
			s.t.Errorf("the operator got %s", hook.Body)
		}
	}
	if slices.Sort(got); !slices.Equal(got, types) {
		s.t.Fatalf("the operator got %q, want %q", got, types)
	}
	return last
}

func TestEachStageOfAnOutageIsToldOnce(t *testing.T) {
	s := newScene(t)
	s.answered(200, 10*day)
	s.answered(500, 58*time.Minute, time.Minute)
	s.wantAlerts("")
	s.answered(500, 61*time.Minute)
	if body := s.wantAlerts("is failing", "endpoint.failing"); body["endpoint_id"] != s.endpoint || body["message"] == "" {
		t.Errorf("the operator got %v", body)
	}
	s.answered(500, 71*time.Hour)
	s.wantAlerts("")
	s.answered(500, 73*time.Hour)
	s.wantAlerts("three days", "endpoint.failing_for_days")
	s.answered(500, 7*day+time.Hour, 6*day, 5*day, 4*day, 2*day, day)
	s.ageWarning(4 * day)
	s.wantAlerts("was disabled", "endpoint.disabled")
	s.SetStatus(s.scope, s.endpoint, endpoint.Active)
	s.wantAlerts("")
	s.WaitState(s.scope, s.PublishOne(s.scope), history.Delivered)
	s.wantAlerts("works again", "endpoint.recovered")
	s.wantAlerts("")
}

func TestSecondOutageIsANewIncident(t *testing.T) {
	s := newScene(t)
	s.answered(500, 5*time.Hour, 4*time.Hour)
	s.wantAlerts("is failing", "endpoint.failing")
	s.answered(200, 3*time.Hour)
	s.wantAlerts("works again", "endpoint.recovered")
	s.answered(500, 2*time.Hour, time.Minute)
	s.wantAlerts("is failing", "endpoint.failing")
}

func TestEachDisablingBy410IsToldOnceAndOneByHandIsNot(t *testing.T) {
	s := newScene(t)
	s.customer.Script(rig.Status(410))
	for range 2 {
		s.WaitState(s.scope, s.PublishOne(s.scope), history.Failed)
		s.wantAlerts("was disabled", "endpoint.disabled")
		s.SetStatus(s.scope, s.endpoint, endpoint.Active)
	}
	s.SetStatus(s.scope, s.endpoint, endpoint.Disabled)
	s.wantAlerts("")
}

func TestExhaustedDeliveryIsToldToTheOperatorAlone(t *testing.T) {
	s := newScene(t)
	s.customer.Script(rig.Status(500), rig.Status(200), rig.Status(502))
	s.WaitState(s.scope, s.PublishOne(s.scope), history.Delivered)
	id := s.PublishOne(s.scope)
	s.WaitState(s.scope, id, history.Failed)
	body := s.wantAlerts("", "delivery.exhausted")
	if got := fmt.Sprintln(body["delivery_id"], body["attempts"], body["status"], body["failure_kind"]); got != id+" 2 502 <nil>\n" {
		t.Errorf("the operator got %v", body)
	}
	s.wantAlerts("")
}

func TestOperatorsOwnFailingEndpointRaisesNoAlert(t *testing.T) {
	s := newScene(t)
	s.operator.Script(rig.Status(500))
	d := s.WaitState(s.alerts, s.PublishOne(s.alerts), history.Failed)
	s.AddPast(d.ID, rig.Past{Status: 500, Ago: 4 * day})
	s.runJobs()
	if events, mails := s.Count("events"), len(s.box.Messages()); events != 1 || mails != 0 {
		t.Errorf("there are %d events and %d mails", events, mails)
	}
}

func TestRefusedMailIsSentLaterAndOnceUnlessTheRefusalIsFinal(t *testing.T) {
	s := newScene(t)
	s.answered(500, 3*time.Hour, 2*time.Hour)
	s.box.Refuse(451)
	if err := s.loop.Once(t.Context()); err == nil {
		t.Error("the refusal was not reported")
	}
	s.box.Refuse(0)
	s.wantAlerts("", "endpoint.failing")
	s.Exec("UPDATE alert_mails SET due_at = now()")
	s.wantAlerts("is failing")

	s.box.Refuse(550)
	s.answered(200, time.Minute)
	s.wantAlerts("", "endpoint.recovered")
	s.WantCount(0, "alert_mails")
}

func TestAccountWithoutAlertAddressesIsToldThroughItsOwners(t *testing.T) {
	s := newScene(t)
	s.Must(account.SetAlertEmails(t.Context(), s.DB, s.scope, []string{}))
	s.User(s.scope, "ops@example.com", auth.Owner)
	s.User(s.scope, "viewer@example.com", auth.Viewer)
	s.answered(500, 2*time.Hour, time.Minute)
	s.wantAlerts("is failing", "endpoint.failing")
}

func TestMailAboutAHiddenFilterLeadsToSupport(t *testing.T) {
	s := newScene(t)
	s.Exec("UPDATE endpoints SET filter = 'payload.total > 0' WHERE id = $1", s.endpoint)
	s.Exec("UPDATE accounts SET hide = '{filters}' WHERE id = 'acme'")
	s.answered(500, 2*time.Hour, time.Minute)
	s.Publish(s.scope, "a", "{}")
	s.wantAlerts("is failing", "endpoint.failing")
	if text := s.box.Messages()[0].Text; !strings.Contains(text, "Only our support can change the filter") {
		t.Errorf("the mail reads %s", text)
	}
}
