package e2e_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/each"
	"github.com/waybill-project/waybill/internal/delivery/outbox"
	"github.com/waybill-project/waybill/internal/testenv"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

// Waybill's role is an ordinary one, so it sees how far the standby has got only through a slot.
func TestEveryOutboxRowHasItsEventAfterAnAsynchronousFailover(t *testing.T) {
	for name, hasSlot := range map[string]bool{"with a slot": true, "without a slot": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFailover(t, hasSlot)
			f.insert(1, 100)
			if hasSlot {
				f.awaitRows("true", 0)
			} else {
				f.awaitRows(kept, 100)
			}

			t.Log("the standby is cut off, and then every worker is replaced")
			f.standby.Stop()
			f.insert(101, 200)
			f.awaitRows(kept+" AND payload::int > 100", 100)
			for _, worker := range f.workers {
				worker.kill()
			}
			f.startMissing()
			f.insert(201, 300)
			f.awaitRows(kept+" AND payload::int > 100", 200)
			f.workers[0].awaitMetrics("waybill_outbox_oldest_seconds 0", `waybill_outbox_rows{state="refused"} 0`)

			t.Log("the primary is lost")
			acknowledged := testenv.Value[[]string](t, testenv.Session(t, f.primary.URL), "SELECT array_agg(id) FROM events")
			f.primary.Stop()
			f.insert(301, 400)
			f.standby.StartAgain()
			promoted := testenv.Session(t, f.standby.URL, "SELECT pg_promote()")
			f.awaitRows(kept+" AND payload::int > 300", 100)
			payloads := each.Map(rig.StoredEvents(t, rig.Open(t, f.standby.URL, 1), "account_id = 'acme'"), func(e rig.Stored) int {
				n, _ := strconv.Atoi(e.Payload)
				return n
			})
			if !slices.IsSorted(payloads) || len(payloads) != 400 || len(slices.Compact(payloads)) != 400 {
				t.Errorf("want 1 to 400, once each and in order, and got %v", payloads)
			}
			sameIDs := testenv.Value[int](t, promoted, "SELECT count(*) FROM events WHERE id = ANY($1)", acknowledged)
			if sameIDs != 300 {
				t.Errorf("%d of the primary's 300 events have kept the id that receivers know them by", sameIDs)
			}

			t.Log("no standby confirms the rows that are kept now, so they go at their deadline")
			testenv.Exec(t, f.company, `UPDATE waybill_outbox SET error = regexp_replace(error, '\d+$', (split_part(error, '#', 4)::bigint - $1)::text)`, int(outbox.MaxStandbyLag.Seconds()))
			f.awaitRows("true", 0)
		})
	}
}

const kept = "error LIKE 'published, and kept %'"

// failover is two workers, on a primary with an asynchronous standby, and an outbox elsewhere.
type failover struct {
	*cluster
	primary, standby *testenv.Server
	company          *pgx.Conn
}

func newFailover(t *testing.T, hasSlot bool) failover {
	f := failover{primary: testenv.NewServer(t, "fsync=off", "synchronous_commit=off")}
	if start(t, []string{"DATABASE_URL=" + f.primary.URL}, "migrate").wait() != 0 {
		t.Fatal("could not migrate")
	}
	testenv.Session(t, f.primary.URL, "INSERT INTO accounts (id, name) VALUES ('acme', 'Acme')", "INSERT INTO event_counters (account_id) VALUES ('acme')")
	role := f.primary.NewRole("app")
	settings := []string{"fsync=off", "wal_retrieve_retry_interval=50ms"}
	if hasSlot {
		settings = append(settings, "primary_slot_name=standby")
	}
	f.standby = f.primary.NewStandby(settings...)
	if hasSlot {
		testenv.Session(t, f.primary.URL, "SELECT pg_create_physical_replication_slot('standby')")
	}
	f.cluster = newQuickCluster(t, f.primary.URL)
	testenv.Eventually(t, "the standby to stream", func() bool { return f.count("pg_stat_replication WHERE state = 'streaming'") == 1 })

	both := testenv.URL(f.t, role)
	standby := testenv.URL(f.t, f.standby.URL)
	both.Host += "," + standby.Host
	both.RawQuery += "&target_session_attrs=read-write"
	company := testenv.EmptyDatabaseURL(t)
	f.company = testenv.Session(t, company, outbox.Schema)
	f.run(0, 2, "DATABASE_URL="+both.String(), "WAYBILL_OUTBOX_URL="+company, withMetrics)
	return f
}

func (f failover) insert(first, last int) {
	testenv.Exec(f.t, f.company, "INSERT INTO waybill_outbox (account, type, payload) SELECT 'acme', 'a', n::text FROM generate_series($1::int, $2::int) n", first, last)
}

func (f failover) awaitRows(condition string, want int) {
	f.t.Helper()
	testenv.Eventually(f.t, fmt.Sprint(want, " rows where ", condition), func() bool {
		return testenv.Value[int](f.t, f.company, "SELECT count(*) FROM waybill_outbox WHERE "+condition) == want
	})
}
