-- +goose Up
ALTER TABLE deliveries ADD COLUMN stale_behind text;
COMMENT ON COLUMN deliveries.stale_behind IS 'What its send was set aside for when it went stale: a downgrade, an earlier event''s failure, or else the queue.';
