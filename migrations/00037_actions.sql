-- +goose Up

CREATE TABLE actions (
    id                text COLLATE "C" PRIMARY KEY,
    kind              text NOT NULL CHECK (kind IN ('replay', 'recover', 'withdraw', 'erase', 'broadcast')),
    account_id        text COLLATE "C" REFERENCES accounts ON DELETE CASCADE,
    state             text NOT NULL DEFAULT 'counted' CHECK (state IN ('counted', 'running', 'finished', 'cancelled')),
    choice            text NOT NULL DEFAULT '',
    since             timestamptz,
    until             timestamptz NOT NULL DEFAULT now(),
    event_types       text[] NOT NULL DEFAULT '{}',
    accounts          text[] NOT NULL DEFAULT '{}',
    include_delivered boolean NOT NULL DEFAULT false,
    filters           text NOT NULL DEFAULT '',
    standings         jsonb NOT NULL DEFAULT '{}',
    rest_of           text COLLATE "C" UNIQUE,
    per_second        integer NOT NULL DEFAULT 0,
    reason            text NOT NULL DEFAULT '',
    actor             text NOT NULL DEFAULT '',
    actor_email       text NOT NULL DEFAULT '',
    actor_kind        text NOT NULL DEFAULT '',
    total             bigint NOT NULL DEFAULT 0,
    worked            bigint NOT NULL DEFAULT 0,
    failed            bigint NOT NULL DEFAULT 0,
    passed            bigint NOT NULL DEFAULT 0,
    last_account      text NOT NULL DEFAULT '',
    listed            boolean NOT NULL DEFAULT true,
    created_at        timestamptz NOT NULL DEFAULT clock_timestamp(),
    ended_at          timestamptz
);
COMMENT ON TABLE actions IS 'A replay, recovery, withdrawal, erasure or broadcast of a counted set. One without an account is the operator''s. Each step holds this row''s lock.';
COMMENT ON COLUMN actions.choice IS 'A digest of the options that a preview was counted with.';
COMMENT ON COLUMN actions.standings IS 'How many of what matched were in each state, or were left out for each reason, when it was counted.';
COMMENT ON COLUMN actions.rest_of IS 'The action, or the recovery, whose remaining members these are.';
COMMENT ON COLUMN actions.worked IS 'With failed and passed, the tally. That of a replay or a recovery is in recovery_tallies until ended_at is set.';
COMMENT ON COLUMN actions.listed IS 'False once its rows in action_members have gone.';
CREATE INDEX actions_open ON actions (kind) WHERE ended_at IS NULL;
CREATE INDEX actions_by_end ON actions (ended_at);
CREATE INDEX actions_by_account ON actions (account_id, created_at, id);
CREATE INDEX actions_with_spent_lists ON actions (id)
    WHERE listed AND ended_at IS NOT NULL AND worked + failed + passed >= total AND kind NOT IN ('withdraw', 'erase');

CREATE TABLE action_members (
    action_id        text COLLATE "C" NOT NULL,
    endpoint_id      text COLLATE "C" NOT NULL DEFAULT '',
    place            bigint NOT NULL,
    account_id       text COLLATE "C" NOT NULL,
    member_id        text COLLATE "C" NOT NULL,
    known_success_at timestamptz,
    event_id         text COLLATE "C",
    PRIMARY KEY (action_id, endpoint_id, place)
);
COMMENT ON TABLE action_members IS 'The deliveries, events or accounts that an action counted. Each endpoint has a list of its own.';
COMMENT ON COLUMN action_members.place IS 'Counted from the end of the list: 1 has its turn last.';
COMMENT ON COLUMN action_members.event_id IS 'Set where the delivery is made only when the action starts, because a filter had failed on this event.';

-- Bulk actions.
INSERT INTO actions (id, kind, state, since, until, event_types, accounts, per_second, reason, actor, actor_email, actor_kind,
                     total, worked, last_account, listed, created_at, ended_at)
SELECT id, action, state, since, until, event_types, accounts, per_second, reason, actor, actor_email, actor_kind,
       total, CASE WHEN action = 'recover' THEN 0 ELSE done END, last_account, action <> 'recover' OR ended_at IS NULL, created_at, ended_at
FROM bulk_actions;
INSERT INTO action_members (action_id, place, account_id, member_id)
SELECT i.action_id, b.total - i.position + 1, i.account_id, i.event_id FROM bulk_action_events i JOIN bulk_actions b ON b.id = i.action_id;
ALTER TABLE bulk_action_endpoints DROP CONSTRAINT bulk_action_endpoints_action_id_fkey, ADD FOREIGN KEY (action_id) REFERENCES actions ON DELETE CASCADE;
DROP INDEX bulk_action_endpoints_waiting;

-- Broadcasts.
INSERT INTO actions (id, kind, state, until, event_types, actor, actor_kind, total, worked, failed, listed, created_at, ended_at)
SELECT id, 'broadcast', state, created_at, ARRAY[type], actor, 'key', total, done - refused, refused, state = 'running', created_at, ended_at FROM broadcasts;
INSERT INTO action_members (action_id, place, account_id, member_id)
SELECT broadcast_id, row_number() OVER (PARTITION BY broadcast_id ORDER BY account_id DESC), account_id, account_id FROM broadcast_accounts;
DROP INDEX broadcasts_by_age, broadcasts_running;
ALTER TABLE broadcasts DROP CONSTRAINT broadcasts_check, ADD FOREIGN KEY (id) REFERENCES actions ON DELETE CASCADE;
ALTER TABLE broadcasts DROP actor, DROP total, DROP done, DROP refused, DROP state, DROP created_at, DROP ended_at;
COMMENT ON TABLE broadcasts IS 'The event of an action that publishes it to every account that subscribes. The payload goes when the action ends.';

-- Recoveries. One that no bulk action began becomes an action of its own.
ALTER TABLE recoveries ADD action_id text COLLATE "C";
UPDATE recoveries r SET action_id = b.action_id FROM bulk_action_endpoints b WHERE b.recovery_id = r.id;
INSERT INTO actions (id, kind, account_id, state, since, until, event_types, include_delivered, per_second, actor, total, listed, created_at)
SELECT id, 'recover', account_id, 'running', since, until, event_types, include_delivered, per_second, requested_by, total, ending IS NULL, created_at
FROM recoveries WHERE action_id IS NULL;
UPDATE recoveries SET action_id = id WHERE action_id IS NULL;
INSERT INTO action_members (action_id, endpoint_id, place, account_id, member_id, known_success_at)
SELECT r.action_id, r.endpoint_id, r.total - i.position + 1, r.account_id, i.delivery_id,
       (SELECT max(a.sent_at) FROM attempts a WHERE r.include_delivered AND a.delivery_id = i.delivery_id AND succeeded(a.status))
FROM recovery_items i JOIN recoveries r ON r.id = i.recovery_id WHERE r.ending IS NULL;

ALTER TABLE owed_sends RENAME asked_at TO known_success_at;
UPDATE owed_sends o SET known_success_at = (
    SELECT max(a.sent_at) FROM attempts a WHERE a.delivery_id = o.delivery_id AND succeeded(a.status)
    HAVING min(a.sent_at + a.duration_ms * interval '1 millisecond') <= coalesce(o.known_success_at, o.due_at) AND o.trigger = 'replay'
        OR (SELECT r.include_delivered FROM recoveries r WHERE r.id = o.recovery_id))
WHERE o.trigger <> 'automatic';
COMMENT ON COLUMN owed_sends.known_success_at IS 'When the latest 2xx was sent that its asker knew of, if they asked for a copy. Any later 2xx makes this send needless.';

DROP INDEX recoveries_running;
ALTER TABLE recoveries ALTER action_id SET NOT NULL, ADD FOREIGN KEY (action_id) REFERENCES actions ON DELETE CASCADE;
ALTER TABLE recoveries DROP since, DROP until, DROP event_types, DROP include_delivered, DROP per_second, DROP requested_by;
CREATE INDEX recoveries_running ON recoveries (endpoint_id) WHERE ending IS NULL;
CREATE INDEX recoveries_by_action ON recoveries (action_id);
COMMENT ON TABLE recoveries IS 'One endpoint''s share of a replay or a recovery. It changes under that endpoint''s lock.';

-- The endpoints that a running bulk recovery had not reached yet.
INSERT INTO action_members (action_id, endpoint_id, place, account_id, member_id)
SELECT a.id, u.endpoint_id, row_number() OVER (PARTITION BY a.id, u.endpoint_id ORDER BY u.created_at DESC, u.delivery_id DESC), u.account_id, u.delivery_id
FROM actions a JOIN bulk_action_endpoints b ON b.action_id = a.id AND b.recovery_id IS NULL JOIN recoverable u ON u.endpoint_id = b.endpoint_id
WHERE a.kind = 'recover' AND a.state = 'running' AND u.kind <> 'delivered' AND u.created_at >= a.since AND u.created_at < a.until
  AND (a.event_types = '{}' OR EXISTS (
      SELECT FROM unnest(a.event_types) t WHERE lower(t) = lower(u.event_type) OR t LIKE '%*' AND starts_with(lower(u.event_type), lower(left(t, -1)))));
WITH made AS (
    INSERT INTO recoveries (id, action_id, account_id, endpoint_id, total)
    SELECT 'rcv_0' || upper(left(md5(m.action_id || m.endpoint_id), 25)), m.action_id, m.account_id, m.endpoint_id, count(*)
    FROM action_members m JOIN bulk_action_endpoints b USING (action_id, endpoint_id) WHERE b.recovery_id IS NULL
    GROUP BY m.action_id, m.account_id, m.endpoint_id
    RETURNING id, action_id, endpoint_id
)
UPDATE bulk_action_endpoints b SET recovery_id = made.id FROM made WHERE (b.action_id, b.endpoint_id) = (made.action_id, made.endpoint_id);

CREATE VIEW recovery_tallies AS
SELECT r.id, r.action_id, r.ended_at, sent.delivered, sent.failed,
       CASE WHEN r.ending = 'finished' THEN r.total - sent.delivered - sent.failed ELSE r.passed END AS passed,
       r.ending IS NULL OR EXISTS (SELECT FROM owed_sends o WHERE o.recovery_id = r.id) AS open
FROM recoveries r CROSS JOIN LATERAL (
    SELECT count(*) FILTER (WHERE succeeded(a.status)) AS delivered,
           count(*) FILTER (WHERE succeeded(a.status) IS NOT TRUE AND a.next_attempt_at IS NULL) AS failed
    FROM attempts a WHERE a.recovery_id = r.id) sent;
COMMENT ON VIEW recovery_tallies IS 'Each recovery''s results, from its attempts. One that failed on our side, and is repeated, is no result. It is open until its last request is recorded.';

UPDATE actions a SET total = (SELECT coalesce(sum(r.total), 0) FROM recoveries r WHERE r.action_id = a.id) WHERE a.kind = 'recover' AND a.ended_at IS NULL;
UPDATE actions a SET (worked, failed, passed) = (
    SELECT coalesce(sum(t.delivered), 0), coalesce(sum(t.failed), 0), greatest(0, b.done - coalesce(sum(t.delivered + t.failed), 0))
    FROM recovery_tallies t WHERE t.action_id = a.id)
FROM bulk_actions b WHERE b.id = a.id AND a.kind = 'recover' AND a.ended_at IS NOT NULL;

DROP TABLE recovery_items, broadcast_accounts, bulk_action_events, bulk_actions;
CREATE INDEX action_members_by_member ON action_members (member_id);

CREATE VIEW running_recoveries AS
SELECT r.endpoint_id, r.id FROM recoveries r
WHERE r.ending IS NULL AND NOT EXISTS (SELECT FROM recoveries o WHERE o.endpoint_id = r.endpoint_id AND o.ending IS NULL AND o.id < r.id);
COMMENT ON VIEW running_recoveries IS 'The oldest running recovery of each endpoint.';

CREATE VIEW events_being_withdrawn AS
SELECT m.member_id AS event_id, a.id AS action_id FROM action_members m
CROSS JOIN LATERAL (SELECT id FROM actions WHERE id = m.action_id AND state = 'running' AND kind IN ('withdraw', 'erase') LIMIT 1) a
WHERE EXISTS (SELECT FROM actions o WHERE o.ended_at IS NULL AND o.state = 'running' AND o.kind IN ('withdraw', 'erase'));
COMMENT ON VIEW events_being_withdrawn IS 'The members of running withdrawals and erasures. They are held until their turn, or until the action is cancelled.';

-- +goose StatementBegin
CREATE FUNCTION holds_on(account text, event text, event_type text) RETURNS SETOF text LANGUAGE sql STABLE AS $$
    SELECT f.hold_id FROM holds_in_force f
    WHERE EXISTS (SELECT FROM holds_in_force) AND f.account_id IN ('', account COLLATE "C") AND account <> '_operator'
      AND (f.patterns = '{}' OR event_type ILIKE ANY(f.patterns))
    UNION ALL
    SELECT w.action_id FROM events_being_withdrawn w WHERE w.event_id = event COLLATE "C"
$$;
-- +goose StatementEnd
COMMENT ON FUNCTION holds_on IS 'The holds, the suspension and the running withdrawals that keep an event from leaving, by a request or by the feed. Postgres inlines it in FROM.';

-- +goose StatementBegin
CREATE FUNCTION is_in_force(hold text) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM holds h WHERE h.id = hold COLLATE "C")
        OR EXISTS (SELECT FROM accounts a WHERE a.id = substring(hold FROM '^suspension (.*)') COLLATE "C" AND a.suspended)
        OR EXISTS (SELECT FROM actions w WHERE w.id = hold COLLATE "C" AND w.state = 'running')
$$;
-- +goose StatementEnd
COMMENT ON FUNCTION is_in_force IS 'Whether something that holds_on has named still holds.';

CREATE TABLE releases (
    hold_id     text COLLATE "C",
    endpoint_id text COLLATE "C" REFERENCES endpoints ON DELETE CASCADE,
    last_due_at timestamptz NOT NULL,
    PRIMARY KEY (endpoint_id, hold_id)
);
COMMENT ON TABLE releases IS 'How far an ended hold has got in giving an endpoint''s sends their due times, while it has more to give.';
ALTER TABLE endpoints DROP released_until;

CREATE TABLE filter_refusals (
    event_id    text COLLATE "C",
    endpoint_id text COLLATE "C",
    account_id  text COLLATE "C" NOT NULL,
    filter_hash bigint NOT NULL,
    PRIMARY KEY (event_id, endpoint_id),
    FOREIGN KEY (event_id, account_id) REFERENCES events (id, account_id) ON DELETE CASCADE
);
COMMENT ON TABLE filter_refusals IS 'A cache of the events that an endpoint''s filter failed on, and that a corrected filter does not take.';

CREATE VIEW filter_failures AS
SELECT e.account_id, p.id AS endpoint_id, e.id AS event_id, e.type AS event_type, e.created_at,
       p.filter = v.value ->> 'filter' AS by_present_filter
FROM events e CROSS JOIN LATERAL jsonb_each(e.filtered_out) v
JOIN endpoints p ON p.id = v.key COLLATE "C" AND p.account_id = e.account_id
WHERE e.filtered_out @? '$.*."error"' AND v.value ->> 'error' IS NOT NULL
  AND NOT EXISTS (SELECT FROM deliveries d WHERE d.event_id = e.id AND d.endpoint_id = p.id OFFSET 0)
  AND NOT EXISTS (SELECT FROM withdrawals w WHERE w.event_id = e.id OFFSET 0)
  AND NOT EXISTS (SELECT FROM filter_refusals r WHERE r.event_id = e.id AND r.endpoint_id = p.id AND r.filter_hash = hashtextextended(p.filter, 0) OFFSET 0);
COMMENT ON VIEW filter_failures IS 'The events that an endpoint has not had because its filter failed on them, and that its present filter may take.';
