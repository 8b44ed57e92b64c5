-- +goose Up

-- +goose StatementBegin
CREATE FUNCTION refuse_update() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'rows of % are immutable', TG_TABLE_NAME USING ERRCODE = 'restrict_violation';
END
$$;
-- +goose StatementEnd

-- Editing a policy adds a version, so a delivery keeps the one it began with.
CREATE TABLE retry_policy_versions (
    id                bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name              text NOT NULL,
    delays_ms         bigint[] NOT NULL CHECK (cardinality(delays_ms) > 0),
    max_attempts      integer NOT NULL CHECK (max_attempts BETWEEN 1 AND 50),
    jitter            double precision NOT NULL CHECK (jitter BETWEEN 0 AND 1),
    max_gap_ms        bigint NOT NULL CHECK (max_gap_ms >= 0),
    honor_retry_after boolean NOT NULL,
    timeout_ms        bigint NOT NULL CHECK (timeout_ms BETWEEN 1000 AND 60000)
);
CREATE TRIGGER immutable BEFORE UPDATE ON retry_policy_versions
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_update();

CREATE TABLE retry_policies (
    name       text PRIMARY KEY,
    version_id bigint NOT NULL REFERENCES retry_policy_versions,
    built_in   boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
);

INSERT INTO retry_policy_versions (name, delays_ms, max_attempts, jitter, max_gap_ms, honor_retry_after, timeout_ms)
VALUES
    ('exponential', '{30000,60000,120000,240000,480000,960000,1920000,3840000,7680000}', 10, 0.1, 3600000, true, 10000),
    ('fixed', '{30000}', 10, 0, 30000, false, 10000),
    ('standard', '{5000,300000,1800000,7200000,18000000,36000000,50400000,72000000,86400000}', 10, 0.1, 86400000, true, 10000);
INSERT INTO retry_policies (name, version_id, built_in) SELECT name, id, true FROM retry_policy_versions;

-- The operator's catalogue. An event may be of a type that is not in it.
CREATE TABLE event_types (
    name         text NOT NULL,
    description  text NOT NULL,
    example      bytea,
    retry_policy text REFERENCES retry_policies,
    created_at   timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX event_types_by_name ON event_types (lower(name));

-- A deleted endpoint keeps its row, without its secrets, for its history's sake.
--
-- A row with a callback_host is not one of the customer's endpoints. It stands
-- for a host of one-off callback URLs, which so get an endpoint's lock, cap and
-- health. Its deliveries carry their own URLs.
CREATE TABLE endpoints (
    id              text COLLATE "C" PRIMARY KEY,
    account_id      text COLLATE "C" NOT NULL REFERENCES accounts,
    url             text NOT NULL, -- secrets masked
    url_sealed      bytea NOT NULL,
    secret_sealed   bytea NOT NULL,
    description     text NOT NULL,
    event_types     text[] NOT NULL,
    retry_policy    text REFERENCES retry_policies,
    max_in_flight   integer NOT NULL CHECK (max_in_flight BETWEEN 1 AND 256),
    capture_bytes   integer NOT NULL DEFAULT 0 CHECK (capture_bytes BETWEEN 0 AND 1024),
    rate_limit      integer CHECK (rate_limit > 0), -- requests a second
    ordered         boolean NOT NULL DEFAULT false,
    filter          text NOT NULL DEFAULT '',
    extras_sealed   bytea, -- JSON: custom headers, earlier secrets, a legacy signature
    callback_host   text,
    status          text NOT NULL CHECK (status IN ('active', 'paused', 'disabled', 'deleted')),
    disabled_for    text CHECK (disabled_for IN ('gone', 'failing')), -- set if we, and not a person, disabled it
    enabled_at      timestamptz NOT NULL DEFAULT now(), -- failing days are counted from here at the earliest
    dismissed_at    timestamptz, -- events before this are no longer offered for recovery
    idempotency_key text,
    request_hash    bytea,
    created_at      timestamptz NOT NULL,
    updated_at      timestamptz NOT NULL,
    UNIQUE (account_id, id)
);
CREATE INDEX endpoints_in_use ON endpoints (account_id, id) WHERE callback_host IS NULL AND status <> 'deleted';
CREATE UNIQUE INDEX endpoints_by_callback_host ON endpoints (account_id, callback_host) WHERE callback_host IS NOT NULL;
CREATE UNIQUE INDEX endpoints_by_idempotency_key ON endpoints (idempotency_key, account_id)
    WHERE idempotency_key IS NOT NULL;

-- A publish locks its account's row here until it commits, so sequence numbers
-- become visible in order.
CREATE TABLE event_counters (
    account_id    text COLLATE "C" PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    last_sequence bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 50);

CREATE TABLE events (
    id              text COLLATE "C" NOT NULL,
    account_id      text COLLATE "C" NOT NULL REFERENCES accounts,
    sequence        bigint NOT NULL,
    type            text NOT NULL,
    payload         bytea NOT NULL, -- jsonb would reorder keys and refuse \u0000
    idempotency_key text COLLATE "C",
    request_hash    bytea,
    test            boolean NOT NULL DEFAULT false,
    turned_away     jsonb, -- by the id of each endpoint whose filter did so: the filter, and its error if it had one
    created_at      timestamptz NOT NULL,
    PRIMARY KEY (id, account_id),
    UNIQUE (account_id, sequence)
);
CREATE INDEX events_by_time ON events (account_id, created_at, sequence);
CREATE INDEX events_by_type ON events (account_id, lower(type), created_at, sequence);
CREATE UNIQUE INDEX events_by_idempotency_key ON events (idempotency_key, account_id)
    WHERE idempotency_key IS NOT NULL;
CREATE TRIGGER immutable BEFORE UPDATE ON events
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_update();

CREATE TABLE deliveries (
    id                text COLLATE "C" NOT NULL,
    account_id        text COLLATE "C" NOT NULL,
    event_id          text COLLATE "C" NOT NULL,
    endpoint_id       text COLLATE "C" NOT NULL,
    event_type        text NOT NULL,
    policy_version_id bigint NOT NULL REFERENCES retry_policy_versions,
    callback_url      text, -- secrets masked
    callback_sealed   bytea,
    test              boolean NOT NULL DEFAULT false,
    requested_by      text, -- null if publishing made it
    created_at        timestamptz NOT NULL, -- always its event's
    CHECK ((callback_url IS NULL) = (callback_sealed IS NULL)),
    -- Finds an event's deliveries, and lets one foreign key hold all four ids
    -- of an attempt or an owed send to the same account.
    UNIQUE (event_id, endpoint_id, account_id, id),
    FOREIGN KEY (event_id, account_id) REFERENCES events (id, account_id) ON DELETE CASCADE,
    FOREIGN KEY (account_id, endpoint_id) REFERENCES endpoints (account_id, id)
);
CREATE INDEX deliveries_by_account ON deliveries (account_id, created_at, id);
CREATE INDEX deliveries_by_endpoint ON deliveries (endpoint_id, created_at, id);
CREATE INDEX deliveries_by_type ON deliveries (endpoint_id, lower(event_type), created_at, id);
CREATE INDEX deliveries_of_tests ON deliveries (endpoint_id, created_at) WHERE test;
-- Keep this the newest index. While the table is tiny all of them cost the same,
-- and Postgres plans the foreign-key checks on the newest. Through a list's
-- index, each check would read the whole account until the next ANALYZE.
ALTER TABLE deliveries ADD PRIMARY KEY (id);
-- Only callback_sealed changes, when the secret key does.
CREATE TRIGGER immutable
    BEFORE UPDATE OF id, account_id, event_id, endpoint_id, event_type, policy_version_id, callback_url, test,
                     requested_by, created_at ON deliveries
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_update();

-- The to-do list. A row is leased at most once, and goes when its attempt is
-- recorded. Rows are leased and removed only under their endpoint's row lock.
CREATE TABLE owed_sends (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id    text COLLATE "C" NOT NULL,
    event_id      text COLLATE "C" NOT NULL,
    endpoint_id   text COLLATE "C" NOT NULL,
    delivery_id   text COLLATE "C" NOT NULL,
    trigger       text NOT NULL CHECK (trigger IN ('automatic', 'replay', 'recovery')),
    number        integer CHECK (number >= 1),
    interruptions integer NOT NULL DEFAULT 0,
    requested_by  text,
    recovery_id   text COLLATE "C",
    due_at        timestamptz NOT NULL,
    sequence      bigint, -- the event's, for an ordered endpoint's line; null for a send that bypasses it
    -- A send that waits behind another in the line is parked: due_at is then in
    -- the year 9999, so that no claim or scheduler reads it, and its own is here.
    parked_due_at timestamptz,
    lease_token   bigint,
    leased_at     timestamptz,
    leased_until  timestamptz,
    leased_url    text, -- for the attempt, should the worker die
    CHECK ((trigger = 'automatic') = (number IS NOT NULL)),
    CHECK (num_nulls(lease_token, leased_at, leased_until, leased_url) IN (0, 4)),
    -- A delivery has one schedule, and a double click is one replay.
    UNIQUE (delivery_id, trigger),
    FOREIGN KEY (event_id, endpoint_id, account_id, delivery_id)
        REFERENCES deliveries (event_id, endpoint_id, account_id, id) ON DELETE CASCADE
) WITH (
    -- Every send leaves two dead rows, so vacuum by count and without pauses.
    -- Truncation would take a lock that stalls every claim.
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 5000,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = false
);
CREATE INDEX owed_sends_waiting ON owed_sends (endpoint_id, due_at) WHERE leased_until IS NULL;
CREATE INDEX owed_sends_parked ON owed_sends (endpoint_id, sequence) WHERE parked_due_at IS NOT NULL;
CREATE INDEX owed_sends_by_recovery ON owed_sends (recovery_id) WHERE recovery_id IS NOT NULL;
CREATE INDEX owed_sends_leased ON owed_sends (endpoint_id, leased_until) WHERE leased_until IS NOT NULL;

CREATE TABLE attempts (
    id              text COLLATE "C" PRIMARY KEY,
    account_id      text COLLATE "C" NOT NULL,
    event_id        text COLLATE "C" NOT NULL,
    endpoint_id     text COLLATE "C" NOT NULL,
    delivery_id     text COLLATE "C" NOT NULL,
    trigger         text NOT NULL CHECK (trigger IN ('automatic', 'replay', 'recovery')),
    number          integer,
    total           integer,
    requested_by    text,
    recovery_id     text COLLATE "C",
    test            boolean NOT NULL DEFAULT false,
    url             text NOT NULL, -- secrets masked
    sent_at         timestamptz NOT NULL,
    duration_ms     integer CHECK (duration_ms >= 0),
    status          integer CONSTRAINT status_is_http CHECK (status BETWEEN 100 AND 599),
    failure_kind    text CHECK (failure_kind IN ('dns', 'connect', 'connect_timeout', 'tls', 'read_timeout',
                                                 'connection_closed', 'invalid_response', 'blocked', 'interrupted')),
    error           text CHECK (octet_length(error) BETWEEN 1 AND 1024),
    location        text,   -- where a redirect pointed, secrets masked
    retry_after_ms  bigint, -- what a 429 or 503 asked for
    next_attempt_at timestamptz,
    remote_address  text,
    dns_ms          integer,
    connect_ms      integer,
    tls_ms          integer,
    first_byte_ms   integer,
    response_prefix bytea CONSTRAINT prefix_is_of_an_error CHECK (
        response_prefix IS NULL OR (octet_length(response_prefix) <= 1024 AND status / 100 <> 2) IS TRUE),
    sample          boolean NOT NULL DEFAULT false, -- made up by the demo; no request was sent
    CONSTRAINT status_or_failure CHECK (
        (status IS NOT NULL AND failure_kind IS NULL AND error IS NULL) OR
        (status IS NULL AND failure_kind IS NOT NULL AND error IS NOT NULL)),
    CONSTRAINT only_interrupted_lacks_duration CHECK (
        (duration_ms IS NULL) = (failure_kind IS NOT DISTINCT FROM 'interrupted')),
    CONSTRAINT only_automatic_is_numbered CHECK (
        num_nulls(number, total) = CASE trigger WHEN 'automatic' THEN 0 ELSE 2 END
        AND number BETWEEN 1 AND total),
    FOREIGN KEY (event_id, endpoint_id, account_id, delivery_id)
        REFERENCES deliveries (event_id, endpoint_id, account_id, id) ON DELETE CASCADE
);
CREATE INDEX attempts_by_delivery ON attempts (delivery_id);
CREATE INDEX attempts_succeeded ON attempts (endpoint_id, sent_at) WHERE status BETWEEN 200 AND 299 AND NOT test;
CREATE INDEX attempts_by_recovery ON attempts (recovery_id, sent_at) INCLUDE (status, next_attempt_at)
    WHERE recovery_id IS NOT NULL;
CREATE INDEX attempts_failed ON attempts (endpoint_id, sent_at)
    WHERE (status NOT BETWEEN 200 AND 299 OR failure_kind <> 'interrupted') AND NOT test;
CREATE INDEX attempts_unjudged ON attempts (endpoint_id, sent_at) WHERE test OR failure_kind = 'interrupted';
CREATE TRIGGER immutable BEFORE UPDATE ON attempts
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_update();

-- The attempts that health is judged by. An interrupted one is our fault, and a
-- test is not real traffic.
CREATE VIEW successes AS
SELECT * FROM attempts WHERE status BETWEEN 200 AND 299 AND NOT test;

CREATE VIEW failures AS
SELECT * FROM attempts WHERE (status NOT BETWEEN 200 AND 299 OR failure_kind <> 'interrupted') AND NOT test;

-- Every attempt, written so that a search by endpoint and time uses the three partial indexes.
CREATE VIEW attempts_by_time AS
SELECT * FROM successes UNION ALL SELECT * FROM failures
UNION ALL SELECT * FROM attempts WHERE test OR failure_kind = 'interrupted';

-- The one definition of a delivery's state. An automatic send that a claim
-- would drop is not joined, so it never shows a countdown.
CREATE VIEW delivery_states AS
SELECT d.id, d.account_id, d.event_id, d.endpoint_id, d.event_type, d.policy_version_id, d.created_at,
       d.test, d.requested_by,
       coalesce(d.callback_url, e.url) AS endpoint_url, e.description AS endpoint_description,
       e.status AS endpoint_status, e.callback_host,
       o.number AS next_number, o.due_at AS next_due_at, o.parked_due_at AS next_parked_due_at,
       o.leased_at AS next_leased_at,
       CASE
           WHEN h.delivered THEN 'delivered'
           WHEN o.id IS NOT NULL AND e.status = 'paused' THEN 'held'
           WHEN o.number = 1 THEN 'pending'
           WHEN o.number > 1 THEN 'retrying'
           WHEN h.attempts > 0 THEN 'failed'
           WHEN d.created_at < (SELECT history_pruned_before FROM installation) THEN 'expired'
           ELSE 'skipped'
       END::text AS state
FROM deliveries d
JOIN endpoints e ON e.id = d.endpoint_id
CROSS JOIN LATERAL (
    SELECT count(*) AS attempts, coalesce(bool_or(a.status BETWEEN 200 AND 299), false) AS delivered
    FROM attempts a WHERE a.delivery_id = d.id
) h
LEFT JOIN owed_sends o ON o.delivery_id = d.id AND o.trigger = 'automatic' AND NOT h.delivered
    AND (o.leased_at IS NOT NULL OR e.status IN ('active', 'paused'));
