//go:build linux

package speed_test

import (
	"fmt"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// Each account has three endpoints, and events every 12 hours for as long as the
// first has been failing. The other two take them. Only the last failure has a retry to come.
const seedCustomers = `
INSERT INTO accounts (id, name, created_at) SELECT 'a' || n, 'Sample', now() - interval '20 days' + n * interval '1 second' FROM generate_series(1, 10000) n;
INSERT INTO event_counters (account_id, last_sequence) SELECT id, 100 FROM accounts WHERE name = 'Sample';
INSERT INTO endpoints (id, account_id, url, url_sealed, secret_sealed, description, event_types, max_in_flight, status, enabled_at, created_at, updated_at)
SELECT 'ep_' || left(md5(id || n), 26), id, 'http://127.0.0.1/', '', '', n, '{}', 16, 'active', created_at, created_at, created_at
FROM accounts, generate_series(1, 3) n WHERE name = 'Sample';
INSERT INTO events (id, account_id, sequence, type, payload, created_at)
SELECT 'evt_' || left(md5(id || '.' || hours), 26), id, 100 - hours / 12, 't', '{}', now() - (%[1]d - hours) * interval '1 hour'
FROM accounts, generate_series(0, %[1]d, 12) hours WHERE name = 'Sample';
INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, created_at)
SELECT 'dlv_' || left(md5(v.id || e.id), 26), v.account_id, v.id, e.id, 't', 1, v.created_at
FROM events v JOIN endpoints e USING (account_id) WHERE v.type = 't';
INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, number, total, url, sent_at, duration_ms, status)
SELECT 'att_' || substr(d.id, 5), d.account_id, event_id, endpoint_id, d.id, 'automatic', 1, 10, url, d.created_at, 5,
       CASE description WHEN '1' THEN 500 ELSE 200 END
FROM deliveries d JOIN endpoints e ON e.id = endpoint_id;
INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, number, due_at)
SELECT DISTINCT ON (endpoint_id) account_id, event_id, endpoint_id, delivery_id, 'automatic', 2, now() + interval '1 day'
FROM attempts WHERE status = 500 ORDER BY endpoint_id, sent_at DESC;
INSERT INTO undelivered SELECT * FROM undelivered_source`

// BenchmarkIdleCustomers has 10,000 accounts and 30,000 endpoints, of which 10,000 wait for a retry.
func BenchmarkIdleCustomers(b *testing.B) {
	for _, hours := range []int{0, 5, 96} {
		b.Run(fmt.Sprintf("failing_for_%dh", hours), func(b *testing.B) {
			s := newServer(b)
			staff := s.logInStaff()
			s.seedCustomers(hours)

			const period = time.Minute
			waybill, postgres := s.cpu(s.cmd.Process.Pid), s.postgresCPU()
			time.Sleep(period)
			waybill, postgres = s.cpu(s.cmd.Process.Pid)-waybill, s.postgresCPU()-postgres
			fmt.Printf("10,000 endpoints failing for %d hours\n", hours)
			show("  Postgres's idle CPU, % of a core", "%.1f", []float64{100 * postgres.Seconds() / period.Seconds()})
			show("  Waybill's idle CPU, % of a core", "%.1f", []float64{100 * waybill.Seconds() / period.Seconds()})
			for _, page := range []string{"/staff", "/staff/fleet"} {
				var took []float64
				const loads = 21
				postgres = s.postgresCPU()
				for range loads {
					began := time.Now()
					staff.Get(page).Want(200)
					took = append(took, time.Since(began).Seconds()*1000)
				}
				show("  "+page+", ms", "%.0f", took)
				show("  Postgres's CPU for "+page+", ms", "%.0f", []float64{(s.postgresCPU() - postgres).Seconds() * 1000 / loads})
			}
		})
	}
}

// seedCustomers returns once the slow loop has raised the alerts that the new history calls for.
func (s *server) seedCustomers(hoursFailing int) {
	conn := s.connect()
	testenv.Exec(s.b, conn, fmt.Sprintf(seedCustomers, hoursFailing))
	testenv.Exec(s.b, conn, "ANALYZE")
	for busy := true; busy; time.Sleep(time.Second) {
		testenv.Must(s.b, conn.QueryRow(s.b.Context(), `SELECT EXISTS (SELECT FROM alert_checks WHERE due_at < now() + interval '1 minute')
			OR EXISTS (SELECT FROM attempt_tallies WHERE starts_at < now() - interval '3 hours' AND extract(minute FROM starts_at AT TIME ZONE 'UTC') > 0)`).Scan(&busy))
	}
	testenv.Exec(s.b, conn, "VACUUM ANALYZE")
	testenv.Exec(s.b, conn, "CHECKPOINT")
}

func (s *server) logInStaff() *site.Client {
	const email = "staff@example.com"
	cmd := exec.Command(s.cmd.Path, "admin", "create-staff", "--email", email, "--name", "Staff", "--role", "admin")
	cmd.Env, cmd.Stdin = s.cmd.Env, strings.NewReader(rig.Password+"\n")
	if output, err := cmd.CombinedOutput(); err != nil {
		s.b.Fatalf("creating a staff member: %v\n%s", err, output)
	}
	staff := site.NewClient(s.b, "http://"+s.address)
	staff.Post("/staff/login", url.Values{"email": {email}, "password": {rig.Password}}).Want(303)
	return staff
}
