package worker_test

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/waybill-project/waybill/internal/delivery/publish"
	"github.com/waybill-project/waybill/internal/testenv"
)

// The pipeline's statements are planned once, while
// the tables are tiny and any index looks as good as another. A wrong choice
// reads ever more rows for each send, which Postgres's own counters show.
func TestRowsReadForEachSendDoNotGrowWithTheTables(t *testing.T) {
	const sends, rowsPerSend = 600, 20
	// The size at which autovacuum first analyses a table.
	small := func(s scene) {
		stop := s.StartWorker()
		s.publishKeyed("early", 50)
		s.WaitIdle()
		stop()
	}
	analyse := func(s scene) { s.Exec("VACUUM ANALYZE") }
	for name, steps := range map[string][]func(scene){
		"never analysed":                {},
		"analysed while small":          {small, analyse},
		"restored while empty":          {scene.restore},
		"restored while small":          {small, scene.restore},
		"restored and analysed":         {small, scene.restore, analyse},
		"restored, empty and analysed":  {scene.restore, analyse},
		"indexes made in reverse order": {scene.reverseIndexes},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 1, never)
			for _, step := range steps {
				step(s)
			}
			stop := s.StartWorker()
			s.PublishOne(s.scope)
			s.WaitIdle()
			s.publishKeyed("late", sends*2/3)
			s.receiver.Wait(sends)
			s.WaitIdle()
			stop()

			// A backend hands in its counters as it exits.
			s.DB.Pool.Reset()
			s.waitCount(1, "pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'")
			// The scheduler polls owed_sends, so its counters follow the clock.
			rows, _ := s.DB.Pool.Query(t.Context(), `
				SELECT format('%s: %s rows', name, read) FROM (
					SELECT relname, indexrelname, idx_tup_read FROM pg_stat_user_indexes
					UNION ALL SELECT relname, relname, seq_tup_read FROM pg_stat_user_tables
				) reads (tab, name, read)
				WHERE read > $1 AND (tab <> 'owed_sends' OR name IN ('owed_sends_pkey', 'owed_sends_delivery_id_trigger_key'))`, sends*rowsPerSend)
			wasteful, err := pgx.CollectRows(rows, pgx.RowTo[string])
			s.Must(err)
			if len(wasteful) > 0 {
				t.Errorf("%d sends read %q", sends, wasteful)
			}
			// Each send looks up its delivery three times.
			var probes int
			s.Must(s.DB.Pool.QueryRow(t.Context(), "SELECT sum(idx_scan) FROM pg_stat_user_indexes WHERE indexrelname LIKE 'deliveries_by_%'").Scan(&probes))
			if probes > sends {
				t.Errorf("%d sends probed the indexes of the lists of deliveries %d times", sends, probes)
			}
		})
	}
}

func (s scene) restore() { testenv.Backup(s.t, s.DB)() }

// reverseIndexes makes the oldest index of each table the newest.
func (s scene) reverseIndexes() {
	rows, _ := s.DB.Pool.Query(s.t.Context(), `SELECT indexrelid::regclass::text FROM pg_stat_user_indexes
		WHERE relname IN ('endpoints', 'events', 'deliveries', 'owed_sends', 'attempts', 'undelivered') ORDER BY indexrelid DESC`)
	indexes, err := pgx.CollectRows(rows, pgx.RowTo[string])
	s.Must(err)
	for _, index := range indexes {
		s.Exec("REINDEX INDEX CONCURRENTLY " + index)
	}
}

// publishKeyed publishes events with idempotency keys. Every other one has a callback URL too.
func (s scene) publishKeyed(prefix string, n int) {
	s.t.Helper()
	var all errgroup.Group
	all.SetLimit(32)
	for i := range n {
		event := publish.Event{Type: "a", Payload: []byte("1"), IdempotencyKey: fmt.Sprint(prefix, i)}
		if i%2 == 1 {
			event.CallbackURL = s.receiver.URL
		}
		all.Go(func() error {
			_, err := s.Publisher.Publish(s.Operator, s.scope.Account(), event)
			return err
		})
	}
	s.Must(all.Wait())
}
