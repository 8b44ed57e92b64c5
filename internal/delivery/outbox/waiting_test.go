package outbox_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/waybill-project/waybill/internal/base/fault"
	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
	"github.com/waybill-project/waybill/internal/testenv/site"
)

// rows counts the outbox's rows that meet a condition.
func (s scene) rows(condition string) int {
	s.t.Helper()
	return testenv.Value[int](s.t, s.company, "SELECT count(*) FROM waybill_outbox WHERE "+condition)
}

func (s scene) awaitRows(condition string, want int) {
	s.t.Helper()
	testenv.Eventually(s.t, fmt.Sprint(want, " rows where ", condition), func() bool { return s.rows(condition) == want })
}

// wantInOrder wants so many events, whose payloads are numbers that rise in each account.
func (s scene) wantInOrder(events int) {
	s.t.Helper()
	all, disordered := rig.StoredEvents(s.t, s.DB, "true"), 0
	for i := 1; i < len(all); i++ {
		before, _ := strconv.Atoi(strings.TrimSpace(all[i-1].Payload))
		if n, err := strconv.Atoi(strings.TrimSpace(all[i].Payload)); err != nil || all[i].Account == all[i-1].Account && n <= before {
			disordered++
		}
	}
	if stored := len(all); stored != events || disordered > 0 {
		s.t.Errorf("%d events are stored, %d out of order; want %d in order", stored, disordered, events)
	}
}

func (s scene) status() *outbox.Status {
	table, err := outbox.Open(s.url, s.DB)
	s.Must(err)
	defer table.Close()
	status := table.Status(s.t.Context())
	s.Must(status.Problem)
	return status
}

func TestSignupsRowsWaitForTheirAccountsAndGoInOrder(t *testing.T) {
	s := newScene(t)
	s.drainAtOnce(2)
	for n := range 20 {
		id := fmt.Sprint("signup-", n)
		s.run(insert+"VALUES ($1, 'a', '1'), ($1, 'a', '2')", id)
		if n%4 == 0 { // the others race with the workers
			s.awaitRows("error = 'waiting for the account "+id+"'", 2)
		}
		s.Account(id)
		if n%8 != 0 { // the others' rows must go with no later one to prompt them
			s.run(insert+"VALUES ($1, 'a', '3')", id)
		}
	}
	s.awaitRows("true", 0)
	s.wantInOrder(57)
}

func TestCrowdOfWaitingRowsHoldsUpNoOtherAccountAndKeepsItsOrder(t *testing.T) {
	s := newScene(t)
	s.run(insert + "SELECT 'a-crowd', 'a', n::text FROM generate_series(1, 2100) n")
	s.run(insert + "SELECT 'absent-' || n, 'a', '1' FROM generate_series(1, 6000) n")
	s.run(insert + "VALUES ('acme', 'a', '1')") // its name comes last
	// No row can be marked until the test lets go of its lock.
	s.run(`SELECT pg_advisory_lock(1);
		CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END $$;
		CREATE TRIGGER stall BEFORE UPDATE ON waybill_outbox EXECUTE FUNCTION stall()`)
	stop := s.drain(s.url)
	testenv.Eventually(t, "acme's row to go before any work on the others", func() bool { return s.Count("events") == 1 })
	s.run("SELECT pg_advisory_unlock(1)")
	s.awaitDrained()
	if waiting := s.rows("error LIKE 'waiting %'"); waiting != 8100 {
		t.Errorf("%d rows wait for their accounts, want 8100", waiting)
	}

	// The account is made, and gets another row, while no worker runs.
	stop()
	s.Account("a-crowd")
	s.Exec("UPDATE accounts SET created_at = now() - interval '20 minutes'")
	s.run(insert + "VALUES ('a-crowd', 'a', '2101')")
	s.drain(s.url)
	s.awaitRows("account = 'a-crowd'", 0)
	s.wantInOrder(2102)
}

func TestWaitingRowIsNotLateAndIsRefusedAfterAnHour(t *testing.T) {
	s := newScene(t)
	s.run(`INSERT INTO waybill_outbox (account, type, payload, created_at) VALUES ('mistyped', 'a', '1', now() - interval '59 minutes'),
		('slow', 'a', '1', now() - interval '59 minutes'), ('forgotten', 'a', '1', now() - interval '61 minutes')`)
	stop := s.drain(s.url)
	s.awaitDrained()
	if got := *s.status(); got != (outbox.Status{AwaitingAccount: 2, Refused: 1}) {
		t.Errorf("the status is %+v", got)
	}
	page := s.Staff("Sam", "sam@example.com", auth.Support).Get("/staff/publishing").Want(200)
	for selector, want := range map[string]string{
		"[data-outbox=on_time]": "on time", "[data-outbox=awaiting_account]": "2 rows whose account does not exist yet",
		"[data-awaiting]": "mistyped", "[data-outbox=refused]": "1 row", "[data-refused]": `account "forgotten" was not found within an hour`,
	} {
		site.WantText(t, page, selector, want)
	}

	s.run("UPDATE waybill_outbox SET created_at = created_at - interval '2 minutes' WHERE account = 'mistyped'")
	s.awaitRows(`error LIKE 'account "mistyped" was not found within an hour%'`, 1)

	stop()
	s.Account("slow")
	s.run("UPDATE waybill_outbox SET error = NULL WHERE account = 'slow'") // as between its release and its turn
	if got := s.status(); got.Waiting != 1 || got.Late() {
		t.Errorf("just after its account was made, the status is %+v", got)
	}
}

func TestRowFromBeforeItsAccountsDeletionIsRefusedWhateverTheClocks(t *testing.T) {
	for _, ahead := range []string{"-10 minutes", "10 minutes"} {
		t.Run(ahead, func(t *testing.T) {
			t.Parallel()
			url := testenv.EmptyDatabaseURL(t)
			testenv.Session(t, url, `CREATE FUNCTION clock_timestamp() RETURNS timestamptz RETURN pg_catalog.clock_timestamp() + interval '`+ahead+`'`,
				"DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET search_path = public, pg_catalog', current_database()); END $$")
			s := sceneAt(t, url)
			for _, id := range []string{"gone", "remade"} {
				s.Account(id)
				s.run(insert+"VALUES ($1, 'before', '1')", id)
				s.API.Do("DELETE", "/api/v1/accounts/"+id, "").Want(204)
			}
			s.Account("remade")
			// The clocks are compared to within a query's time, so these are a little later.
			s.run(`INSERT INTO waybill_outbox (account, type, payload, created_at)
				SELECT unnest('{gone,remade}'::text[]), 'after', '1', clock_timestamp() + interval '1 second'`)
			s.drain(s.url)
			s.awaitDrained()
			refused, waiting := s.rows("type = 'before' AND error LIKE 'its account was deleted after%'"), s.rows("error = 'waiting for the account gone'")
			if refused != 2 || waiting != 1 || s.Count("events") != 1 || s.Count("events WHERE type = 'after'") != 1 {
				t.Errorf("%d rows are refused, %d wait, and %d events are stored", refused, waiting, s.Count("events"))
			}
		})
	}
}

func TestRowInHandDoesNotReachAnAccountThatIsRemadeMeanwhile(t *testing.T) {
	s := newScene(t)
	createdAt := testenv.Value[time.Time](t, s.DB.Pool, "SELECT created_at FROM accounts WHERE id = 'acme'")
	s.API.Do("DELETE", "/api/v1/accounts/acme", "").Want(204)
	s.Account("acme")
	_, err := s.Publisher.Publish(s.Operator, "acme", publish.Event{Type: "a", Payload: []byte("1"), AccountCreatedAt: createdAt})
	if !fault.Is(err, fault.KindNotFound) {
		t.Errorf("the publish gave %v", err)
	}
}

func TestRowWithNoRealTimeHoldsUpNoOther(t *testing.T) {
	s := newScene(t)
	s.run("INSERT INTO waybill_outbox (account, type, payload, created_at) SELECT a, 'a', '1', t FROM unnest('{acme,absent}'::text[]) a, unnest('{infinity,-infinity,1900-01-01,20000-01-01}'::timestamptz[]) t")
	s.drain(s.url)
	s.awaitDrained()
	if n := s.Count("events"); n != 4 {
		t.Errorf("%d of acme's 4 rows have events", n)
	}
}
