package alert_test

import (
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/identity/account"
	"github.com/waybill-project/waybill/internal/platform/mail"
	"github.com/waybill-project/waybill/internal/testenv/mailbox"
)

func (s *scene) mailThrough(url string) {
	s.t.Helper()
	var err error
	s.loop.Mailer, err = mail.New(url, "webhooks@example.com", true)
	s.Must(err)
}

func TestMailOutlastsAWeekOfRefusedLogins(t *testing.T) {
	s := newScene(t)
	s.box = mailbox.NewWith(t, mailbox.Options{User: "ann", Password: "right"})
	s.mailThrough("smtp://ann:wrong@" + s.box.Address)
	s.answered(500, 2*time.Hour, time.Minute)
	s.Must(s.loop.Endpoints(t.Context()))
	for range 7 * 24 {
		if err := s.loop.SendMail(t.Context()); err == nil {
			t.Fatal("the refusal was not reported")
		}
		s.Exec("UPDATE alert_mails SET due_at = due_at - interval '1 hour'")
	}
	s.mailThrough(s.box.URL)
	s.wantAlerts("is failing", "endpoint.failing")
}

func TestStuckMailHoldsUpNoOther(t *testing.T) {
	s := newScene(t)
	s.box = mailbox.NewWith(t, mailbox.Options{Full: "full@example.com"})
	s.mailThrough(s.box.URL)
	s.Must(account.SetAlertEmails(t.Context(), s.DB, s.scope, []string{"full@example.com", "ops@example.com"}))
	s.answered(500, 2*time.Hour, time.Minute)
	if err := s.loop.Once(t.Context()); err == nil {
		t.Error("the refusal was not reported")
	}
	if sent, kept := len(s.box.Messages()), s.Count("alert_mails WHERE recipient = 'full@example.com'"); sent != 1 || kept != 1 {
		t.Errorf("%d mails were sent and %d kept, want one of each", sent, kept)
	}
}
