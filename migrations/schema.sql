-- The present schema, for reading. "make schema" writes it from the migrations; do not edit it.

SET check_function_bodies = false;

CREATE FUNCTION add_endpoint_revision() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    changed_at timestamptz := CASE WHEN NEW.updated_at IS DISTINCT FROM OLD.updated_at THEN NEW.updated_at ELSE clock_timestamp() END;
    -- An edit keeps the sealed bytes of a value that it leaves alone.
    has_new_url boolean := TG_OP = 'UPDATE' AND NEW.status <> 'deleted' AND NEW.url_sealed <> OLD.url_sealed;
    has_new_credentials boolean := TG_OP = 'UPDATE' AND NEW.status <> 'deleted'
        AND (NEW.secret_sealed, NEW.extras_sealed, NEW.oauth2_sealed, NEW.tls_sealed, NEW.aws_sealed)
            IS DISTINCT FROM (OLD.secret_sealed, OLD.extras_sealed, OLD.oauth2_sealed, OLD.tls_sealed, OLD.aws_sealed);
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

CREATE FUNCTION allow_only_erasure() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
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

CREATE FUNCTION analyze_while_small() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM FROM pg_class
    WHERE oid = TG_RELID AND CASE WHEN pg_relation_size(oid) >= 2 * 8192::bigint * greatest(relpages, 1) THEN
        reltuples < 1000 + 4 * (SELECT e.reltuples FROM pg_class e WHERE e.oid = 'endpoints'::regclass) AND pg_has_role(relowner, 'USAGE') END;
    IF FOUND THEN
        EXECUTE format('ANALYZE (SKIP_LOCKED) %s', TG_RELID::regclass);
    END IF;
    RETURN NULL;
END
$$;

CREATE FUNCTION cache_added_attempts() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM cache_attempts(ARRAY(SELECT added::attempts FROM added), true);
    RETURN NULL;
END
$$;

CREATE FUNCTION count_added_events() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO count_log (account_id, first_at, last_at, events, payload_bytes, event_type)
    SELECT account_id, min(created_at), max(created_at), count(*), sum(coalesce(payload_bytes, octet_length(payload))), type COLLATE "C"
    FROM added WHERE NOT test AND NOT alert AND account_id <> '_operator'
    GROUP BY account_id, date_bin('1 hour', created_at, 'epoch'), type COLLATE "C";
    RETURN NULL;
END
$$;

CREATE FUNCTION fold_published_types() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    WITH sums AS (
        SELECT date_bin('1 day', t.first_at, 'epoch') AS day, lower(t.event_type) AS name, sum(t.events) AS events, sum(t.mismatches) AS mismatches,
               sum(t.rejections) AS rejections, max(t.last_at) AS last_at, max(t.last_at) FILTER (WHERE t.events = 0) AS last_unfit_at
        FROM taken t WHERE t.event_type <> '' AND t.events + t.mismatches + t.rejections > 0 AND t.first_at > now() - interval '7 days'
        GROUP BY 1, 2
    ), marked AS (
        SELECT s.*, EXISTS (SELECT FROM published_types p WHERE p.day = s.day AND p.name = s.name OFFSET 0)
                    OR EXISTS (SELECT FROM event_types e WHERE lower(e.name) = s.name OFFSET 0) AS known
        FROM sums s
    ), placed AS (
        SELECT m.*, row_number() OVER (PARTITION BY m.day, m.known ORDER BY m.events DESC) AS place FROM marked m
    ), days AS MATERIALIZED (
        SELECT d.day, (SELECT count(*) FROM published_types p WHERE p.day = d.day) AS names FROM (SELECT DISTINCT day FROM marked WHERE NOT known) d
    )
    INSERT INTO published_types AS p
    SELECT n.day, n.name, n.events, n.mismatches, n.rejections, n.last_at, n.last_unfit_at
    FROM placed n LEFT JOIN days d ON d.day = n.day WHERE n.known OR d.names + n.place <= 2000
    ORDER BY n.day, n.name
    ON CONFLICT (day, name) DO UPDATE SET events = p.events + excluded.events, mismatches = p.mismatches + excluded.mismatches,
        rejections = p.rejections + excluded.rejections, last_at = greatest(p.last_at, excluded.last_at),
        last_unfit_at = greatest(p.last_unfit_at, excluded.last_unfit_at);

    INSERT INTO rejected_publishes AS r
    SELECT t.account_id, date_bin('1 day', t.first_at, 'epoch'), lower(t.event_type), sum(t.rejections), max(t.last_at)
    FROM taken t WHERE t.rejections > 0 GROUP BY 1, 2, 3 HAVING (SELECT NOT a.deleting FROM accounts a WHERE a.id = t.account_id)
    ON CONFLICT (account_id, day, event_type) DO UPDATE SET rejections = r.rejections + excluded.rejections, last_at = greatest(r.last_at, excluded.last_at);
    RETURN NULL;
END
$$;

CREATE FUNCTION keep_audit_entry() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF OLD.account_id IS NULL OR EXISTS (SELECT FROM accounts WHERE id = OLD.account_id) THEN
        RAISE EXCEPTION 'audit_log is append-only' USING ERRCODE = 'restrict_violation';
    END IF;
    RETURN OLD;
END
$$;

CREATE FUNCTION keep_hold_period() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    -- Both use the transaction's time, so a hold that is replaced leaves no gap.
    IF TG_OP <> 'INSERT' THEN
        UPDATE hold_periods SET ended_at = greatest(began_at, now()) WHERE ended_at IS NULL AND hold_id = OLD.id;
    END IF;
    IF TG_OP <> 'DELETE' THEN
        INSERT INTO hold_periods (account_id, hold_id, event_types, began_at)
        SELECT a.id, NEW.id, NEW.event_types, now() FROM accounts a WHERE a.id = ANY(NEW.accounts)
        UNION ALL
        SELECT NULL, NEW.id, NEW.event_types, now() WHERE NEW.accounts = '{}';
    END IF;
    RETURN NULL;
END
$$;

CREATE FUNCTION keep_sent_types() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO sent_types
    SELECT DISTINCT a.id, lower(t.name) FROM event_types t JOIN taken ON lower(taken.event_type) = lower(t.name) AND taken.events > 0
    JOIN accounts a ON a.id = taken.account_id AND NOT a.deleting WHERE t.features <> '{}'
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END
$$;

CREATE FUNCTION keep_suspension_period() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF NEW.suspended AND OLD.suspended IS NOT TRUE THEN
        INSERT INTO hold_periods (account_id, event_types, began_at) VALUES (NEW.id, '{}', clock_timestamp());
    ELSIF OLD.suspended AND NOT NEW.suspended THEN
        UPDATE hold_periods SET ended_at = clock_timestamp() WHERE account_id = NEW.id AND ended_at IS NULL AND hold_id IS NULL;
    END IF;
    RETURN NULL;
END
$$;

CREATE FUNCTION note_changed_status() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    PERFORM note_changed_health(ARRAY[NEW.id]);
    RETURN NULL;
END
$$;

CREATE FUNCTION note_changed_versions() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE installation SET schemas_version = hashtextextended(gen_random_uuid()::text, 0);
    RETURN NULL;
END
$$;

CREATE FUNCTION note_present_revision() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE endpoints SET revision_id = NEW.id WHERE id = NEW.endpoint_id;
    RETURN NULL;
END
$$;

CREATE FUNCTION redact_late_attempt() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF (SELECT w.erased_at IS NOT NULL FROM withdrawals w WHERE w.event_id = NEW.event_id) THEN
        NEW.response_prefix := NULL;
        NEW.location := NULL;
        NEW.error := CASE WHEN NEW.failure_kind IN ('transform', 'invalid_response') THEN '[erased]' ELSE NEW.error END;
    END IF;
    RETURN NEW;
END
$$;

CREATE FUNCTION refuse_update() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF TG_OP = 'UPDATE' AND current_setting('waybill.redacting', true) = 'on' THEN
        RETURN NULL;
    END IF;
    RAISE EXCEPTION 'rows of % are immutable', TG_TABLE_NAME USING ERRCODE = 'restrict_violation';
END
$$;
COMMENT ON FUNCTION refuse_update() IS 'Keeps history immutable. A transaction that sets waybill.redacting may erase a payload or mask a secret.';

CREATE FUNCTION renew_schemas_version() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF (OLD.schema IS NOT NULL OR NEW.schema IS NOT NULL)
       AND (OLD.schema_digest, OLD.validation) IS DISTINCT FROM (NEW.schema_digest, NEW.validation)
       OR OLD.ttl_seconds IS DISTINCT FROM NEW.ttl_seconds THEN
        UPDATE installation SET schemas_version = hashtextextended(gen_random_uuid()::text, 0);
    END IF;
    RETURN NULL;
END
$$;

CREATE FUNCTION require_totp() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF EXISTS (SELECT FROM second_factors WHERE user_id = NEW.user_id OR staff_id = NEW.staff_id) THEN
        RETURN NULL;
    END IF;
    RETURN NEW;
END
$$;
COMMENT ON FUNCTION require_totp() IS 'A login with a second factor gets no session for its password alone. As a trigger, it also sees a factor that was turned on while the insert waited for the login''s row.';

CREATE FUNCTION unblock_next_of_key() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE owed_sends n SET state = 'ready', due_at = greatest(n.due_at, statement_timestamp())
    WHERE n.id = (SELECT k.id FROM owed_sends k WHERE k.endpoint_id = OLD.endpoint_id AND k.ordering_key = OLD.ordering_key ORDER BY k.sequence LIMIT 1)
      AND n.state::text = 'blocked' AND (SELECT e.by_key FROM endpoints e WHERE e.id = OLD.endpoint_id);
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION unblock_next_of_key() IS 'However a send ends, its key moves on, and nobody has to look through the keys that are blocked.';

CREATE TYPE send_state AS ENUM (
    'ready',
    'held',
    'blocked'
);
COMMENT ON TYPE send_state IS 'Only a ready send can be leased, once it is due. A held one waits for its hold to end, and a blocked one for the sends before it in an ordered queue.';

CREATE FUNCTION attempt_url(url text, revision bigint, delivery text) RETURNS text
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
BEGIN
    IF url IS NOT NULL THEN
        RETURN url;
    END IF;
    RETURN coalesce((SELECT r.url FROM endpoint_revisions r WHERE r.id = revision), (SELECT d.callback_url FROM deliveries d WHERE d.id = delivery COLLATE "C"), '');
END
$$;
COMMENT ON FUNCTION attempt_url(url text, revision bigint, delivery text) IS 'Where an attempt went, with secrets masked.';

CREATE TABLE attempts (
    id text NOT NULL COLLATE "C",
    account_id text NOT NULL COLLATE "C",
    event_id text NOT NULL COLLATE "C",
    endpoint_id text NOT NULL COLLATE "C",
    delivery_id text NOT NULL COLLATE "C",
    trigger text NOT NULL,
    number integer,
    total integer,
    requested_by text,
    recovery_id text COLLATE "C",
    test boolean DEFAULT false NOT NULL,
    url text,
    sent_at timestamptz NOT NULL,
    duration_ms integer,
    status integer,
    failure_kind text,
    error text,
    location text,
    retry_after_ms bigint,
    next_attempt_at timestamptz,
    remote_address text,
    dns_ms integer,
    connect_ms integer,
    tls_ms integer,
    first_byte_ms integer,
    response_prefix bytea,
    sample boolean DEFAULT false NOT NULL,
    transform_id bigint,
    certificate_expires_at timestamptz,
    revision_id bigint,
    refusal text,
    version text COLLATE "C",
    downgrade_ids bigint[],
    CONSTRAINT attempts_duration_ms_check CHECK ((duration_ms >= 0)),
    CONSTRAINT attempts_trigger_check CHECK ((trigger = ANY (ARRAY['automatic'::text, 'replay'::text, 'recovery'::text]))),
    CONSTRAINT only_automatic_is_numbered CHECK (((num_nulls(number, total) =
CASE trigger
    WHEN 'automatic'::text THEN 0
    ELSE 2
END) AND ((number >= 1) AND (number <= total)))),
    CONSTRAINT only_interrupted_lacks_duration CHECK (((duration_ms IS NULL) = (NOT (failure_kind IS DISTINCT FROM 'interrupted'::text)))),
    CONSTRAINT status_is_http CHECK (((status >= 100) AND (status <= 599))),
    CONSTRAINT status_or_failure CHECK ((((status IS NOT NULL) AND (failure_kind IS NULL) AND (error IS NULL)) OR ((status IS NULL) AND (failure_kind IS NOT NULL) AND (error IS NOT NULL))))
);
COMMENT ON TABLE attempts IS 'One request that was sent. Immutable, but for erasure and masking. No response is a null status.';
COMMENT ON COLUMN attempts.url IS 'Set only where no revision has it, as for history that is older than revisions. Read attempt_url.';
COMMENT ON COLUMN attempts.response_prefix IS 'Sealed, as are location and the error of a transform or an invalid response, for each can repeat the payload.';
COMMENT ON COLUMN attempts.revision_id IS 'The endpoint''s settings when the request was leased. A callback URL has none.';
COMMENT ON COLUMN attempts.refusal IS 'The error code with which a chat service or a cloud service refused the event, even inside a 2xx.';
COMMENT ON COLUMN attempts.downgrade_ids IS 'What the payload went through before its transform, in that order.';
ALTER TABLE attempts ADD CONSTRAINT attempts_error_check CHECK (((octet_length(error) >= 1) AND (octet_length(error) <= 1431))) NOT VALID;
ALTER TABLE attempts ADD CONSTRAINT attempts_failure_kind_check CHECK ((failure_kind = ANY (ARRAY['dns'::text, 'connect'::text, 'connect_timeout'::text, 'tls'::text, 'read_timeout'::text, 'connection_closed'::text, 'invalid_response'::text, 'blocked'::text, 'interrupted'::text, 'auth'::text, 'transform'::text, 'proxy'::text]))) NOT VALID;
ALTER TABLE ONLY attempts ADD CONSTRAINT attempts_pkey PRIMARY KEY (id) WITH (fillfactor='98');
ALTER TABLE attempts ADD CONSTRAINT prefix_is_of_an_error CHECK (((response_prefix IS NULL) OR (((octet_length(response_prefix) <= 1431) AND ((status / 100) <> 2)) IS TRUE))) NOT VALID;
ALTER TABLE attempts ADD CONSTRAINT refusal_is_a_code_with_a_status CHECK (((refusal IS NULL) OR ((refusal ~ '^[A-Za-z0-9_.]{1,64}$'::text) AND (status IS NOT NULL)))) NOT VALID;
CREATE INDEX attempts_against_health ON attempts USING btree (endpoint_id, sent_at) WHERE (((status < 200) OR (status > 299) OR (refusal IS NOT NULL) OR (failure_kind <> ALL (ARRAY['interrupted'::text, 'proxy'::text]))) AND (NOT test));
CREATE INDEX attempts_by_delivery ON attempts USING btree (delivery_id) WITH (fillfactor='96');
CREATE INDEX attempts_by_recovery ON attempts USING btree (recovery_id, sent_at) INCLUDE (status, refusal, next_attempt_at) WHERE (recovery_id IS NOT NULL);
CREATE INDEX attempts_outside_health ON attempts USING btree (endpoint_id, sent_at) WHERE (test OR (failure_kind = ANY (ARRAY['interrupted'::text, 'proxy'::text])));
CREATE INDEX attempts_succeeded ON attempts USING btree (endpoint_id, sent_at) WHERE (((status >= 200) AND (status <= 299)) AND (refusal IS NULL) AND (NOT test));
CREATE TRIGGER cache AFTER INSERT ON attempts REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION cache_added_attempts();
CREATE TRIGGER erased BEFORE INSERT ON attempts FOR EACH ROW WHEN (((new.response_prefix IS NOT NULL) OR (new.location IS NOT NULL) OR (new.failure_kind = ANY (ARRAY['transform'::text, 'invalid_response'::text])))) EXECUTE FUNCTION redact_late_attempt();
CREATE TRIGGER immutable BEFORE UPDATE ON attempts FOR EACH STATEMENT EXECUTE FUNCTION refuse_update();

CREATE FUNCTION cache_attempts(added attempts[], are_new boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    changed text[];
    any_failed boolean;
BEGIN
    -- One statement does all that a group of successes needs.
    WITH sums AS MATERIALIZED (
        SELECT a.account_id, a.endpoint_id, date_bin('1 minute', a.sent_at, 'epoch') AS minute, a.test,
               CASE WHEN succeeded(a.status, a.refusal) THEN 'success' WHEN a.status IS NOT NULL THEN 'error'
                    WHEN a.failure_kind IN ('interrupted', 'proxy') THEN 'ours' ELSE 'silence' END COLLATE "C" AS result,
               count(*)::int AS n, coalesce(sum(a.duration_ms) FILTER (WHERE a.status IS NOT NULL), 0) AS reply_ms,
               min(a.sent_at) AS first_at, max(a.sent_at) AS last_at,
               -- No timeout is under a second, so most successes need no policy looked up.
               count(*) FILTER (WHERE a.duration_ms > 500 AND succeeded(a.status, a.refusal) AND is_slow(a.delivery_id, a.duration_ms))::int AS slow
        FROM unnest(added) a GROUP BY 1, 2, 3, 4, 5
    ), tallied AS (
        INSERT INTO attempt_tallies AS t
        SELECT s.endpoint_id, s.minute, coalesce(sum(s.n) FILTER (WHERE s.result = 'success'), 0), sum(s.slow),
               coalesce(sum(s.n) FILTER (WHERE s.result = 'error'), 0), coalesce(sum(s.n) FILTER (WHERE s.result = 'silence'), 0), sum(s.reply_ms),
               bool_or(s.result = 'success')::int::bigint << date_part('minute', s.minute AT TIME ZONE 'UTC')::int
        FROM sums s WHERE NOT s.test AND s.result <> 'ours' GROUP BY 1, 2
        ON CONFLICT (endpoint_id, starts_at) DO UPDATE SET
            successes = t.successes + excluded.successes, slow = t.slow + excluded.slow,
            error_statuses = t.error_statuses + excluded.error_statuses,
            no_responses = t.no_responses + excluded.no_responses, reply_ms = t.reply_ms + excluded.reply_ms,
            good_minutes = t.good_minutes | excluded.good_minutes
    ), counted AS (
        INSERT INTO count_log (account_id, first_at, last_at, attempts, successes)
        SELECT s.account_id, min(s.first_at), max(s.last_at), sum(s.n), sum(s.n) * (s.result = 'success')::int
        FROM sums s WHERE are_new AND NOT s.test AND s.account_id <> '_operator' AND s.result IN ('success', 'ours')
          AND NOT EXISTS (SELECT FROM endpoints e WHERE e.id = s.endpoint_id AND e.alerts OFFSET 0)
        GROUP BY s.account_id, s.minute, s.result
    )
    SELECT array_agg(s.endpoint_id) FILTER (WHERE s.result <> 'success'
               OR (SELECT true FROM failing_endpoints f WHERE f.endpoint_id = s.endpoint_id)
               OR (SELECT true FROM alert_states told WHERE told.endpoint_id = s.endpoint_id)),
           bool_or(s.result <> 'success')
    INTO changed, any_failed FROM sums s;

    IF any_failed THEN
        WITH failed AS MATERIALIZED (
            SELECT a.*, d.event_type, d.created_at FROM unnest(added) a
            CROSS JOIN LATERAL (SELECT event_type, created_at FROM deliveries WHERE id = a.delivery_id LIMIT 1) d
            WHERE succeeded(a.status, a.refusal) IS NOT TRUE
        ), causes AS (
            INSERT INTO delivery_causes
            SELECT f.delivery_id, cause_of(f.status, f.failure_kind, f.refusal), f.account_id, f.endpoint_id, f.event_type, f.created_at FROM failed f
            ON CONFLICT DO NOTHING
        )
        INSERT INTO count_log (account_id, first_at, last_at, attempts, error_statuses, no_responses, endpoint_id, event_type)
        SELECT f.account_id, min(f.sent_at), max(f.sent_at), count(*), count(f.status), count(f.failure_kind), f.endpoint_id, lower(f.event_type)
        FROM failed f WHERE are_new AND NOT f.test AND f.account_id <> '_operator' AND (f.failure_kind IN ('interrupted', 'proxy')) IS NOT TRUE
          AND NOT EXISTS (SELECT FROM endpoints e WHERE e.id = f.endpoint_id AND e.alerts OFFSET 0)
        GROUP BY f.account_id, date_bin('1 hour', f.sent_at, 'epoch'), f.status IS NULL, 7, 8;
    END IF;
    IF are_new AND changed IS NOT NULL THEN
        PERFORM note_changed_health(ARRAY(SELECT DISTINCT unnest(changed)));
    END IF;
END
$$;
COMMENT ON FUNCTION cache_attempts(added attempts[], are_new boolean) IS 'Adds attempts to the tallies and the causes. New ones also count for usage and health; those of a rebuild have done so already.';

CREATE FUNCTION cause_of(status integer, failure_kind text, refusal text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN ((refusal IS NOT NULL) AND ((status / 100) = 2)) THEN 'refused'::text ELSE COALESCE(failure_kind, (status)::text) END;
COMMENT ON FUNCTION cause_of(status integer, failure_kind text, refusal text) IS 'What deliveries are filtered by. It is attempt.Outcome.Cause in Go.';

CREATE FUNCTION changed_types(account text, subscriptions text[], after text, until text) RETURNS text[]
    LANGUAGE sql STABLE
    AS $$
    SELECT ARRAY(
        SELECT DISTINCT t.name COLLATE "default" FROM version_changes c JOIN event_types t ON lower(t.name) = c.event_type
        WHERE c.version > after COLLATE "C" AND c.version <= until COLLATE "C" AND subscribes(subscriptions, t.name)
          AND (t.features = '{}' OR NOT is_hidden(t.name, account))
        ORDER BY 1)
$$;
COMMENT ON FUNCTION changed_types(account text, subscriptions text[], after text, until text) IS 'The types whose shape a subscriber would see change, if it moved up from one version to another.';

CREATE FUNCTION closed_to_staff(account text, staff_member text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT EXISTS (SELECT FROM accounts a WHERE a.id = account COLLATE "C" AND a.support_access = 'ask') AND NOT EXISTS (
        SELECT FROM access_requests r
        WHERE r.account_id = account COLLATE "C" AND r.staff_id = staff_member COLLATE "C" AND r.state IN ('approved', 'emergency') AND r.expires_at > now())
$$;
COMMENT ON FUNCTION closed_to_staff(account text, staff_member text) IS 'True if the account wants to be asked, and has not let this staff member in.';

CREATE FUNCTION database_epoch() RETURNS bigint
    LANGUAGE sql STABLE
    AS $$
    SELECT hashtextextended(pg_relation_filepath('event_counters'), (date_part('epoch', pg_postmaster_start_time()) * 1e6)::bigint)
$$;
COMMENT ON FUNCTION database_epoch() IS 'Changes with every kind of restore, after which sequence numbers jump past every feed cursor.';

CREATE TABLE installation (
    singleton boolean DEFAULT true NOT NULL,
    key_check bytea,
    history_pruned_before timestamptz,
    staff_require_totp boolean DEFAULT false NOT NULL,
    schemas_version bigint DEFAULT 0 NOT NULL,
    CONSTRAINT installation_singleton_check CHECK (singleton)
);
COMMENT ON TABLE installation IS 'One row of facts about the installation. Attempts from before history_pruned_before may be gone.';
ALTER TABLE ONLY installation ADD CONSTRAINT installation_pkey PRIMARY KEY (singleton);

CREATE FUNCTION downgrade_hold(pinned text) RETURNS text
    LANGUAGE sql STABLE
    RETURN (SELECT ((('downgrade '::text || (i.schemas_version)::text) || ' '::text) || COALESCE(downgrade_hold.pinned, ''::text)) FROM installation i);
COMMENT ON FUNCTION downgrade_hold(pinned text) IS 'What holds a send whose downgrade has failed. It ends with any change to a version or a schema, and when the endpoint leaves that version.';

CREATE FUNCTION failing_throughout_since(endpoint text, first_at timestamptz, last_at timestamptz, max_gap interval) RETURNS timestamptz
    LANGUAGE plpgsql STABLE STRICT
    AS $$
DECLARE
    earlier timestamptz;
BEGIN
    WHILE last_at - first_at > max_gap LOOP
        earlier := (SELECT min(f.sent_at) FROM failures f WHERE f.endpoint_id = endpoint COLLATE "C" AND f.sent_at >= last_at - max_gap);
        IF (earlier < last_at) IS NOT TRUE THEN
            RETURN last_at;
        END IF;
        last_at := earlier;
    END LOOP;
    RETURN first_at;
END
$$;

CREATE FUNCTION fold_counts(row_limit integer) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    folded bigint;
BEGIN
    IF NOT EXISTS (SELECT FROM count_log) OR NOT pg_try_advisory_xact_lock(7265747) THEN
        RETURN 0;
    END IF;
    WITH taken AS (
        DELETE FROM count_log WHERE ctid = ANY(ARRAY(SELECT l.ctid FROM count_log l LIMIT row_limit))
        RETURNING *
    ), used AS (
        INSERT INTO usage_days AS u
        SELECT t.account_id, date_bin('1 day', t.first_at, 'epoch'), sum(t.events), sum(t.payload_bytes), sum(t.attempts), sum(t.error_statuses + t.no_responses)
        FROM taken t GROUP BY 1, 2 HAVING (SELECT NOT a.deleting FROM accounts a WHERE a.id = t.account_id)
        ON CONFLICT (account_id, day) DO UPDATE SET events = u.events + excluded.events, payload_bytes = u.payload_bytes + excluded.payload_bytes,
            attempts = u.attempts + excluded.attempts, failures = u.failures + excluded.failures
    ), recent AS (
        SELECT * FROM taken WHERE taken.first_at > now() - interval '4 days'
    ), hours AS (
        INSERT INTO fleet_hours AS h
        SELECT date_bin('1 hour', t.first_at, 'epoch'), sum(t.events), sum(t.successes), sum(t.error_statuses), sum(t.no_responses) FROM recent t GROUP BY 1
        ON CONFLICT (hour) DO UPDATE SET events = h.events + excluded.events, successes = h.successes + excluded.successes,
            error_statuses = h.error_statuses + excluded.error_statuses, no_responses = h.no_responses + excluded.no_responses
    ), failed AS (
        INSERT INTO fleet_failures AS f
        SELECT date_bin('1 day', t.first_at, 'epoch'), named.kind, named.name, sum(t.error_statuses), sum(t.no_responses)
        FROM recent t CROSS JOIN LATERAL (
            SELECT 'type' AS kind, t.event_type AS name UNION ALL
            SELECT 'host', url_host(coalesce((
                SELECT v.url FROM endpoint_revisions v WHERE v.endpoint_id = e.id AND v.ended_at > t.first_at AND v.began_at <= t.first_at
                ORDER BY v.ended_at LIMIT 1), e.url))
            FROM endpoints e WHERE e.id = t.endpoint_id) named
        WHERE t.endpoint_id <> '' GROUP BY 1, 2, 3
        ON CONFLICT (day, kind, name) DO UPDATE SET error_statuses = f.error_statuses + excluded.error_statuses, no_responses = f.no_responses + excluded.no_responses
    ), spells AS (
        INSERT INTO recent_failures AS r
        SELECT s.endpoint_id, s.event_type, s.first_at, s.last_at, coalesce(
            (SELECT max(g.sent_at) FROM successes g WHERE g.endpoint_id = s.endpoint_id AND g.sent_at < s.first_at)
            > (SELECT coalesce(max(b.sent_at), '-infinity') FROM failures b WHERE b.endpoint_id = s.endpoint_id AND b.sent_at < s.first_at), false)
        FROM (SELECT t.endpoint_id, CASE WHEN t.no_responses > 0 THEN '' ELSE t.event_type END AS event_type, min(t.first_at) AS first_at, max(t.last_at) AS last_at
              FROM recent t WHERE t.endpoint_id <> '' AND t.last_at > now() - interval '1 day' GROUP BY 1, 2) s
        -- A new spell begins after a success. Other types may succeed in between, so a type's also needs a quiet hour.
        ON CONFLICT (endpoint_id, event_type) DO UPDATE SET last_at = greatest(r.last_at, excluded.last_at), (first_at, was_healthy) = (
            SELECT CASE WHEN spell.fresh THEN excluded.first_at ELSE r.first_at END, spell.fresh OR r.was_healthy
            FROM (SELECT excluded.was_healthy AND (r.event_type = '' OR r.last_at < excluded.first_at - interval '1 hour') AS fresh) spell)
    )
    SELECT count(*) INTO folded FROM taken;
    RETURN folded;
END
$$;

CREATE FUNCTION head_of_queue(endpoint text, key text) RETURNS SETOF bigint
    LANGUAGE sql STABLE
    AS $$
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
COMMENT ON FUNCTION head_of_queue(endpoint text, key text) IS 'The send in flight or, with none, the first, of one ordering key or, for an empty key, of the whole endpoint.';

CREATE FUNCTION holds_on(account text, event text, event_type text) RETURNS SETOF text
    LANGUAGE sql STABLE
    AS $$
    SELECT f.hold_id FROM holds_in_force f
    WHERE EXISTS (SELECT FROM holds_in_force) AND f.account_id IN ('', account COLLATE "C") AND account <> '_operator'
      AND (f.patterns = '{}' OR event_type ILIKE ANY(f.patterns))
    UNION ALL
    SELECT w.action_id FROM events_being_withdrawn w WHERE w.event_id = event COLLATE "C"
$$;
COMMENT ON FUNCTION holds_on(account text, event text, event_type text) IS 'The holds, the suspension and the running withdrawals that keep an event from leaving, by a request or by the feed. Postgres inlines it in FROM.';

CREATE FUNCTION is_hidden(type_name text, account text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT EXISTS (
        SELECT FROM event_types t WHERE lower(t.name) = lower(type_name COLLATE "default") AND t.features <> '{}'
          AND NOT EXISTS (SELECT FROM accounts a WHERE a.id = account COLLATE "C" AND a.features && t.features)
          AND NOT EXISTS (SELECT FROM sent_types s WHERE s.account_id = account COLLATE "C" AND s.event_type = lower(t.name))
          AND NOT EXISTS (SELECT FROM events e WHERE e.account_id = account COLLATE "C" AND lower(e.type) = lower(t.name) AND NOT e.test OFFSET 0))
$$;
COMMENT ON FUNCTION is_hidden(type_name text, account text) IS 'Whether a type needs a feature that the account lacks, and has never been published for it.';

CREATE FUNCTION is_in_force(hold text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT EXISTS (SELECT FROM holds h WHERE h.id = hold COLLATE "C")
        OR EXISTS (SELECT FROM accounts a WHERE a.id = substring(hold FROM '^suspension (.*)') COLLATE "C" AND a.suspended)
        OR EXISTS (SELECT FROM actions w WHERE w.id = hold COLLATE "C" AND w.state = 'running')
        OR starts_with(hold, downgrade_hold(NULL))
$$;
COMMENT ON FUNCTION is_in_force(hold text) IS 'Whether something that holds_on or downgrade_hold has named still holds.';

CREATE FUNCTION is_of_type(name text, wanted text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$
    SELECT CASE WHEN wanted = '' THEN true
                WHEN right(wanted, 1) = '*' THEN starts_with(lower(name), lower(left(wanted, -1)))
                ELSE lower(name) = lower(wanted) END
$$;
COMMENT ON FUNCTION is_of_type(name text, wanted text) IS 'Whether an event type passes a filter: a name, a family such as order.*, or empty for all.';

CREATE FUNCTION is_slow(delivery text, duration_ms integer) RETURNS boolean
    LANGUAGE plpgsql STABLE
    AS $$
BEGIN
    RETURN duration_ms * 2 > (SELECT v.timeout_ms FROM retry_policy_versions v
                              WHERE v.id = (SELECT d.policy_version_id FROM deliveries d WHERE d.id = delivery COLLATE "C"));
END
$$;

CREATE FUNCTION mentions(written text, starts text, subjects text[]) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT CASE WHEN written ~* starts THEN without_mentions(written, subjects) <> written ELSE false END
$$;
COMMENT ON FUNCTION mentions(written text, starts text, subjects text[]) IS 'Whether without_mentions would change a text. starts is a regular expression that matches the start of every subject.';

CREATE TABLE event_versions (
    version text NOT NULL COLLATE "C",
    notes text NOT NULL,
    draft boolean NOT NULL,
    sunset_at timestamptz,
    moved_at timestamptz,
    created_at timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT event_versions_version_check CHECK ((version ~ '^\d{4}-\d\d-\d\d$'::text))
);
COMMENT ON TABLE event_versions IS 'The dates at which payloads changed their shape. Every column named version holds one of them, or null for the original shapes.';
COMMENT ON COLUMN event_versions.sunset_at IS 'When every earlier version ends.';
COMMENT ON COLUMN event_versions.moved_at IS 'Set once its sunset has left nobody on an earlier version.';
ALTER TABLE ONLY event_versions ADD CONSTRAINT event_versions_pkey PRIMARY KEY (version);
CREATE TRIGGER changed AFTER INSERT OR DELETE ON event_versions FOR EACH ROW EXECUTE FUNCTION note_changed_versions();

CREATE FUNCTION newest_version() RETURNS text
    LANGUAGE sql STABLE
    RETURN (SELECT max(v.version) AS max FROM event_versions v WHERE (NOT v.draft));

CREATE FUNCTION note_changed_health(ids text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    WITH fresh AS (
        SELECT s.* FROM unnest(ids) asked (id)
        CROSS JOIN LATERAL (SELECT * FROM failing_endpoints_source WHERE endpoint_id = asked.id COLLATE "C" LIMIT 1) s
    ), working AS (
        DELETE FROM failing_endpoints WHERE endpoint_id = ANY(ARRAY(SELECT unnest(ids) COLLATE "C" EXCEPT SELECT endpoint_id FROM fresh))
    ), checks AS (
        INSERT INTO alert_checks (endpoint_id) SELECT unnest(ids) ON CONFLICT DO NOTHING
    )
    INSERT INTO failing_endpoints SELECT * FROM fresh
    ON CONFLICT (endpoint_id) DO UPDATE SET last_failure_at = excluded.last_failure_at;
END
$$;

CREATE TABLE events (
    id text NOT NULL COLLATE "C",
    account_id text NOT NULL COLLATE "C",
    sequence bigint NOT NULL,
    type text NOT NULL,
    payload bytea,
    idempotency_key text COLLATE "C",
    request_hash bytea,
    test boolean DEFAULT false NOT NULL,
    filtered_out jsonb,
    created_at timestamptz NOT NULL,
    subject text COLLATE "C",
    webhook_id text COLLATE "C",
    channels text[],
    source_id uuid,
    traceparent text,
    payload_sealed bytea,
    payload_bytes integer,
    svix_event_id text COLLATE "C",
    version text COLLATE "C",
    ordering_key text COLLATE "C",
    stale_at timestamptz,
    alert boolean DEFAULT false NOT NULL
);
ALTER TABLE ONLY events ALTER COLUMN payload_sealed SET STORAGE EXTERNAL;
COMMENT ON TABLE events IS 'Immutable, but for erasure, and for sealing a payload that is still plain.';
COMMENT ON COLUMN events.payload IS 'The JSON null of an erased payload, or a payload that unsealed_events has yet to reach. Otherwise NULL.';
COMMENT ON COLUMN events.request_hash IS 'An HMAC of the request''s digest, which tells a repeat from a reuse of the idempotency key.';
COMMENT ON COLUMN events.filtered_out IS 'By the id of each endpoint whose filter kept the event out: the filter, and its error, sealed, if it had one.';
COMMENT ON COLUMN events.payload_sealed IS 'Compressed and encrypted, and bound to the event''s id.';
COMMENT ON COLUMN events.payload_bytes IS 'The plain length of payload_sealed.';
COMMENT ON COLUMN events.svix_event_id IS 'The eventId of a message under /svix. It is never sent, and a publish checks under its counter''s lock that it is unique for a day.';
COMMENT ON COLUMN events.alert IS 'An alert to its account, or a test of one. It goes to endpoints with alerts alone.';
ALTER TABLE ONLY events ADD CONSTRAINT events_account_id_sequence_key UNIQUE (account_id, sequence) WITH (fillfactor='98');
ALTER TABLE ONLY events ADD CONSTRAINT events_pkey PRIMARY KEY (id, account_id) WITH (fillfactor='98');
CREATE INDEX events_by_account_time ON events USING btree (account_id, created_at);
CREATE UNIQUE INDEX events_by_idempotency_key ON events USING btree (idempotency_key, account_id) WHERE (idempotency_key IS NOT NULL);
CREATE UNIQUE INDEX events_by_source ON events USING btree (source_id, account_id) WHERE (source_id IS NOT NULL);
CREATE INDEX events_by_subject ON events USING btree (subject, account_id) WHERE (subject IS NOT NULL);
CREATE INDEX events_by_svix_event_id ON events USING btree (svix_event_id, account_id, created_at) WHERE (svix_event_id IS NOT NULL);
CREATE INDEX events_by_type_time ON events USING btree (account_id, lower(type), created_at);
CREATE INDEX events_by_version ON events USING btree (version, lower(type), created_at) WHERE ((version IS NOT NULL) AND (NOT test));
CREATE UNIQUE INDEX events_by_webhook_id ON events USING btree (webhook_id, account_id) WHERE (webhook_id IS NOT NULL);
CREATE INDEX events_with_filter_errors ON events USING btree (account_id, created_at) WHERE (filtered_out @? '$.*."error"'::jsonpath);
CREATE TRIGGER counted AFTER INSERT ON events REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION count_added_events();
CREATE TRIGGER early_statistics AFTER INSERT ON events FOR EACH STATEMENT EXECUTE FUNCTION analyze_while_small();
CREATE TRIGGER immutable BEFORE UPDATE ON events FOR EACH STATEMENT EXECUTE FUNCTION refuse_update();
CREATE TRIGGER only_erasure BEFORE UPDATE ON events FOR EACH ROW EXECUTE FUNCTION allow_only_erasure();

CREATE FUNCTION payload_size(e events) RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS $$ SELECT coalesce(e.payload_bytes, octet_length(e.payload)) $$;
COMMENT ON FUNCTION payload_size(e events) IS 'The length of the payload as it was published.';

CREATE FUNCTION role_rank(role text) RETURNS integer
    LANGUAGE sql IMMUTABLE
    RETURN array_position(ARRAY['viewer'::text, 'member'::text, 'owner'::text], role);

CREATE FUNCTION sequence_floor(last_sequence bigint, epoch bigint) RETURNS bigint
    LANGUAGE sql STABLE
    AS $$
    SELECT CASE WHEN epoch = database_epoch() THEN last_sequence
                ELSE greatest(last_sequence, (date_part('epoch', statement_timestamp()) * 1e6)::bigint) END
$$;

CREATE FUNCTION subscribes(subscriptions text[], type_name text) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN ((subscriptions = '{}'::text[]) OR (EXISTS (SELECT FROM unnest(subscribes.subscriptions) s(s) WHERE is_of_type(subscribes.type_name, s.s))));
COMMENT ON FUNCTION subscribes(subscriptions text[], type_name text) IS 'It is eventtype.Matches in Go.';

CREATE FUNCTION succeeded(status integer, refusal text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (((status >= 200) AND (status <= 299)) AND (refusal IS NULL));
COMMENT ON FUNCTION succeeded(status integer, refusal text) IS 'The one definition of success. It is null for no response. Postgres inlines it, so the predicates of attempts_succeeded and attempts_against_health must say the same.';

CREATE FUNCTION type_succeeded_since(endpoint text, wanted text, since timestamptz) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT EXISTS (
        SELECT FROM (SELECT d.id FROM deliveries d WHERE d.endpoint_id = endpoint COLLATE "C" AND lower(d.event_type) = wanted ORDER BY d.created_at DESC LIMIT 20) latest
        WHERE (SELECT bool_or(succeeded(a.status, a.refusal) AND a.sent_at > since) FROM attempts a WHERE a.delivery_id = latest.id))
$$;

CREATE FUNCTION url_host(url text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT lower(substring(url FROM '^(?:[^/]*://)?(?:[^/?#]*@)?([^/?#]*)'))
$$;

CREATE FUNCTION uses_type(endpoint text, subscriptions text[], type_name text) RETURNS boolean
    LANGUAGE sql STABLE
    AS $$
    SELECT EXISTS (SELECT FROM unnest(subscriptions) s WHERE lower(s COLLATE "default") = lower(type_name COLLATE "default"))
        OR subscribes(subscriptions, type_name) AND EXISTS (
            SELECT FROM deliveries d WHERE d.endpoint_id = endpoint COLLATE "C" AND lower(d.event_type) = lower(type_name COLLATE "default")
              AND d.created_at > now() - interval '7 days' AND NOT d.test OFFSET 0)
$$;
COMMENT ON FUNCTION uses_type(endpoint text, subscriptions text[], type_name text) IS 'Whether an endpoint names a type, or has had it in the last week through a wildcard or by taking every type.';

CREATE FUNCTION without_mentions(written text, subjects text[]) RETURNS text
    LANGUAGE plpgsql IMMUTABLE STRICT
    AS $_$
DECLARE
    folded text := lower(written);
    subject text;
BEGIN
    FOREACH subject IN ARRAY subjects LOOP
        IF strpos(folded, lower(subject)) > 0 THEN
            subject := regexp_replace(subject, '[][\\^$.|?*+(){}]', '\\\&', 'g');
            written := regexp_replace(written, '(?<![[:alnum:]_])' || subject || '(?![[:alnum:]_])', '[erased]', 'gi');
        END IF;
    END LOOP;
    RETURN written;
END
$_$;
COMMENT ON FUNCTION without_mentions(written text, subjects text[]) IS 'Replaces each subject, where it stands as a whole word in any letter case, with [erased].';

CREATE TABLE access_requests (
    id text NOT NULL COLLATE "C",
    account_id text NOT NULL COLLATE "C",
    staff_id text NOT NULL COLLATE "C",
    mode text NOT NULL,
    reason text NOT NULL,
    state text NOT NULL,
    answered_by text DEFAULT ''::text NOT NULL,
    expires_at timestamptz NOT NULL,
    CONSTRAINT access_requests_mode_check CHECK ((mode = ANY (ARRAY['read'::text, 'replay'::text]))),
    CONSTRAINT access_requests_state_check CHECK ((state = ANY (ARRAY['waiting'::text, 'approved'::text, 'emergency'::text, 'refused'::text, 'ended'::text])))
);
COMMENT ON TABLE access_requests IS 'A staff member''s latest request to enter an account whose support_access is ask. It changes under the account''s lock, and the audit log keeps the past ones.';
COMMENT ON COLUMN access_requests.expires_at IS 'When it stops waiting, or its access ends, or the console stops showing its answer.';
ALTER TABLE ONLY access_requests ADD CONSTRAINT access_requests_account_id_staff_id_key UNIQUE (account_id, staff_id);
ALTER TABLE ONLY access_requests ADD CONSTRAINT access_requests_pkey PRIMARY KEY (id);

CREATE TABLE link_visitors (
    account_id text NOT NULL COLLATE "C",
    email text NOT NULL,
    role text NOT NULL,
    came_at timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT link_visitors_role_check CHECK ((role = ANY (ARRAY['owner'::text, 'member'::text, 'viewer'::text])))
);
COMMENT ON TABLE link_visitors IS 'Who has come into an account by a portal or embed link, until their access is ended.';
ALTER TABLE ONLY link_visitors ADD CONSTRAINT link_visitors_pkey PRIMARY KEY (account_id, email);

CREATE TABLE memberships (
    account_id text NOT NULL COLLATE "C",
    user_id text NOT NULL COLLATE "C",
    role text NOT NULL,
    created_at timestamptz DEFAULT now() NOT NULL,
    invited_by text DEFAULT ''::text NOT NULL,
    CONSTRAINT memberships_role_check CHECK ((role = ANY (ARRAY['owner'::text, 'member'::text, 'viewer'::text])))
);
COMMENT ON TABLE memberships IS 'The role of a user in an account.';
ALTER TABLE ONLY memberships ADD CONSTRAINT memberships_pkey PRIMARY KEY (account_id, user_id);
CREATE INDEX memberships_by_user ON memberships USING btree (user_id);

CREATE TABLE users (
    id text NOT NULL COLLATE "C",
    email text NOT NULL,
    confined_to text COLLATE "C",
    name text NOT NULL,
    password_hash text,
    created_at timestamptz DEFAULT now() NOT NULL
);
COMMENT ON TABLE users IS 'A login with a password. One made from a copied invitation proves nothing about its address, so it is confined to that account.';
ALTER TABLE ONLY users ADD CONSTRAINT users_email_confined_to_key UNIQUE NULLS NOT DISTINCT (email, confined_to);
ALTER TABLE ONLY users ADD CONSTRAINT users_pkey PRIMARY KEY (id);

CREATE VIEW account_people AS
 SELECT m.account_id,
    u.email,
    m.role,
    true AS has_login,
    m.created_at AS since
   FROM (memberships m
     JOIN users u ON ((u.id = m.user_id)))
UNION ALL
 SELECT v.account_id,
    v.email,
    v.role,
    false AS has_login,
    v.came_at AS since
   FROM link_visitors v;
COMMENT ON VIEW account_people IS 'An account''s people, however they come in.';

CREATE TABLE accounts (
    id text NOT NULL COLLATE "C",
    name text NOT NULL,
    alert_emails text[] DEFAULT '{}'::text[] NOT NULL,
    deleting boolean DEFAULT false NOT NULL,
    created_at timestamptz DEFAULT now() NOT NULL,
    label text DEFAULT ''::text NOT NULL,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL,
    require_totp boolean DEFAULT false NOT NULL,
    suspended boolean DEFAULT false NOT NULL,
    max_endpoints integer DEFAULT 0 NOT NULL,
    max_in_flight integer DEFAULT 0 NOT NULL,
    rate_limit integer DEFAULT 0 NOT NULL,
    alias text COLLATE "C",
    event_retention_days integer DEFAULT 0 NOT NULL,
    waiting_kept_until timestamptz,
    events_deleted_until timestamptz,
    uid text COLLATE "C",
    version text DEFAULT newest_version() COLLATE "C",
    features text[] DEFAULT '{}'::text[] NOT NULL,
    support_access text DEFAULT 'open'::text NOT NULL,
    aws_external_id uuid DEFAULT gen_random_uuid() NOT NULL,
    hide text[] DEFAULT '{}'::text[] NOT NULL,
    CONSTRAINT accounts_id_check CHECK ((id ~ '^[A-Za-z0-9_.-]{1,128}$'::text)),
    CONSTRAINT accounts_support_access_check CHECK ((support_access = ANY (ARRAY['open'::text, 'ask'::text])))
);
COMMENT ON TABLE accounts IS 'A customer of the operator. _operator holds the alerts to the operator.';
COMMENT ON COLUMN accounts.event_retention_days IS 'Shortens the installation''s retention, unless it is 0.';
COMMENT ON COLUMN accounts.waiting_kept_until IS 'Until then event_retention_days deletes no event that has a queued send, so that a warning comes first.';
COMMENT ON COLUMN accounts.events_deleted_until IS 'When the newest event that event_retention_days has deleted was published. It outlasts that setting.';
COMMENT ON COLUMN accounts.uid IS 'The uid of its Svix application, where that is not its id. Empty if the application has none.';
COMMENT ON COLUMN accounts.aws_external_id IS 'What the account''s roles must demand. Nobody chooses it, so no account can use another''s role.';
COMMENT ON COLUMN accounts.hide IS 'The parts of the portal that it is not offered, beside those of WAYBILL_PORTAL_HIDE.';
ALTER TABLE ONLY accounts ADD CONSTRAINT accounts_pkey PRIMARY KEY (id);
CREATE INDEX accounts_being_deleted ON accounts USING btree (id) WHERE deleting;
CREATE INDEX accounts_by_age ON accounts USING btree (created_at);
CREATE UNIQUE INDEX accounts_by_alias ON accounts USING btree (alias) WHERE ((alias IS NOT NULL) AND (NOT deleting));
CREATE UNIQUE INDEX accounts_by_uid ON accounts USING btree (uid) WHERE ((uid <> ''::text) AND (NOT deleting));
CREATE INDEX accounts_suspended ON accounts USING btree (id) WHERE suspended;
CREATE TRIGGER suspension_period AFTER INSERT OR UPDATE OF suspended ON accounts FOR EACH ROW EXECUTE FUNCTION keep_suspension_period();

CREATE TABLE action_members (
    action_id text NOT NULL COLLATE "C",
    endpoint_id text DEFAULT ''::text NOT NULL COLLATE "C",
    place bigint NOT NULL,
    account_id text NOT NULL COLLATE "C",
    member_id text NOT NULL COLLATE "C",
    known_success_at timestamptz,
    event_id text COLLATE "C"
);
COMMENT ON TABLE action_members IS 'The deliveries, events or accounts that an action counted. Each endpoint has a list of its own.';
COMMENT ON COLUMN action_members.place IS 'Counted from the end of the list: 1 has its turn last.';
COMMENT ON COLUMN action_members.event_id IS 'Set where the delivery is made only when the action starts, because a filter had failed on this event.';
ALTER TABLE ONLY action_members ADD CONSTRAINT action_members_pkey PRIMARY KEY (action_id, endpoint_id, place);
CREATE INDEX action_members_by_member ON action_members USING btree (member_id);

CREATE TABLE actions (
    id text NOT NULL COLLATE "C",
    kind text NOT NULL,
    account_id text COLLATE "C",
    state text DEFAULT 'counted'::text NOT NULL,
    choice text DEFAULT ''::text NOT NULL,
    since timestamptz,
    until timestamptz DEFAULT now() NOT NULL,
    event_types text[] DEFAULT '{}'::text[] NOT NULL,
    accounts text[] DEFAULT '{}'::text[] NOT NULL,
    include_delivered boolean DEFAULT false NOT NULL,
    filters text DEFAULT ''::text NOT NULL,
    standings jsonb DEFAULT '{}'::jsonb NOT NULL,
    rest_of text COLLATE "C",
    per_second integer DEFAULT 0 NOT NULL,
    reason text DEFAULT ''::text NOT NULL,
    actor text DEFAULT ''::text NOT NULL,
    actor_email text DEFAULT ''::text NOT NULL,
    actor_kind text DEFAULT ''::text NOT NULL,
    total bigint DEFAULT 0 NOT NULL,
    worked bigint DEFAULT 0 NOT NULL,
    failed bigint DEFAULT 0 NOT NULL,
    passed bigint DEFAULT 0 NOT NULL,
    last_account text DEFAULT ''::text NOT NULL,
    listed boolean DEFAULT true NOT NULL,
    created_at timestamptz DEFAULT clock_timestamp() NOT NULL,
    ended_at timestamptz,
    CONSTRAINT actions_kind_check CHECK ((kind = ANY (ARRAY['replay'::text, 'recover'::text, 'withdraw'::text, 'erase'::text, 'broadcast'::text]))),
    CONSTRAINT actions_state_check CHECK ((state = ANY (ARRAY['counted'::text, 'running'::text, 'finished'::text, 'cancelled'::text])))
);
COMMENT ON TABLE actions IS 'A replay, recovery, withdrawal, erasure or broadcast of a counted set. One without an account is the operator''s. Each step holds this row''s lock.';
COMMENT ON COLUMN actions.choice IS 'A digest of the options that a preview was counted with.';
COMMENT ON COLUMN actions.standings IS 'How many of what matched were in each state, or were left out for each reason, when it was counted.';
COMMENT ON COLUMN actions.rest_of IS 'The action, or the recovery, whose remaining members these are.';
COMMENT ON COLUMN actions.worked IS 'With failed and passed, the tally. That of a replay or a recovery is in recovery_tallies until ended_at is set.';
COMMENT ON COLUMN actions.listed IS 'False once its rows in action_members have gone.';
ALTER TABLE ONLY actions ADD CONSTRAINT actions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY actions ADD CONSTRAINT actions_rest_of_key UNIQUE (rest_of);
CREATE INDEX actions_by_account ON actions USING btree (account_id, created_at, id);
CREATE INDEX actions_by_end ON actions USING btree (ended_at);
CREATE INDEX actions_open ON actions USING btree (kind) WHERE (ended_at IS NULL);
CREATE INDEX actions_with_spent_lists ON actions USING btree (id) WHERE (listed AND (ended_at IS NOT NULL) AND (((worked + failed) + passed) >= total) AND (kind <> ALL (ARRAY['withdraw'::text, 'erase'::text])));

CREATE TABLE alert_checks (
    endpoint_id text NOT NULL COLLATE "C",
    due_at timestamptz DEFAULT clock_timestamp() NOT NULL
);
COMMENT ON TABLE alert_checks IS 'When to look whether an endpoint needs an alert. No row is updated, so recording never waits for the slow loop.';
ALTER TABLE ONLY alert_checks ADD CONSTRAINT alert_checks_pkey PRIMARY KEY (endpoint_id, due_at);
CREATE INDEX alert_checks_by_due_time ON alert_checks USING btree (due_at);

CREATE TABLE alert_mails (
    id bigint NOT NULL,
    account_id text NOT NULL COLLATE "C",
    recipient text NOT NULL,
    subject text NOT NULL,
    body text NOT NULL,
    tries integer DEFAULT 0 NOT NULL,
    due_at timestamptz DEFAULT now() NOT NULL,
    warns_of text COLLATE "C"
);
COMMENT ON TABLE alert_mails IS 'Mail that the server has not accepted yet, one row for each recipient.';
ALTER TABLE alert_mails ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY ( SEQUENCE NAME alert_mails_id_seq START WITH 1 INCREMENT BY 1 NO MINVALUE NO MAXVALUE CACHE 1 );
ALTER TABLE ONLY alert_mails ADD CONSTRAINT alert_mails_pkey PRIMARY KEY (id);
CREATE INDEX alert_mails_by_due_time ON alert_mails USING btree (due_at, id);
CREATE INDEX alert_mails_warnings ON alert_mails USING btree (warns_of) WHERE (warns_of IS NOT NULL);

CREATE VIEW alert_recipients AS
 SELECT a.id AS account_id,
    told.email,
    told.reason
   FROM (accounts a
     CROSS JOIN LATERAL ( SELECT ranked.email,
            ranked.reason
           FROM ( SELECT c.email,
                    c.reason,
                    bool_or(c.has_login) AS has_login,
                    max(c.since) AS since,
                    rank() OVER (ORDER BY (array_position(ARRAY['listed'::text, 'owner'::text, 'member'::text], c.reason))) AS place
                   FROM ( SELECT unnest(a.alert_emails) AS email,
                            'listed'::text AS reason,
                            false AS has_login,
                            NULL::timestamptz AS since
                        UNION ALL
                         SELECT p.email,
                            p.role,
                            p.has_login,
                            p.since
                           FROM account_people p
                          WHERE ((p.account_id = a.id) AND (p.role <> 'viewer'::text))) c
                  WHERE (c.email !~~ '%.invalid'::text)
                  GROUP BY c.email, c.reason) ranked
          WHERE (ranked.place = 1)
          ORDER BY ranked.has_login DESC, ranked.since DESC, ranked.email
         LIMIT 20) told);
COMMENT ON VIEW alert_recipients IS 'Who is mailed an account''s alerts: its alert addresses, or else its owners, or else its members.';

CREATE TABLE alert_states (
    endpoint_id text NOT NULL COLLATE "C",
    failing_since timestamptz NOT NULL,
    hours_told integer NOT NULL,
    disabled_told timestamptz,
    warned_at timestamptz
);
COMMENT ON TABLE alert_states IS 'What has been said about an endpoint''s present outage, so that it is said once.';
ALTER TABLE ONLY alert_states ADD CONSTRAINT alert_states_pkey PRIMARY KEY (endpoint_id);

CREATE TABLE api_keys (
    id text NOT NULL COLLATE "C",
    account_id text COLLATE "C",
    name text NOT NULL,
    key_hash bytea NOT NULL,
    ending text NOT NULL,
    created_at timestamptz DEFAULT now() NOT NULL,
    account_prefix text DEFAULT ''::text NOT NULL,
    created_by text DEFAULT ''::text NOT NULL,
    created_by_person boolean DEFAULT false NOT NULL,
    scope text,
    role text,
    integration_id text COLLATE "C",
    expires_at timestamptz,
    warn_at timestamptz,
    cut_off_at timestamptz,
    last_used_at timestamptz,
    CONSTRAINT account_key_has_a_role CHECK (((role IS NOT NULL) = (account_id IS NOT NULL))),
    CONSTRAINT api_keys_role_check CHECK ((role = ANY (ARRAY['member'::text, 'viewer'::text, 'integration'::text]))),
    CONSTRAINT api_keys_scope_check CHECK ((scope = ANY (ARRAY['all'::text, 'publish'::text, 'catalog'::text, 'audit'::text]))),
    CONSTRAINT integration_key_has_an_integration CHECK (((integration_id IS NOT NULL) = (NOT (role IS DISTINCT FROM 'integration'::text)))),
    CONSTRAINT operator_key_has_a_scope CHECK (((scope IS NOT NULL) = (account_id IS NULL)))
);
COMMENT ON TABLE api_keys IS 'A key without an account is the operator''s. Revoking a key deletes its row.';
COMMENT ON COLUMN api_keys.integration_id IS 'Shared by an integration key and those that replace it. It is the id of the first.';
COMMENT ON COLUMN api_keys.warn_at IS 'When to warn that it will expire. Null once that is done.';
COMMENT ON COLUMN api_keys.cut_off_at IS 'When an integration key''s expiry may end its integration. Null once that is seen to.';
COMMENT ON COLUMN api_keys.last_used_at IS 'Up to a minute behind.';
ALTER TABLE ONLY api_keys ADD CONSTRAINT api_keys_key_hash_key UNIQUE (key_hash);
ALTER TABLE ONLY api_keys ADD CONSTRAINT api_keys_pkey PRIMARY KEY (id);
CREATE INDEX api_keys_by_account ON api_keys USING btree (account_id, created_at, id);
CREATE INDEX api_keys_to_cut_off ON api_keys USING btree (cut_off_at) WHERE (cut_off_at IS NOT NULL);
CREATE INDEX api_keys_to_warn_of ON api_keys USING btree (warn_at) WHERE (warn_at IS NOT NULL);

CREATE TABLE attempt_tallies (
    endpoint_id text NOT NULL COLLATE "C",
    starts_at timestamptz NOT NULL,
    successes bigint NOT NULL,
    slow bigint NOT NULL,
    error_statuses bigint NOT NULL,
    no_responses bigint NOT NULL,
    reply_ms bigint NOT NULL,
    good_minutes bigint NOT NULL
)
WITH (fillfactor='70');
COMMENT ON TABLE attempt_tallies IS 'A cache of each endpoint''s attempts by the minute, and later by the hour.';
ALTER TABLE ONLY attempt_tallies ADD CONSTRAINT attempt_tallies_pkey PRIMARY KEY (endpoint_id, starts_at);
CREATE INDEX attempt_tallies_of_hours ON attempt_tallies USING btree (starts_at) WHERE (starts_at = date_bin('01:00:00'::interval, starts_at, '1970-01-01 00:00:00+00'::timestamptz));
CREATE INDEX attempt_tallies_of_minutes ON attempt_tallies USING btree (starts_at) WHERE (starts_at <> date_bin('01:00:00'::interval, starts_at, '1970-01-01 00:00:00+00'::timestamptz));

CREATE VIEW failures AS
 SELECT attempts.id,
    attempts.account_id,
    attempts.endpoint_id,
    attempts.delivery_id,
    attempt_url(attempts.url, attempts.revision_id, attempts.delivery_id) AS url,
    attempts.sent_at,
    attempts.duration_ms,
    attempts.status,
    attempts.failure_kind,
    attempts.refusal
   FROM attempts
  WHERE (((NOT succeeded(attempts.status, attempts.refusal)) OR (attempts.failure_kind <> ALL (ARRAY['interrupted'::text, 'proxy'::text]))) AND (NOT attempts.test));
COMMENT ON VIEW failures IS 'The attempts that count against an endpoint''s health. A test does not, nor a failure of ours.';

CREATE VIEW successes AS
 SELECT attempts.id,
    attempts.account_id,
    attempts.endpoint_id,
    attempts.delivery_id,
    attempts.sent_at,
    attempts.duration_ms,
    attempts.status,
    attempts.failure_kind
   FROM attempts
  WHERE (succeeded(attempts.status, attempts.refusal) AND (NOT attempts.test));
COMMENT ON VIEW successes IS 'The attempts that count for an endpoint''s health. A test does not.';

CREATE VIEW attempts_by_time AS
 SELECT successes.id,
    successes.account_id,
    successes.endpoint_id,
    successes.delivery_id,
    successes.sent_at,
    successes.duration_ms,
    successes.status,
    successes.failure_kind
   FROM successes
UNION ALL
 SELECT failures.id,
    failures.account_id,
    failures.endpoint_id,
    failures.delivery_id,
    failures.sent_at,
    failures.duration_ms,
    failures.status,
    failures.failure_kind
   FROM failures
UNION ALL
 SELECT attempts.id,
    attempts.account_id,
    attempts.endpoint_id,
    attempts.delivery_id,
    attempts.sent_at,
    attempts.duration_ms,
    attempts.status,
    attempts.failure_kind
   FROM attempts
  WHERE (attempts.test OR (attempts.failure_kind = ANY (ARRAY['interrupted'::text, 'proxy'::text])));
COMMENT ON VIEW attempts_by_time IS 'Every attempt, written so that a search by endpoint and time uses the three partial indexes.';

CREATE TABLE audit_counter (
    singleton boolean DEFAULT true NOT NULL,
    last_sequence bigint DEFAULT 0 NOT NULL,
    CONSTRAINT audit_counter_singleton_check CHECK (singleton)
);
COMMENT ON TABLE audit_counter IS 'One row. Whoever numbers entries of audit_log holds its lock, so numbers become visible in their order.';
ALTER TABLE ONLY audit_counter ADD CONSTRAINT audit_counter_pkey PRIMARY KEY (singleton);

CREATE TABLE audit_log (
    id text NOT NULL COLLATE "C",
    account_id text COLLATE "C",
    actor text NOT NULL,
    actor_email text DEFAULT ''::text NOT NULL,
    actor_kind text NOT NULL,
    reason text NOT NULL,
    action text NOT NULL,
    subject_id text NOT NULL COLLATE "C",
    subject_name text NOT NULL,
    detail text NOT NULL,
    created_at timestamptz DEFAULT clock_timestamp() NOT NULL,
    sequence bigint,
    CONSTRAINT audit_log_actor_kind_check CHECK ((actor_kind = ANY (ARRAY['person'::text, 'key'::text, 'staff'::text, 'system'::text])))
);
COMMENT ON TABLE audit_log IS 'Who did what, and why. It is append-only. An entry without an account is about the installation.';
COMMENT ON COLUMN audit_log.sequence IS 'The order in which collectors get the entries. It is given after the commit, and is never less than created_at in microseconds.';
ALTER TABLE ONLY audit_log ADD CONSTRAINT audit_log_pkey PRIMARY KEY (id);
CREATE INDEX audit_log_account_deletions ON audit_log USING btree (COALESCE(NULLIF(subject_id, ''::text), subject_name), created_at) WHERE (action = 'deleted the account'::text);
CREATE INDEX audit_log_by_account ON audit_log USING btree (account_id, created_at, id);
CREATE INDEX audit_log_by_account_sequence ON audit_log USING btree (account_id, sequence) WHERE (sequence IS NOT NULL);
CREATE INDEX audit_log_by_address ON audit_log USING btree (subject_name, account_id, action) WHERE (action = ANY (ARRAY['made a portal link for'::text, 'invited'::text, 'removed the member'::text]));
CREATE INDEX audit_log_by_embedded_visitor ON audit_log USING btree (actor, account_id) WHERE (action = 'opened the portal inside our app'::text);
CREATE UNIQUE INDEX audit_log_by_sequence ON audit_log USING btree (sequence) WHERE (sequence IS NOT NULL);
CREATE INDEX audit_log_by_subject ON audit_log USING btree (subject_id, created_at, id);
CREATE INDEX audit_log_by_time ON audit_log USING btree (created_at, id);
CREATE INDEX audit_log_unnumbered ON audit_log USING btree (created_at, id) WHERE (sequence IS NULL);
CREATE TRIGGER immutable BEFORE UPDATE OR TRUNCATE ON audit_log FOR EACH STATEMENT EXECUTE FUNCTION refuse_update();
CREATE TRIGGER kept BEFORE DELETE ON audit_log FOR EACH ROW EXECUTE FUNCTION keep_audit_entry();

CREATE TABLE broadcasts (
    id text NOT NULL COLLATE "C",
    source_id uuid DEFAULT gen_random_uuid() NOT NULL,
    type text NOT NULL,
    payload bytea,
    idempotency_key text COLLATE "C",
    request_hash bytea,
    payload_sealed bytea,
    version text COLLATE "C",
    ordering_key text DEFAULT ''::text NOT NULL,
    ttl_seconds text DEFAULT ''::text NOT NULL,
    made_at timestamptz DEFAULT now() NOT NULL
);
COMMENT ON TABLE broadcasts IS 'The event of an action that publishes it to every account that subscribes. The payload goes when the action ends.';
COMMENT ON COLUMN broadcasts.payload IS 'Set only until unsealed_events is begun.';
ALTER TABLE ONLY broadcasts ADD CONSTRAINT broadcasts_idempotency_key_key UNIQUE (idempotency_key);
ALTER TABLE ONLY broadcasts ADD CONSTRAINT broadcasts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY broadcasts ADD CONSTRAINT broadcasts_source_id_key UNIQUE (source_id);

CREATE TABLE bulk_action_endpoints (
    action_id text NOT NULL COLLATE "C",
    endpoint_id text NOT NULL COLLATE "C",
    account_id text NOT NULL COLLATE "C",
    deliveries bigint NOT NULL,
    accepted bigint DEFAULT 0 NOT NULL,
    recovery_id text COLLATE "C"
);
COMMENT ON TABLE bulk_action_endpoints IS 'The endpoints of a bulk action, with how many deliveries each had been sent, or is to be sent.';
ALTER TABLE ONLY bulk_action_endpoints ADD CONSTRAINT bulk_action_endpoints_pkey PRIMARY KEY (action_id, endpoint_id);
CREATE INDEX bulk_action_endpoints_by_account ON bulk_action_endpoints USING btree (account_id);

CREATE TABLE callback_secrets (
    account_id text NOT NULL COLLATE "C",
    secret_sealed bytea NOT NULL,
    extras_sealed bytea
);
COMMENT ON TABLE callback_secrets IS 'What signs the requests to an account''s callback URLs. It is made on first use.';
COMMENT ON COLUMN callback_secrets.extras_sealed IS 'As in endpoints: the earlier secrets, which sign until their overlap ends.';
ALTER TABLE ONLY callback_secrets ADD CONSTRAINT callback_secrets_pkey PRIMARY KEY (account_id);

CREATE TABLE count_log (
    account_id text NOT NULL COLLATE "C",
    first_at timestamptz NOT NULL,
    last_at timestamptz NOT NULL,
    events bigint DEFAULT 0 NOT NULL,
    payload_bytes bigint DEFAULT 0 NOT NULL,
    attempts bigint DEFAULT 0 NOT NULL,
    successes bigint DEFAULT 0 NOT NULL,
    error_statuses bigint DEFAULT 0 NOT NULL,
    no_responses bigint DEFAULT 0 NOT NULL,
    endpoint_id text DEFAULT ''::text NOT NULL COLLATE "C",
    event_type text DEFAULT ''::text NOT NULL,
    mismatches bigint DEFAULT 0 NOT NULL,
    rejections bigint DEFAULT 0 NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000', vacuum_truncate='false');
COMMENT ON TABLE count_log IS 'Triggers append counts in the transaction that they count. fold_counts moves them into the tables that are read.';
CREATE TRIGGER folded AFTER DELETE ON count_log REFERENCING OLD TABLE AS taken FOR EACH STATEMENT EXECUTE FUNCTION fold_published_types();
CREATE TRIGGER sent AFTER DELETE ON count_log REFERENCING OLD TABLE AS taken FOR EACH STATEMENT EXECUTE FUNCTION keep_sent_types();

CREATE TABLE daily_tallies (
    endpoint_id text NOT NULL COLLATE "C",
    starts_at timestamptz NOT NULL,
    successes bigint NOT NULL,
    error_statuses bigint NOT NULL,
    no_responses bigint NOT NULL,
    reply_ms bigint NOT NULL
);
COMMENT ON TABLE daily_tallies IS 'A cache of daily_tallies_source. It takes over the hours that attempt_tallies drops.';
ALTER TABLE ONLY daily_tallies ADD CONSTRAINT daily_tallies_pkey PRIMARY KEY (endpoint_id, starts_at);
CREATE INDEX daily_tallies_by_time ON daily_tallies USING btree (starts_at);

CREATE TABLE deliveries (
    id text NOT NULL COLLATE "C",
    account_id text NOT NULL COLLATE "C",
    event_id text NOT NULL COLLATE "C",
    endpoint_id text NOT NULL COLLATE "C",
    event_type text NOT NULL,
    policy_version_id bigint NOT NULL,
    callback_url text,
    callback_sealed bytea,
    test boolean DEFAULT false NOT NULL,
    requested_by text,
    created_at timestamptz NOT NULL,
    late_filter text,
    stale_at timestamptz,
    stale_behind text,
    CONSTRAINT deliveries_check CHECK (((callback_url IS NULL) = (callback_sealed IS NULL)))
);
COMMENT ON TABLE deliveries IS 'One event to one endpoint or callback URL. It has no status: see delivery_states.';
COMMENT ON COLUMN deliveries.late_filter IS 'Set where a downgrade failed before the filter could run: put_off, and then what the filter gave at the send, which is true, false or error.';
COMMENT ON COLUMN deliveries.stale_at IS 'Its event''s, unless a person sent it to this endpoint after that.';
COMMENT ON COLUMN deliveries.stale_behind IS 'What its send was set aside for when it went stale: a downgrade, an earlier event''s failure, or else the queue.';
ALTER TABLE ONLY deliveries ADD CONSTRAINT deliveries_pkey PRIMARY KEY (id) WITH (fillfactor='98');
CREATE INDEX deliveries_by_account_time ON deliveries USING btree (account_id, created_at);
CREATE INDEX deliveries_by_endpoint_time ON deliveries USING btree (endpoint_id, created_at);
CREATE INDEX deliveries_by_event ON deliveries USING btree (event_id, endpoint_id) WITH (fillfactor='98');
CREATE INDEX deliveries_by_type_time ON deliveries USING btree (endpoint_id, lower(event_type), created_at);
CREATE INDEX deliveries_of_tests ON deliveries USING btree (endpoint_id, created_at) WHERE test;
CREATE TRIGGER early_statistics AFTER INSERT ON deliveries FOR EACH STATEMENT EXECUTE FUNCTION analyze_while_small();
CREATE TRIGGER immutable BEFORE UPDATE OF id, account_id, event_id, endpoint_id, event_type, policy_version_id, callback_url, test, requested_by, created_at ON deliveries FOR EACH STATEMENT EXECUTE FUNCTION refuse_update();

CREATE TABLE endpoints (
    id text NOT NULL COLLATE "C",
    account_id text NOT NULL COLLATE "C",
    url text NOT NULL,
    url_sealed bytea NOT NULL,
    secret_sealed bytea NOT NULL,
    description text NOT NULL,
    event_types text[] NOT NULL,
    retry_policy text,
    max_in_flight integer NOT NULL,
    capture_bytes integer DEFAULT 0 NOT NULL,
    rate_limit integer,
    ordered boolean DEFAULT false NOT NULL,
    filter text DEFAULT ''::text NOT NULL,
    extras_sealed bytea,
    callback_host text,
    status text NOT NULL,
    disabled_for text,
    enabled_at timestamptz DEFAULT now() NOT NULL,
    dismissed_at timestamptz,
    idempotency_key text,
    request_hash bytea,
    created_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    oauth2_sealed bytea,
    tls_sealed bytea,
    transform text DEFAULT ''::text NOT NULL,
    format text DEFAULT ''::text NOT NULL,
    transform_id bigint,
    retry_after_until timestamptz,
    reduced_in_flight double precision,
    channels text[],
    external_id text COLLATE "C",
    metadata jsonb,
    imported_sealed bytea,
    revision_id bigint,
    integration_id text COLLATE "C",
    version text COLLATE "C",
    kind text DEFAULT 'http'::text NOT NULL,
    resource text DEFAULT ''::text NOT NULL,
    aws_sealed bytea,
    by_key boolean DEFAULT false NOT NULL,
    unsorted_after bigint,
    alerts boolean DEFAULT false NOT NULL,
    CONSTRAINT endpoints_capture_bytes_check CHECK (((capture_bytes >= 0) AND (capture_bytes <= 1024))),
    CONSTRAINT endpoints_check CHECK ((ordered OR (NOT by_key))),
    CONSTRAINT endpoints_disabled_for_check CHECK ((disabled_for = ANY (ARRAY['gone'::text, 'failing'::text, 'key_ended'::text]))),
    CONSTRAINT endpoints_kind_check CHECK ((kind = ANY (ARRAY['http'::text, 'sqs'::text, 'eventbridge'::text, 's3'::text]))),
    CONSTRAINT endpoints_max_in_flight_check CHECK (((max_in_flight >= 1) AND (max_in_flight <= 256))),
    CONSTRAINT endpoints_rate_limit_check CHECK ((rate_limit > 0)),
    CONSTRAINT endpoints_status_check CHECK ((status = ANY (ARRAY['active'::text, 'paused'::text, 'disabled'::text, 'deleted'::text])))
);
COMMENT ON TABLE endpoints IS 'A deleted one keeps its row, without its secrets. A row with a callback_host stands for a host of one-off URLs.';
COMMENT ON COLUMN endpoints.url IS 'With its secrets masked. The whole URL is in url_sealed.';
COMMENT ON COLUMN endpoints.extras_sealed IS 'JSON: custom headers, earlier secrets and a legacy signature.';
COMMENT ON COLUMN endpoints.enabled_at IS 'When its status last changed. Failing days are counted from here at the earliest.';
COMMENT ON COLUMN endpoints.retry_after_until IS 'What a Retry-After asked for. It may be past.';
COMMENT ON COLUMN endpoints.reduced_in_flight IS 'Stands for max_in_flight after a 429.';
COMMENT ON COLUMN endpoints.imported_sealed IS 'A digest of each setting as an import last gave it, by which the next tells who has changed what.';
COMMENT ON COLUMN endpoints.revision_id IS 'Its present revision, so that a claim need not look for it.';
COMMENT ON COLUMN endpoints.integration_id IS 'That of the integration key that made it. It never changes.';
COMMENT ON COLUMN endpoints.version IS 'A callback host has none of its own, and follows its account.';
COMMENT ON COLUMN endpoints.kind IS 'It never changes, so it holds for all of the endpoint''s attempts.';
COMMENT ON COLUMN endpoints.resource IS 'The queue, bus or objects as an access policy names them. Empty if the URL does not tell.';
COMMENT ON COLUMN endpoints.by_key IS 'True if each ordering key is a queue of its own.';
COMMENT ON COLUMN endpoints.unsorted_after IS 'Set after a switch to by_key: a send with a higher sequence may be blocked although it heads its key.';
COMMENT ON COLUMN endpoints.alerts IS 'It gets the account''s alerts, and no events. That never changes, so it holds for all of its deliveries.';
ALTER TABLE ONLY endpoints ADD CONSTRAINT endpoints_account_id_id_key UNIQUE (account_id, id);
ALTER TABLE ONLY endpoints ADD CONSTRAINT endpoints_pkey PRIMARY KEY (id);
CREATE UNIQUE INDEX endpoints_by_callback_host ON endpoints USING btree (account_id, callback_host) WHERE (callback_host IS NOT NULL);
CREATE UNIQUE INDEX endpoints_by_external_id ON endpoints USING btree (external_id, account_id) WHERE ((external_id IS NOT NULL) AND (status <> 'deleted'::text));
CREATE UNIQUE INDEX endpoints_by_idempotency_key ON endpoints USING btree (idempotency_key, account_id) WHERE (idempotency_key IS NOT NULL);
CREATE INDEX endpoints_by_integration ON endpoints USING btree (integration_id) WHERE (integration_id IS NOT NULL);
CREATE INDEX endpoints_for_alerts ON endpoints USING btree (id) WHERE alerts;
CREATE INDEX endpoints_in_use ON endpoints USING btree (account_id, id) WHERE ((callback_host IS NULL) AND (status <> 'deleted'::text));
CREATE TRIGGER changed_status AFTER UPDATE OF status, enabled_at ON endpoints FOR EACH ROW WHEN (((old.status <> new.status) OR (old.enabled_at <> new.enabled_at))) EXECUTE FUNCTION note_changed_status();
CREATE TRIGGER early_statistics AFTER INSERT ON endpoints FOR EACH STATEMENT EXECUTE FUNCTION analyze_while_small();
CREATE TRIGGER revised AFTER INSERT OR UPDATE OF updated_at, status, url, event_types, channels, filter, retry_policy, max_in_flight, rate_limit, ordered, transform_id, capture_bytes, version ON endpoints FOR EACH ROW WHEN ((new.callback_host IS NULL)) EXECUTE FUNCTION add_endpoint_revision();

CREATE VIEW daily_tallies_source AS
 SELECT a.endpoint_id,
    date_bin('1 day'::interval, a.sent_at, '1970-01-01 00:00:00+00'::timestamptz) AS starts_at,
    count(*) FILTER (WHERE succeeded(a.status, a.refusal)) AS successes,
    (count(a.status) - count(*) FILTER (WHERE succeeded(a.status, a.refusal))) AS error_statuses,
    count(a.failure_kind) AS no_responses,
    COALESCE(sum(a.duration_ms) FILTER (WHERE (a.status IS NOT NULL)), (0)::bigint) AS reply_ms
   FROM attempts a
  WHERE ((a.sent_at < (date_bin('01:00:00'::interval, now(), '1970-01-01 00:00:00+00'::timestamptz) - '96:00:00'::interval)) AND (a.sent_at >= (date_bin('1 day'::interval, now(), '1970-01-01 00:00:00+00'::timestamptz) - '720:00:00'::interval)) AND ((a.failure_kind = ANY (ARRAY['interrupted'::text, 'proxy'::text])) IS NOT TRUE) AND (NOT (EXISTS ( SELECT
           FROM deliveries d
          WHERE ((d.id = a.delivery_id) AND d.test)))) AND (EXISTS ( SELECT
           FROM endpoints e
          WHERE (e.id = a.endpoint_id))))
  GROUP BY a.endpoint_id, (date_bin('1 day'::interval, a.sent_at, '1970-01-01 00:00:00+00'::timestamptz));

CREATE TABLE data_keys (
    id integer NOT NULL,
    made_for bytea NOT NULL,
    secret_sealed bytea NOT NULL,
    CONSTRAINT data_keys_id_check CHECK (((id >= 1) AND (id <= 65535)))
);
COMMENT ON TABLE data_keys IS 'The random keys that encrypt payloads, one for each secret key that the installation has had.';
COMMENT ON COLUMN data_keys.made_for IS 'The fingerprint of the secret key whose processes seal with this one.';
COMMENT ON COLUMN data_keys.secret_sealed IS 'Under the secret key that installation.key_check names, which every process has.';
ALTER TABLE ONLY data_keys ADD CONSTRAINT data_keys_made_for_key UNIQUE (made_for);
ALTER TABLE ONLY data_keys ADD CONSTRAINT data_keys_pkey PRIMARY KEY (id);

CREATE TABLE delivery_causes (
    delivery_id text NOT NULL COLLATE "C",
    cause text NOT NULL COLLATE "C",
    account_id text NOT NULL COLLATE "C",
    endpoint_id text NOT NULL COLLATE "C",
    event_type text NOT NULL,
    created_at timestamptz NOT NULL
);
COMMENT ON TABLE delivery_causes IS 'A cache of each error status and failure kind that a delivery has met.';
ALTER TABLE ONLY delivery_causes ADD CONSTRAINT delivery_causes_pkey PRIMARY KEY (delivery_id, cause);
CREATE INDEX delivery_causes_by_cause ON delivery_causes USING btree (account_id, cause, created_at, delivery_id);
CREATE INDEX delivery_causes_by_endpoint ON delivery_causes USING btree (endpoint_id, cause, created_at, delivery_id);
CREATE INDEX delivery_causes_by_type ON delivery_causes USING btree (account_id, lower(event_type), cause, created_at, delivery_id);

CREATE TABLE owed_sends (
    id bigint NOT NULL,
    account_id text NOT NULL COLLATE "C",
    event_id text NOT NULL COLLATE "C",
    endpoint_id text NOT NULL COLLATE "C",
    delivery_id text NOT NULL COLLATE "C",
    trigger text NOT NULL,
    number integer,
    interruptions integer DEFAULT 0 NOT NULL,
    requested_by text,
    recovery_id text COLLATE "C",
    due_at timestamptz NOT NULL,
    sequence bigint,
    lease_token bigint,
    leased_at timestamptz,
    leased_until timestamptz,
    known_success_at timestamptz,
    test boolean DEFAULT false NOT NULL,
    proxy_failures integer DEFAULT 0 NOT NULL,
    leased_transform_id bigint,
    held_by text COLLATE "C",
    state send_state DEFAULT 'ready'::send_state NOT NULL,
    leased_revision_id bigint,
    leased_version text COLLATE "C",
    leased_downgrade_ids bigint[],
    ordering_key text COLLATE "C",
    stale_at timestamptz,
    CONSTRAINT held_names_its_hold CHECK (((state = 'held'::send_state) = (held_by IS NOT NULL))),
    CONSTRAINT owed_sends_check CHECK (((trigger = 'automatic'::text) = (number IS NOT NULL))),
    CONSTRAINT owed_sends_number_check CHECK ((number >= 1)),
    CONSTRAINT owed_sends_trigger_check CHECK ((trigger = ANY (ARRAY['automatic'::text, 'replay'::text, 'recovery'::text])))
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
COMMENT ON TABLE owed_sends IS 'The queue. A row is leased at most once, under its endpoint''s lock, and goes when its attempt is recorded.';
COMMENT ON COLUMN owed_sends.sequence IS 'The event''s, for an ordered queue. Null for a send that bypasses the queue.';
COMMENT ON COLUMN owed_sends.known_success_at IS 'When the latest 2xx was sent that its asker knew of, if they asked for a copy. Any later 2xx makes this send needless.';
COMMENT ON COLUMN owed_sends.held_by IS 'What holds it, as holds_on names that. Release gives it a new due time.';
COMMENT ON COLUMN owed_sends.ordering_key IS 'The event''s, if the send has a sequence.';
COMMENT ON COLUMN owed_sends.stale_at IS 'From then on it must not leave. A replay that was asked for later has none.';
ALTER TABLE owed_sends ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY ( SEQUENCE NAME owed_sends_id_seq START WITH 1 INCREMENT BY 1 NO MINVALUE NO MAXVALUE CACHE 1 );
ALTER TABLE owed_sends ADD CONSTRAINT lease_is_whole CHECK ((num_nulls(lease_token, leased_at, leased_until) = ANY (ARRAY[0, 3]))) NOT VALID;
ALTER TABLE ONLY owed_sends ADD CONSTRAINT owed_sends_delivery_id_trigger_key UNIQUE (delivery_id, trigger);
ALTER TABLE ONLY owed_sends ADD CONSTRAINT owed_sends_pkey PRIMARY KEY (id);
CREATE INDEX owed_sends_asked_for ON owed_sends USING btree (endpoint_id, due_at) WHERE ((leased_until IS NULL) AND ((trigger = 'replay'::text) OR test));
CREATE INDEX owed_sends_by_deadline ON owed_sends USING btree (stale_at) WHERE (stale_at IS NOT NULL);
CREATE INDEX owed_sends_by_key ON owed_sends USING btree (endpoint_id, ordering_key, sequence) WHERE (ordering_key IS NOT NULL);
CREATE INDEX owed_sends_by_recovery ON owed_sends USING btree (recovery_id) WHERE (recovery_id IS NOT NULL);
CREATE INDEX owed_sends_held ON owed_sends USING btree (held_by, endpoint_id, id) WHERE (held_by IS NOT NULL);
CREATE INDEX owed_sends_leased ON owed_sends USING btree (endpoint_id, leased_until) WHERE (leased_until IS NOT NULL);
CREATE INDEX owed_sends_set_aside ON owed_sends USING btree (endpoint_id, sequence) WHERE (state <> 'ready'::send_state);
CREATE INDEX owed_sends_waiting ON owed_sends USING btree (endpoint_id, state, due_at) WHERE (leased_until IS NULL);
CREATE TRIGGER next_of_key AFTER DELETE ON owed_sends FOR EACH ROW WHEN ((old.ordering_key IS NOT NULL)) EXECUTE FUNCTION unblock_next_of_key();

CREATE TABLE withdrawals (
    event_id text NOT NULL COLLATE "C",
    account_id text NOT NULL COLLATE "C",
    published_at timestamptz NOT NULL,
    reason text NOT NULL,
    withdrawn_at timestamptz DEFAULT now() NOT NULL,
    erased_at timestamptz
);
COMMENT ON TABLE withdrawals IS 'The events that are never sent again. A row is added under the locks of the event''s endpoints.';
CREATE UNIQUE INDEX withdrawals_by_event ON withdrawals USING btree (event_id);
CREATE INDEX withdrawals_by_time ON withdrawals USING btree (account_id, published_at);
CREATE TRIGGER early_statistics AFTER INSERT ON withdrawals FOR EACH STATEMENT EXECUTE FUNCTION analyze_while_small();

CREATE VIEW delivery_states AS
 SELECT d.id,
    d.account_id,
    d.event_id,
    d.endpoint_id,
    d.event_type,
    d.policy_version_id,
    d.created_at,
    d.test,
    d.requested_by,
    COALESCE(d.callback_url, e.url) AS endpoint_url,
    e.description AS endpoint_description,
    e.status AS endpoint_status,
    e.callback_host,
    o.number AS next_number,
    o.due_at AS next_due_at,
    COALESCE((o.state = 'blocked'::send_state), false) AS next_blocked,
    o.leased_at AS next_leased_at,
        CASE
            WHEN h.delivered THEN 'delivered'::text
            WHEN ( SELECT true
               FROM withdrawals w
              WHERE (w.event_id = d.event_id)) THEN 'withdrawn'::text
            WHEN ((d.stale_at <= now()) AND (o.leased_at IS NULL) AND (d.late_filter IS DISTINCT FROM 'false'::text) AND ((h.attempts > 0) OR (o.id IS NOT NULL) OR ((d.created_at < ( SELECT installation.history_pruned_before
               FROM installation)) IS NOT TRUE))) THEN 'stale'::text
            WHEN ((o.id IS NOT NULL) AND ((e.status = 'paused'::text) OR (o.state = 'held'::send_state))) THEN 'held'::text
            WHEN ((o.id IS NOT NULL) AND (o.leased_at IS NULL) AND (EXISTS ( SELECT
               FROM holds_on(d.account_id, d.event_id, d.event_type) holds_on(holds_on)
             OFFSET 0))) THEN 'held'::text
            WHEN (o.number = 1) THEN 'pending'::text
            WHEN (o.number > 1) THEN 'retrying'::text
            WHEN (h.attempts > 0) THEN 'failed'::text
            WHEN (d.created_at < ( SELECT installation.history_pruned_before
               FROM installation)) THEN 'expired'::text
            ELSE 'skipped'::text
        END AS state,
        CASE
            WHEN ((o.state = 'ready'::send_state) AND (e.retry_after_until > GREATEST(now(), o.due_at)) AND (NOT d.test)) THEN e.retry_after_until
            ELSE NULL::timestamptz
        END AS retry_after_until,
    d.stale_at,
    COALESCE(
        CASE
            WHEN e.by_key THEN o.ordering_key
            ELSE NULL::text
        END, ''::text) AS next_key
   FROM (((deliveries d
     JOIN endpoints e ON ((e.id = d.endpoint_id)))
     CROSS JOIN LATERAL ( SELECT count(*) AS attempts,
            COALESCE(bool_or(succeeded(a.status, a.refusal)), false) AS delivered
           FROM attempts a
          WHERE (a.delivery_id = d.id)) h)
     LEFT JOIN owed_sends o ON (((o.delivery_id = d.id) AND (o.trigger = 'automatic'::text) AND (NOT h.delivered) AND ((o.leased_at IS NOT NULL) OR (e.status = ANY (ARRAY['active'::text, 'paused'::text]))))));
COMMENT ON VIEW delivery_states IS 'The one definition of a delivery''s state.';

CREATE TABLE downgrade_failures (
    downgrade_id bigint NOT NULL,
    minute timestamptz DEFAULT date_bin('00:01:00'::interval, now(), '1970-01-01 00:00:00+00'::timestamptz) NOT NULL,
    event_id text NOT NULL COLLATE "C",
    told boolean DEFAULT false NOT NULL
);
COMMENT ON TABLE downgrade_failures IS 'The first event of each minute that a downgrade failed on. Its error can quote the payload, so it is not kept, but made again.';
ALTER TABLE ONLY downgrade_failures ADD CONSTRAINT downgrade_failures_pkey PRIMARY KEY (downgrade_id, minute);

CREATE TABLE downgrades (
    id bigint NOT NULL,
    version text NOT NULL COLLATE "C",
    event_type text NOT NULL,
    expression text NOT NULL,
    created_at timestamptz DEFAULT now() NOT NULL
);
COMMENT ON TABLE downgrades IS 'Turns a payload of its version into that of the version before. Immutable: an edit adds a row, and attempts name those that made their bodies.';
ALTER TABLE downgrades ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY ( SEQUENCE NAME downgrades_id_seq START WITH 1 INCREMENT BY 1 NO MINVALUE NO MAXVALUE CACHE 1 );
ALTER TABLE ONLY downgrades ADD CONSTRAINT downgrades_pkey PRIMARY KEY (id);
CREATE TRIGGER immutable BEFORE DELETE OR UPDATE ON downgrades FOR EACH STATEMENT EXECUTE FUNCTION refuse_update();

CREATE TABLE endpoint_revisions (
    id bigint NOT NULL,
    account_id text NOT NULL COLLATE "C",
    endpoint_id text NOT NULL COLLATE "C",
    began_at timestamptz NOT NULL,
    ended_at timestamptz,
    status text NOT NULL,
    url text NOT NULL,
    event_types text[] NOT NULL,
    channels text[],
    filter text NOT NULL,
    retry_policy text,
    max_in_flight integer NOT NULL,
    rate_limit integer,
    ordered boolean NOT NULL,
    transform_id bigint,
    capture_bytes integer NOT NULL,
    new_url boolean NOT NULL,
    new_credentials boolean NOT NULL,
    version text COLLATE "C"
);
COMMENT ON TABLE endpoint_revisions IS 'An endpoint''s settings for a period, without its secrets. Only ended_at is ever set. Of a time with no row, we do not know.';
COMMENT ON COLUMN endpoint_revisions.new_url IS 'It began with another URL, which may be the same once it is masked.';
COMMENT ON COLUMN endpoint_revisions.new_credentials IS 'It began with another signing secret, custom header, legacy signature, OAuth2 client or certificate.';
ALTER TABLE endpoint_revisions ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY ( SEQUENCE NAME endpoint_revisions_id_seq START WITH 1 INCREMENT BY 1 NO MINVALUE NO MAXVALUE CACHE 1 );
ALTER TABLE ONLY endpoint_revisions ADD CONSTRAINT endpoint_revisions_pkey PRIMARY KEY (id);
CREATE INDEX endpoint_revisions_by_end ON endpoint_revisions USING btree (ended_at) WHERE (ended_at IS NOT NULL);
CREATE INDEX endpoint_revisions_by_endpoint ON endpoint_revisions USING btree (endpoint_id, ended_at);
CREATE TRIGGER early_statistics AFTER INSERT ON endpoint_revisions FOR EACH STATEMENT EXECUTE FUNCTION analyze_while_small();
CREATE TRIGGER immutable BEFORE UPDATE OF id, account_id, endpoint_id, began_at, status, url, event_types, channels, filter, retry_policy, max_in_flight, rate_limit, ordered, transform_id, capture_bytes, version, new_url, new_credentials ON endpoint_revisions FOR EACH STATEMENT EXECUTE FUNCTION refuse_update();
CREATE TRIGGER present AFTER INSERT ON endpoint_revisions FOR EACH ROW WHEN ((new.ended_at IS NULL)) EXECUTE FUNCTION note_present_revision();

CREATE TABLE event_counters (
    account_id text NOT NULL COLLATE "C",
    last_sequence bigint DEFAULT 0 NOT NULL,
    epoch bigint DEFAULT database_epoch()
)
WITH (fillfactor='50');
COMMENT ON TABLE event_counters IS 'A publish locks its account''s row until it commits, so sequence numbers become visible in order.';
ALTER TABLE ONLY event_counters ADD CONSTRAINT event_counters_pkey PRIMARY KEY (account_id);

CREATE TABLE event_types (
    name text NOT NULL,
    description text NOT NULL,
    example bytea,
    retry_policy text,
    created_at timestamptz DEFAULT now() NOT NULL,
    schema bytea,
    schema_digest bytea GENERATED ALWAYS AS (sha256(schema)) STORED,
    validation text DEFAULT 'warn'::text NOT NULL,
    deprecated boolean DEFAULT false NOT NULL,
    replaced_by text,
    features text[] DEFAULT '{}'::text[] NOT NULL,
    may_mark boolean GENERATED ALWAYS AS ((encode(schema, 'escape'::text) ~* 'x-sensitive|\\u00'::text)) STORED,
    ttl_seconds integer,
    CONSTRAINT event_types_ttl_seconds_check CHECK ((ttl_seconds > 0)),
    CONSTRAINT event_types_validation_check CHECK ((validation = ANY (ARRAY['off'::text, 'warn'::text, 'reject'::text])))
);
COMMENT ON TABLE event_types IS 'The operator''s catalogue. An event may be of a type that is not in it.';
COMMENT ON COLUMN event_types.may_mark IS 'True unless the schema surely marks nothing as sensitive. A key can be written with escapes.';
CREATE UNIQUE INDEX event_types_by_name ON event_types USING btree (lower(name));
CREATE TRIGGER schemas_changed AFTER INSERT OR DELETE OR UPDATE ON event_types FOR EACH ROW EXECUTE FUNCTION renew_schemas_version();
CREATE TRIGGER validation_changed AFTER UPDATE ON event_types FOR EACH ROW WHEN ((old.validation <> new.validation)) EXECUTE FUNCTION note_changed_versions();

CREATE VIEW events_being_withdrawn AS
 SELECT m.member_id AS event_id,
    a.id AS action_id
   FROM (action_members m
     CROSS JOIN LATERAL ( SELECT actions.id
           FROM actions
          WHERE ((actions.id = m.action_id) AND (actions.state = 'running'::text) AND (actions.kind = ANY (ARRAY['withdraw'::text, 'erase'::text])))
         LIMIT 1) a)
  WHERE (EXISTS ( SELECT
           FROM actions o
          WHERE ((o.ended_at IS NULL) AND (o.state = 'running'::text) AND (o.kind = ANY (ARRAY['withdraw'::text, 'erase'::text])))));
COMMENT ON VIEW events_being_withdrawn IS 'The members of running withdrawals and erasures. They are held until their turn, or until the action is cancelled.';

CREATE TABLE exhausted_deliveries (
    delivery_id text NOT NULL COLLATE "C"
);
COMMENT ON TABLE exhausted_deliveries IS 'Deliveries whose last attempt has failed, until the operator is told.';
ALTER TABLE ONLY exhausted_deliveries ADD CONSTRAINT exhausted_deliveries_pkey PRIMARY KEY (delivery_id);

CREATE TABLE expiry_warnings (
    subject_id text NOT NULL COLLATE "C",
    expires_at timestamptz NOT NULL,
    told boolean DEFAULT false NOT NULL
);
COMMENT ON TABLE expiry_warnings IS 'What keeps sends waiting that retention is about to delete: a paused endpoint, its retries, a hold or the downgrades.';
ALTER TABLE ONLY expiry_warnings ADD CONSTRAINT expiry_warnings_pkey PRIMARY KEY (subject_id);

CREATE TABLE failing_endpoints (
    endpoint_id text NOT NULL COLLATE "C",
    account_id text NOT NULL COLLATE "C",
    last_failure_at timestamptz NOT NULL
)
WITH (fillfactor='80');
COMMENT ON TABLE failing_endpoints IS 'A cache of failing_endpoints_source.';
ALTER TABLE ONLY failing_endpoints ADD CONSTRAINT failing_endpoints_pkey PRIMARY KEY (endpoint_id);

CREATE VIEW failing_endpoints_source AS
 SELECT e.id AS endpoint_id,
    e.account_id,
    failed.at AS last_failure_at
   FROM (endpoints e
     CROSS JOIN LATERAL ( SELECT max(f.sent_at) AS at
           FROM failures f
          WHERE (f.endpoint_id = e.id)) failed)
  WHERE ((e.status = 'active'::text) AND (failed.at > ( SELECT COALESCE(max(s.sent_at), '-infinity'::timestamptz) AS "coalesce"
           FROM successes s
          WHERE (s.endpoint_id = e.id))));
COMMENT ON VIEW failing_endpoints_source IS 'The active endpoints whose latest attempt failed.';

CREATE TABLE feed_polls (
    account_id text NOT NULL COLLATE "C",
    polled_version text NOT NULL COLLATE "C",
    polled_at timestamptz DEFAULT now() NOT NULL
);
COMMENT ON TABLE feed_polls IS 'When an account last read its feed in each version, to ten minutes. The original is empty here.';
ALTER TABLE ONLY feed_polls ADD CONSTRAINT feed_polls_pkey PRIMARY KEY (account_id, polled_version);

CREATE TABLE filter_refusals (
    event_id text NOT NULL COLLATE "C",
    endpoint_id text NOT NULL COLLATE "C",
    account_id text NOT NULL COLLATE "C",
    filter_hash bigint NOT NULL
);
COMMENT ON TABLE filter_refusals IS 'A cache of the events that an endpoint''s filter failed on, and that a corrected filter does not take.';
ALTER TABLE ONLY filter_refusals ADD CONSTRAINT filter_refusals_pkey PRIMARY KEY (event_id, endpoint_id);

CREATE VIEW filter_failures AS
 SELECT e.account_id,
    p.id AS endpoint_id,
    e.id AS event_id,
    e.type AS event_type,
    e.created_at,
    (p.filter = (v.value ->> 'filter'::text)) AS by_present_filter
   FROM ((events e
     CROSS JOIN LATERAL jsonb_each(e.filtered_out) v(key, value))
     JOIN endpoints p ON (((p.id = (v.key COLLATE "C")) AND (p.account_id = e.account_id))))
  WHERE ((e.filtered_out @? '$.*."error"'::jsonpath) AND ((v.value ->> 'error'::text) IS NOT NULL) AND (NOT (EXISTS ( SELECT
           FROM deliveries d
          WHERE ((d.event_id = e.id) AND (d.endpoint_id = p.id))
         OFFSET 0))) AND (NOT (EXISTS ( SELECT
           FROM withdrawals w
          WHERE (w.event_id = e.id)
         OFFSET 0))) AND (NOT (EXISTS ( SELECT
           FROM filter_refusals r
          WHERE ((r.event_id = e.id) AND (r.endpoint_id = p.id) AND (r.filter_hash = hashtextextended(p.filter, (0)::bigint)))
         OFFSET 0))));
COMMENT ON VIEW filter_failures IS 'The events that an endpoint has not had because its filter failed on them, and that its present filter may take.';

CREATE TABLE fleet_failures (
    day timestamptz NOT NULL,
    kind text NOT NULL,
    name text NOT NULL COLLATE "C",
    error_statuses bigint NOT NULL,
    no_responses bigint NOT NULL,
    CONSTRAINT fleet_failures_kind_check CHECK ((kind = ANY (ARRAY['type'::text, 'host'::text])))
)
WITH (fillfactor='80');
COMMENT ON TABLE fleet_failures IS 'The failures of all accounts, by day and by event type or host.';
ALTER TABLE ONLY fleet_failures ADD CONSTRAINT fleet_failures_pkey PRIMARY KEY (day, kind, name);

CREATE TABLE fleet_hours (
    hour timestamptz NOT NULL,
    events bigint NOT NULL,
    successes bigint NOT NULL,
    error_statuses bigint NOT NULL,
    no_responses bigint NOT NULL
)
WITH (fillfactor='50');
COMMENT ON TABLE fleet_hours IS 'The events and attempts of all accounts, by the hour.';
ALTER TABLE ONLY fleet_hours ADD CONSTRAINT fleet_hours_pkey PRIMARY KEY (hour);

CREATE TABLE fleet_incidents (
    id bigint NOT NULL,
    symptom text NOT NULL,
    name text NOT NULL,
    accounts integer NOT NULL,
    began_at timestamptz NOT NULL,
    ended_at timestamptz,
    CONSTRAINT fleet_incidents_symptom_check CHECK ((symptom = ANY (ARRAY['no_response'::text, 'rejected'::text, 'host'::text])))
);
COMMENT ON TABLE fleet_incidents IS 'Many endpoints that began to fail together. name is the event type or the host.';
ALTER TABLE fleet_incidents ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY ( SEQUENCE NAME fleet_incidents_id_seq START WITH 1 INCREMENT BY 1 NO MINVALUE NO MAXVALUE CACHE 1 );
ALTER TABLE ONLY fleet_incidents ADD CONSTRAINT fleet_incidents_pkey PRIMARY KEY (id);
CREATE INDEX fleet_incidents_by_end ON fleet_incidents USING btree (ended_at);

CREATE TABLE form_submissions (
    form_hash bytea NOT NULL,
    share_hash bytea NOT NULL,
    lease_ends_at timestamptz,
    result_sealed bytea,
    created_at timestamptz DEFAULT now() NOT NULL,
    expires_at timestamptz NOT NULL
);
COMMENT ON TABLE form_submissions IS 'A form that has been sent, so that sending it again shows the first result and does nothing.';
ALTER TABLE ONLY form_submissions ADD CONSTRAINT form_submissions_pkey PRIMARY KEY (form_hash);
CREATE INDEX form_submissions_by_expiry ON form_submissions USING btree (expires_at);
CREATE INDEX form_submissions_by_share ON form_submissions USING btree (share_hash, created_at);
CREATE INDEX form_submissions_with_results ON form_submissions USING btree (created_at) WHERE (result_sealed IS NOT NULL);

CREATE TABLE full_workers (
    worker text NOT NULL,
    crowd text NOT NULL,
    reported_at timestamptz DEFAULT now() NOT NULL
);
COMMENT ON TABLE full_workers IS 'What each worker is full of. It renews its rows every second while that lasts.';
ALTER TABLE ONLY full_workers ADD CONSTRAINT full_workers_pkey PRIMARY KEY (worker, crowd);

CREATE TABLE hold_periods (
    id bigint NOT NULL,
    account_id text COLLATE "C",
    hold_id text COLLATE "C",
    event_types text[] NOT NULL,
    began_at timestamptz NOT NULL,
    ended_at timestamptz,
    CONSTRAINT hold_periods_check CHECK (((account_id IS NOT NULL) OR (hold_id IS NOT NULL)))
);
COMMENT ON TABLE hold_periods IS 'When an account''s events were held. No account_id is every account, no event_types is every type, and no hold_id is a suspension.';
ALTER TABLE hold_periods ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY ( SEQUENCE NAME hold_periods_id_seq START WITH 1 INCREMENT BY 1 NO MINVALUE NO MAXVALUE CACHE 1 );
ALTER TABLE ONLY hold_periods ADD CONSTRAINT hold_periods_pkey PRIMARY KEY (id);
CREATE INDEX hold_periods_by_account ON hold_periods USING btree (account_id, ended_at);
CREATE INDEX hold_periods_by_end ON hold_periods USING btree (ended_at, hold_id);

CREATE TABLE hold_scopes (
    account_id text NOT NULL COLLATE "C",
    hold_id text NOT NULL COLLATE "C",
    patterns text[] NOT NULL
);
COMMENT ON TABLE hold_scopes IS 'An index of holds. An empty account_id is every account, and no patterns is every type.';
ALTER TABLE ONLY hold_scopes ADD CONSTRAINT hold_scopes_pkey PRIMARY KEY (account_id, hold_id);

CREATE TABLE holds (
    id text NOT NULL COLLATE "C",
    name text NOT NULL,
    reason text NOT NULL,
    notice text NOT NULL,
    event_types text[] NOT NULL,
    accounts text[] NOT NULL,
    created_by text NOT NULL,
    created_at timestamptz DEFAULT now() NOT NULL
);
COMMENT ON TABLE holds IS 'The operator''s stops on sending. One whose reach changes gets a new id, which releases what the old one held.';
ALTER TABLE ONLY holds ADD CONSTRAINT holds_name_key UNIQUE (name);
ALTER TABLE ONLY holds ADD CONSTRAINT holds_pkey PRIMARY KEY (id);
CREATE TRIGGER period AFTER INSERT OR DELETE OR UPDATE OF id, event_types, accounts ON holds FOR EACH ROW EXECUTE FUNCTION keep_hold_period();

CREATE VIEW holds_in_force AS
 SELECT s.account_id,
    s.hold_id,
    s.patterns
   FROM hold_scopes s
UNION ALL
 SELECT a.id AS account_id,
    ('suspension '::text || a.id) AS hold_id,
    '{}'::text[] AS patterns
   FROM accounts a
  WHERE a.suspended;
COMMENT ON VIEW holds_in_force IS 'The holds, and each suspension as a hold on one account.';

CREATE TABLE impersonations (
    id text NOT NULL COLLATE "C",
    staff_id text NOT NULL COLLATE "C",
    account_id text NOT NULL COLLATE "C",
    mode text NOT NULL,
    reason text NOT NULL,
    expires_at timestamptz NOT NULL,
    revealed_event_id text DEFAULT ''::text NOT NULL COLLATE "C",
    CONSTRAINT impersonations_mode_check CHECK ((mode = ANY (ARRAY['read'::text, 'replay'::text])))
);
COMMENT ON TABLE impersonations IS 'A staff member''s present visit to an account. The audit log keeps the past ones.';
COMMENT ON COLUMN impersonations.revealed_event_id IS 'The one event whose sensitive values the staff member sees.';
ALTER TABLE ONLY impersonations ADD CONSTRAINT impersonations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY impersonations ADD CONSTRAINT impersonations_staff_id_key UNIQUE (staff_id);

CREATE TABLE incident_endpoints (
    endpoint_id text NOT NULL COLLATE "C",
    incident_id bigint NOT NULL
);
COMMENT ON TABLE incident_endpoints IS 'Whom an incident covered: the endpoints that began to fail in it, with its symptom.';
ALTER TABLE ONLY incident_endpoints ADD CONSTRAINT incident_endpoints_pkey PRIMARY KEY (endpoint_id, incident_id);
CREATE INDEX incident_endpoints_by_incident ON incident_endpoints USING btree (incident_id);

CREATE TABLE outbox_reader (
    singleton boolean DEFAULT true NOT NULL,
    token bigint DEFAULT 0 NOT NULL,
    expires_at timestamptz DEFAULT now() NOT NULL,
    CONSTRAINT outbox_reader_singleton_check CHECK (singleton)
);
COMMENT ON TABLE outbox_reader IS 'Which worker reads the operator''s outbox.';
ALTER TABLE ONLY outbox_reader ADD CONSTRAINT outbox_reader_pkey PRIMARY KEY (singleton);

CREATE TABLE published_types (
    day timestamptz NOT NULL,
    name text NOT NULL,
    events bigint NOT NULL,
    mismatches bigint NOT NULL,
    rejections bigint NOT NULL,
    last_at timestamptz NOT NULL,
    last_unfit_at timestamptz
)
WITH (fillfactor='50');
COMMENT ON TABLE published_types IS 'Publishes by type, in lower case, and by day.';
ALTER TABLE ONLY published_types ADD CONSTRAINT published_types_pkey PRIMARY KEY (day, name);

CREATE TABLE recent_failures (
    endpoint_id text NOT NULL COLLATE "C",
    event_type text NOT NULL,
    first_at timestamptz NOT NULL,
    last_at timestamptz NOT NULL,
    was_healthy boolean NOT NULL
)
WITH (fillfactor='80');
COMMENT ON TABLE recent_failures IS 'An endpoint''s latest spell of error statuses for one event type or, with an empty type, of no response.';
ALTER TABLE ONLY recent_failures ADD CONSTRAINT recent_failures_pkey PRIMARY KEY (endpoint_id, event_type);
CREATE INDEX recent_failures_by_start ON recent_failures USING btree (first_at) WHERE was_healthy;

CREATE TABLE undelivered (
    delivery_id text NOT NULL COLLATE "C",
    account_id text NOT NULL COLLATE "C",
    endpoint_id text NOT NULL COLLATE "C",
    event_type text NOT NULL,
    test boolean NOT NULL,
    created_at timestamptz NOT NULL,
    kind text NOT NULL,
    stale_at timestamptz,
    CONSTRAINT undelivered_kind_check CHECK ((kind = ANY (ARRAY['retrying'::text, 'failed'::text, 'skipped'::text, 'stale'::text])))
);
COMMENT ON TABLE undelivered IS 'A cache of undelivered_source. Whatever changes a delivery''s attempts or owed sends refreshes it.';
COMMENT ON COLUMN undelivered.test IS 'Also true for a delivery that is stale, or that its filter did not take. Those are listed, and not missed or recovered.';
COMMENT ON COLUMN undelivered.stale_at IS 'When the row must be refreshed, to become stale.';
ALTER TABLE ONLY undelivered ADD CONSTRAINT undelivered_pkey PRIMARY KEY (delivery_id);
CREATE INDEX undelivered_by_deadline ON undelivered USING btree (stale_at) WHERE (stale_at IS NOT NULL);
CREATE INDEX undelivered_by_endpoint ON undelivered USING btree (endpoint_id, created_at, delivery_id) INCLUDE (kind, account_id) WHERE (NOT test);
CREATE INDEX undelivered_by_kind ON undelivered USING btree (account_id, kind, created_at, delivery_id);
CREATE INDEX undelivered_by_kind_and_endpoint ON undelivered USING btree (endpoint_id, kind, created_at, delivery_id);
CREATE INDEX undelivered_by_kind_and_type ON undelivered USING btree (account_id, kind, lower(event_type), created_at, delivery_id);
CREATE INDEX undelivered_skips ON undelivered USING btree (created_at) WHERE (kind = ANY (ARRAY['skipped'::text, 'stale'::text]));
CREATE TRIGGER early_statistics AFTER INSERT ON undelivered FOR EACH STATEMENT EXECUTE FUNCTION analyze_while_small();

CREATE VIEW recoverable AS
 SELECT u.delivery_id,
    u.account_id,
    u.endpoint_id,
    u.event_type,
    u.created_at,
    u.kind
   FROM undelivered u
  WHERE ((NOT u.test) AND ((u.kind <> 'skipped'::text) OR (u.created_at >= ( SELECT COALESCE(installation.history_pruned_before, '-infinity'::timestamptz) AS "coalesce"
           FROM installation))))
UNION ALL
 SELECT d.id AS delivery_id,
    d.account_id,
    d.endpoint_id,
    d.event_type,
    d.created_at,
    'delivered'::text AS kind
   FROM deliveries d
  WHERE ((NOT d.test) AND (EXISTS ( SELECT
           FROM attempts a
          WHERE ((a.delivery_id = d.id) AND succeeded(a.status, a.refusal)))) AND (NOT (EXISTS ( SELECT
           FROM withdrawals w
          WHERE (w.event_id = d.event_id)))));
COMMENT ON VIEW recoverable IS 'What a recovery may choose from: neither pending, expired, withdrawn nor a test.';

CREATE TABLE recoveries (
    id text NOT NULL COLLATE "C",
    account_id text NOT NULL COLLATE "C",
    endpoint_id text NOT NULL COLLATE "C",
    total bigint DEFAULT 0 NOT NULL,
    taken bigint DEFAULT 0 NOT NULL,
    passed bigint DEFAULT 0 NOT NULL,
    next_at timestamptz DEFAULT now() NOT NULL,
    ending text,
    created_at timestamptz DEFAULT now() NOT NULL,
    ended_at timestamptz,
    action_id text NOT NULL COLLATE "C",
    CONSTRAINT recoveries_check CHECK (((ending IS NULL) = (ended_at IS NULL))),
    CONSTRAINT recoveries_ending_check CHECK ((ending = ANY (ARRAY['finished'::text, 'cancelled'::text, 'still_down'::text, 'endpoint_off'::text])))
);
COMMENT ON TABLE recoveries IS 'One endpoint''s share of a replay or a recovery. It changes under that endpoint''s lock.';
ALTER TABLE ONLY recoveries ADD CONSTRAINT recoveries_pkey PRIMARY KEY (id);
CREATE INDEX recoveries_by_account ON recoveries USING btree (account_id, created_at, id);
CREATE INDEX recoveries_by_action ON recoveries USING btree (action_id);
CREATE INDEX recoveries_by_end ON recoveries USING btree (ended_at) WHERE (ended_at IS NOT NULL);
CREATE INDEX recoveries_running ON recoveries USING btree (endpoint_id) WHERE (ending IS NULL);

CREATE VIEW recovery_tallies AS
 SELECT r.id,
    r.action_id,
    r.ended_at,
    sent.delivered,
    sent.failed,
        CASE
            WHEN (r.ending = 'finished'::text) THEN ((r.total - sent.delivered) - sent.failed)
            ELSE r.passed
        END AS passed,
    ((r.ending IS NULL) OR (EXISTS ( SELECT
           FROM owed_sends o
          WHERE (o.recovery_id = r.id)))) AS open
   FROM (recoveries r
     CROSS JOIN LATERAL ( SELECT count(*) FILTER (WHERE succeeded(a.status, a.refusal)) AS delivered,
            count(*) FILTER (WHERE ((succeeded(a.status, a.refusal) IS NOT TRUE) AND (a.next_attempt_at IS NULL))) AS failed
           FROM attempts a
          WHERE (a.recovery_id = r.id)) sent);
COMMENT ON VIEW recovery_tallies IS 'Each recovery''s results, from its attempts. One that failed on our side, and is repeated, is no result. It is open until its last request is recorded.';

CREATE TABLE rejected_publishes (
    account_id text NOT NULL COLLATE "C",
    day timestamptz NOT NULL,
    event_type text NOT NULL,
    rejections bigint NOT NULL,
    last_at timestamptz NOT NULL
);
COMMENT ON TABLE rejected_publishes IS 'The publishes that a schema rejected, by account, day and type.';
ALTER TABLE ONLY rejected_publishes ADD CONSTRAINT rejected_publishes_pkey PRIMARY KEY (account_id, day, event_type);
CREATE INDEX rejected_publishes_by_day ON rejected_publishes USING btree (day);

CREATE TABLE releases (
    hold_id text NOT NULL COLLATE "C",
    endpoint_id text NOT NULL COLLATE "C",
    last_due_at timestamptz NOT NULL
);
COMMENT ON TABLE releases IS 'How far an ended hold has got in giving an endpoint''s sends their due times, while it has more to give.';
ALTER TABLE ONLY releases ADD CONSTRAINT releases_pkey PRIMARY KEY (endpoint_id, hold_id);

CREATE TABLE retry_policies (
    name text NOT NULL,
    version_id bigint NOT NULL,
    built_in boolean DEFAULT false NOT NULL,
    created_at timestamptz DEFAULT now() NOT NULL,
    public boolean DEFAULT false NOT NULL
);
COMMENT ON TABLE retry_policies IS 'The present version under each name.';
ALTER TABLE ONLY retry_policies ADD CONSTRAINT retry_policies_pkey PRIMARY KEY (name);

CREATE TABLE retry_policy_versions (
    id bigint NOT NULL,
    name text NOT NULL,
    delays_ms bigint[] NOT NULL,
    max_attempts integer NOT NULL,
    jitter double precision NOT NULL,
    max_gap_ms bigint NOT NULL,
    honor_retry_after boolean NOT NULL,
    timeout_ms bigint NOT NULL,
    CONSTRAINT retry_policy_versions_delays_ms_check CHECK ((cardinality(delays_ms) > 0)),
    CONSTRAINT retry_policy_versions_jitter_check CHECK (((jitter >= (0)::double precision) AND (jitter <= (1)::double precision))),
    CONSTRAINT retry_policy_versions_max_attempts_check CHECK (((max_attempts >= 1) AND (max_attempts <= 50))),
    CONSTRAINT retry_policy_versions_max_gap_ms_check CHECK ((max_gap_ms >= 0)),
    CONSTRAINT retry_policy_versions_timeout_ms_check CHECK (((timeout_ms >= 1000) AND (timeout_ms <= 60000)))
);
COMMENT ON TABLE retry_policy_versions IS 'Immutable. Editing a policy adds one, so a delivery keeps the one that it began with.';
ALTER TABLE retry_policy_versions ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY ( SEQUENCE NAME retry_policy_versions_id_seq START WITH 1 INCREMENT BY 1 NO MINVALUE NO MAXVALUE CACHE 1 );
ALTER TABLE ONLY retry_policy_versions ADD CONSTRAINT retry_policy_versions_pkey PRIMARY KEY (id);
CREATE TRIGGER immutable BEFORE UPDATE ON retry_policy_versions FOR EACH STATEMENT EXECUTE FUNCTION refuse_update();

CREATE TABLE revoked_integration_keys (
    id text NOT NULL COLLATE "C",
    account_id text NOT NULL COLLATE "C",
    integration_id text NOT NULL COLLATE "C",
    name text NOT NULL
);
COMMENT ON TABLE revoked_integration_keys IS 'Lets a leaked key be revoked first, and replaced afterwards.';
ALTER TABLE ONLY revoked_integration_keys ADD CONSTRAINT revoked_integration_keys_pkey PRIMARY KEY (id);
CREATE INDEX revoked_integration_keys_by_account ON revoked_integration_keys USING btree (account_id);

CREATE VIEW running_recoveries AS
 SELECT r.endpoint_id,
    r.id
   FROM recoveries r
  WHERE ((r.ending IS NULL) AND (NOT (EXISTS ( SELECT
           FROM recoveries o
          WHERE ((o.endpoint_id = r.endpoint_id) AND (o.ending IS NULL) AND (o.id < r.id))))));
COMMENT ON VIEW running_recoveries IS 'The oldest running recovery of each endpoint.';

CREATE TABLE schema_mismatches (
    event_id text NOT NULL COLLATE "C",
    account_id text NOT NULL COLLATE "C",
    event_type text NOT NULL,
    problem text NOT NULL,
    created_at timestamptz NOT NULL
);
COMMENT ON TABLE schema_mismatches IS 'The events that were accepted although they did not fit their schema.';
COMMENT ON COLUMN schema_mismatches.problem IS 'Sealed, for it can name the payload''s keys.';
ALTER TABLE ONLY schema_mismatches ADD CONSTRAINT schema_mismatches_pkey PRIMARY KEY (event_id);
CREATE INDEX schema_mismatches_by_account ON schema_mismatches USING btree (account_id, created_at);
CREATE INDEX schema_mismatches_by_type ON schema_mismatches USING btree (event_type, created_at);
CREATE TRIGGER early_statistics AFTER INSERT ON schema_mismatches FOR EACH STATEMENT EXECUTE FUNCTION analyze_while_small();

CREATE TABLE second_factors (
    id text NOT NULL COLLATE "C",
    user_id text COLLATE "C",
    staff_id text COLLATE "C",
    secret_sealed bytea NOT NULL,
    last_step bigint NOT NULL,
    recovery_hashes bytea[] NOT NULL,
    CONSTRAINT second_factors_check CHECK ((num_nonnulls(user_id, staff_id) = 1))
);
COMMENT ON TABLE second_factors IS 'The authenticator and the recovery codes of a login.';
ALTER TABLE ONLY second_factors ADD CONSTRAINT second_factors_pkey PRIMARY KEY (id);
ALTER TABLE ONLY second_factors ADD CONSTRAINT second_factors_staff_id_key UNIQUE (staff_id);
ALTER TABLE ONLY second_factors ADD CONSTRAINT second_factors_user_id_key UNIQUE (user_id);

CREATE TABLE sent_types (
    account_id text NOT NULL COLLATE "C",
    event_type text NOT NULL
);
COMMENT ON TABLE sent_types IS 'The types, in lower case, that need a feature and were published for an account. It outlasts the events.';
ALTER TABLE ONLY sent_types ADD CONSTRAINT sent_types_pkey PRIMARY KEY (account_id, event_type);

CREATE TABLE sessions (
    token_hash bytea NOT NULL,
    user_id text COLLATE "C",
    staff_id text COLLATE "C",
    account_id text COLLATE "C",
    email text,
    role text,
    idle_limit interval NOT NULL,
    last_seen_at timestamptz DEFAULT now() NOT NULL,
    expires_at timestamptz NOT NULL,
    theme text DEFAULT ''::text NOT NULL,
    totp_checked boolean DEFAULT false NOT NULL,
    key_id text COLLATE "C",
    CONSTRAINT sessions_check CHECK ((num_nonnulls(user_id, staff_id, account_id) = 1)),
    CONSTRAINT sessions_check1 CHECK ((num_nulls(account_id, email, role) = ANY (ARRAY[0, 3]))),
    CONSTRAINT sessions_role_check CHECK ((role = ANY (ARRAY['owner'::text, 'member'::text, 'viewer'::text])))
);
COMMENT ON TABLE sessions IS 'That of a user, of a staff member, or of a portal link. The last has one account and role, and no user.';
ALTER TABLE ONLY sessions ADD CONSTRAINT sessions_pkey PRIMARY KEY (token_hash);
CREATE INDEX sessions_by_account ON sessions USING btree (account_id, email);
CREATE INDEX sessions_by_email ON sessions USING btree (email) WHERE (email IS NOT NULL);
CREATE INDEX sessions_by_expiry ON sessions USING btree (LEAST((expires_at AT TIME ZONE 'UTC'::text), ((last_seen_at AT TIME ZONE 'UTC'::text) + idle_limit)));
CREATE INDEX sessions_by_user ON sessions USING btree (user_id);
CREATE TRIGGER totp_required BEFORE INSERT ON sessions FOR EACH ROW WHEN ((NOT new.totp_checked)) EXECUTE FUNCTION require_totp();

CREATE TABLE staff (
    id text NOT NULL COLLATE "C",
    email text NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    password_hash text NOT NULL,
    created_at timestamptz DEFAULT now() NOT NULL,
    oidc_issuer text,
    oidc_subject text,
    signed_on_at timestamptz,
    CONSTRAINT staff_role_check CHECK ((role = ANY (ARRAY['support'::text, 'admin'::text])))
);
COMMENT ON TABLE staff IS 'A login to the console. One by single sign-on has an empty password_hash, which matches nothing.';
ALTER TABLE ONLY staff ADD CONSTRAINT staff_email_key UNIQUE (email);
ALTER TABLE ONLY staff ADD CONSTRAINT staff_pkey PRIMARY KEY (id);
CREATE UNIQUE INDEX staff_by_identity ON staff USING btree (oidc_issuer, oidc_subject);

CREATE TABLE sunset_mails (
    account_id text NOT NULL COLLATE "C",
    sunset_at timestamptz NOT NULL,
    days integer NOT NULL
);
COMMENT ON TABLE sunset_mails IS 'The warnings that an account has had of a sunset, so many days ahead.';
ALTER TABLE ONLY sunset_mails ADD CONSTRAINT sunset_mails_pkey PRIMARY KEY (account_id, sunset_at, days);

CREATE VIEW version_users AS
 SELECT e.account_id,
    'endpoint'::text AS way,
    e.id AS endpoint_id,
    COALESCE(e.version, ''::text) AS pinned,
    e.event_types
   FROM endpoints e
  WHERE ((e.status <> 'deleted'::text) AND (e.callback_host IS NULL) AND (NOT e.alerts) AND (e.account_id <> '_operator'::text))
UNION ALL
 SELECT a.id AS account_id,
    'callbacks'::text AS way,
    ''::text AS endpoint_id,
    COALESCE(a.version, ''::text) AS pinned,
    '{}'::text[] AS event_types
   FROM accounts a
  WHERE (EXISTS ( SELECT
           FROM endpoints h
          WHERE ((h.account_id = a.id) AND (h.callback_host IS NOT NULL))))
UNION ALL
 SELECT p.account_id,
    'feed'::text AS way,
    ''::text AS endpoint_id,
    p.polled_version AS pinned,
    '{}'::text[] AS event_types
   FROM feed_polls p
  WHERE ((p.polled_at > (now() - '35 days'::interval)) AND (p.account_id <> '_operator'::text) AND (NOT (EXISTS ( SELECT
           FROM feed_polls later
          WHERE ((later.account_id = p.account_id) AND (later.polled_at > (p.polled_at + '1 day'::interval)))))) AND (NOT (EXISTS ( SELECT
           FROM event_versions v
          WHERE ((v.version > p.polled_version) AND (v.sunset_at <= now()))))));
COMMENT ON VIEW version_users IS 'Who gets events in which version. The original is empty here. A version of the feed is left once the account has polled in others alone for a day.';

CREATE VIEW sunset_users AS
 SELECT u.account_id,
    u.way,
    u.endpoint_id,
    u.pinned,
    v.version AS moves_to,
    v.sunset_at
   FROM (version_users u
     JOIN event_versions v ON (((v.version > u.pinned) AND (v.sunset_at > now()))))
  WHERE (changed_types(u.account_id, u.event_types, u.pinned, v.version) <> '{}'::text[]);
COMMENT ON VIEW sunset_users IS 'Whose payloads a coming sunset will change.';

CREATE TABLE switched_off_endpoints (
    id bigint NOT NULL,
    account_id text NOT NULL COLLATE "C",
    endpoint_id text NOT NULL COLLATE "C",
    url text NOT NULL,
    status text NOT NULL,
    actor text NOT NULL
);
COMMENT ON TABLE switched_off_endpoints IS 'Endpoints that a customer has switched off, until the operator is told.';
ALTER TABLE switched_off_endpoints ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY ( SEQUENCE NAME switched_off_endpoints_id_seq START WITH 1 INCREMENT BY 1 NO MINVALUE NO MAXVALUE CACHE 1 );
ALTER TABLE ONLY switched_off_endpoints ADD CONSTRAINT switched_off_endpoints_pkey PRIMARY KEY (id);

CREATE TABLE tokens (
    id text NOT NULL COLLATE "C",
    token_hash bytea NOT NULL,
    purpose text NOT NULL,
    email text NOT NULL,
    account_id text COLLATE "C",
    role text,
    next text NOT NULL,
    made_by text NOT NULL,
    mailed boolean DEFAULT false NOT NULL,
    expires_at timestamptz NOT NULL,
    theme text DEFAULT ''::text NOT NULL,
    key_id text COLLATE "C",
    CONSTRAINT tokens_check CHECK ((num_nulls(account_id, role) =
CASE purpose
    WHEN 'reset'::text THEN 2
    ELSE 0
END)),
    CONSTRAINT tokens_purpose_check CHECK ((purpose = ANY (ARRAY['portal_link'::text, 'invitation'::text, 'reset'::text]))),
    CONSTRAINT tokens_role_check CHECK ((role = ANY (ARRAY['owner'::text, 'member'::text, 'viewer'::text])))
);
COMMENT ON TABLE tokens IS 'A link that works once. Using it deletes its row.';
ALTER TABLE ONLY tokens ADD CONSTRAINT tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY tokens ADD CONSTRAINT tokens_token_hash_key UNIQUE (token_hash);
CREATE INDEX tokens_by_account ON tokens USING btree (account_id, purpose);
CREATE INDEX tokens_by_expiry ON tokens USING btree (expires_at);

CREATE TABLE transform_versions (
    account_id text NOT NULL COLLATE "C",
    id bigint NOT NULL,
    expression text NOT NULL,
    format text NOT NULL
);
COMMENT ON TABLE transform_versions IS 'Every transform that an account has had, under a hash of its content. An attempt names one.';
ALTER TABLE ONLY transform_versions ADD CONSTRAINT transform_versions_pkey PRIMARY KEY (account_id, id);

CREATE VIEW undelivered_source AS
 SELECT s.id AS delivery_id,
    s.account_id,
    s.endpoint_id,
    s.event_type,
    (s.test OR unwanted.is_so) AS test,
    s.created_at,
        CASE s.state
            WHEN 'held'::text THEN 'retrying'::text
            ELSE s.state
        END AS kind,
        CASE
            WHEN (NOT unwanted.is_so) THEN s.stale_at
            ELSE NULL::timestamptz
        END AS stale_at
   FROM (delivery_states s
     CROSS JOIN LATERAL ( SELECT ((s.state = 'stale'::text) OR ((s.state = ANY (ARRAY['skipped'::text, 'failed'::text])) AND (EXISTS ( SELECT
                   FROM deliveries d
                  WHERE ((d.id = s.id) AND (d.late_filter = 'false'::text))
                 OFFSET 0)))) AS is_so) unwanted)
  WHERE ((s.state = ANY (ARRAY['retrying'::text, 'failed'::text, 'skipped'::text, 'stale'::text])) OR ((s.state = 'held'::text) AND (s.next_number > 1)));
COMMENT ON VIEW undelivered_source IS 'The deliveries that have gone wrong and are not mended.';

CREATE TABLE unreadable_events (
    event_id text NOT NULL COLLATE "C",
    account_id text NOT NULL COLLATE "C",
    met_at timestamptz DEFAULT now() NOT NULL
);
COMMENT ON TABLE unreadable_events IS 'The payloads that a send or the feed could not decrypt, for the doctor to try again.';
ALTER TABLE ONLY unreadable_events ADD CONSTRAINT unreadable_events_pkey PRIMARY KEY (event_id);

CREATE TABLE unsealed_events (
    singleton boolean DEFAULT true NOT NULL,
    before_id text NOT NULL COLLATE "C",
    done bigint DEFAULT 0 NOT NULL,
    total bigint NOT NULL,
    CONSTRAINT unsealed_events_singleton_check CHECK (singleton)
);
COMMENT ON TABLE unsealed_events IS 'It has a row while events with a lower id, and the texts that quote them, are still to be sealed. total is an estimate.';
ALTER TABLE ONLY unsealed_events ADD CONSTRAINT unsealed_events_pkey PRIMARY KEY (singleton);

CREATE TABLE usage_days (
    account_id text NOT NULL COLLATE "C",
    day timestamptz NOT NULL,
    events bigint NOT NULL,
    payload_bytes bigint NOT NULL,
    attempts bigint NOT NULL,
    failures bigint NOT NULL
)
WITH (fillfactor='80');
COMMENT ON TABLE usage_days IS 'What each account has used, by the day in UTC. Retention leaves it alone.';
ALTER TABLE ONLY usage_days ADD CONSTRAINT usage_days_pkey PRIMARY KEY (account_id, day);
CREATE INDEX usage_days_by_day ON usage_days USING btree (day, account_id);

CREATE TABLE version_changes (
    event_type text NOT NULL,
    version text NOT NULL COLLATE "C",
    schema bytea,
    schema_digest bytea GENERATED ALWAYS AS (sha256(schema)) STORED,
    example bytea,
    downgrade_id bigint NOT NULL,
    may_mark boolean GENERATED ALWAYS AS ((encode(schema, 'escape'::text) ~* 'x-sensitive|\\u00'::text)) STORED
);
COMMENT ON TABLE version_changes IS 'The shape of a type, named in lower case, from a version on. event_types has the original.';
ALTER TABLE ONLY version_changes ADD CONSTRAINT version_changes_pkey PRIMARY KEY (event_type, version);
CREATE TRIGGER changed AFTER INSERT OR DELETE OR UPDATE ON version_changes FOR EACH ROW EXECUTE FUNCTION note_changed_versions();

ALTER TABLE ONLY access_requests ADD CONSTRAINT access_requests_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY access_requests ADD CONSTRAINT access_requests_staff_id_fkey FOREIGN KEY (staff_id) REFERENCES staff(id) ON DELETE CASCADE;
ALTER TABLE ONLY accounts ADD CONSTRAINT accounts_version_fkey FOREIGN KEY (version) REFERENCES event_versions(version);
ALTER TABLE ONLY actions ADD CONSTRAINT actions_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY alert_checks ADD CONSTRAINT alert_checks_endpoint_id_fkey FOREIGN KEY (endpoint_id) REFERENCES endpoints(id) ON DELETE CASCADE NOT VALID;
ALTER TABLE ONLY alert_mails ADD CONSTRAINT alert_mails_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY alert_states ADD CONSTRAINT alert_states_endpoint_id_fkey FOREIGN KEY (endpoint_id) REFERENCES endpoints(id) ON DELETE CASCADE;
ALTER TABLE ONLY api_keys ADD CONSTRAINT api_keys_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY attempt_tallies ADD CONSTRAINT attempt_tallies_endpoint_id_fkey FOREIGN KEY (endpoint_id) REFERENCES endpoints(id) ON DELETE CASCADE;
ALTER TABLE ONLY audit_log ADD CONSTRAINT audit_log_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY broadcasts ADD CONSTRAINT broadcasts_id_fkey FOREIGN KEY (id) REFERENCES actions(id) ON DELETE CASCADE;
ALTER TABLE ONLY broadcasts ADD CONSTRAINT broadcasts_version_fkey FOREIGN KEY (version) REFERENCES event_versions(version) ON DELETE SET NULL;
ALTER TABLE ONLY bulk_action_endpoints ADD CONSTRAINT bulk_action_endpoints_action_id_fkey FOREIGN KEY (action_id) REFERENCES actions(id) ON DELETE CASCADE;
ALTER TABLE ONLY callback_secrets ADD CONSTRAINT callback_secrets_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY daily_tallies ADD CONSTRAINT daily_tallies_endpoint_id_fkey FOREIGN KEY (endpoint_id) REFERENCES endpoints(id) ON DELETE CASCADE;
ALTER TABLE ONLY delivery_causes ADD CONSTRAINT delivery_causes_delivery_id_fkey FOREIGN KEY (delivery_id) REFERENCES deliveries(id) ON DELETE CASCADE;
ALTER TABLE ONLY downgrade_failures ADD CONSTRAINT downgrade_failures_downgrade_id_fkey FOREIGN KEY (downgrade_id) REFERENCES downgrades(id);
ALTER TABLE ONLY endpoint_revisions ADD CONSTRAINT endpoint_revisions_account_id_endpoint_id_fkey FOREIGN KEY (account_id, endpoint_id) REFERENCES endpoints(account_id, id) ON DELETE CASCADE;
ALTER TABLE ONLY endpoints ADD CONSTRAINT endpoints_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id);
ALTER TABLE ONLY endpoints ADD CONSTRAINT endpoints_retry_policy_fkey FOREIGN KEY (retry_policy) REFERENCES retry_policies(name);
ALTER TABLE ONLY endpoints ADD CONSTRAINT endpoints_version_fkey FOREIGN KEY (version) REFERENCES event_versions(version);
ALTER TABLE ONLY event_counters ADD CONSTRAINT event_counters_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY event_types ADD CONSTRAINT event_types_retry_policy_fkey FOREIGN KEY (retry_policy) REFERENCES retry_policies(name);
ALTER TABLE ONLY exhausted_deliveries ADD CONSTRAINT exhausted_deliveries_delivery_id_fkey FOREIGN KEY (delivery_id) REFERENCES deliveries(id) ON DELETE CASCADE;
ALTER TABLE ONLY failing_endpoints ADD CONSTRAINT failing_endpoints_endpoint_id_fkey FOREIGN KEY (endpoint_id) REFERENCES endpoints(id) ON DELETE CASCADE NOT VALID;
ALTER TABLE ONLY feed_polls ADD CONSTRAINT feed_polls_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY filter_refusals ADD CONSTRAINT filter_refusals_event_id_account_id_fkey FOREIGN KEY (event_id, account_id) REFERENCES events(id, account_id) ON DELETE CASCADE;
ALTER TABLE ONLY hold_periods ADD CONSTRAINT hold_periods_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY hold_scopes ADD CONSTRAINT hold_scopes_hold_id_fkey FOREIGN KEY (hold_id) REFERENCES holds(id) ON DELETE CASCADE;
ALTER TABLE ONLY impersonations ADD CONSTRAINT impersonations_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY impersonations ADD CONSTRAINT impersonations_staff_id_fkey FOREIGN KEY (staff_id) REFERENCES staff(id) ON DELETE CASCADE;
ALTER TABLE ONLY incident_endpoints ADD CONSTRAINT incident_endpoints_endpoint_id_fkey FOREIGN KEY (endpoint_id) REFERENCES endpoints(id) ON DELETE CASCADE;
ALTER TABLE ONLY incident_endpoints ADD CONSTRAINT incident_endpoints_incident_id_fkey FOREIGN KEY (incident_id) REFERENCES fleet_incidents(id) ON DELETE CASCADE;
ALTER TABLE ONLY link_visitors ADD CONSTRAINT link_visitors_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY memberships ADD CONSTRAINT memberships_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY memberships ADD CONSTRAINT memberships_user_id_fkey FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE;
ALTER TABLE ONLY recoveries ADD CONSTRAINT recoveries_account_id_endpoint_id_fkey FOREIGN KEY (account_id, endpoint_id) REFERENCES endpoints(account_id, id) ON DELETE CASCADE;
ALTER TABLE ONLY recoveries ADD CONSTRAINT recoveries_action_id_fkey FOREIGN KEY (action_id) REFERENCES actions(id) ON DELETE CASCADE;
ALTER TABLE ONLY rejected_publishes ADD CONSTRAINT rejected_publishes_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY releases ADD CONSTRAINT releases_endpoint_id_fkey FOREIGN KEY (endpoint_id) REFERENCES endpoints(id) ON DELETE CASCADE;
ALTER TABLE ONLY retry_policies ADD CONSTRAINT retry_policies_version_id_fkey FOREIGN KEY (version_id) REFERENCES retry_policy_versions(id);
ALTER TABLE ONLY revoked_integration_keys ADD CONSTRAINT revoked_integration_keys_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY schema_mismatches ADD CONSTRAINT schema_mismatches_event_fkey FOREIGN KEY (event_id, account_id) REFERENCES events(id, account_id) ON DELETE CASCADE;
ALTER TABLE ONLY second_factors ADD CONSTRAINT second_factors_staff_id_fkey FOREIGN KEY (staff_id) REFERENCES staff(id) ON DELETE CASCADE;
ALTER TABLE ONLY second_factors ADD CONSTRAINT second_factors_user_id_fkey FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE;
ALTER TABLE ONLY sent_types ADD CONSTRAINT sent_types_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY sessions ADD CONSTRAINT sessions_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY sessions ADD CONSTRAINT sessions_staff_id_fkey FOREIGN KEY (staff_id) REFERENCES staff(id) ON DELETE CASCADE;
ALTER TABLE ONLY sessions ADD CONSTRAINT sessions_user_id_fkey FOREIGN KEY (user_id) REFERENCES users(id) ON DELETE CASCADE;
ALTER TABLE ONLY sunset_mails ADD CONSTRAINT sunset_mails_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY tokens ADD CONSTRAINT tokens_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY transform_versions ADD CONSTRAINT transform_versions_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY undelivered ADD CONSTRAINT undelivered_delivery_id_fkey FOREIGN KEY (delivery_id) REFERENCES deliveries(id) ON DELETE CASCADE;
ALTER TABLE ONLY unreadable_events ADD CONSTRAINT unreadable_events_event_id_account_id_fkey FOREIGN KEY (event_id, account_id) REFERENCES events(id, account_id) ON DELETE CASCADE;
ALTER TABLE ONLY usage_days ADD CONSTRAINT usage_days_account_id_fkey FOREIGN KEY (account_id) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY users ADD CONSTRAINT users_confined_to_fkey FOREIGN KEY (confined_to) REFERENCES accounts(id) ON DELETE CASCADE;
ALTER TABLE ONLY version_changes ADD CONSTRAINT version_changes_downgrade_id_fkey FOREIGN KEY (downgrade_id) REFERENCES downgrades(id);
ALTER TABLE ONLY version_changes ADD CONSTRAINT version_changes_version_fkey FOREIGN KEY (version) REFERENCES event_versions(version) ON DELETE CASCADE;
ALTER TABLE ONLY withdrawals ADD CONSTRAINT withdrawals_event_fkey FOREIGN KEY (event_id, account_id) REFERENCES events(id, account_id) ON DELETE CASCADE;
