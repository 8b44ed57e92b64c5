package store

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/waybill-project/waybill/internal/base/loop"
)

const (
	// longestTableWait is past Postgres's deadlock_timeout, at which autovacuum gives way by itself.
	longestTableWait = 1500 * time.Millisecond
	yieldPause       = 3 * time.Second
)

// yielder keeps a migration from stopping the service. ALTER TABLE waits for every transaction that
// has read the table, such as a backup, and all later statements queue behind it. lock_timeout would
// also end the harmless waits of a concurrent index build, and does not hold through a pooler.
type yielder struct {
	// application is the name of the migrations' connection.
	application string
	log         *slog.Logger
	yielded     atomic.Bool
}

// watch cancels a statement that holds others up. It runs on another connection.
func (y *yielder) watch(ctx context.Context, q *Queries) error {
	if err := q.ForgetActivity(ctx); err != nil {
		return err
	}
	waits, err := q.CancelBlockingWaits(ctx, CancelBlockingWaitsParams{Application: y.application, Seconds: longestTableWait.Seconds()})
	for _, wait := range waits {
		y.yielded.Store(true)
		y.log.Warn("a long transaction keeps a table from the migration, which gives way to other work and will try again", "table", wait.TableName, "pids", wait.Holders)
	}
	return err
}

// repeat runs migrate again whenever watch has cancelled it. Every migration is safe to repeat.
func (y *yielder) repeat(ctx context.Context, migrate func() error) error {
	const queryCanceled = "57014"
	for {
		err := migrate()
		refusal, refused := errors.AsType[*pgconn.PgError](err)
		if !refused || refusal.Code != queryCanceled || !loop.Pause(ctx, yieldPause) || !y.yielded.Swap(false) {
			return err
		}
	}
}
