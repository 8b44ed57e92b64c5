package store

import (
	"context"
	"fmt"
)

// A mode is how a transaction begins: its BEGIN, and a statement with its
// settings. Every setting is local to the transaction, so a pooler may hand the
// connection to another client afterwards.
type mode struct{ begin, settings string }

// A process that freezes inside a transaction must not keep its locks. No mode compiles
// its statements, for that takes longer than any of them runs.
var writeMode = mode{"BEGIN", `SELECT set_config('idle_in_transaction_session_timeout', '5s', true),
	set_config('application_name', 'waybill writing', true), set_config('jit', 'off', true), ` + durableCommit}

// The queue swings between empty and huge faster than its statistics follow, and
// planning each statement afresh costs a third of the throughput. So the
// pipeline's statements are planned once, with sequential scans ruled out.
var pipelineMode = mode{"BEGIN", writeMode.settings + `, set_config('plan_cache_mode', 'force_generic_plan', true),
	set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true)`}

// A list's best plan depends on which of its optional filters are set.
var readMode = mode{"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
	"SELECT set_config('plan_cache_mode', 'force_custom_plan', true), set_config('jit', 'off', true)"}

// Write runs fn in a transaction, and commits it if fn returns nil.
func (db *DB) Write(ctx context.Context, fn func(*Queries) error) error {
	return db.transact(ctx, writeMode, fn)
}

// Pipeline is Write for the statements that run for every event.
func (db *DB) Pipeline(ctx context.Context, fn func(*Queries) error) error {
	return db.transact(ctx, pipelineMode, fn)
}

// Read runs fn on one snapshot, so that a state and its attempts agree.
func (db *DB) Read(ctx context.Context, fn func(*Queries) error) error {
	return db.transact(ctx, readMode, fn)
}

func (db *DB) transact(ctx context.Context, m mode, fn func(*Queries) error) error {
	done, err := db.shared.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer done()
	conn, err := db.Pool.Acquire(ctx)
	if err != nil {
		return fmt.Errorf("getting a connection to Postgres: %w", err)
	}
	defer conn.Release()
	t := &tx{keyring: db.shared.keyring, conn: conn.Conn()}
	defer t.rollback(ctx)
	t.hold(m.begin)
	t.hold(m.settings)
	if err := fn(New(t)); err != nil {
		return err
	}
	return t.commit(ctx)
}

// EndFrozenWrites ends each Write or Pipeline that has kept Postgres waiting for
// 5 s in the middle of a statement, so that its locks are freed. No timeout of
// Postgres 15 reaches a session that waits for the rest of a batch or a COPY.
func (db *DB) EndFrozenWrites(ctx context.Context) (ended int64, err error) {
	//nolint:forbidigo // sqlc cannot type pg_stat_activity
	tag, err := db.Pool.Exec(ctx, `SELECT pg_terminate_backend(s.pid) FROM pg_stat_activity s
		WHERE s.datname = current_database() AND s.usename = current_user AND s.application_name = 'waybill writing'
		  AND s.state = 'active' AND s.wait_event_type = 'Client' AND s.query_start < now() - interval '5 seconds'`)
	return tag.RowsAffected(), err
}
