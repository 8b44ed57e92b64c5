-- +goose Up

ALTER TABLE accounts ADD event_retention_days integer NOT NULL DEFAULT 0, ADD waiting_kept_until timestamptz, ADD events_deleted_until timestamptz;
COMMENT ON COLUMN accounts.event_retention_days IS 'Shortens the installation''s retention, unless it is 0.';
COMMENT ON COLUMN accounts.waiting_kept_until IS 'Until then event_retention_days deletes no event that has a queued send, so that a warning comes first.';
COMMENT ON COLUMN accounts.events_deleted_until IS 'When the newest event that event_retention_days has deleted was published. It outlasts that setting.';
