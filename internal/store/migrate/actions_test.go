package migrate_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/store/migrate"
)

func TestMigrationCarriesOnWithActionsThatWereHalfDone(t *testing.T) {
	t.Parallel()
	db := migratedTo(t, 27)
	execAll(t, db, `
		INSERT INTO accounts (id, name) VALUES ('a', ''), ('b', ''), ('c', '');
		INSERT INTO endpoints (id, account_id, url, url_sealed, secret_sealed, description, event_types, max_in_flight, status, created_at, updated_at)
		SELECT 'ep_' || n, 'a', 'https://example.com', '', '', '', '{}', 2, 'active', now(), now() FROM generate_series(1, 3) n;
		INSERT INTO events (id, account_id, sequence, type, payload, created_at)
		SELECT 'evt_' || n, 'a', n, CASE WHEN n = 3 THEN 'other' ELSE 'in.voice' END, '1', now() - (9 - n) * interval '1 minute' FROM generate_series(1, 3) n;
		INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, created_at)
		SELECT 'dlv_' || right(p.id, 1) || right(e.id, 1), 'a', e.id, p.id, e.type, 1, e.created_at FROM events e, endpoints p;
		INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, recovery_id, url, sent_at, duration_ms, status) VALUES
			('att_1', 'a', 'evt_1', 'ep_1', 'dlv_11', 'recovery', 'rcv_own', '', '2020-01-01Z', 1, 200),
			('att_2', 'a', 'evt_2', 'ep_1', 'dlv_12', 'replay', NULL, '', '2020-01-02Z', 1, 200),
			('att_3', 'a', 'evt_3', 'ep_1', 'dlv_13', 'replay', NULL, '', '2020-01-03Z', 1, 200),
			('att_4', 'a', 'evt_1', 'ep_2', 'dlv_21', 'recovery', 'rcv_done', '', '2020-01-04Z', 1, 500);
		INSERT INTO undelivered SELECT * FROM undelivered_source;

		INSERT INTO recoveries (id, account_id, endpoint_id, since, until, event_types, include_delivered, per_second, requested_by, total, taken, ending, ended_at) VALUES
			('rcv_own', 'a', 'ep_1', '2020-01-01Z', now(), '{}', true, 7, 'Ann', 3, 2, NULL, NULL),
			('rcv_done', 'a', 'ep_2', '2020-01-01Z', now(), '{}', false, 9, 'Ada', 1, 1, 'finished', now());
		INSERT INTO recovery_items SELECT 'rcv_own', n, 'dlv_1' || n FROM generate_series(1, 3) n;
		INSERT INTO owed_sends (account_id, event_id, endpoint_id, delivery_id, trigger, recovery_id, asked_at, due_at) VALUES
			('a', 'evt_2', 'ep_1', 'dlv_12', 'recovery', 'rcv_own', NULL, now()),
			('a', 'evt_3', 'ep_1', 'dlv_13', 'replay', NULL, now(), now()),
			('a', 'evt_1', 'ep_1', 'dlv_11', 'replay', NULL, '2019-01-01Z', now());

		INSERT INTO bulk_actions (id, action, since, until, event_types, accounts, per_second, reason, actor, actor_email, actor_kind, total, done, state, ended_at) VALUES
			('blk_withdraw', 'withdraw', '2020-01-01Z', now(), '{}', '{}', 50, 'r', 'Ada', '', 'staff', 3, 1, 'running', NULL),
			('blk_waiting', 'recover', '2020-01-01Z', now(), '{IN.*}', '{}', 9, 'r', 'Ada', '', 'staff', 2, 0, 'running', NULL),
			('blk_ended', 'recover', '2020-01-01Z', now(), '{}', '{}', 9, 'r', 'Ada', '', 'staff', 1, 1, 'finished', now());
		INSERT INTO bulk_action_events SELECT 'blk_withdraw', n, 'a', 'evt_' || n FROM generate_series(1, 3) n;
		INSERT INTO bulk_action_endpoints (action_id, endpoint_id, account_id, deliveries, recovery_id) VALUES
			('blk_waiting', 'ep_3', 'a', 2, NULL), ('blk_ended', 'ep_2', 'a', 1, 'rcv_done');

		INSERT INTO broadcasts (id, type, payload, actor, total, done, refused) VALUES ('brd_1', 'news', '1', 'a key', 4, 2, 1);
		INSERT INTO broadcast_accounts VALUES ('brd_1', 'b'), ('brd_1', 'c');`)
	if _, err := migrate.Run(t.Context(), db, migrate.Options{Log: quiet}); err != nil {
		t.Fatal(err)
	}

	wantRows(t, db, "SELECT concat_ws(' ', id, kind, account_id, state, actor, per_second, total, worked, failed, passed) FROM actions",
		"blk_ended recover finished Ada 9 1 0 1 0", "blk_waiting recover running Ada 9 2 0 0 0", "blk_withdraw withdraw running Ada 50 3 1 0 0",
		"brd_1 broadcast running a key 0 4 1 1 0", "rcv_own recover a running Ann 7 3 0 0 0")
	// A list's next member has the place of the number that remain.
	wantRows(t, db, "SELECT action_id || ': ' || string_agg(place || ' ' || member_id, ', ' ORDER BY place DESC) FROM action_members GROUP BY action_id",
		"blk_waiting: 2 dlv_31, 1 dlv_32", "blk_withdraw: 3 evt_1, 2 evt_2, 1 evt_3", "brd_1: 2 b, 1 c", "rcv_own: 3 dlv_11, 2 dlv_12, 1 dlv_13")
	wantRows(t, db, `SELECT concat_ws(' ', r.action_id, r.endpoint_id, r.total, r.taken, r.ending, b.deliveries)
		FROM recoveries r LEFT JOIN bulk_action_endpoints b ON b.recovery_id = r.id`, "blk_ended ep_2 1 1 finished 1", "blk_waiting ep_3 2 0 2", "rcv_own ep_1 3 2")
	// A replay that was asked for before its delivery's 2xx is still needless, and a copy is still wanted.
	wantRows(t, db, "SELECT concat_ws(' ', delivery_id, (known_success_at AT TIME ZONE 'UTC')::date) FROM owed_sends", "dlv_11", "dlv_12 2020-01-02", "dlv_13 2020-01-03")
	wantRows(t, db, "SELECT (known_success_at AT TIME ZONE 'UTC')::date FROM action_members WHERE member_id = 'dlv_13'", "2020-01-03")
}
