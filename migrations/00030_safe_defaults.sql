-- +goose Up

-- Two URLs that differ only in a secret are the same once they are masked.
ALTER TABLE endpoints ADD COLUMN url_changed_at timestamptz;

-- Whether customers see a policy, and may choose it.
ALTER TABLE retry_policies ADD COLUMN public boolean NOT NULL DEFAULT false;
UPDATE retry_policies SET public = true WHERE built_in;

-- The paused endpoints and the holds whose waiting sends retention is about to delete.
-- A row goes once that is no longer so.
CREATE TABLE expiry_warnings (
    subject_id text COLLATE "C" PRIMARY KEY, -- the endpoint's id, or the hold's as in holds_in_force
    expires_at timestamptz NOT NULL, -- when the oldest goes
    told       boolean NOT NULL DEFAULT false
);
