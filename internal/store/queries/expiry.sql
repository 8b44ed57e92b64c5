-- name: RenewExpiryWarnings :exec
-- Reads the whole queue. A send that is both paused and held counts for both, and a retry only if nothing else
-- keeps it. What is blocked in an ordered queue is younger than its head, which stands for it. A warning is
-- given again if its time has come over a day nearer, as when an account's retention is shortened.
WITH oldest_sends AS (
    SELECT o.account_id, o.endpoint_id, d.event_type, starts_with(o.held_by, 'downgrade ') AS unconverted,
           o.number > 1 AND o.held_by IS NULL AS retrying, min(d.created_at) AS published_at
    FROM owed_sends o CROSS JOIN LATERAL (SELECT created_at, event_type FROM deliveries WHERE id = o.delivery_id LIMIT 1) d
    WHERE NOT o.test AND o.account_id <> '_operator' AND o.endpoint_id NOT IN (SELECT n.id FROM endpoints n WHERE n.alerts)
    GROUP BY 1, 2, 3, 4, 5
), old_sends AS MATERIALIZED (
    SELECT s.account_id, s.endpoint_id, s.event_type, s.unconverted, s.retrying, least(
        s.published_at + make_interval(secs => @kept_seconds::float8), greatest(s.published_at + own.period, a.waiting_kept_until)) AS expires_at
    FROM oldest_sends s JOIN accounts a ON a.id = s.account_id CROSS JOIN LATERAL (
        SELECT least(make_interval(secs => @kept_seconds::float8), nullif(a.event_retention_days, 0) * interval '24 hours') AS period) own
    WHERE s.published_at + own.period < now() + least(make_interval(secs => @longest_notice_seconds::float8), own.period / 2)
), expiring AS (
    SELECT behind.id, min(s.expires_at) AS expires_at
    FROM old_sends s CROSS JOIN LATERAL (
        SELECT e.id FROM endpoints e WHERE e.id = s.endpoint_id AND e.status = 'paused'
        UNION ALL
        SELECT 'retries ' || e.id FROM endpoints e WHERE s.retrying AND e.id = s.endpoint_id AND e.status = 'active' AND e.callback_host IS NULL
        UNION ALL
        SELECT 'downgrades' WHERE s.unconverted
        UNION ALL
        SELECT f.hold_id FROM holds_in_force f
        WHERE f.account_id IN ('', s.account_id) AND (f.patterns = '{}' OR s.event_type ILIKE ANY(f.patterns))
    ) behind
    GROUP BY behind.id
), ended AS (
    DELETE FROM expiry_warnings WHERE subject_id NOT IN (SELECT id FROM expiring)
)
INSERT INTO expiry_warnings AS w (subject_id, expires_at) SELECT id, expires_at FROM expiring ORDER BY id
ON CONFLICT (subject_id) DO UPDATE SET expires_at = excluded.expires_at, told = w.told AND excluded.expires_at > w.expires_at - interval '1 day'
WHERE w.expires_at <> excluded.expires_at;

-- name: TakeEndpointWarnings :many
WITH taken AS (
    UPDATE expiry_warnings SET told = true WHERE subject_id IN (
        SELECT w.subject_id FROM expiry_warnings w JOIN endpoints e ON e.id = replace(w.subject_id, 'retries ', '')
        AND e.status = CASE WHEN e.id = w.subject_id THEN 'paused' ELSE 'active' END
        WHERE NOT w.told LIMIT @row_limit FOR UPDATE OF w SKIP LOCKED)
    RETURNING subject_id, expires_at
)
SELECT e.id, e.account_id, e.url, e.description, (e.id = taken.subject_id)::boolean AS paused, taken.expires_at, now()::timestamptz AS now
FROM taken JOIN endpoints e ON e.id = replace(taken.subject_id, 'retries ', '');

-- name: TakeHoldWarnings :many
UPDATE expiry_warnings SET told = true WHERE subject_id IN (
    SELECT w.subject_id FROM expiry_warnings w
    WHERE NOT w.told AND w.subject_id IN (SELECT hold_id FROM holds_in_force UNION ALL SELECT 'downgrades') FOR UPDATE OF w SKIP LOCKED)
RETURNING subject_id;

-- name: ListExpiringHolds :many
-- name is the hold's, the account's id for a suspension, or empty for the downgrades that fail.
SELECT w.subject_id, w.expires_at, h.name, false AS suspension FROM expiry_warnings w JOIN holds h ON h.id = w.subject_id
UNION ALL
SELECT w.subject_id, w.expires_at, a.id, true FROM expiry_warnings w JOIN accounts a ON a.suspended AND 'suspension ' || a.id = w.subject_id
UNION ALL
SELECT w.subject_id, w.expires_at, '', false FROM expiry_warnings w
WHERE w.subject_id = 'downgrades' AND EXISTS (SELECT FROM owed_sends o WHERE o.held_by >= 'downgrade ' AND o.held_by < 'downgrade!')
ORDER BY suspension, expires_at;

-- name: QueueMailToAdmins :exec
INSERT INTO alert_mails (account_id, recipient, subject, body) SELECT '_operator', s.email, @subject, @body FROM staff s WHERE s.role = 'admin';
