package alert_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/cli/doctor"
	"github.com/waybill-project/waybill/internal/delivery/hold"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/report/diagnosis"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// waitFor queues a send, which is not due yet, of an event that was published a while ago.
func (s *scene) waitFor(eventType string, ago time.Duration) {
	s.Owe(s.PublishPast(s.scope, s.endpoint, eventType, "1", ago), 1)
}

func (s *scene) firstFinding() diagnosis.Finding {
	s.t.Helper()
	found, err := diagnosis.OfEndpoints(s.t.Context(), s.DB, s.scope, endpoint.Endpoint{ID: s.endpoint})
	s.Must(err)
	return found[0].Findings[0]
}

// runJobsAndCount returns how many mails and alerts there have been.
func (s *scene) runJobsAndCount() (mails, alerts int) {
	s.t.Helper()
	s.runJobsInPairs()
	return len(s.box.Messages()), s.Count("events WHERE type LIKE '%events_expiring'")
}

func TestCustomerIsWarnedOnceBeforeRetentionDeletesWhatAPauseHolds(t *testing.T) {
	s := newScene(t)
	asked := rig.NewReceiver(t)
	s.Endpoint(s.alerts, asked.URL, endpoint.Fields{EventTypes: &[]string{"endpoint.events_expiring"}})
	s.SetStatus(s.scope, s.endpoint, endpoint.Paused)
	s.waitFor("a", 82*day)
	s.PublishPast(s.scope, s.endpoint, "a", "1", 89*day, rig.Past{Status: 200, Ago: day})
	if mails, alerts := s.runJobsAndCount(); mails+alerts != 0 || s.firstFinding().Kind != diagnosis.Condition {
		t.Fatalf("with eight days left there are %d mails and %d alerts", mails, alerts)
	}

	s.waitFor("a", 84*day)
	if mails, alerts := s.runJobsAndCount(); mails != 1 || alerts != 1 {
		t.Fatalf("with six days left there are %d mails and %d alerts", mails, alerts)
	}
	from := "will be deleted unsent, starting at .* on " + time.Now().UTC().Add(6*day).Format("2 Jan 2006")
	for _, text := range []string{s.box.Messages()[0].Text, string(asked.Wait(1)[0].Body), s.firstFinding().String()} {
		if !regexp.MustCompile(from).MatchString(text) || strings.Contains(text, "hunter2") {
			t.Errorf("the warning says %s", text)
		}
	}
	if s.Count("audit_log WHERE account_id = 'acme' AND detail ~ $1", from) != 1 || s.Count("deliveries WHERE account_id = '_operator'") != 1 {
		t.Error("the activity log lacks the warning, or it went to an endpoint that did not name it")
	}

	_, err := hold.Place(t.Context(), s.DB, s.Operator, "all", hold.Spec{Reason: "A test"})
	s.Must(err)
	testenv.WantIn(t, "the warning under a hold", s.firstFinding().String(), "but for any that we are holding too")
	s.Must(hold.Release(t.Context(), s.DB, s.Operator, "all"))

	s.SetStatus(s.scope, s.endpoint, endpoint.Active)
	if s.firstFinding().Kind == diagnosis.EventsExpiring {
		t.Error("the warning outlasts the pause")
	}
	s.runJobsAndCount()
	s.SetStatus(s.scope, s.endpoint, endpoint.Paused)
	if mails, _ := s.runJobsAndCount(); mails != 2 {
		t.Errorf("after a second pause there are %d mails", mails)
	}
}

func TestOperatorIsWarnedOnceBeforeRetentionDeletesWhatAHoldOrASuspensionHolds(t *testing.T) {
	s := newScene(t)
	s.Exec("INSERT INTO staff (id, email, name, role, password_hash) VALUES ('1', 'admin@example.com', '', $1, ''), ('2', 'desk@example.com', '', $2, '')", auth.Admin, auth.Support)
	for name, types := range map[string][]string{"invoices": {"invoice.*"}, "orders": {"order.*"}} {
		_, err := hold.Place(t.Context(), s.DB, s.Operator, name, hold.Spec{Reason: "A test", Reach: hold.Reach{EventTypes: types}})
		s.Must(err)
	}
	s.waitFor("invoice.paid", 85*day)
	s.waitFor("order.created", day)
	s.waitFor("neither", 89*day)
	if mails, alerts := s.runJobsAndCount(); mails != 1 || alerts != 1 {
		t.Fatalf("there are %d mails and %d alerts", mails, alerts)
	}
	mail, alert := s.box.Messages()[0], string(s.operator.Wait(1)[0].Body)
	if !slices.Equal(mail.To, []string{"admin@example.com"}) || !strings.Contains(mail.Text, "the hold invoices will be deleted unsent") || !strings.Contains(alert, `"hold":"invoices"`) {
		t.Errorf("the mail is %v, and the alert %s", mail, alert)
	}
	var printed strings.Builder
	(&doctor.Report{Out: &printed}).Data(t.Context(), s.DB, config.Settings{})
	testenv.WantIn(t, "the doctor's report", printed.String(), "PROBLEM  Events behind the hold invoices")

	s.Exec("UPDATE accounts SET suspended = true WHERE id = 'acme'")
	s.Must(hold.Release(t.Context(), s.DB, s.Operator, "invoices"))
	if mails, alerts := s.runJobsAndCount(); mails != 2 || alerts != 2 || !strings.Contains(s.box.Messages()[1].Text, "suspended account acme") {
		t.Fatalf("after a suspension there are %d mails and %d alerts", mails, alerts)
	}
	if left, err := hold.ListExpiring(t.Context(), s.DB.Queries); err != nil || len(left) != 1 || !left[0].Suspension {
		t.Errorf("the console lists %v: %v", left, err)
	}
}

func TestWarningsFollowAnAccountsOwnRetentionAsItIsChanged(t *testing.T) {
	s := newScene(t)
	s.SetStatus(s.scope, s.endpoint, endpoint.Paused)
	_, err := hold.Place(t.Context(), s.DB, s.Operator, "all", hold.Spec{Reason: "A test"})
	s.Must(err)
	s.waitFor("a", 10*day)
	for _, step := range []struct{ retention, daysLeft, mails int32 }{{30, 0, 0}, {16, 6, 1}, {12, 2, 2}, {13, 3, 2}, {0, 0, 2}} {
		s.Exec("UPDATE accounts SET event_retention_days = $1 WHERE id = 'acme'", step.retention)
		if mails, _ := s.runJobsAndCount(); mails != int(step.mails) {
			t.Errorf("at %+v there are %d mails", step, mails)
		}
		if step.daysLeft == 0 {
			s.WantCount(0, "expiry_warnings")
		} else if s.Count("expiry_warnings WHERE round(extract(epoch FROM expires_at - now()) / 86400) = $1", step.daysLeft) != 2 {
			t.Errorf("at %+v the pause and the hold do not both have that time", step)
		}
	}
}

func TestCustomerIsWarnedOnceBeforeRetentionDeletesWhatIsStillRetried(t *testing.T) {
	s := newScene(t)
	s.waitFor("not tried yet", 85*day)
	s.Owe(s.PublishPast(s.scope, s.endpoint, "a", "1", 82*day), 2)
	if mails, alerts := s.runJobsAndCount(); mails+alerts != 0 {
		t.Fatalf("with eight days left there are %d mails and %d alerts", mails, alerts)
	}
	s.Owe(s.PublishPast(s.scope, s.endpoint, "a", "1", 84*day), 2)
	if mails, _ := s.runJobsAndCount(); mails != 1 {
		t.Fatalf("with six days left there are %d mails", mails)
	}
	testenv.WantIn(t, "the mail", s.box.Messages()[0].Text, "has yet to accept will be deleted unsent", time.Now().UTC().Add(6*day).Format("2 Jan 2006"), "about the account")
}

func TestOperatorIsWarnedBeforeRetentionDeletesWhatAFailingDowngradeHolds(t *testing.T) {
	s := newScene(t)
	s.Exec("INSERT INTO staff (id, email, name, role, password_hash) VALUES ('1', 'admin@example.com', '', 'admin', '')")
	s.Owe(s.PublishPast(s.scope, s.endpoint, "a", "1", 85*day), 2)
	s.Exec("UPDATE owed_sends SET state = 'held', held_by = downgrade_hold(''), due_at = 'infinity'")
	if mails, alerts := s.runJobsAndCount(); mails != 1 || alerts != 1 {
		t.Fatalf("there are %d mails and %d alerts", mails, alerts)
	}
	testenv.WantIn(t, "the mail", s.box.Messages()[0].Text, "Events that a failing downgrade holds will be deleted unsent", "every admin")
	testenv.WantIn(t, "the alert", string(s.operator.Wait(1)[0].Body), `"hold":null,"account_id":null`)

	s.Exec("DELETE FROM owed_sends")
	if left, err := hold.ListExpiring(t.Context(), s.DB.Queries); err != nil || len(left) != 0 {
		t.Errorf("with nothing held, the console lists %v: %v", left, err)
	}
}
