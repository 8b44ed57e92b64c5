-- name: PlanEachStatement :exec
-- For the rest of the transaction. A count's best plan depends on which of its options are set.
SELECT set_config('plan_cache_mode', 'force_custom_plan', true), set_config('jit', 'off', true);

-- name: DropOldPreviews :exec
-- Keeps the newest previews of one account, or of the operator.
WITH dropped AS (
    DELETE FROM actions WHERE actions.id = ANY(ARRAY(
        SELECT o.id FROM actions o WHERE o.ended_at IS NULL AND o.state = 'counted' AND coalesce(o.account_id, '') = @account_id::text
        ORDER BY o.created_at DESC OFFSET @keep::int FOR UPDATE SKIP LOCKED))
    RETURNING actions.id
)
DELETE FROM action_members WHERE action_id = ANY(ARRAY(SELECT id FROM dropped));

-- name: CreateAction :exec
INSERT INTO actions (id, kind, account_id, choice, since, until, event_types, accounts, include_delivered, filters, rest_of, standings, total)
VALUES (@id, @kind, nullif(@account_id::text, ''), @choice, @since, @until, coalesce(@event_types::text[], '{}'), coalesce(@accounts::text[], '{}'),
        @include_delivered, @filters, nullif(@rest_of::text, ''), @standings, @total);

-- name: BeginAction :exec
UPDATE actions SET state = 'running', created_at = clock_timestamp(), total = @total,
    per_second = @per_second, reason = @reason, actor = @actor, actor_email = @actor_email, actor_kind = @actor_kind
WHERE id = @id;

-- name: LockAction :one
SELECT * FROM actions WHERE id = @id AND coalesce(account_id, '') = @account_id::text FOR NO KEY UPDATE;

-- name: TryLockAction :many
SELECT * FROM actions WHERE id = @id AND state = 'running' FOR NO KEY UPDATE SKIP LOCKED;

-- name: ListActions :many
-- "live" is the tally of a replay or a recovery that SettleActions has not reached.
SELECT sqlc.embed(a), coalesce((SELECT n.id FROM actions n WHERE n.rest_of = a.id), '')::text AS rest_id,
       coalesce(live.delivered, 0)::bigint AS delivered, coalesce(live.failed, 0)::bigint AS failed, coalesce(live.passed, 0)::bigint AS passed,
       coalesce(live.open, false)::boolean AS open, coalesce(live.ended_at, a.created_at)::timestamptz AS last_ended_at
FROM actions a CROSS JOIN LATERAL (
    SELECT sum(t.delivered) AS delivered, sum(t.failed) AS failed, sum(t.passed) AS passed, bool_or(t.open) AS open, max(t.ended_at) AS ended_at
    FROM recovery_tallies t WHERE t.action_id = a.id AND a.ended_at IS NULL) live
WHERE (@account_id::text = '' AND a.account_id IS NULL OR a.account_id = @account_id) AND a.kind = ANY(@kinds::text[])
  AND (@id::text = '' OR a.id = @id) AND a.state <> 'counted' AND (a.created_at, a.id) < (@before_time::timestamptz, @before_id::text)
ORDER BY a.created_at DESC, a.id DESC
LIMIT @row_limit;

-- name: FindRest :one
SELECT coalesce((SELECT n.id FROM actions n WHERE n.rest_of = @id::text), '')::text;

-- name: ListRunningActions :many
SELECT id FROM actions WHERE ended_at IS NULL AND state = 'running' AND kind = ANY(@kinds::text[]) ORDER BY id;

-- name: ListNextMembers :many
SELECT m.place, m.account_id, m.member_id FROM action_members m
WHERE m.action_id = @action_id AND m.endpoint_id = '' AND m.place <= @remaining ORDER BY m.place DESC LIMIT @row_limit;

-- name: MoveAction :exec
UPDATE actions SET worked = @worked, failed = @failed, passed = @passed, last_account = @last_account WHERE id = @id;

-- name: EndActions :many
-- It waits for a step that is under way. A replay or a recovery gets its ended_at from SettleActions.
WITH ended AS (
    UPDATE actions a SET state = @state, ended_at = CASE WHEN a.kind NOT IN ('replay', 'recover') THEN clock_timestamp() END
    WHERE a.id = ANY(@ids::text[]) AND a.state = 'running' RETURNING a.id, a.event_types
), emptied AS (
    UPDATE broadcasts b SET payload = NULL, payload_sealed = NULL WHERE b.id = ANY(ARRAY(SELECT id FROM ended))
)
SELECT id, event_types FROM ended;

-- name: SettleActions :exec
-- Stores the tally of each replay and recovery that has its last result, since attempts are not kept for as long.
UPDATE actions a SET state = CASE a.state WHEN 'running' THEN 'finished' ELSE a.state END, (worked, failed, passed, ended_at) = (
    SELECT coalesce(sum(t.delivered), 0), coalesce(sum(t.failed), 0), coalesce(sum(t.passed), 0), coalesce(max(t.ended_at), a.created_at)
    FROM recovery_tallies t WHERE t.action_id = a.id)
WHERE a.id = ANY(ARRAY(
    SELECT o.id FROM actions o
    WHERE o.ended_at IS NULL AND o.kind IN ('replay', 'recover') AND o.state <> 'counted'
      AND NOT EXISTS (SELECT FROM recoveries r WHERE r.action_id = o.id AND (r.ending IS NULL OR EXISTS (SELECT FROM owed_sends s WHERE s.recovery_id = r.id)))
    FOR NO KEY UPDATE SKIP LOCKED));

-- name: DeleteSpentActions :one
-- One batch of the members that can go, and says whether there may be more. An action that has expired goes
-- after its last member. A withdrawal's members stay until then, for its export.
WITH spent AS MATERIALIZED (
    SELECT a.id, found.expired FROM (
        (SELECT p.id, true AS expired FROM actions p WHERE p.ended_at IS NULL AND p.state = 'counted' AND p.created_at < @counted_before LIMIT 100)
        UNION ALL
        (SELECT o.id, true FROM actions o WHERE o.ended_at < @ended_before::timestamptz LIMIT 100)
        UNION ALL
        (SELECT d.id, false FROM actions d
         WHERE d.listed AND d.ended_at IS NOT NULL AND d.worked + d.failed + d.passed >= d.total AND d.kind NOT IN ('withdraw', 'erase')
           AND d.ended_at >= @ended_before::timestamptz LIMIT 100)
    ) found JOIN actions a ON a.id = found.id WHERE a.state <> 'running' FOR UPDATE OF a SKIP LOCKED
), judged AS MATERIALIZED (
    SELECT s.id, s.expired, EXISTS (SELECT FROM action_members m WHERE m.action_id = s.id) AS has_members FROM spent s
), members AS (
    DELETE FROM action_members WHERE ctid = ANY(ARRAY(
        SELECT m.ctid FROM judged j CROSS JOIN LATERAL (SELECT ctid FROM action_members WHERE action_id = j.id LIMIT 5000) m LIMIT 5000))
), unlisted AS (
    UPDATE actions u SET listed = false WHERE u.id = ANY(ARRAY(SELECT id FROM judged WHERE expired = has_members))
), deleted AS (
    DELETE FROM actions g WHERE g.id = ANY(ARRAY(SELECT id FROM judged WHERE expired AND NOT has_members))
)
SELECT EXISTS (SELECT FROM judged);
