package outbox_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/catalog/endpoint"
	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/platform/config"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const insert = "INSERT INTO waybill_outbox (account, type, payload) "

// scene is the account acme, and a company's database with the table.
type scene struct {
	*site.Site
	t       *testing.T
	url     string
	company *pgx.Conn
	acme    auth.Scope
}

func newScene(t *testing.T) scene {
	t.Parallel()
	return sceneAt(t, testenv.EmptyDatabaseURL(t))
}

func sceneAt(t *testing.T, url string) scene {
	s := scene{t: t, url: url}
	s.Site = site.New(t, func(settings *config.Settings) { settings.OutboxURL = s.url })
	s.company, s.acme = testenv.Session(t, s.url, outbox.Schema, outbox.Schema), s.Account("acme")
	return s
}

func (s scene) run(sql string, args ...any) {
	s.t.Helper()
	testenv.Exec(s.t, s.company, sql, args...)
}

func (s scene) drain(url string) (stop func()) { return s.drainWithLog(url, s.Log) }

func (s scene) drainWithLog(url string, log *slog.Logger) (stop func()) {
	table, err := outbox.Open(url, s.DB)
	s.Must(err)
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		outbox.Drainer{Outbox: table, DB: s.DB, Publisher: s.NewPublisher(), MaxPayloadBytes: rig.MaxPayloadBytes, Log: log}.Run(ctx)
	})
	stop = func() {
		cancel()
		running.Wait()
		table.Close()
	}
	s.t.Cleanup(stop)
	return stop
}

// drainAtOnce starts workers that the lease does not keep apart.
func (s scene) drainAtOnce(workers int) {
	s.Exec("CREATE RULE lapse AS ON UPDATE TO outbox_reader DO INSTEAD UPDATE installation SET singleton = true")
	for range workers {
		s.drain(s.url)
	}
}

func (s scene) awaitDrained() {
	s.t.Helper()
	s.awaitRows("error IS NULL", 0)
}

func TestRowIsPublishedWhenItCommitsWithTheLeastRightsThroughAPooler(t *testing.T) {
	s, to := newScene(t), rig.NewReceiver(t)
	_, secret, err := s.Endpoints.Create(t.Context(), s.acme, endpoint.Fields{URL: &to.URL, Channels: &[]string{"red"}}, "")
	s.Must(err)
	s.StartWorker()
	_, grant, _ := strings.Cut(outbox.Schema, "--   GRANT")
	s.run("CREATE ROLE drainer LOGIN PASSWORD 'sample'; GRANT" + strings.Replace(grant, "TO waybill", "TO drainer", 1))
	limited := testenv.URL(t, s.url)
	limited.User = url.UserPassword("drainer", "sample")
	s.drain(testenv.PgBouncerURL(t, limited.String(), 2))

	const row, exact = "INSERT INTO waybill_outbox (account, type, payload, channels) VALUES ('acme', 'a', '%s', '{red}')", "{\"z\":1.10,  \"a\":\"\\u0000 東京\"}\r\n"
	late := testenv.Session(t, s.url, "BEGIN", fmt.Sprintf(row, `"late"`))
	testenv.Session(t, s.url, "BEGIN", fmt.Sprintf(row, `"phantom"`), "ROLLBACK")
	s.run(`INSERT INTO waybill_outbox (account, type, payload, channels, webhook_id, subject, idempotency_key)
		VALUES (' acme ', 'a', $1, '{red}', 'msg_1', 'user-7', 'k'), ('absent', 'a', '1', NULL, NULL, NULL, NULL)`, exact)
	site.WantSigned(t, to.Wait(1)[0], secret, exact)
	_, err = late.Exec(t.Context(), "COMMIT")
	s.Must(err)
	site.WantSigned(t, to.Wait(2)[1], secret, `"late"`)
	s.awaitDrained()
	if all, whole := s.Count("events"), s.Count("events WHERE webhook_id = 'msg_1' AND subject = 'user-7' AND idempotency_key = 'k'"); all != 2 || whole != 1 {
		t.Errorf("%d events are stored, %d with the row's fields", all, whole)
	}
	s.Account("absent")
	s.awaitRows("true", 0)
}

func TestRowThatComesBackIsNotPublishedAgainButItsTwinIs(t *testing.T) {
	s := newScene(t)
	s.drain(s.url)
	for range 2 { // as after a crash between the publish and the delete
		s.run("INSERT INTO waybill_outbox (id, account, type, payload) VALUES ('5b0e4b1e-7d0c-4c0b-9d53-0c6f1f6f2a11', 'acme', 'same', '1')")
		s.run(insert + "VALUES ('acme', 'twin', '1')")
		s.awaitDrained()
	}
	if same, twins := s.Count("events WHERE type = 'same'"), s.Count("events WHERE type = 'twin'"); same != 1 || twins != 2 {
		t.Errorf("one row made %d events, and two equal rows %d", same, twins)
	}
}

func TestRefusedRowStaysWithItsCauseAndHoldsUpNoOther(t *testing.T) {
	s := newScene(t)
	for _, row := range []string{
		`('', 'empty', '1', NULL)`, `('<b>later</b>', 'tag', '1', NULL)`, `('acme', 'broken', '{', NULL)`, `('acme', '*', '1', NULL)`,
		`('acme', 'huge', repeat('1', 20000000), NULL)`, `('acme', repeat('t', 70000), '1', NULL)`, `('acme', 'gap', '1', '{a,NULL}')`,
		`('acme', 'nested', '1', '{{a},{b}}')`, `('acme', 'good', '1', NULL)`,
	} {
		s.run("INSERT INTO waybill_outbox (account, type, payload, channels) VALUES " + row)
	}
	s.drain(s.url)
	s.awaitDrained()
	staff := s.Staff("Sam", "sam@example.com", auth.Support)
	page := staff.Get("/staff/publishing").Want(200)
	testenv.WantIn(t, "the page", page.Text("#publishing"), `account ""`, `account "<b>later</b>" was not found`, "one JSON value", `has a "*"`, "is 20000000 bytes", "70000 bytes", "empty entry")
	if banner := staff.Get("/staff/fleet").Text("[data-outbox=refused]"); !strings.Contains(banner, "7 rows") || s.Count("events") != 2 {
		t.Errorf("with %d events, the fleet page says %q", s.Count("events"), banner)
	}

	s.run("UPDATE waybill_outbox SET payload = '{}', error = NULL WHERE type = 'broken'")
	s.awaitDrained()
	if s.Count("events WHERE type = 'broken'") != 1 {
		t.Error("the row was not tried again")
	}
}

func TestConsoleShowsAnOutboxThatIsLateOrCannotBeRead(t *testing.T) {
	s := newScene(t)
	s.Exec("UPDATE accounts SET created_at = now() - interval '1 day'")
	staff := s.Staff("Sam", "sam@example.com", auth.Support)
	for _, c := range []struct{ sql, state, words string }{
		{insert + "VALUES ('acme', 'a', '1')", "on_time", "1 row waiting"},
		{"INSERT INTO waybill_outbox (account, type, payload, error) VALUES ('acme', 'a', '1', 'published, and kept until a standby has its event #1#2#3')", "awaiting_standby", "keeps 1 row"},
		{"UPDATE waybill_outbox SET created_at = now() - interval '2 hours'", "late", "2 h"},
		{"DROP TABLE waybill_outbox", "unreachable", "waybill outbox schema"},
	} {
		s.run(c.sql)
		testenv.WantIn(t, "the page after "+c.sql, staff.Get("/staff/publishing").Want(200).Text("[data-outbox="+c.state+"]"), c.words)
	}
}

func TestAccountsKeepTheirOrderAndAQuietOneDoesNotWaitForABacklog(t *testing.T) {
	s := newScene(t)
	s.Exec(`WITH added AS (INSERT INTO accounts (id, name) SELECT 'light-' || n, 'Light' FROM generate_series(1, 600) n RETURNING id)
		INSERT INTO event_counters (account_id) SELECT id FROM added`)
	s.Endpoint(s.acme, rig.NewReceiver(t).URL, endpoint.Fields{Filter: new("payload > 1000")})
	s.Account("quiet")
	s.run(insert + "SELECT 'acme', 'a', n::text FROM generate_series(1, 2000) n")
	s.run(insert + "SELECT 'light-' || (1 + n % 600), 'a', n::text FROM generate_series(1, 1200) n")
	s.run(insert + "SELECT 'acme', 'a', (2000 + n)::text || repeat(' ', 1000000) FROM generate_series(1, 9) n")
	s.run(insert + "VALUES ('quiet', 'a', '1')")
	s.drainAtOnce(3)
	s.awaitDrained()
	s.wantInOrder(3210)
	ahead := s.Count("events WHERE account_id = 'acme' AND created_at < (SELECT created_at FROM events WHERE account_id = 'quiet')")
	if ahead > 100 {
		t.Errorf("%d events of the backlog came before the quiet account's", ahead)
	}
}

func TestRowThatItsSchemaRejectsStaysWithTheField(t *testing.T) {
	s := newScene(t)
	s.API.Do("PUT", "/api/v1/event-types/a", `{"validation": "reject", "schema": {"properties": {"total": {"type": "string"}}}}`).Want(201)
	s.run(insert + `VALUES ('acme', 'a', '{"total": 1}'), ('acme', 'a', '{"total": "1"}')`)
	s.drain(s.url)
	s.awaitDrained()
	cause := testenv.Value[string](t, s.company, "SELECT error FROM waybill_outbox")
	if !strings.HasPrefix(cause, "payload.total:") || s.Count("events") != 1 {
		t.Errorf("with %d events, the row's error is %q", s.Count("events"), cause)
	}
}

func TestRowHasItsVersionAndATableWithoutThatColumnStillDrains(t *testing.T) {
	s := newScene(t)
	s.AddVersions()
	s.run(`INSERT INTO waybill_outbox (account, type, payload, version) VALUES ('acme', 'a', '1', '` + site.Spring + `'), ('acme', 'a', '2', '2020-01-01')`)
	s.drain(s.url)
	s.awaitDrained()
	s.run("ALTER TABLE waybill_outbox DROP COLUMN version, DROP COLUMN ordering_key, DROP COLUMN ttl_seconds")
	s.run(insert + `VALUES ('acme', 'a', '3')`)
	s.awaitDrained()
	s.WantCount(1, "events WHERE version = $1", site.Spring)
	s.WantCount(1, "events WHERE version IS NULL")
	testenv.WantIn(t, "the refused row", testenv.Value[string](t, s.company, "SELECT error FROM waybill_outbox"), "there is no version 2020-01-01")
}

func TestRowsTimeToLiveCountsFromItsInsert(t *testing.T) {
	s := newScene(t)
	s.run(`INSERT INTO waybill_outbox (account, type, payload, ordering_key, ttl_seconds, created_at) VALUES ('acme', 'a', '1', 'k', 3600, now() - interval '40 minutes')`)
	s.drain(s.url)
	s.awaitDrained()
	s.WantCount(1, "events WHERE ordering_key = 'k' AND stale_at - created_at BETWEEN '15 minutes' AND '20 minutes 5 seconds'")
}
