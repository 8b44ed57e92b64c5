-- +goose Up

CREATE TYPE send_state AS ENUM ('ready', 'held', 'blocked');
COMMENT ON TYPE send_state IS 'Only a ready send can be leased, once it is due. A held one waits for its hold to end, and a blocked one for the sends before it in an ordered queue.';

DROP VIEW undelivered_source, delivery_states;
DROP INDEX owed_sends_waiting, owed_sends_blocked;
ALTER TABLE owed_sends ADD state send_state NOT NULL DEFAULT 'ready';
UPDATE owed_sends SET state = (CASE WHEN held_by IS NOT NULL THEN 'held' ELSE 'blocked' END)::send_state,
    due_at = CASE WHEN blocked_due_at < due_when_held() THEN blocked_due_at ELSE now() END
WHERE held_by IS NOT NULL OR blocked_due_at IS NOT NULL;
ALTER TABLE owed_sends DROP blocked_due_at, ADD CONSTRAINT held_names_its_hold CHECK ((state = 'held') = (held_by IS NOT NULL));
DROP FUNCTION due_when_held, due_when_blocked;
CREATE INDEX owed_sends_waiting ON owed_sends (endpoint_id, state, due_at) WHERE leased_until IS NULL;
CREATE INDEX owed_sends_set_aside ON owed_sends (endpoint_id, sequence) WHERE state <> 'ready';
COMMENT ON COLUMN owed_sends.held_by IS 'What holds it, as holds_on names that. Release gives it a new due time.';

CREATE VIEW delivery_states AS
SELECT d.id, d.account_id, d.event_id, d.endpoint_id, d.event_type, d.policy_version_id, d.created_at,
       d.test, d.requested_by,
       coalesce(d.callback_url, e.url) AS endpoint_url, e.description AS endpoint_description,
       e.status AS endpoint_status, e.callback_host,
       o.number AS next_number, o.due_at AS next_due_at, coalesce(o.state = 'blocked', false)::boolean AS next_blocked,
       o.leased_at AS next_leased_at,
       CASE
           WHEN h.delivered THEN 'delivered'
           WHEN (SELECT true FROM withdrawals w WHERE w.event_id = d.event_id) THEN 'withdrawn'
           WHEN o.id IS NOT NULL AND (e.status = 'paused' OR o.state = 'held') THEN 'held'
           WHEN o.id IS NOT NULL AND o.leased_at IS NULL AND EXISTS (SELECT FROM holds_on(d.account_id, d.event_id, d.event_type) OFFSET 0) THEN 'held'
           WHEN o.number = 1 THEN 'pending'
           WHEN o.number > 1 THEN 'retrying'
           WHEN h.attempts > 0 THEN 'failed'
           WHEN d.created_at < (SELECT history_pruned_before FROM installation) THEN 'expired'
           ELSE 'skipped'
       END::text AS state,
       (CASE WHEN o.state = 'ready' AND e.retry_after_until > greatest(now(), o.due_at) AND NOT d.test THEN e.retry_after_until END)::timestamptz AS retry_after_until
FROM deliveries d
JOIN endpoints e ON e.id = d.endpoint_id
CROSS JOIN LATERAL (
    SELECT count(*) AS attempts, coalesce(bool_or(succeeded(a.status)), false) AS delivered
    FROM attempts a WHERE a.delivery_id = d.id
) h
LEFT JOIN owed_sends o ON o.delivery_id = d.id AND o.trigger = 'automatic' AND NOT h.delivered
    AND (o.leased_at IS NOT NULL OR e.status IN ('active', 'paused'));
COMMENT ON VIEW delivery_states IS 'The one definition of a delivery''s state.';

CREATE VIEW undelivered_source AS
SELECT id AS delivery_id, account_id, endpoint_id, event_type, test, created_at, CASE state WHEN 'held' THEN 'retrying' ELSE state END AS kind
FROM delivery_states WHERE state IN ('retrying', 'failed', 'skipped') OR state = 'held' AND next_number > 1;
COMMENT ON VIEW undelivered_source IS 'The deliveries that have gone wrong and are not mended.';
