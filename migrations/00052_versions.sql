-- Versions of payloads, and types that are deprecated or need a feature. Everything stored so far has the original version, which is null.

-- +goose Up
CREATE TABLE event_versions (
    version text COLLATE "C" PRIMARY KEY CHECK (version ~ '^\d{4}-\d\d-\d\d$'),
    notes text NOT NULL,
    draft boolean NOT NULL,
    sunset_at timestamptz,
    moved_at timestamptz,
    created_at timestamptz NOT NULL DEFAULT now()
);
COMMENT ON TABLE event_versions IS 'The dates at which payloads changed their shape. Every column named version holds one of them, or null for the original shapes.';
COMMENT ON COLUMN event_versions.sunset_at IS 'When every earlier version ends.';
COMMENT ON COLUMN event_versions.moved_at IS 'Set once its sunset has left nobody on an earlier version.';

CREATE TABLE downgrades (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    version text COLLATE "C" NOT NULL,
    event_type text NOT NULL,
    expression text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
COMMENT ON TABLE downgrades IS 'Turns a payload of its version into that of the version before. Immutable: an edit adds a row, and attempts name those that made their bodies.';
CREATE TRIGGER immutable BEFORE UPDATE OR DELETE ON downgrades FOR EACH STATEMENT EXECUTE FUNCTION refuse_update();

CREATE TABLE version_changes (
    event_type text NOT NULL,
    version text COLLATE "C" NOT NULL REFERENCES event_versions ON DELETE CASCADE,
    schema bytea,
    schema_digest bytea GENERATED ALWAYS AS (sha256(schema)) STORED,
    example bytea,
    downgrade_id bigint NOT NULL REFERENCES downgrades,
    PRIMARY KEY (event_type, version)
);
COMMENT ON TABLE version_changes IS 'The shape of a type, named in lower case, from a version on. event_types has the original.';

CREATE TABLE downgrade_failures (
    downgrade_id bigint NOT NULL REFERENCES downgrades,
    minute timestamptz NOT NULL DEFAULT date_bin('1 minute', now(), 'epoch'),
    event_id text COLLATE "C" NOT NULL,
    told boolean NOT NULL DEFAULT false,
    PRIMARY KEY (downgrade_id, minute)
);
COMMENT ON TABLE downgrade_failures IS 'The first event of each minute that a downgrade failed on. Its error can quote the payload, so it is not kept, but made again.';

CREATE TABLE feed_polls (
    account_id text COLLATE "C" NOT NULL REFERENCES accounts ON DELETE CASCADE,
    polled_version text COLLATE "C" NOT NULL,
    polled_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (account_id, polled_version)
);
COMMENT ON TABLE feed_polls IS 'When an account last read its feed in each version, to ten minutes. The original is empty here.';

CREATE TABLE sunset_mails (
    account_id text COLLATE "C" NOT NULL REFERENCES accounts ON DELETE CASCADE,
    sunset_at timestamptz NOT NULL,
    days integer NOT NULL,
    PRIMARY KEY (account_id, sunset_at, days)
);
COMMENT ON TABLE sunset_mails IS 'The warnings that an account has had of a sunset, so many days ahead.';

CREATE TABLE sent_types (
    account_id text COLLATE "C" NOT NULL REFERENCES accounts ON DELETE CASCADE,
    event_type text NOT NULL,
    PRIMARY KEY (account_id, event_type)
);
COMMENT ON TABLE sent_types IS 'The types, in lower case, that need a feature and were published for an account. It outlasts the events.';

CREATE FUNCTION newest_version() RETURNS text LANGUAGE sql STABLE
    RETURN (SELECT max(v.version) FROM event_versions v WHERE NOT v.draft);

ALTER TABLE event_types ADD COLUMN deprecated boolean NOT NULL DEFAULT false, ADD COLUMN replaced_by text, ADD COLUMN features text[] NOT NULL DEFAULT '{}';
ALTER TABLE accounts ADD COLUMN version text COLLATE "C" REFERENCES event_versions, ADD COLUMN features text[] NOT NULL DEFAULT '{}';
ALTER TABLE accounts ALTER COLUMN version SET DEFAULT newest_version();
ALTER TABLE endpoints ADD COLUMN version text COLLATE "C" REFERENCES event_versions;
COMMENT ON COLUMN endpoints.version IS 'A callback host has none of its own, and follows its account.';
ALTER TABLE endpoint_revisions ADD COLUMN version text COLLATE "C";
ALTER TABLE broadcasts ADD COLUMN version text COLLATE "C" REFERENCES event_versions ON DELETE SET NULL;
ALTER TABLE events ADD COLUMN version text COLLATE "C";
CREATE INDEX events_by_version ON events (version, lower(type), created_at) WHERE version IS NOT NULL AND NOT test;
ALTER TABLE deliveries ADD COLUMN late_filter text;
COMMENT ON COLUMN deliveries.late_filter IS 'Set where a downgrade failed before the filter could run: put_off, and then what the filter gave at the send, which is true, false or error.';
ALTER TABLE owed_sends ADD COLUMN leased_version text COLLATE "C", ADD COLUMN leased_downgrade_ids bigint[];
ALTER TABLE attempts ADD COLUMN version text COLLATE "C", ADD COLUMN downgrade_ids bigint[];
COMMENT ON COLUMN attempts.downgrade_ids IS 'What the payload went through before its transform, in that order.';

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION add_endpoint_revision() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    changed_at timestamptz := CASE WHEN NEW.updated_at IS DISTINCT FROM OLD.updated_at THEN NEW.updated_at ELSE clock_timestamp() END;
    -- An edit keeps the sealed bytes of a value that it leaves alone.
    has_new_url boolean := TG_OP = 'UPDATE' AND NEW.status <> 'deleted' AND NEW.url_sealed <> OLD.url_sealed;
    has_new_credentials boolean := TG_OP = 'UPDATE' AND NEW.status <> 'deleted'
        AND (NEW.secret_sealed, NEW.extras_sealed, NEW.oauth2_sealed, NEW.tls_sealed)
            IS DISTINCT FROM (OLD.secret_sealed, OLD.extras_sealed, OLD.oauth2_sealed, OLD.tls_sealed);
BEGIN
    IF TG_OP = 'UPDATE' THEN
        IF NOT has_new_url AND NOT has_new_credentials
           AND (NEW.status, NEW.url, NEW.event_types, NEW.channels, NEW.filter, NEW.retry_policy, NEW.max_in_flight, NEW.rate_limit, NEW.ordered, NEW.transform_id, NEW.capture_bytes, NEW.version)
               IS NOT DISTINCT FROM
               (OLD.status, OLD.url, OLD.event_types, OLD.channels, OLD.filter, OLD.retry_policy, OLD.max_in_flight, OLD.rate_limit, OLD.ordered, OLD.transform_id, OLD.capture_bytes, OLD.version)
        THEN
            RETURN NULL;
        END IF;
        -- updated_at is when its transaction began, which may be before the last change if it waited for the row's lock.
        changed_at := greatest(changed_at, (SELECT r.began_at + interval '1 microsecond' FROM endpoint_revisions r WHERE r.endpoint_id = NEW.id AND r.ended_at IS NULL));
        UPDATE endpoint_revisions SET ended_at = changed_at WHERE endpoint_id = NEW.id AND ended_at IS NULL;
    END IF;
    INSERT INTO endpoint_revisions (account_id, endpoint_id, began_at, status, url, event_types, channels, filter, retry_policy,
                                    max_in_flight, rate_limit, ordered, transform_id, capture_bytes, version, new_url, new_credentials)
    VALUES (NEW.account_id, NEW.id, changed_at, NEW.status, NEW.url, NEW.event_types, NEW.channels, NEW.filter, NEW.retry_policy,
            NEW.max_in_flight, NEW.rate_limit, NEW.ordered, NEW.transform_id, NEW.capture_bytes, NEW.version, has_new_url, has_new_credentials);
    RETURN NULL;
END
$$;
-- +goose StatementEnd
DROP TRIGGER revised ON endpoints;
CREATE TRIGGER revised
    AFTER INSERT OR UPDATE OF updated_at, status, url, event_types, channels, filter, retry_policy, max_in_flight, rate_limit, ordered, transform_id, capture_bytes, version
    ON endpoints FOR EACH ROW WHEN (NEW.callback_host IS NULL) EXECUTE FUNCTION add_endpoint_revision();
DROP TRIGGER immutable ON endpoint_revisions;
CREATE TRIGGER immutable
    BEFORE UPDATE OF id, account_id, endpoint_id, began_at, status, url, event_types, channels, filter, retry_policy, max_in_flight, rate_limit, ordered,
                     transform_id, capture_bytes, version, new_url, new_credentials
    ON endpoint_revisions FOR EACH STATEMENT EXECUTE FUNCTION refuse_update();

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION allow_only_erasure() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    -- A damaged ciphertext may be restored too. Without the key, no other would open.
    seals boolean := OLD.payload IS DISTINCT FROM 'null' AND NEW.payload IS NULL AND NEW.payload_sealed IS NOT NULL AND NEW.subject IS NOT DISTINCT FROM OLD.subject;
    erases boolean := NEW.payload = 'null' AND num_nonnulls(NEW.payload_sealed, NEW.request_hash, NEW.subject) = 0;
BEGIN
    IF erases THEN
        erases := EXISTS (SELECT FROM withdrawals w WHERE w.event_id = OLD.id AND w.erased_at IS NOT NULL);
    END IF;
    IF (NEW.id, NEW.account_id, NEW.sequence, NEW.type, NEW.idempotency_key, NEW.test, NEW.created_at, NEW.webhook_id, NEW.channels, NEW.source_id, NEW.svix_event_id, NEW.version)
       IS DISTINCT FROM
       (OLD.id, OLD.account_id, OLD.sequence, OLD.type, OLD.idempotency_key, OLD.test, OLD.created_at, OLD.webhook_id, OLD.channels, OLD.source_id, OLD.svix_event_id, OLD.version)
       OR (seals OR erases) IS NOT TRUE
    THEN
        RAISE EXCEPTION 'an event can only be erased' USING ERRCODE = 'restrict_violation';
    END IF;
    RETURN NEW;
END
$$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION note_changed_versions() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE installation SET schemas_version = hashtextextended(gen_random_uuid()::text, 0);
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER changed AFTER INSERT OR DELETE ON event_versions FOR EACH ROW EXECUTE FUNCTION note_changed_versions();
CREATE TRIGGER changed AFTER INSERT OR UPDATE OR DELETE ON version_changes FOR EACH ROW EXECUTE FUNCTION note_changed_versions();
CREATE TRIGGER validation_changed AFTER UPDATE ON event_types FOR EACH ROW WHEN (OLD.validation <> NEW.validation) EXECUTE FUNCTION note_changed_versions();

CREATE FUNCTION downgrade_hold(pinned text) RETURNS text LANGUAGE sql STABLE
    RETURN (SELECT 'downgrade ' || i.schemas_version::text || ' ' || coalesce(pinned, '') FROM installation i);
COMMENT ON FUNCTION downgrade_hold IS 'What holds a send whose downgrade has failed. It ends with any change to a version or a schema, and when the endpoint leaves that version.';

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION is_in_force(hold text) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM holds h WHERE h.id = hold COLLATE "C")
        OR EXISTS (SELECT FROM accounts a WHERE a.id = substring(hold FROM '^suspension (.*)') COLLATE "C" AND a.suspended)
        OR EXISTS (SELECT FROM actions w WHERE w.id = hold COLLATE "C" AND w.state = 'running')
        OR starts_with(hold, downgrade_hold(NULL))
$$;
-- +goose StatementEnd
COMMENT ON FUNCTION is_in_force IS 'Whether something that holds_on or downgrade_hold has named still holds.';

CREATE OR REPLACE VIEW undelivered_source AS
SELECT s.id AS delivery_id, s.account_id, s.endpoint_id, s.event_type,
       s.test OR s.state = 'skipped' AND EXISTS (SELECT FROM deliveries d WHERE d.id = s.id AND d.late_filter = 'false' OFFSET 0) AS test,
       s.created_at, CASE s.state WHEN 'held' THEN 'retrying' ELSE s.state END AS kind
FROM delivery_states s WHERE s.state IN ('retrying', 'failed', 'skipped') OR s.state = 'held' AND s.next_number > 1;
COMMENT ON COLUMN undelivered.test IS 'Also true for a delivery that its filter did not take. Both are listed, and neither is missed or recovered.';

-- +goose StatementBegin
CREATE FUNCTION keep_sent_types() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO sent_types
    SELECT DISTINCT a.id, lower(t.name) FROM event_types t JOIN taken ON lower(taken.event_type) = lower(t.name) AND taken.events > 0
    JOIN accounts a ON a.id = taken.account_id AND NOT a.deleting WHERE t.features <> '{}'
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER sent AFTER DELETE ON count_log REFERENCING OLD TABLE AS taken FOR EACH STATEMENT EXECUTE FUNCTION keep_sent_types();

-- +goose StatementBegin
CREATE FUNCTION is_hidden(type_name text, account text) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (
        SELECT FROM event_types t WHERE lower(t.name) = lower(type_name COLLATE "default") AND t.features <> '{}'
          AND NOT EXISTS (SELECT FROM accounts a WHERE a.id = account COLLATE "C" AND a.features && t.features)
          AND NOT EXISTS (SELECT FROM sent_types s WHERE s.account_id = account COLLATE "C" AND s.event_type = lower(t.name))
          AND NOT EXISTS (SELECT FROM events e WHERE e.account_id = account COLLATE "C" AND lower(e.type) = lower(t.name) AND NOT e.test OFFSET 0))
$$;
-- +goose StatementEnd
COMMENT ON FUNCTION is_hidden IS 'Whether a type needs a feature that the account lacks, and has never been published for it.';

CREATE FUNCTION subscribes(subscriptions text[], type_name text) RETURNS boolean LANGUAGE sql IMMUTABLE
    RETURN subscriptions = '{}' OR EXISTS (SELECT FROM unnest(subscriptions) s WHERE is_of_type(type_name, s));
COMMENT ON FUNCTION subscribes IS 'It is eventtype.Matches in Go.';

-- +goose StatementBegin
CREATE FUNCTION uses_type(endpoint text, subscriptions text[], type_name text) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM unnest(subscriptions) s WHERE lower(s COLLATE "default") = lower(type_name COLLATE "default"))
        OR subscribes(subscriptions, type_name) AND EXISTS (
            SELECT FROM deliveries d WHERE d.endpoint_id = endpoint COLLATE "C" AND lower(d.event_type) = lower(type_name COLLATE "default")
              AND d.created_at > now() - interval '7 days' AND NOT d.test OFFSET 0)
$$;
-- +goose StatementEnd
COMMENT ON FUNCTION uses_type IS 'Whether an endpoint names a type, or has had it in the last week through a wildcard or by taking every type.';

-- +goose StatementBegin
CREATE FUNCTION changed_types(account text, subscriptions text[], after text, until text) RETURNS text[] LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT DISTINCT t.name COLLATE "default" FROM version_changes c JOIN event_types t ON lower(t.name) = c.event_type
        WHERE c.version > after COLLATE "C" AND c.version <= until COLLATE "C" AND subscribes(subscriptions, t.name)
          AND (t.features = '{}' OR NOT is_hidden(t.name, account))
        ORDER BY 1)
$$;
-- +goose StatementEnd
COMMENT ON FUNCTION changed_types IS 'The types whose shape a subscriber would see change, if it moved up from one version to another.';

CREATE VIEW version_users AS
SELECT e.account_id, 'endpoint'::text AS way, e.id AS endpoint_id, coalesce(e.version, '') AS pinned, e.event_types
FROM endpoints e WHERE e.status <> 'deleted' AND e.callback_host IS NULL AND e.account_id <> '_operator'
UNION ALL
SELECT a.id, 'callbacks', '', coalesce(a.version, ''), '{}' FROM accounts a
WHERE EXISTS (SELECT FROM endpoints h WHERE h.account_id = a.id AND h.callback_host IS NOT NULL)
UNION ALL
SELECT p.account_id, 'feed', '', p.polled_version, '{}' FROM feed_polls p
WHERE p.polled_at > now() - interval '35 days' AND p.account_id <> '_operator'
  AND NOT EXISTS (SELECT FROM feed_polls later WHERE later.account_id = p.account_id AND later.polled_at > p.polled_at + interval '1 day')
  AND NOT EXISTS (SELECT FROM event_versions v WHERE v.version > p.polled_version AND v.sunset_at <= now());
COMMENT ON VIEW version_users IS 'Who gets events in which version. The original is empty here. A version of the feed is left once the account has polled in others alone for a day.';

CREATE VIEW sunset_users AS
SELECT u.account_id, u.way, u.endpoint_id, u.pinned, v.version AS moves_to, v.sunset_at
FROM version_users u JOIN event_versions v ON v.version > u.pinned AND v.sunset_at > now()
WHERE changed_types(u.account_id, u.event_types, u.pinned, v.version) <> '{}';
COMMENT ON VIEW sunset_users IS 'Whose payloads a coming sunset will change.';
