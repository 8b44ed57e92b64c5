package console_test

import (
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/cli/doctor"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestFullWorkerIsNamedAndAFailingEndpointSaysWhyItWaits(t *testing.T) {
	s := site.NewScene(t)
	in, sam := s.Scope, s.Staff("Sam", "sam@example.com", auth.Support)
	to := s.Endpoint(in, s.Receiver.URL).ID
	id := s.PublishPast(in, to, "a", "1", time.Hour, rig.Past{Ago: time.Hour, Status: 500})
	s.Owe(id, 2)
	s.Exec("UPDATE owed_sends SET due_at = now() - interval '1 minute'")
	s.Exec("UPDATE endpoints SET enabled_at = now() - interval '1 day'")
	delivery := "/staff/accounts/acme?focus=" + id
	site.WantText(t, sam.Get(delivery), "#reply", "The delay is ours")

	s.Must(sendqueue.ReportFull(t.Context(), s.DB, "a worker", []sendqueue.Crowd{sendqueue.Hanging}))
	s.Exec("UPDATE full_workers SET reported_at = now() + interval '4 seconds'")
	site.WantText(t, sam.Get(delivery), "#reply", "this one takes turns with them until it next succeeds. Waiting spends no attempt")
	site.WantText(t, sam.Get("/staff/accounts/acme"), "#reply", "this one's events take turns with theirs")
	const says = "1 worker is full of requests to endpoints that hang."
	site.WantText(t, sam.Get("/staff/fleet"), "#fleet", says, "Our queue is on time")
	var out strings.Builder
	(&doctor.Report{Out: &out}).Data(t.Context(), s.DB, config.Settings{SecretKey: rig.SecretKey})
	if !strings.Contains(out.String(), says) {
		t.Errorf("the doctor says:\n%s", &out)
	}

	s.Exec("UPDATE full_workers SET reported_at = now() - interval '6 seconds'")
	site.WantText(t, sam.Get("/staff/fleet"), "#fleet", "behind")
}
