package e2e_test

import (
	"crypto/rand"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/mailbox"
	"github.com/waybill-project/waybill/internal/testenv/receiver"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

const noWorker = "start `waybill worker`"

// patient is a migrated installation with no process running, on a Postgres of its own.
type patient struct {
	t        *testing.T
	postgres *testenv.Server
	settings []string
}

func newPatient(t *testing.T) *patient {
	t.Helper()
	p := &patient{t: t, postgres: testenv.NewServer(t)}
	p.settings = external(p.postgres.URL, testenv.RedisURL(t))
	if start(t, p.settings, "migrate").wait() != 0 {
		t.Fatal("could not migrate")
	}
	return p
}

// wantProblems runs the doctor with more settings, and wants just these cures.
func (p *patient) wantProblems(settings []string, cures ...string) (said string) {
	p.t.Helper()
	doctor := start(p.t, slices.Concat(p.settings, settings), "doctor")
	code, said := doctor.wait(), doctor.stdout.String()
	if code != 1 || strings.Count(said, "PROBLEM") != len(cures) || slices.ContainsFunc(cures, func(cure string) bool { return !strings.Contains(said, cure) }) {
		p.t.Errorf("want the cures %q, but it exited with %d after:\n%s", cures, code, said)
	}
	return said
}

func (p *patient) startWeb(settings ...string) *site.Client {
	p.t.Helper()
	return site.NewClient(p.t, start(p.t, slices.Concat(p.settings, settings), "web").url()).WithKey(rig.APIKey)
}

func awaitReadiness(t *testing.T, web *site.Client, status int, words string) {
	t.Helper()
	testenv.Eventually(t, "/readyz to say "+words, func() bool {
		got := web.Get("/readyz")
		return got.Status == status && strings.Contains(got.Body, words)
	})
}

func TestDoctorAndReadinessFindAReadOnlyPostgres(t *testing.T) {
	t.Parallel()
	p := newPatient(t)
	web := p.startWeb()
	web.Get("/readyz").Want(200)
	admin := testenv.Session(t, p.postgres.URL, "ALTER DATABASE postgres SET default_transaction_read_only = on",
		"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND backend_type = 'client backend'")
	p.wantProblems(nil, "turn default_transaction_read_only off", noWorker)
	awaitReadiness(t, web, 503, "default_transaction_read_only")
	web.Do("PUT", acme, `{"name": "Acme"}`).Want(503)
	web.Get("/healthz").Want(200)

	// The sessions that began meanwhile stay read-only, so web has to replace them.
	testenv.Exec(t, admin, "ALTER DATABASE postgres RESET default_transaction_read_only")
	awaitReadiness(t, web, 200, "ready")
	web.Do("PUT", acme, `{"name": "Acme"}`).Want(201)
}

func TestDoctorAndReadinessFindAStandby(t *testing.T) {
	t.Parallel()
	p := newPatient(t)
	standby := p.postgres.NewStandby()
	p.wantProblems([]string{"DATABASE_URL=" + standby.URL}, "point DATABASE_URL at the primary", noWorker)

	// With two hosts in its URL, web falls back to the standby when the primary goes.
	_, standbyAddress, _ := strings.Cut(standby.URL, "@")
	both, _, _ := strings.Cut(p.postgres.URL, "/postgres?")
	web := p.startWeb("DATABASE_URL=" + both + "," + standbyAddress)
	web.Get("/readyz").Want(200)
	p.postgres.Stop()
	awaitReadiness(t, web, 503, "read-only standby")
	testenv.Session(t, standby.URL, "SELECT pg_promote()")
	awaitReadiness(t, web, 200, "ready")
}

func TestDoctorAndReadinessFindAFullDisk(t *testing.T) {
	t.Parallel()
	p := newPatient(t)
	web := p.startWeb()
	web.Do("PUT", acme, `{"name": "Acme"}`).Want(201)
	noise := make([]byte, 32<<10)
	rand.Read(noise)
	large := `{"type": "invoice.paid", "payload": "` + hex.EncodeToString(noise) + `"}`

	free := p.postgres.FillDisk("events", "installation")
	p.wantProblems(nil, "disk is full; enlarge it", noWorker)
	testenv.Eventually(t, "a refused publish to show in /readyz", func() bool {
		web.Do("POST", acme+"/events", large).Want(503)
		return strings.Contains(web.Get("/readyz").Body, "disk is full")
	})
	web.Get("/readyz").Want(503)

	free()
	awaitReadiness(t, web, 200, "ready")
	web.Do("POST", acme+"/events", large).Want(202)
	// The trial writes go to the key's check, so the key still matches only if they were rolled back.
	p.wantProblems(nil, noWorker)
	p.wantProblems(nil, noWorker)
}

func TestDoctorFindsARolesOrADatabasesConnectionLimit(t *testing.T) {
	t.Parallel()
	p := newPatient(t)
	appURL := p.postgres.NewRole("app")
	asApp := []string{"DATABASE_URL=" + appURL}
	p.wantProblems(asApp, noWorker)

	testenv.Session(t, p.postgres.URL, "ALTER ROLE app CONNECTION LIMIT 5")
	p.wantProblems(asApp, "ALTER ROLE app CONNECTION LIMIT", noWorker)
	p.wantProblems(append(asApp, "WAYBILL_DB_MAX_CONNS=3"), noWorker)
	p.wantProblems([]string{"DATABASE_URL=" + testenv.PgBouncerURL(t, appURL, 2)}, noWorker)

	testenv.Session(t, p.postgres.URL, "ALTER ROLE app CONNECTION LIMIT 0")
	p.wantProblems(asApp, `too many connections for role "app"); raise the CONNECTION LIMIT`, noWorker)

	testenv.Session(t, p.postgres.URL, "ALTER ROLE app CONNECTION LIMIT -1", "ALTER DATABASE postgres CONNECTION LIMIT 9")
	p.wantProblems(asApp, "ALTER DATABASE postgres CONNECTION LIMIT", noWorker)
	p.wantProblems(nil, noWorker) // a superuser is exempt
	p.wantProblems([]string{"WAYBILL_DB_MAX_CONNS=101"}, "raise max_connections", noWorker)
}

func TestDoctorFindsAnOldTransactionARefusingRedisAndARefusedMailLogin(t *testing.T) {
	t.Parallel()
	p := newPatient(t)
	box := mailbox.NewWith(t, mailbox.Options{User: "ann", Password: "right"})
	mailTo := func(url string) []string {
		return []string{"WAYBILL_MAIL_FROM=webhooks@example.com", "WAYBILL_SMTP_URL=" + url}
	}
	p.wantProblems(mailTo(box.URL), noWorker)
	said := p.wantProblems(mailTo("smtp://ann:hunter2@"+box.Address), "correct the user and password in WAYBILL_SMTP_URL", noWorker)
	p.wantProblems(mailTo("smtp://"+box.Address), "put a user and password", noWorker)
	p.wantProblems(mailTo("smtp://"+receiver.Refusing(t)), "start it, or correct WAYBILL_SMTP_URL", noWorker)
	if len(box.Messages()) > 0 || strings.Contains(said, "hunter2") {
		t.Error("it sent mail, or printed the password")
	}

	sentinels := testenv.NewSentinels(t, nil)
	throughSentinel := []string{"REDIS_URL=" + sentinels.URL}
	p.wantProblems(throughSentinel, noWorker)
	testenv.Must(t, sentinels.Master().ConfigSet(t.Context(), "maxmemory", "1").Err())
	p.wantProblems(throughSentinel, "raise its maxmemory")
	p.startWeb(throughSentinel...).Get("/readyz").Want(200)

	// The doctor's role cannot see when another's transaction began, so it goes by the count.
	asApp := []string{"DATABASE_URL=" + p.postgres.NewRole("app")}
	testenv.Session(t, p.postgres.URL, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM owed_sends")
	testenv.Session(t, p.postgres.URL, "DO $$ BEGIN FOR i IN 1..10000 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$")
	p.wantProblems(asApp, "pg_terminate_backend", noWorker)
}

func TestDoctorAndMetricsNameWhatIsWrongWithTheOutbox(t *testing.T) {
	t.Parallel()
	p, company := newPatient(t), testenv.EmptyDatabaseURL(t)
	p.wantProblems([]string{"WAYBILL_OUTBOX_URL=postgres://app:hunter2@" + receiver.Refusing(t) + "/app"}, "correct WAYBILL_OUTBOX_URL", noWorker)
	settings := []string{"WAYBILL_OUTBOX_URL=" + company}
	p.wantProblems(settings, "`waybill outbox schema`", noWorker)

	schema := start(t, nil, "outbox", "schema")
	schema.wait()
	testenv.Session(t, company, schema.stdout.String(), `INSERT INTO waybill_outbox (account, type, payload, created_at, error)
		VALUES ('acme', 'a', '1', now() - interval '5 minutes', NULL), ('acme', 'a', '{', now(), 'payload: must be one JSON value')`)
	p.wantProblems(settings, "the outbox is 5 min", "that were refused: 1", noWorker)

	start(t, slices.Concat(p.settings, settings, []string{withMetrics}), "web").awaitMetrics(
		"waybill_outbox_up 1", `waybill_outbox_rows{state="waiting"} 1`, `waybill_outbox_rows{state="refused"} 1`, "waybill_outbox_oldest_seconds 3")

	testenv.Session(t, company, "CREATE ROLE secured LOGIN PASSWORD 'sample'; GRANT ALL ON waybill_outbox TO secured; ALTER TABLE waybill_outbox ENABLE ROW LEVEL SECURITY")
	secured := testenv.URL(t, company)
	secured.User = url.UserPassword("secured", "sample")
	start(t, slices.Concat(p.settings, []string{"WAYBILL_OUTBOX_URL=" + secured.String(), withMetrics}), "web").awaitMetrics("waybill_outbox_up 0", "waybill_outbox_row_security 1")
}
