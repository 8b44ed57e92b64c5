-- +goose Up

CREATE TABLE data_keys (
    id            integer PRIMARY KEY CHECK (id BETWEEN 1 AND 65535),
    made_for      bytea NOT NULL UNIQUE,
    secret_sealed bytea NOT NULL
);
COMMENT ON TABLE data_keys IS 'The random keys that encrypt payloads, one for each secret key that the installation has had.';
COMMENT ON COLUMN data_keys.made_for IS 'The fingerprint of the secret key whose processes seal with this one.';
COMMENT ON COLUMN data_keys.secret_sealed IS 'Under the secret key that installation.key_check names, which every process has.';

CREATE TABLE unreadable_events (
    event_id   text COLLATE "C" PRIMARY KEY,
    account_id text COLLATE "C" NOT NULL,
    met_at     timestamptz NOT NULL DEFAULT now(),
    FOREIGN KEY (event_id, account_id) REFERENCES events (id, account_id) ON DELETE CASCADE
);
COMMENT ON TABLE unreadable_events IS 'The payloads that a send or the feed could not decrypt, for the doctor to try again.';

-- None of this rewrites a row. Postgres is not to try compressing a ciphertext.
ALTER TABLE events ALTER COLUMN payload DROP NOT NULL, ADD COLUMN payload_sealed bytea, ADD COLUMN payload_bytes integer;
ALTER TABLE events ALTER COLUMN payload_sealed SET STORAGE EXTERNAL;
COMMENT ON TABLE events IS 'Immutable, but for erasure, and for sealing a payload that is still plain.';
COMMENT ON COLUMN events.payload IS 'The JSON null of an erased payload, or a payload that unsealed_events has yet to reach. Otherwise NULL.';
COMMENT ON COLUMN events.payload_sealed IS 'Compressed and encrypted, and bound to the event''s id.';
COMMENT ON COLUMN events.payload_bytes IS 'The plain length of payload_sealed.';
COMMENT ON COLUMN events.request_hash IS 'An HMAC of the request''s digest, which tells a repeat from a reuse of the idempotency key.';
COMMENT ON COLUMN events.filtered_out IS 'By the id of each endpoint whose filter kept the event out: the filter, and its error, sealed, if it had one.';

CREATE FUNCTION payload_size(e events) RETURNS integer LANGUAGE sql IMMUTABLE PARALLEL SAFE
AS $$ SELECT coalesce(e.payload_bytes, octet_length(e.payload)) $$;
COMMENT ON FUNCTION payload_size IS 'The length of the payload as it was published.';

ALTER TABLE broadcasts ADD COLUMN payload_sealed bytea;
COMMENT ON COLUMN broadcasts.payload IS 'Set only until unsealed_events is begun.';

CREATE TABLE unsealed_events (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    before_id text COLLATE "C" NOT NULL,
    done      bigint NOT NULL DEFAULT 0,
    total     bigint NOT NULL
);
COMMENT ON TABLE unsealed_events IS 'It has a row while events with a lower id, and the texts that quote them, are still to be sealed. total is an estimate.';
ANALYZE events (id);
INSERT INTO unsealed_events (before_id, total)
SELECT coalesce((SELECT max(id) FROM events), '') || '~', (SELECT greatest(reltuples, 0) FROM pg_class WHERE oid = 'events'::regclass)
WHERE EXISTS (SELECT FROM events) OR EXISTS (SELECT FROM broadcasts);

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
    IF (NEW.id, NEW.account_id, NEW.sequence, NEW.type, NEW.idempotency_key, NEW.test, NEW.created_at, NEW.webhook_id, NEW.channels, NEW.source_id)
       IS DISTINCT FROM
       (OLD.id, OLD.account_id, OLD.sequence, OLD.type, OLD.idempotency_key, OLD.test, OLD.created_at, OLD.webhook_id, OLD.channels, OLD.source_id)
       OR (seals OR erases) IS NOT TRUE
    THEN
        RAISE EXCEPTION 'an event can only be erased' USING ERRCODE = 'restrict_violation';
    END IF;
    RETURN NEW;
END
$$;

CREATE OR REPLACE FUNCTION count_added_events() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO count_log (account_id, first_at, last_at, events, payload_bytes, event_type)
    SELECT account_id, min(created_at), max(created_at), count(*), sum(coalesce(payload_bytes, octet_length(payload))), type COLLATE "C"
    FROM added WHERE NOT test AND account_id <> '_operator'
    GROUP BY account_id, date_bin('1 hour', created_at, 'epoch'), type COLLATE "C";
    RETURN NULL;
END
$$;
-- +goose StatementEnd

-- A sealed text of 1,024 bytes takes 1,431. The stored rows met the tighter limits, so they are not read again.
ALTER TABLE attempts DROP CONSTRAINT attempts_error_check, DROP CONSTRAINT prefix_is_of_an_error,
    ADD CONSTRAINT attempts_error_check CHECK (octet_length(error) BETWEEN 1 AND 1431) NOT VALID,
    ADD CONSTRAINT prefix_is_of_an_error CHECK (response_prefix IS NULL OR (octet_length(response_prefix) <= 1431 AND status / 100 <> 2) IS TRUE) NOT VALID;
COMMENT ON COLUMN attempts.response_prefix IS 'Sealed, as are location and the error of a transform or an invalid response, for each can repeat the payload.';
COMMENT ON COLUMN schema_mismatches.problem IS 'Sealed, for it can name the payload''s keys.';

-- Mail no longer quotes a filter's error.
UPDATE alert_mails SET body = regexp_replace(body, ' On the latest, the error was: [^\n]*( Change the filter so)', '\1', 'g') WHERE body LIKE '%, the error was: %';
