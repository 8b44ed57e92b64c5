package store_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/testenv"
)

// Every attempt and owed send makes this check, and a connection keeps its plan until
// the table is analysed. The worker's plan test covers empty and restored databases.
func TestForeignKeyChecksProbeDeliveriesByKeyOnceEndpointsHaveSeveral(t *testing.T) {
	t.Parallel()
	const deliver = `WITH e AS (
		INSERT INTO events (id, account_id, sequence, type, payload, created_at) SELECT n, 'a', n, 't', '1', now() FROM generate_series(%s) n RETURNING *)
		INSERT INTO deliveries (id, account_id, event_id, endpoint_id, event_type, policy_version_id, created_at)
		SELECT id, 'a', id, sequence %% 1500, 't', 1, now() FROM e`
	conn := testenv.Session(t, testenv.DatabaseURL(t), "INSERT INTO accounts (id, name) VALUES ('a', 'A')",
		`INSERT INTO endpoints (id, account_id, url, url_sealed, secret_sealed, description, event_types, max_in_flight, status, created_at, updated_at)
		SELECT n, 'a', '', '', '', '', '{}', 1, 'active', now(), now() FROM generate_series(0, 1499) n`,
		fmt.Sprintf(deliver, "1, 1500"), fmt.Sprintf(deliver, "1501, 4500"), "SET plan_cache_mode = force_generic_plan",
		"PREPARE probe AS SELECT FROM ONLY deliveries WHERE event_id = $1 AND endpoint_id = $2 AND account_id = $3 AND id = $4 FOR KEY SHARE")
	rows, _ := conn.Query(t.Context(), "EXPLAIN EXECUTE probe('1', '1', 'a', '1')")
	lines, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if plan := strings.Join(lines, "\n"); err != nil || !strings.Contains(plan, "using deliveries_pkey") && !strings.Contains(plan, "using deliveries_event_id") {
		t.Errorf("the plan is %s, with error %v; want a probe of a key", plan, err)
	}
}
