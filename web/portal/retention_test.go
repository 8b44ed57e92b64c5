package portal_test

import (
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func keepFor(s site.Scene, days string) site.Response {
	return s.API.Do("PUT", site.AcmeAPI, `{"limits": {"event_retention_days": `+days+`}}`)
}

func TestOwnRetentionIsShownAndHonouredByTheCalculatorAndSvixMessages(t *testing.T) {
	s := site.NewScene(t)
	for _, refused := range []string{"7", "91", "-1", "0"} {
		keepFor(s, refused).Want(422).WantBody("between 8 and 90")
	}
	for _, step := range []struct{ days, settings, calculator string }{
		{"8", "Events and their attempts are deleted after 8 d.", "Events are deleted after 8 d, even behind a pause"},
		{"45", "Events are deleted after 45 d, and their attempts after 30 d.", "use Recover within 30 d"},
		{"20", "Events and their attempts are deleted after 20 d.", "use Recover within 20 d"},
		{"null", "Events are deleted after 90 d, and their attempts after 30 d.", "use Recover within 30 d"},
	} {
		keepFor(s, step.days).Want(200)
		s.API.Do("PUT", site.AcmeAPI, `{"limits": {"max_in_flight": 3}}`).Want(200).WantBody(`"event_retention_days":` + step.days)
		site.WantText(t, s.Owner.Get("/a/acme/settings"), "[data-retention]", step.settings)
		site.WantText(t, s.Owner.Get("/a/acme/schedule?down=10+days"), "[data-chance]", step.calculator)
	}
	site.WantText(t, s.Owner.Get("/a/acme/activity"), "main", "retention", "Events are kept for 45 days", "Events are kept for the usual time")

	keepFor(s, "8").Want(200)
	for asked, status := range map[string]int{`"payloadRetentionPeriod": 8`: 202, `"payloadRetentionHours": 2160`: 422} {
		s.API.Do("POST", "/svix/api/v1/app/acme/msg", `{"eventType": "a", "payload": {}, `+asked+`}`).Want(status)
	}
}

func TestRecoverSaysWhatOwnRetentionDeletedEvenOnceThatIsCleared(t *testing.T) {
	const day = 24 * time.Hour
	s := site.NewScene(t)
	e := s.Named("Orders")
	s.PublishPast(s.Scope, e, "a", "1", 12*day, site.FailedAt(12*day))
	s.PublishPast(s.Scope, e, "a", "1", 2*day, site.FailedAt(2*day))
	keepFor(s, "8").Want(200)
	s.Must(s.Jobs().Once(t.Context()))
	keepFor(s, "null").Want(200)

	since := func(ago time.Duration) site.Response {
		return s.Owner.Get("/a/acme/endpoints/" + e + "/recover?since=" + time.Now().UTC().Add(-ago).Format(time.RFC3339)).Want(200)
	}
	site.WantText(t, since(20*day), "main", "1 event to send", "have expired and been deleted")
	if since(5*day).Find("[data-deleted]").Length() > 0 {
		t.Error("a period with all of its events speaks of deleted ones")
	}
}

func TestEndpointWhoseEventsHaveAllGoneIsNotSaidToHaveHadNone(t *testing.T) {
	const day = 24 * time.Hour
	s := site.NewScene(t)
	e := s.Named("Orders")
	s.Exec("UPDATE endpoints SET created_at = now() - interval '20 days'")
	s.PublishPast(s.Scope, e, "a", "1", 12*day, site.PassedAt(12*day))
	keepFor(s, "8").Want(200)
	s.Must(s.Jobs().Once(t.Context()))
	keepFor(s, "60").Want(200)
	site.WantText(t, s.Owner.Get("/a/acme/endpoints/"+e), "main", "No event has been published in the time that we keep them")
}

func TestConsoleSavesAPlanWhoseRetentionTheInstallationHasSinceGoneBelow(t *testing.T) {
	s := site.NewScene(t, func(c *config.Settings) { c.EventRetention = c.AttemptRetention })
	s.Exec("UPDATE accounts SET event_retention_days = 60 WHERE id = 'acme'")
	site.WantText(t, s.Owner.Get("/a/acme/settings"), "[data-retention]", "after 30 d.")
	admin := s.Staff("Admin", "admin@example.com", auth.Admin)
	form := func() site.Form { return admin.Get("/staff/accounts/acme").Form("[action$=plan]") }
	form().Submit("max_endpoints", "5").Want(303)
	site.WantText(t, form().Submit("event_retention_days", "31").Want(422), ".field-error", "between 8 and 30")
	form().Submit("event_retention_days", " 14 ").Want(303)
	s.WantCount(1, "accounts WHERE event_retention_days = 14 AND max_endpoints = 5")
}
