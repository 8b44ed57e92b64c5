-- +goose Up

-- Alerts to the operator are this account's events.
INSERT INTO accounts (id, name) VALUES ('_operator', 'Operator alerts');
INSERT INTO event_counters (account_id) VALUES ('_operator');

-- What has been said about an endpoint's present outage, so that it is said once.
-- The row goes when the endpoint works again.
CREATE TABLE incidents (
    endpoint_id   text COLLATE "C" PRIMARY KEY REFERENCES endpoints ON DELETE CASCADE,
    failing_since timestamptz NOT NULL,
    hours_told    integer NOT NULL,
    -- The endpoint's enabled_at when we last said that it was disabled.
    disabled_told timestamptz
);

-- Deliveries whose last attempt has failed, until the operator is told.
CREATE TABLE exhausted_deliveries (
    delivery_id text COLLATE "C" PRIMARY KEY REFERENCES deliveries ON DELETE CASCADE
);

-- Alert mail that has not been accepted yet, one row for each recipient.
CREATE TABLE outbox (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id text COLLATE "C" NOT NULL REFERENCES accounts ON DELETE CASCADE,
    recipient  text NOT NULL,
    subject    text NOT NULL,
    body       text NOT NULL,
    tries      integer NOT NULL DEFAULT 0,
    due_at     timestamptz NOT NULL DEFAULT now()
);
