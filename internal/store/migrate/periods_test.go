package migrate_test

import (
	"testing"

	"github.com/waybill-project/waybill/internal/store/migrate"
)

func TestMigrationRecordsOnlyThePastThatIsKnown(t *testing.T) {
	t.Parallel()
	db := migratedTo(t, 27)
	execAll(t, db, `
		INSERT INTO accounts (id, name, suspended) VALUES ('acme', '', false), ('late', '', true);
		INSERT INTO endpoints (id, account_id, url, url_sealed, secret_sealed, description, event_types, max_in_flight, status, created_at, updated_at)
		SELECT id, 'acme', 'https://example.com', '', '', '', '{}', 1, 'active', '2026-01-01Z', updated_at
		FROM (VALUES ('worked', timestamptz '2026-01-01Z'), ('broken', '2026-02-01Z')) e (id, updated_at);
		INSERT INTO holds (id, name, reason, notice, event_types, accounts, created_by, created_at)
		VALUES ('hld_1', 'a', '', '', '{invoice.*}', '{acme,gone}', '', '2026-01-01Z'), ('hld_2', 'b', '', '', '{}', '{}', '', '2026-01-01Z');
		INSERT INTO audit_log (id, account_id, actor, actor_kind, reason, action, subject_id, subject_name, detail, created_at) VALUES
			('log_1', NULL, '', 'key', '', 'held the sending of', 'hld_1', '', '', '2026-03-01Z'),
			('log_2', NULL, '', 'key', '', 'held the sending of', 'hld_2', '', '', '2026-04-01Z'),
			('log_3', 'late', '', 'key', '', 'suspended the account', '', '', '', '2026-05-01Z');
		INSERT INTO fleet_incidents (symptom, name, accounts, began_at, ended_at) VALUES ('rejected', 'a', 20, '2026-06-02Z', '2026-06-04Z');
		INSERT INTO events (id, account_id, sequence, type, payload, created_at) VALUES ('evt_1', 'acme', 1, 'a', '1', '2026-06-01Z');
		INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, created_at)
		SELECT id, 'acme', 'evt_1', id, 'a', 1, '2026-06-01Z' FROM endpoints;
		INSERT INTO attempts (id, account_id, event_id, endpoint_id, delivery_id, trigger, url, sent_at, duration_ms, status)
		SELECT id || day, 'acme', 'evt_1', id, id, 'replay', '', make_timestamptz(2026, 6, day, 0, 0, 0, 'UTC'), 1, status
		FROM (VALUES ('worked', 1, 200), ('worked', 3, 400), ('broken', 1, 400), ('broken', 3, 400)) a (id, day, status);`)
	if _, err := migrate.Run(t.Context(), db, migrate.Options{Log: quiet}); err != nil {
		t.Fatal(err)
	}

	const began = "(began_at AT TIME ZONE 'UTC')::date"
	wantRows(t, db, "SELECT concat_ws(' ', endpoint_id, "+began+", ended_at) FROM endpoint_revisions", "broken 2026-02-01", "worked 2026-01-01")
	wantRows(t, db, "SELECT concat_ws(' ', account_id, hold_id, event_types, "+began+", ended_at) FROM hold_periods",
		"acme hld_1 {invoice.*} 2026-03-01", "hld_2 {} 2026-04-01", "late {} 2026-05-01")
	wantRows(t, db, "SELECT endpoint_id FROM incident_endpoints", "worked")
}
