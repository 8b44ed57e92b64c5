package migrate

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/base/loop"
	"github.com/waybill-project/waybill/internal/store"
)

const (
	// migrationLockID is goose's default. Every version must take the same lock.
	migrationLockID = 4097083626
	lockPoll        = 250 * time.Millisecond
	longestLockWait = time.Hour
)

// withMigrationLock runs work while it holds the advisory lock.
// If the lock is lost, work's context ends.
//
// The lock belongs to a transaction on a connection of its own. A pooler keeps a
// transaction on one server connection, and the lock ends with it, so none is left behind.
//
// CREATE INDEX CONCURRENTLY waits for every older snapshot, so that transaction must
// hold none. Hence READ COMMITTED; the simple protocol, because the extended one keeps
// the last statement's snapshot; and polling, because a blocked statement has one too.
func withMigrationLock(ctx context.Context, db *store.DB, log *slog.Logger, work func(context.Context) error) error {
	config := db.Pool.Config().ConnConfig
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return fmt.Errorf("connecting: %w", err)
	}
	defer conn.Close(ctx)
	holding, err := awaitMigrationLock(ctx, conn, log)
	if err != nil {
		return fmt.Errorf("taking the migration lock: %w", err)
	}

	// The pings notice a lost lock, and keep a pooler's or a firewall's idle timeout away.
	working, lose := context.WithCancelCause(ctx)
	pinged := make(chan struct{})
	go func() {
		defer close(pinged)
		for loop.Pause(working, lockPoll) {
			if err := conn.Ping(ctx); err != nil {
				lose(fmt.Errorf("the migration lock was lost, so run it again: %w", err))
			}
		}
		_ = holding.Rollback(ctx) // if this fails, closing the connection frees the lock
	}()
	err = work(working)
	if lost := context.Cause(working); err != nil && lost != nil {
		err = lost
	}
	lose(nil)
	<-pinged
	return err
}

// awaitMigrationLock returns the transaction that holds the lock. While it waits, it logs for whom.
func awaitMigrationLock(ctx context.Context, conn *pgx.Conn, log *slog.Logger) (pgx.Tx, error) {
	var logged store.GetAdvisoryLockHolderRow
	for began := time.Now(); time.Since(began) < longestLockWait; {
		holding, err := tryMigrationLock(ctx, conn)
		if err != nil || holding != nil {
			return holding, err
		}
		holder, err := store.New(conn).GetAdvisoryLockHolder(ctx, migrationLockID)
		if errors.Is(err, pgx.ErrNoRows) {
			holder = logged // it has just been freed
		} else if err != nil {
			return nil, fmt.Errorf("finding who has it: %w", err)
		}
		if holder != logged {
			log.Warn("waiting for the migration lock", "pid", holder.Pid, "application", holder.Application, "address", holder.Address, "since", holder.Since)
			logged = holder
		}
		if !loop.Pause(ctx, lockPoll) {
			return nil, ctx.Err()
		}
	}
	return nil, fmt.Errorf("the session with pid %d still has it after an hour", logged.Pid)
}

// tryMigrationLock returns nil if another session has the lock. It then leaves no
// transaction open, so a process that waits takes no connection from a pooler.
func tryMigrationLock(ctx context.Context, conn *pgx.Conn) (pgx.Tx, error) {
	holding, err := conn.BeginTx(ctx, pgx.TxOptions{IsoLevel: pgx.ReadCommitted})
	if err != nil {
		return nil, err
	}
	q := store.New(holding)
	host, _ := os.Hostname() // it only labels the session
	if err := q.KeepTransactionOpen(ctx, fmt.Sprintf("waybill migrate, pid %d on %s", os.Getpid(), host)); err != nil {
		return nil, err
	}
	taken, err := q.TryAdvisoryLock(ctx, migrationLockID)
	if err != nil {
		return nil, err
	}
	if !taken {
		return nil, holding.Rollback(ctx)
	}
	return holding, nil
}
