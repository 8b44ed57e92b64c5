-- +goose Up

-- One event for every account that subscribes. Each step of it holds this row's lock.
CREATE TABLE broadcasts (
    id              text COLLATE "C" PRIMARY KEY,
    source_id       uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(), -- that of its events
    type            text NOT NULL,
    payload         bytea, -- kept only while it runs
    idempotency_key text COLLATE "C" UNIQUE,
    request_hash    bytea,
    actor           text NOT NULL,
    total           bigint NOT NULL DEFAULT 0,
    done            bigint NOT NULL DEFAULT 0,
    refused         bigint NOT NULL DEFAULT 0, -- those of done that got no event
    state           text NOT NULL DEFAULT 'running' CHECK (state IN ('running', 'finished', 'cancelled')),
    created_at      timestamptz NOT NULL DEFAULT now(),
    ended_at        timestamptz,
    CHECK ((state = 'running') = (payload IS NOT NULL) AND (state = 'running') = (ended_at IS NULL))
);
CREATE INDEX broadcasts_by_age ON broadcasts (created_at, id);
CREATE INDEX broadcasts_running ON broadcasts (id) WHERE state = 'running';

-- The accounts that are still to get a broadcast.
CREATE TABLE broadcast_accounts (
    broadcast_id text COLLATE "C" NOT NULL REFERENCES broadcasts ON DELETE CASCADE,
    account_id   text COLLATE "C" NOT NULL,
    PRIMARY KEY (broadcast_id, account_id)
);

-- Which worker reads the operator's outbox. It only saves work: a second reader would do no harm.
CREATE TABLE outbox_reader (
    singleton  boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    token      bigint NOT NULL DEFAULT 0,
    expires_at timestamptz NOT NULL DEFAULT now()
);
INSERT INTO outbox_reader DEFAULT VALUES;
