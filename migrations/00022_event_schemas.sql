-- +goose NO TRANSACTION
-- +goose Up

-- Each statement commits alone, so each must be safe to repeat.

ALTER TABLE event_types
    ADD COLUMN IF NOT EXISTS schema        bytea, -- jsonb would reorder the fields
    ADD COLUMN IF NOT EXISTS schema_digest bytea GENERATED ALWAYS AS (sha256(schema)) STORED,
    ADD COLUMN IF NOT EXISTS validation    text NOT NULL DEFAULT 'warn' CHECK (validation IN ('off', 'warn', 'reject'));

-- Changes whenever a publisher's list of schemas may be out of date. It is random,
-- because a counter would repeat its values after a backup is restored.
ALTER TABLE installation ADD COLUMN IF NOT EXISTS schemas_version bigint NOT NULL DEFAULT 0;

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION renew_schemas_version() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (OLD.schema IS NOT NULL OR NEW.schema IS NOT NULL)
       AND (OLD.schema_digest, OLD.validation) IS DISTINCT FROM (NEW.schema_digest, NEW.validation) THEN
        UPDATE installation SET schemas_version = hashtextextended(gen_random_uuid()::text, 0);
    END IF;
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE OR REPLACE TRIGGER schemas_changed AFTER INSERT OR UPDATE OR DELETE ON event_types FOR EACH ROW EXECUTE FUNCTION renew_schemas_version();

-- The events that were accepted although they did not fit their schema. A row goes with its event.
CREATE TABLE IF NOT EXISTS schema_mismatches (
    event_id   text COLLATE "C" PRIMARY KEY,
    account_id text COLLATE "C" NOT NULL,
    event_type text NOT NULL, -- in lower case
    problem    text NOT NULL, -- it may hold the payload's keys
    created_at timestamptz NOT NULL
);
CREATE INDEX IF NOT EXISTS schema_mismatches_by_type ON schema_mismatches (event_type, created_at);
CREATE INDEX IF NOT EXISTS schema_mismatches_by_account ON schema_mismatches (account_id, created_at);
ALTER TABLE schema_mismatches DROP CONSTRAINT IF EXISTS schema_mismatches_event_fkey,
    ADD CONSTRAINT schema_mismatches_event_fkey FOREIGN KEY (event_id, account_id) REFERENCES events (id, account_id) ON DELETE CASCADE;
CREATE OR REPLACE TRIGGER early_statistics AFTER INSERT ON schema_mismatches FOR EACH STATEMENT EXECUTE FUNCTION analyze_while_small();

-- An event is updated only to erase it. This is a trigger so that it holds for processes of older versions too.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION erase_schema_mismatch() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM schema_mismatches WHERE event_id = OLD.id;
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE OR REPLACE TRIGGER mismatch_erased AFTER UPDATE OF payload ON events FOR EACH ROW EXECUTE FUNCTION erase_schema_mismatch();

-- count_log now has an event_type for events too, and for publishes that did not fit their schema.
ALTER TABLE count_log
    ADD COLUMN IF NOT EXISTS mismatches bigint NOT NULL DEFAULT 0,
    ADD COLUMN IF NOT EXISTS rejections bigint NOT NULL DEFAULT 0;

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION count_added_events() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO count_log (account_id, first_at, last_at, events, payload_bytes, event_type)
    SELECT account_id, min(created_at), max(created_at), count(*), sum(octet_length(payload)), type COLLATE "C"
    FROM added WHERE NOT test AND account_id <> '_operator'
    GROUP BY account_id, date_bin('1 hour', created_at, 'epoch'), type COLLATE "C";
    RETURN NULL;
END
$$;
-- +goose StatementEnd

-- Publishes by type, in lower case, and by day in UTC.
CREATE TABLE IF NOT EXISTS published_types (
    day           timestamptz NOT NULL,
    name          text NOT NULL,
    events        bigint NOT NULL,
    mismatches    bigint NOT NULL,
    rejections    bigint NOT NULL,
    last_at       timestamptz NOT NULL,
    last_unfit_at timestamptz, -- of a mismatch or a rejection
    PRIMARY KEY (day, name)
) WITH (fillfactor = 50);

-- The same rejections by account, so that staff can tell why a customer got nothing.
CREATE TABLE IF NOT EXISTS rejected_publishes (
    account_id text COLLATE "C" NOT NULL REFERENCES accounts ON DELETE CASCADE,
    day        timestamptz NOT NULL,
    event_type text NOT NULL,
    rejections bigint NOT NULL,
    last_at    timestamptz NOT NULL,
    PRIMARY KEY (account_id, day, event_type)
);
CREATE INDEX IF NOT EXISTS rejected_publishes_by_day ON rejected_publishes (day);

-- Runs as fold_counts takes rows from count_log. A publisher that puts ids in its types would
-- add names without end, so a day takes no more from outside the catalogue once it has 2,000.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION fold_published_types() RETURNS trigger LANGUAGE plpgsql AS $$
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
-- +goose StatementEnd
CREATE OR REPLACE TRIGGER folded AFTER DELETE ON count_log REFERENCING OLD TABLE AS taken FOR EACH STATEMENT EXECUTE FUNCTION fold_published_types();
