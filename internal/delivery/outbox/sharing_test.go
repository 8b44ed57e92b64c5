package outbox_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/fair"
	"github.com/waybill-project/waybill/internal/cli/doctor"
	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/identity/auth"
	"github.com/waybill-project/waybill/internal/testenv"
)

func TestAccountThatWaitsForTheCoresHoldsUpNoOther(t *testing.T) {
	s := newScene(t)
	s.Account("computing")
	// Work that needs all the memory of its account keeps the account's checks waiting, as its transforms would.
	began, finish := make(chan struct{}), make(chan struct{})
	go fair.Decode(t.Context(), "computing", 1<<30, func() error { //nolint:errcheck // the work cannot fail
		close(began)
		select {
		case <-finish:
		case <-t.Context().Done():
		}
		return nil
	})
	<-began
	s.API.Do("PUT", "/api/v1/event-types/checked", `{"validation": "reject", "schema": {"type": "integer"}}`).Want(201)
	s.run(insert + "SELECT 'computing', 'checked', n::text || repeat(' ', 128000) FROM generate_series(1, 40) n")
	s.drain(s.url)
	for n := range 3 {
		s.run(insert+"VALUES ('acme', 'a', $1)", fmt.Sprint(n))
		s.awaitRows("account = 'acme'", 0)
	}
	s.wantInOrder(3)

	close(finish)
	s.awaitRows("true", 0)
	s.wantInOrder(43)
}

// lock has a transaction of the operator's lock the rows with a payload.
func (s scene) lock(payload string) *pgx.Conn {
	return testenv.Session(s.t, s.url, "BEGIN", "SELECT FROM waybill_outbox WHERE payload = '"+payload+"' FOR UPDATE")
}

func TestLockedRowHoldsUpOnlyItsAccountAndIsNamed(t *testing.T) {
	s := newScene(t)
	s.Account("other")
	s.run(insert + "SELECT 'acme', 'a', n::text FROM generate_series(1, 3) n")
	operator := testenv.Session(t, s.url, "BEGIN", "UPDATE waybill_outbox SET type = 'corrected' WHERE payload = '2'")
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	s.Must(err)
	t.Cleanup(func() { s.Must(log.Close()) })
	s.drainWithLog(s.url, slog.New(slog.NewTextHandler(log, nil)))
	s.run(insert + "VALUES ('other', 'a', '1')")
	s.awaitRows("true", 2)
	testenv.Eventually(t, "the log to name the lock", func() bool {
		return strings.Contains(testenv.ReadFile(t, log.Name()), "has locked a row")
	})
	s.wantInOrder(2)

	table, err := outbox.Open(s.url, s.DB)
	s.Must(err)
	defer table.Close()
	var report strings.Builder
	(&doctor.Report{Out: &report}).Outbox(t.Context(), table)
	page := s.Staff("Sam", "sam@example.com", auth.Support).Get("/staff/publishing").Want(200)
	rowID := testenv.Value[string](t, s.company, "SELECT id::text FROM waybill_outbox WHERE payload = '2'")
	for name, text := range map[string]string{"the doctor": report.String(), "the page": page.Text("[data-outbox=locked]")} {
		testenv.WantIn(t, name, text, fmt.Sprint("pid ", operator.PgConn().PID()), rowID, `"acme"`)
	}

	testenv.Exec(t, operator, "COMMIT")
	s.awaitRows("true", 0)
	s.wantInOrder(4)
	if s.Count("events WHERE type = 'corrected'") != 1 {
		t.Error("the row was published as it was before the transaction")
	}
}

func TestRowThatIsLockedAfterItsReadHoldsUpNoOther(t *testing.T) {
	s := newScene(t)
	s.Account("other")
	counter := testenv.Session(t, s.DB.Pool.Config().ConnString(), "BEGIN", "SELECT FROM event_counters WHERE account_id = 'acme' FOR NO KEY UPDATE")
	s.run(insert + "VALUES ('acme', 'a', '1'), ('acme', 'a', '2')")
	s.drain(s.url)
	testenv.Eventually(t, "the publish to wait for the counter", func() bool {
		return s.Count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") == 1
	})
	operator := s.lock("1")
	testenv.Exec(t, counter, "ROLLBACK")
	s.run(insert + "VALUES ('other', 'a', '3')")
	s.awaitRows("payload <> '1'", 0)

	testenv.Exec(t, operator, "ROLLBACK")
	s.awaitRows("true", 0)
	s.wantInOrder(3)
}

func TestLockedRowThatHasAMarkKeepsItsPlace(t *testing.T) {
	for name, mark := range map[string]string{
		"for its account":  "waiting for the account acme",
		"after a failover": "published, and kept until a standby has its event #1#2#3",
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.Account("other")
			s.run("INSERT INTO waybill_outbox (account, type, payload, error) VALUES ('acme', 'a', '1', $1), ('acme', 'a', '2', $1), ('acme', 'a', '3', NULL)", mark)
			operator := s.lock("1")
			s.drain(s.url)
			for n := range 3 {
				s.run(insert+"VALUES ('other', 'a', $1)", fmt.Sprint(n))
				s.awaitRows("account = 'other' AND error IS NULL", 0)
			}
			s.wantInOrder(3)
			if lock := s.status().Lock; lock == nil || lock.Account != "acme" || lock.Rows != 1 {
				t.Errorf("the status has the lock %+v", lock)
			}

			testenv.Exec(t, operator, "ROLLBACK")
			testenv.Eventually(t, "every row to have its event", func() bool { return s.Count("events") == 6 })
			s.wantInOrder(6)
		})
	}
}
