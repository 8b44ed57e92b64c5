package outbox_test

import (
	"errors"
	"net/url"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/cli/doctor"
	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestRowSecurityIsNamedUntilAPolicyOpensEveryRow(t *testing.T) {
	t.Parallel()
	s := scene{t: t, url: testenv.EmptyDatabaseURL(t)}
	s.company = testenv.Session(t, s.url, outbox.Schema, "CREATE ROLE secured LOGIN PASSWORD 'sample'",
		"GRANT SELECT, DELETE, UPDATE (error) ON waybill_outbox TO secured", "ALTER TABLE waybill_outbox ENABLE ROW LEVEL SECURITY")
	limited := testenv.URL(t, s.url)
	limited.User = url.UserPassword("secured", "sample")
	s.Site = site.New(t, func(settings *config.Settings) { settings.OutboxURL = limited.String() })
	s.Account("acme")
	s.run(insert + "SELECT 'acme', 'a', '1' FROM generate_series(1, 3)")
	table, err := outbox.Open(limited.String(), s.DB)
	s.Must(err)
	defer table.Close()

	var report strings.Builder
	(&doctor.Report{Out: &report}).Outbox(t.Context(), table)
	testenv.WantIn(t, "the doctor's report", report.String(), "PROBLEM", "row security", "CREATE POLICY")
	site.WantText(t, s.Staff("Admin", "admin@example.com", auth.Admin).Get("/staff/publishing"), "[data-outbox=unreachable]", "ow security")

	for _, step := range []struct {
		sql    string
		hidden bool
	}{
		{"CREATE POLICY others ON waybill_outbox TO pg_monitor USING (true)", true},
		{"CREATE POLICY tenants ON waybill_outbox USING (account = current_user)", true},
		{"CREATE POLICY reading ON waybill_outbox FOR SELECT TO secured USING (true)", true},
		{"CREATE POLICY waybill ON waybill_outbox TO secured USING (true)", false},
		{"CREATE POLICY narrow ON waybill_outbox AS RESTRICTIVE USING (account <> 'acme')", true},
		{"ALTER POLICY narrow ON waybill_outbox TO pg_monitor", false},
	} {
		s.run(step.sql)
		if status := table.Status(t.Context()); errors.Is(status.Problem, outbox.ErrRowSecurity) != step.hidden || !step.hidden && status.Waiting != 3 {
			t.Errorf("after %s the status is %+v", step.sql, status)
		}
	}
	s.drain(limited.String())
	s.awaitRows("true", 0)
	s.WantCount(3, "events")
}
