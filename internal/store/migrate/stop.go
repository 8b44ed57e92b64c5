package migrate

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/migrations"
)

const (
	// watchFor covers several rounds of a worker's scheduler, and one of its quick jobs.
	watchFor   = 1500 * time.Millisecond
	watchEvery = 25 * time.Millisecond
)

// waybillSessions finds Waybill's connections by their last statement: one of sqlc's, or a
// COMMIT. Those of a migrate that waits for the lock do not count. A pooler's
// connections outlive their clients, so behind one only a statement since the watch began counts.
const waybillSessions = `
SELECT format('pid %s from %s', pid, coalesce(host(client_addr), 'this machine')) FROM pg_stat_activity
WHERE datname = current_database() AND pid <> pg_backend_pid() AND (NOT $1::boolean OR query_start > now())
  AND (application_name = 'waybill writing' OR query ~* '^(-- name: |COMMIT$)')
  AND query !~ '^-- name: (KeepTransactionOpen|TryAdvisoryLock|GetAdvisoryLockHolder) '`

// refuseOlderProcesses returns an error, with the cure, if a migration is due that the
// processes of an earlier release cannot run beside, and one of them is connected.
func refuseOlderProcesses(ctx context.Context, db *store.DB) error {
	version, err := schemaVersion(ctx, db)
	if err != nil || version == 0 || version >= migrations.StopBefore {
		return err
	}
	var found []string
	// The transaction keeps a pooler from running this on a connection whose last statement is the evidence.
	//nolint:forbidigo // sqlc cannot type pg_stat_activity
	err = pgx.BeginFunc(ctx, db.Pool, func(tx pgx.Tx) (err error) {
		for began := time.Now(); err == nil && len(found) == 0 && time.Since(began) < watchFor && loop.Pause(ctx, watchEvery); {
			if _, err := tx.Exec(ctx, "SELECT pg_stat_clear_snapshot()"); err != nil {
				return err
			}
			rows, _ := tx.Query(ctx, waybillSessions, db.Pooled)
			found, err = pgx.CollectRows(rows, pgx.RowTo[string])
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("looking for the processes of an earlier release: %w", err)
	}
	if len(found) > 0 {
		return fmt.Errorf("this upgrade needs every web and worker of the earlier release stopped, and they seem to be connected (%s), so nothing was changed; "+
			"stop them, run this again, and then start the new ones. If those are a pooler's idle connections or another program's, run `waybill migrate --force`",
			strings.Join(found[:min(len(found), 3)], ", "))
	}
	return nil
}
