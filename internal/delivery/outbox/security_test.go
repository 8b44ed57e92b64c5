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
	admin := s.Staff("Admin", "admin@example.com", auth.Admin)
	site.WantText(t, admin.Get("/staff/publishing"), "[data-outbox=unreachable]", "ow security")

	s.run("CREATE POLICY by_name ON waybill_outbox USING (current_user = 'secured')")
	report.Reset()
	(&doctor.Report{Out: &report}).Outbox(t.Context(), table)
	testenv.WantIn(t, "the doctor's report", report.String(), "its policy has a condition")
	if strings.Contains(report.String(), "cannot be drained") {
		t.Errorf("a policy that shows every row is reported as %s", &report)
	}
	site.WantText(t, admin.Get("/staff/publishing"), "[data-outbox=may_hide_rows]", "has a condition")

	for _, step := range []struct {
		sql             string
		denied, mayHide bool
		waiting         int64
	}{
		{"ALTER POLICY by_name ON waybill_outbox USING (false)", true, false, 0},
		{"CREATE POLICY others ON waybill_outbox TO pg_monitor USING (true)", true, false, 0},
		{"CREATE POLICY reading ON waybill_outbox FOR SELECT TO secured USING (true)", true, false, 0},
		{"CREATE POLICY tenants ON waybill_outbox USING (account = current_user)", false, true, 3},
		{"CREATE POLICY waybill ON waybill_outbox TO secured USING (true)", false, false, 3},
		{"CREATE POLICY narrow ON waybill_outbox AS RESTRICTIVE USING (account <> 'acme')", false, true, 0},
		{"ALTER POLICY narrow ON waybill_outbox USING (false)", true, false, 0},
		{"ALTER POLICY narrow ON waybill_outbox TO pg_monitor", false, false, 3},
	} {
		s.run(step.sql)
		status := table.Status(t.Context())
		if errors.Is(status.Problem, outbox.ErrRowSecurity) != step.denied || status.MayHideRows != step.mayHide || status.Waiting != step.waiting {
			t.Errorf("after %s the status is %+v", step.sql, status)
		}
	}
	s.drain(limited.String())
	s.awaitRows("true", 0)
	s.WantCount(3, "events")
}
