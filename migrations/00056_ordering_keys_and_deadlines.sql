-- +goose Up
ALTER TABLE endpoints ADD COLUMN by_key boolean NOT NULL DEFAULT false CHECK (ordered OR NOT by_key), ADD COLUMN unsorted_after bigint;
COMMENT ON COLUMN endpoints.by_key IS 'True if each ordering key is a queue of its own.';
COMMENT ON COLUMN endpoints.unsorted_after IS 'Set after a switch to by_key: a send with a higher sequence may be blocked although it heads its key.';

ALTER TABLE events ADD COLUMN ordering_key text COLLATE "C", ADD COLUMN stale_at timestamptz;
ALTER TABLE broadcasts ADD COLUMN ordering_key text NOT NULL DEFAULT '', ADD COLUMN ttl_seconds text NOT NULL DEFAULT '', ADD COLUMN made_at timestamptz NOT NULL DEFAULT now();
ALTER TABLE event_types ADD COLUMN ttl_seconds integer CHECK (ttl_seconds > 0);
ALTER TABLE deliveries ADD COLUMN stale_at timestamptz;
COMMENT ON COLUMN deliveries.stale_at IS 'Its event''s, unless a person sent it to this endpoint after that.';

ALTER TABLE owed_sends ADD COLUMN ordering_key text COLLATE "C", ADD COLUMN stale_at timestamptz;
COMMENT ON COLUMN owed_sends.ordering_key IS 'The event''s, if the send has a sequence.';
COMMENT ON COLUMN owed_sends.stale_at IS 'From then on it must not leave. A replay that was asked for later has none.';
CREATE INDEX owed_sends_by_key ON owed_sends (endpoint_id, ordering_key, sequence) WHERE ordering_key IS NOT NULL;
CREATE INDEX owed_sends_by_deadline ON owed_sends (stale_at) WHERE stale_at IS NOT NULL;

ALTER TABLE undelivered ADD COLUMN stale_at timestamptz, DROP CONSTRAINT undelivered_kind_check,
    ADD CONSTRAINT undelivered_kind_check CHECK (kind IN ('retrying', 'failed', 'skipped', 'stale'));
COMMENT ON COLUMN undelivered.test IS 'Also true for a delivery that is stale, or that its filter did not take. Those are listed, and not missed or recovered.';
COMMENT ON COLUMN undelivered.stale_at IS 'When the row must be refreshed, to become stale.';
CREATE INDEX undelivered_by_deadline ON undelivered (stale_at) WHERE stale_at IS NOT NULL;
DROP INDEX undelivered_skips;
CREATE INDEX undelivered_skips ON undelivered (created_at) WHERE kind IN ('skipped', 'stale');

CREATE OR REPLACE VIEW delivery_states AS
SELECT d.id, d.account_id, d.event_id, d.endpoint_id, d.event_type, d.policy_version_id, d.created_at,
       d.test, d.requested_by,
       coalesce(d.callback_url, e.url) AS endpoint_url, e.description AS endpoint_description,
       e.status AS endpoint_status, e.callback_host,
       o.number AS next_number, o.due_at AS next_due_at, coalesce(o.state = 'blocked', false)::boolean AS next_blocked,
       o.leased_at AS next_leased_at,
       CASE
           WHEN h.delivered THEN 'delivered'
           WHEN (SELECT true FROM withdrawals w WHERE w.event_id = d.event_id) THEN 'withdrawn'
           WHEN d.stale_at <= now() AND o.leased_at IS NULL AND d.late_filter IS DISTINCT FROM 'false'
               AND (h.attempts > 0 OR o.id IS NOT NULL OR (d.created_at < (SELECT history_pruned_before FROM installation)) IS NOT TRUE) THEN 'stale'
           WHEN o.id IS NOT NULL AND (e.status = 'paused' OR o.state = 'held') THEN 'held'
           WHEN o.id IS NOT NULL AND o.leased_at IS NULL AND EXISTS (SELECT FROM holds_on(d.account_id, d.event_id, d.event_type) OFFSET 0) THEN 'held'
           WHEN o.number = 1 THEN 'pending'
           WHEN o.number > 1 THEN 'retrying'
           WHEN h.attempts > 0 THEN 'failed'
           WHEN d.created_at < (SELECT history_pruned_before FROM installation) THEN 'expired'
           ELSE 'skipped'
       END::text AS state,
       (CASE WHEN o.state = 'ready' AND e.retry_after_until > greatest(now(), o.due_at) AND NOT d.test THEN e.retry_after_until END)::timestamptz AS retry_after_until,
       d.stale_at, coalesce(CASE WHEN e.by_key THEN o.ordering_key END, '')::text AS next_key
FROM deliveries d
JOIN endpoints e ON e.id = d.endpoint_id
CROSS JOIN LATERAL (
    SELECT count(*) AS attempts, coalesce(bool_or(succeeded(a.status, a.refusal)), false) AS delivered
    FROM attempts a WHERE a.delivery_id = d.id
) h
LEFT JOIN owed_sends o ON o.delivery_id = d.id AND o.trigger = 'automatic' AND NOT h.delivered
    AND (o.leased_at IS NOT NULL OR e.status IN ('active', 'paused'));

CREATE OR REPLACE VIEW undelivered_source AS
SELECT s.id AS delivery_id, s.account_id, s.endpoint_id, s.event_type, s.test OR unwanted.is_so AS test, s.created_at,
       CASE s.state WHEN 'held' THEN 'retrying' ELSE s.state END AS kind, CASE WHEN NOT unwanted.is_so THEN s.stale_at END AS stale_at
FROM delivery_states s CROSS JOIN LATERAL (
    SELECT s.state = 'stale' OR s.state IN ('skipped', 'failed') AND EXISTS (SELECT FROM deliveries d WHERE d.id = s.id AND d.late_filter = 'false' OFFSET 0) AS is_so) unwanted
WHERE s.state IN ('retrying', 'failed', 'skipped', 'stale') OR s.state = 'held' AND s.next_number > 1;

CREATE FUNCTION head_of_queue(endpoint text, key text) RETURNS SETOF bigint LANGUAGE sql STABLE AS $$
    SELECT c.id FROM (
        SELECT l.id, l.sequence, true AS sending FROM owed_sends l
        WHERE l.endpoint_id = endpoint COLLATE "C" AND l.leased_until IS NOT NULL AND key COLLATE "C" IN ('', l.ordering_key)
        UNION ALL
        (SELECT w.id, w.sequence, false FROM owed_sends w
         WHERE key = '' AND w.endpoint_id = endpoint COLLATE "C" AND w.leased_until IS NULL AND w.state = 'ready' ORDER BY w.due_at LIMIT 5000)
        UNION ALL
        (SELECT p.id, p.sequence, false FROM owed_sends p WHERE key = '' AND p.endpoint_id = endpoint COLLATE "C" AND p.state <> 'ready' ORDER BY p.sequence LIMIT 1)
        UNION ALL
        (SELECT k.id, k.sequence, false FROM owed_sends k WHERE k.endpoint_id = endpoint COLLATE "C" AND k.ordering_key = key COLLATE "C" ORDER BY k.sequence LIMIT 1)
    ) c
    WHERE c.sequence IS NOT NULL ORDER BY c.sending DESC, c.sequence LIMIT 1
$$;
COMMENT ON FUNCTION head_of_queue IS 'The send in flight or, with none, the first, of one ordering key or, for an empty key, of the whole endpoint.';

-- +goose StatementBegin
CREATE FUNCTION unblock_next_of_key() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE owed_sends n SET state = 'ready', due_at = greatest(n.due_at, statement_timestamp())
    WHERE n.id = (SELECT k.id FROM owed_sends k WHERE k.endpoint_id = OLD.endpoint_id AND k.ordering_key = OLD.ordering_key ORDER BY k.sequence LIMIT 1)
      AND n.state::text = 'blocked' AND (SELECT e.by_key FROM endpoints e WHERE e.id = OLD.endpoint_id);
    RETURN NULL;
END
$$;
-- +goose StatementEnd
COMMENT ON FUNCTION unblock_next_of_key IS 'However a send ends, its key moves on, and nobody has to look through the keys that are blocked.';
CREATE TRIGGER next_of_key AFTER DELETE ON owed_sends FOR EACH ROW WHEN (OLD.ordering_key IS NOT NULL) EXECUTE FUNCTION unblock_next_of_key();

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION allow_only_erasure() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    -- A damaged ciphertext may be restored too. Without the key, no other would open.
    seals boolean := OLD.payload IS DISTINCT FROM 'null' AND NEW.payload IS NULL AND NEW.payload_sealed IS NOT NULL
        AND (NEW.subject, NEW.ordering_key) IS NOT DISTINCT FROM (OLD.subject, OLD.ordering_key);
    erases boolean := NEW.payload = 'null' AND num_nonnulls(NEW.payload_sealed, NEW.request_hash, NEW.subject, NEW.ordering_key) = 0;
BEGIN
    IF erases THEN
        erases := EXISTS (SELECT FROM withdrawals w WHERE w.event_id = OLD.id AND w.erased_at IS NOT NULL);
    END IF;
    IF (NEW.id, NEW.account_id, NEW.sequence, NEW.type, NEW.idempotency_key, NEW.test, NEW.created_at, NEW.webhook_id, NEW.channels, NEW.source_id, NEW.svix_event_id, NEW.version, NEW.stale_at)
       IS DISTINCT FROM
       (OLD.id, OLD.account_id, OLD.sequence, OLD.type, OLD.idempotency_key, OLD.test, OLD.created_at, OLD.webhook_id, OLD.channels, OLD.source_id, OLD.svix_event_id, OLD.version, OLD.stale_at)
       OR (seals OR erases) IS NOT TRUE
    THEN
        RAISE EXCEPTION 'an event can only be erased' USING ERRCODE = 'restrict_violation';
    END IF;
    RETURN NEW;
END
$$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION renew_schemas_version() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (OLD.schema IS NOT NULL OR NEW.schema IS NOT NULL)
       AND (OLD.schema_digest, OLD.validation) IS DISTINCT FROM (NEW.schema_digest, NEW.validation)
       OR OLD.ttl_seconds IS DISTINCT FROM NEW.ttl_seconds THEN
        UPDATE installation SET schemas_version = hashtextextended(gen_random_uuid()::text, 0);
    END IF;
    RETURN NULL;
END
$$;
-- +goose StatementEnd
