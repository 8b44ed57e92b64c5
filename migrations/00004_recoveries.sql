-- +goose Up

-- One run that sends a stretch of an endpoint's deliveries again. Its tally is
-- counted from its attempts. It changes only under its endpoint's lock.
CREATE TABLE recoveries (
    id                text COLLATE "C" PRIMARY KEY,
    account_id        text COLLATE "C" NOT NULL,
    endpoint_id       text COLLATE "C" NOT NULL,
    since             timestamptz NOT NULL,
    until             timestamptz NOT NULL,
    event_types       text[] NOT NULL,
    include_delivered boolean NOT NULL,
    per_second        integer NOT NULL CHECK (per_second > 0),
    requested_by      text NOT NULL,
    total             bigint NOT NULL DEFAULT 0,
    taken             bigint NOT NULL DEFAULT 0, -- the last position that was owed or passed over
    passed            bigint NOT NULL DEFAULT 0, -- how many needed no send by their turn
    next_at           timestamptz NOT NULL DEFAULT now(), -- the earliest due time that the pace allows
    ending            text CHECK (ending IN ('finished', 'cancelled', 'still_down', 'endpoint_off')),
    created_at        timestamptz NOT NULL DEFAULT now(),
    ended_at          timestamptz,
    CHECK ((ending IS NULL) = (ended_at IS NULL)),
    FOREIGN KEY (account_id, endpoint_id) REFERENCES endpoints (account_id, id) ON DELETE CASCADE
);
CREATE UNIQUE INDEX recoveries_running ON recoveries (endpoint_id) WHERE ending IS NULL;
CREATE INDEX recoveries_by_account ON recoveries (account_id, created_at, id);

-- What a running recovery set out to send, oldest first. Only a few at a time
-- become owed sends, so live events never queue behind the rest. There is no
-- foreign key to deliveries: one that retention removes is passed over.
CREATE TABLE recovery_items (
    recovery_id text COLLATE "C" NOT NULL,
    position    bigint NOT NULL,
    delivery_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (recovery_id, position)
);

-- What a recovery may choose from: neither pending, expired nor a test.
CREATE VIEW recoverable AS
SELECT u.delivery_id, u.account_id, u.endpoint_id, u.event_type, u.created_at, u.kind
FROM undelivered u
WHERE NOT u.test
  AND (u.kind <> 'skipped' OR u.created_at >= (SELECT coalesce(history_pruned_before, '-infinity') FROM installation))
UNION ALL
SELECT d.id, d.account_id, d.endpoint_id, d.event_type, d.created_at, 'delivered'
FROM deliveries d
WHERE NOT d.test AND EXISTS (SELECT FROM attempts a WHERE a.delivery_id = d.id AND a.status / 100 = 2);
