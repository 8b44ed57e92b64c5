package migrate

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/store"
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
	db *store.DB
	// application is the name of the migrations' connection.
	application string
	log         *slog.Logger
	yielded     atomic.Bool
}

// watch cancels a statement that holds others up. It cannot share the lock's connection: an index build that saw
// its snapshot would wait for that whole transaction. It gives up on a pooler with no third connection to spare.
func (y *yielder) watch(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	waits, _ := y.db.CancelBlockingWaits(ctx, store.CancelBlockingWaitsParams{Application: y.application, Seconds: longestTableWait.Seconds()})
	for _, wait := range waits {
		y.yielded.Store(true)
		y.log.Warn("a long transaction keeps a table from the migration, which gives way to other work and will try again", "table", wait.TableName, "pids", wait.Holders)
	}
}

// repeat runs migrate again whenever watch has cancelled it. Every migration is safe to repeat.
func (y *yielder) repeat(ctx context.Context, migrate func() error) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watching.Go(func() {
		for loop.Pause(ctx, lockPoll) {
			y.watch(ctx)
		}
	})
	for {
		err := migrate()
		refusal, refused := errors.AsType[*pgconn.PgError](err)
		if !refused || refusal.Code != queryCanceled || !loop.Pause(ctx, yieldPause) || !y.yielded.Swap(false) {
			return err
		}
	}
}
