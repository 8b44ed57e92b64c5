package migrations_test

import (
	"errors"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/waybill-project/waybill/internal/base/id"
	"github.com/waybill-project/waybill/internal/store"
	"github.com/waybill-project/waybill/internal/testenv/rig"
)

const restrictViolation = "23001"

type row map[string]any

// with is a copy of the row with some columns changed.
func (r row) with(changes row) row {
	changed := maps.Clone(r)
	maps.Copy(changed, changes)
	return changed
}

// delivery makes an account with one delivery, and returns the four ids that
// its attempts and owed sends carry.
func delivery(r *rig.Rig, t *testing.T, account string) row {
	scope := r.Account(account)
	r.Endpoint(scope, rig.NewReceiver(t).URL)
	d := r.Delivery(scope, r.PublishOne(scope))
	return row{"account_id": account, "event_id": d.EventID, "endpoint_id": d.Destination.ID, "delivery_id": d.ID}
}

// attemptOf is an attempt that the schema accepts.
func attemptOf(ids row) row {
	return ids.with(row{
		"id": id.Attempt.New(), "trigger": "automatic", "number": 1, "total": 3,
		"url": "https://hooks.test", "sent_at": time.Now(), "duration_ms": 5, "status": 500,
	})
}

func insert(t *testing.T, db *store.DB, table string, r row) error {
	var columns []string
	for column := range r {
		columns = append(columns, column)
	}
	list := strings.Join(columns, ", ")
	_, err := db.Pool.Exec(t.Context(),
		"INSERT INTO "+table+" ("+list+") SELECT "+list+" FROM jsonb_populate_record(NULL::"+table+", $1)", r)
	return err
}

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.Code == code
}

func TestHistoryCannotBeUpdated(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Must(insert(t, r.DB, "attempts", attemptOf(delivery(r, t, "acme"))))
	for _, sql := range []string{
		"UPDATE attempts SET status = 200",
		"UPDATE failures SET status = 200",
		"INSERT INTO attempts SELECT * FROM attempts ON CONFLICT (id) DO UPDATE SET status = 200",
		"UPDATE events SET payload = '2'",
		"UPDATE deliveries SET policy_version_id = 2",
		"UPDATE retry_policy_versions SET max_attempts = 1",
	} {
		if _, err := r.DB.Pool.Exec(t.Context(), sql); !hasCode(err, restrictViolation) {
			t.Errorf("%s: got %v", sql, err)
		}
	}
	if r.Count("attempts WHERE status = 500") != 1 {
		t.Error("the attempt changed")
	}
}

func TestAttemptHasAnHTTPStatusOrAFailureAndNeverBoth(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	ids := delivery(r, t, "acme")
	silent := row{"status": nil, "failure_kind": "dns", "error": "no such host"}
	for _, c := range []struct {
		changes row
		breaks  string // empty for a row that is accepted
	}{
		{row{"status": 100}, ""},
		{row{"status": 599}, ""},
		{row{"status": 0}, "status_is_http"},
		{row{"status": 99}, "status_is_http"},
		{row{"status": 600}, "status_is_http"},
		{silent, ""},
		{row{"status": nil}, "status_or_failure"},
		{silent.with(row{"failure_kind": nil}), "status_or_failure"},
		{silent.with(row{"error": nil}), "status_or_failure"},
		{silent.with(row{"status": 500}), "status_or_failure"},
		{row{"error": "and a status"}, "status_or_failure"},
		{silent.with(row{"failure_kind": "unknown"}), "attempts_failure_kind_check"},
		{silent.with(row{"error": ""}), "attempts_error_check"},
		{silent.with(row{"error": strings.Repeat("é", 716)}), "attempts_error_check"},
		{silent.with(row{"failure_kind": "interrupted", "duration_ms": nil}), ""},
		{silent.with(row{"failure_kind": "interrupted"}), "only_interrupted_lacks_duration"},
		{row{"duration_ms": nil}, "only_interrupted_lacks_duration"},
		{row{"trigger": "replay", "number": nil, "total": nil}, ""},
		{row{"trigger": "replay"}, "only_automatic_is_numbered"},
		{row{"number": nil}, "only_automatic_is_numbered"},
		{row{"number": 4}, "only_automatic_is_numbered"},
	} {
		err := insert(t, r.DB, "attempts", attemptOf(ids).with(c.changes))
		if c.breaks == "" && err != nil || c.breaks != "" && !store.Violates(err, c.breaks) {
			t.Errorf("%.40v: got %v, want a breach of %q", c.changes, err, c.breaks)
		}
	}
}
