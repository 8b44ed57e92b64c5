-- +goose Up

-- The paused endpoints and the holds whose waiting sends retention is about to delete.
-- A row goes once that is no longer so.
CREATE TABLE expiry_warnings (
    subject_id text COLLATE "C" PRIMARY KEY, -- the endpoint's id, or the hold's as in holds_in_force
    expires_at timestamptz NOT NULL, -- when the oldest goes
    told       boolean NOT NULL DEFAULT false
);
