-- +goose Up

-- Three caches keep charts, counts and filters quick however long the history
-- is. RebuildCaches remakes them from the history, and no delivery's own state
-- is read from one.

-- The deliveries that have gone wrong and are not mended. Whatever changes a
-- delivery's attempts or owed sends calls RefreshUndelivered, under the
-- endpoint's lock.
CREATE VIEW undelivered_source AS
SELECT id AS delivery_id, account_id, endpoint_id, event_type, test, created_at,
       -- Pausing and resuming then leave the cache as it is.
       CASE state WHEN 'held' THEN 'retrying' ELSE state END::text AS kind
FROM delivery_states
WHERE state IN ('retrying', 'failed', 'skipped') OR state = 'held' AND next_number > 1;

CREATE TABLE undelivered (
    delivery_id text COLLATE "C" PRIMARY KEY REFERENCES deliveries ON DELETE CASCADE,
    account_id  text COLLATE "C" NOT NULL,
    endpoint_id text COLLATE "C" NOT NULL,
    event_type  text NOT NULL,
    test        boolean NOT NULL,
    created_at  timestamptz NOT NULL,
    kind        text NOT NULL CHECK (kind IN ('retrying', 'failed', 'skipped'))
);
CREATE INDEX undelivered_by_kind ON undelivered (account_id, kind, created_at, delivery_id);
CREATE INDEX undelivered_by_kind_and_endpoint ON undelivered (endpoint_id, kind, created_at, delivery_id);
CREATE INDEX undelivered_by_kind_and_type ON undelivered (account_id, kind, lower(event_type), created_at, delivery_id);
CREATE INDEX undelivered_by_endpoint ON undelivered (endpoint_id, created_at, delivery_id) INCLUDE (kind, account_id)
    WHERE NOT test;

-- Each status other than 2xx, and each failure kind, that a delivery has met.
CREATE TABLE delivery_causes (
    delivery_id text COLLATE "C" NOT NULL REFERENCES deliveries ON DELETE CASCADE,
    cause       text COLLATE "C" NOT NULL,
    account_id  text COLLATE "C" NOT NULL,
    endpoint_id text COLLATE "C" NOT NULL,
    event_type  text NOT NULL,
    created_at  timestamptz NOT NULL,
    PRIMARY KEY (delivery_id, cause)
);
CREATE INDEX delivery_causes_by_cause ON delivery_causes (account_id, cause, created_at, delivery_id);
CREATE INDEX delivery_causes_by_endpoint ON delivery_causes (endpoint_id, cause, created_at, delivery_id);
CREATE INDEX delivery_causes_by_type ON delivery_causes (account_id, lower(event_type), cause, created_at, delivery_id);

-- Successes and failures counted by the minute. FoldTallies merges minutes into
-- hours once "the last hour" can no longer ask for them.
CREATE TABLE attempt_tallies (
    endpoint_id    text COLLATE "C" NOT NULL REFERENCES endpoints ON DELETE CASCADE,
    starts_at      timestamptz NOT NULL,
    successes      bigint NOT NULL,
    slow           bigint NOT NULL, -- successes that took over half the timeout
    error_statuses bigint NOT NULL,
    no_responses   bigint NOT NULL,
    reply_ms       bigint NOT NULL, -- the durations of attempts that got a status, summed
    good_minutes   bigint NOT NULL, -- a bit for each minute of the hour that had a success
    PRIMARY KEY (endpoint_id, starts_at)
) WITH (fillfactor = 70);

-- +goose StatementBegin
CREATE FUNCTION cache_attempts(added attempts[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO attempt_tallies AS t
    SELECT a.endpoint_id, date_bin('1 minute', a.sent_at, 'epoch'),
           count(*) FILTER (WHERE a.status / 100 = 2),
           -- No timeout is under a second, so most successes need no policy looked up.
           count(*) FILTER (WHERE a.status / 100 = 2 AND a.duration_ms > 500 AND a.duration_ms * 2 > (
               SELECT v.timeout_ms FROM retry_policy_versions v
               WHERE v.id = (SELECT d.policy_version_id FROM deliveries d WHERE d.id = a.delivery_id))),
           count(*) FILTER (WHERE a.status / 100 <> 2),
           count(*) FILTER (WHERE a.status IS NULL),
           coalesce(sum(a.duration_ms) FILTER (WHERE a.status IS NOT NULL), 0),
           bit_or(((a.status / 100 = 2) IS TRUE)::int::bigint << date_part('minute', a.sent_at AT TIME ZONE 'UTC')::int)
    FROM unnest(added) a
    WHERE NOT a.test AND a.failure_kind IS DISTINCT FROM 'interrupted'
    GROUP BY 1, 2
    ON CONFLICT (endpoint_id, starts_at) DO UPDATE SET
        successes = t.successes + excluded.successes, slow = t.slow + excluded.slow,
        error_statuses = t.error_statuses + excluded.error_statuses,
        no_responses = t.no_responses + excluded.no_responses, reply_ms = t.reply_ms + excluded.reply_ms,
        good_minutes = t.good_minutes | excluded.good_minutes;

    INSERT INTO delivery_causes
    SELECT a.delivery_id, coalesce(a.failure_kind, a.status::text), a.account_id, a.endpoint_id, d.event_type, d.created_at
    FROM unnest(added) a
    CROSS JOIN LATERAL (SELECT event_type, created_at FROM deliveries WHERE id = a.delivery_id LIMIT 1) d
    WHERE a.status IS NULL OR a.status / 100 <> 2
    ON CONFLICT DO NOTHING;
END
$$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION cache_added_attempts() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM cache_attempts(ARRAY(SELECT added::attempts FROM added));
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER cache AFTER INSERT ON attempts REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION cache_added_attempts();
