package rig

import (
	"github.com/jackc/pgx/v5"

	"github.com/waybill-project/waybill/internal/sendqueue"
	"github.com/waybill-project/waybill/internal/store"
)

// cacheFaults recomputes the cache tables from the history, with none of the SQL
// that fills them. Recent tallies are compared by the minute, and older ones,
// which FoldTallies may have merged, by the hour.
const cacheFaults = `
WITH edge AS (SELECT date_trunc('hour', now(), 'UTC') AS hour),
judged AS (
	SELECT a.*, d.event_type, d.created_at, v.timeout_ms, coalesce(a.status BETWEEN 200 AND 299 AND a.refusal IS NULL, false) AS ok,
	       date_trunc(CASE WHEN a.sent_at >= hour - interval '1 hour' THEN 'minute' ELSE 'hour' END, a.sent_at, 'UTC') AS bucket
	FROM attempts a JOIN deliveries d ON d.id = a.delivery_id JOIN retry_policy_versions v ON v.id = d.policy_version_id, edge
	WHERE $1 IN ('', a.account_id)
), history AS (
	SELECT concat_ws(' ', 'undelivered', id, account_id, endpoint_id, event_type, test OR state = 'stale', created_at, replace(state, 'held', 'retrying')) AS fact
	FROM delivery_states
	WHERE $1 IN ('', account_id) AND state NOT IN ('delivered', 'withdrawn', 'expired') AND next_number IS DISTINCT FROM 1
	UNION
	SELECT concat_ws(' ', 'cause', delivery_id, CASE WHEN refusal IS NULL THEN status::text ELSE 'refused' END, failure_kind, account_id, endpoint_id, event_type, created_at) FROM judged WHERE NOT ok
	UNION
	SELECT concat_ws(' ', 'tally', endpoint_id, bucket, sum(ok::int), sum((ok AND duration_ms > timeout_ms / 2.0)::int),
	                 count(status) - sum(ok::int), count(failure_kind), sum(CASE WHEN status IS NULL THEN 0 ELSE duration_ms END),
	                 sum(DISTINCT CASE WHEN ok THEN 1::bigint << (floor(extract(epoch FROM sent_at) / 60) % 60)::int ELSE 0 END))
	FROM judged, edge WHERE NOT test AND duration_ms IS NOT NULL AND failure_kind IS DISTINCT FROM 'proxy'
	  AND bucket >= hour - interval '80 hours'
	GROUP BY endpoint_id, bucket
	UNION
	SELECT concat_ws(' ', 'failing', endpoint_id, e.account_id, max(sent_at)) FROM judged JOIN endpoints e ON e.id = endpoint_id
	WHERE NOT test AND duration_ms IS NOT NULL AND failure_kind IS DISTINCT FROM 'proxy'
	  AND e.status = 'active' AND sent_at > now() - interval '3 days'
	GROUP BY endpoint_id, e.account_id HAVING NOT (array_agg(ok ORDER BY sent_at DESC, ok DESC))[1]
), cached AS (
	SELECT concat_ws(' ', 'undelivered', delivery_id, account_id, endpoint_id, event_type, test, created_at, kind) AS fact
	FROM undelivered WHERE $1 IN ('', account_id)
	UNION ALL
	SELECT concat_ws(' ', 'cause', delivery_id, cause, account_id, endpoint_id, event_type, created_at)
	FROM delivery_causes WHERE $1 IN ('', account_id)
	UNION ALL
	SELECT concat_ws(' ', 'tally', endpoint_id, bucket, sum(successes), sum(slow), sum(error_statuses), sum(no_responses), sum(reply_ms),
	                 bit_or(good_minutes))
	FROM attempt_tallies t JOIN endpoints e ON e.id = t.endpoint_id, edge,
	     date_trunc(CASE WHEN starts_at >= hour - interval '1 hour' THEN 'minute' ELSE 'hour' END, starts_at, 'UTC') bucket
	WHERE $1 IN ('', e.account_id) AND bucket >= hour - interval '80 hours'
	GROUP BY endpoint_id, bucket
	UNION ALL
	SELECT concat_ws(' ', 'failing', endpoint_id, account_id, last_failure_at) FROM failing_endpoints
	WHERE $1 IN ('', account_id) AND last_failure_at > now() - interval '3 days'
)
SELECT coalesce('missing: ' || history.fact, 'stale: ' || cached.fact) FROM history FULL JOIN cached USING (fact)
WHERE history.fact IS NULL OR cached.fact IS NULL ORDER BY fact LIMIT 10`

// CacheFaults lists where the caches disagree with the history, in one account
// or, with an empty id, in all.
func (r *Rig) CacheFaults(accountID string) []string {
	r.t.Helper()
	rows, _ := r.DB.Pool.Query(r.t.Context(), cacheFaults, accountID)
	faults, err := pgx.CollectRows(rows, pgx.RowTo[string])
	r.Must(err)
	return faults
}

// CheckCaches fails the test unless the caches agree with the history, both as
// they were kept and once they have been rebuilt.
func (r *Rig) CheckCaches() {
	r.t.Helper()
	for _, fault := range r.CacheFaults("") {
		r.t.Errorf("as kept, %s", fault)
	}
	r.Must(r.DB.Write(r.t.Context(), func(q *store.Queries) error { return sendqueue.RebuildCaches(r.t.Context(), q) }))
	for _, fault := range r.CacheFaults("") {
		r.t.Errorf("as rebuilt, %s", fault)
	}
}
